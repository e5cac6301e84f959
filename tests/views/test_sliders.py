import pytest
from building import flow, task
from IPython.core.interactiveshell import InteractiveShell
from views.sketches import scenario

import fdlsim as fs

SLOW = scenario(flow(task("A", Timeout=5)), {"A": 3})


@pytest.fixture
def outputs(monkeypatch):
    """What a notebook would save: the latest form of each output, in order."""
    saved = {}

    def publish(data, transient=None, **_):
        saved[(transient or {}).get("display_id", len(saved))] = data

    monkeypatch.setattr(InteractiveShell, "initialized", lambda: True)
    monkeypatch.setattr("IPython.core.display_functions.publish_display_data", publish)
    return saved.values()


def status(panel):
    return panel.widget.children[-1].value


def test_a_slider_starts_where_the_scenario_is_and_simulates_as_it_moves():
    panel = fs.sliders(SLOW, {"states.A.Timeout": [2, 5], "activities.A.duration": [1, 9]}, n=20, within=4)
    assert panel.settings == {"states.A.Timeout": 5}
    panel.controls["states.A.Timeout"].label = "2"
    assert panel.results.executions["duration"].tolist() == [2] * 20
    panel.controls["activities.A.duration"].label = "1"
    assert panel.scenario == SLOW.vary({"states.A.Timeout": 2, "activities.A.duration": 1})


def test_the_latest_picture_and_figures_are_saved_apart_from_the_widget(outputs):
    panel = fs.sliders(SLOW, {"states.A.Timeout": [2, 5]}, n=20, within=4)
    panel._ipython_display_()
    _, before, _ = outputs
    panel.controls["states.A.Timeout"].label = "2"
    _, picture, figures = outputs
    assert list(picture) == ["image/png"]
    assert picture != before
    assert "timeout at 2 s" in figures["text/html"]


def test_a_position_that_is_not_valid_hides_the_old_picture_and_says_why(outputs):
    panel = fs.sliders(SLOW, {"activities.A.duration": [3, -1]}, n=5)
    panel._ipython_display_()
    panel.controls["activities.A.duration"].label = "-1"
    assert (panel.results, any("image/png" in each for each in outputs)) == (None, False)
    assert "activities.A.duration" in status(panel)
    panel.controls["activities.A.duration"].label = "3"
    assert (len(panel.results), any("image/png" in each for each in outputs), status(panel)) == (5, True, "")


def test_a_slider_says_that_it_was_interrupted_and_works_again():
    def stopped_at_one_second(results, ax):
        if results.executions["duration"][0] == 1:
            raise KeyboardInterrupt

    panel = fs.sliders(SLOW, {"activities.A.duration": [1, 2, 3]}, n=5, plot=stopped_at_one_second)
    with pytest.raises(KeyboardInterrupt):
        panel.controls["activities.A.duration"].label = "1"
    assert (panel.results, "Interrupted" in status(panel)) == (None, True)
    panel.controls["activities.A.duration"].label = "2"
    assert (panel.results.executions["duration"][0], status(panel)) == (2, "")


def test_a_bad_address_or_no_values_are_refused_at_once():
    with pytest.raises(fs.ScenarioError, match="no state 'B'"):
        fs.sliders(SLOW, {"states.B.Timeout": [1, 2]})
    with pytest.raises(fs.FdlsimError, match="needs a list or a range"):
        fs.sliders(SLOW, {"states.A.Timeout": 5})


def test_without_the_extra_sliders_say_how_to_install_it(without_extra):
    with pytest.raises(fs.FdlsimError, match="the extra 'notebook'"):
        fs.sliders(SLOW, {"states.A.Timeout": [1, 2]})
