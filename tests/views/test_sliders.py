import pytest
from building import flow, task
from views.sketches import scenario

import fdlsim as fs

SLOW = scenario(flow(task("A", Timeout=5)), {"A": 3})


def test_a_slider_starts_where_the_scenario_is_and_simulates_as_it_moves():
    panel = fs.sliders(SLOW, {"states.A.Timeout": [2, 5], "activities.A.duration": [1, 9]}, n=20, within=4)
    assert panel.settings == {"states.A.Timeout": 5}
    before = panel._repr_mimebundle_()["image/png"]
    panel.controls["states.A.Timeout"].label = "2"
    assert panel.results.executions["duration"].tolist() == [2] * 20
    assert panel._repr_mimebundle_()["image/png"] != before
    panel.controls["activities.A.duration"].label = "1"
    assert panel.scenario == SLOW.vary({"states.A.Timeout": 2, "activities.A.duration": 1})


def test_a_position_that_is_not_valid_hides_the_old_picture_and_says_why():
    panel = fs.sliders(SLOW, {"activities.A.duration": [3, -1]}, n=5)
    *_, picture, text = panel.widget.children
    panel.controls["activities.A.duration"].label = "-1"
    assert (panel.results, picture.layout.visibility) == (None, "hidden")
    assert "activities.A.duration" in text.value
    panel.controls["activities.A.duration"].label = "3"
    assert (len(panel.results), picture.layout.visibility) == (5, "visible")


def test_a_bad_address_or_no_values_are_refused_at_once():
    with pytest.raises(fs.ScenarioError, match="no state 'B'"):
        fs.sliders(SLOW, {"states.B.Timeout": [1, 2]})
    with pytest.raises(fs.FdlsimError, match="needs a list or a range"):
        fs.sliders(SLOW, {"states.A.Timeout": 5})


def test_without_the_extra_sliders_say_how_to_install_it(without_extra):
    with pytest.raises(fs.FdlsimError, match="the extra 'notebook'"):
        fs.sliders(SLOW, {"states.A.Timeout": [1, 2]})
