import pytest
from building import flow, task

import fdlsim as fs

NAME = "<b>$x$"
SCENARIO = fs.Scenario(
    flow(task("A"), task("B")),
    input={"account": 123456},
    activities={"A": {"duration": 4}, "B": {"errors": {NAME: 1e-9}}},
    slo={"within": 4.5, "target": 0.9},
)


def test_a_tornado_has_a_bar_for_each_guess_with_the_largest_on_top(ax):
    result = fs.sensitivity(SCENARIO, 100, progress=False)
    assert fs.plot.tornado(result, ax=ax) is ax
    assert [bar.get_width() for bar in ax.patches] == [-100, 0]
    assert ax.get_yticklabels()[0].get_text() == "A's duration\n25% longer"
    assert ax.yaxis_inverted()


def test_a_tornado_takes_nothing_else(ax):
    with pytest.raises(fs.FdlsimError, match="sensitivity"):
        fs.plot.tornado(SCENARIO, ax=ax)


def test_the_cards_lead_with_the_answer_and_keep_names_as_text():
    page = fs.sensitivity(SCENARIO, 100, progress=False)._repr_html_()
    assert "<b>Go and measure how long A takes.</b>" in page
    assert NAME not in page
    assert "<b>Headroom: " in fs.headroom(SCENARIO, "activities.A.scale", progress=False)._repr_html_()


def test_a_report_does_not_give_away_a_payload(tmp_path):
    room = fs.headroom(SCENARIO, "input.account", to=123457, progress=False)
    with pytest.raises(fs.FdlsimError, match="withheld"):
        fs.write_report(room, tmp_path / "room.html")
