import warnings

import numpy as np
import pytest
from building import flow, retry, task
from views.sketches import scenario

import fdlsim as fs

TIMEOUT, RETRIES = "states.A.Timeout", "states.A.Retry[0].MaxAttempts"
# A first attempt takes 3 s and a second 1 s, so only a timeout of 2 s with no retry fails.
TWICE = scenario(
    flow(task("A", Timeout=5, Retry=retry(1, 4))), {"A": [fs.Activity(duration=3), fs.Activity(duration=1)]}
)


@pytest.fixture(scope="module")
def swept():
    with warnings.catch_warnings(action="ignore", category=fs.FlowWarning):
        return fs.sweep(TWICE, {TIMEOUT: [5, 2, 4], RETRIES: [0, 1]}, n=200, within=10, progress=False)


def test_a_sweep_has_a_curve_and_a_band_for_each_value_of_the_other_setting(swept, ax):
    assert fs.plot.sweep(swept, ax=ax) is ax
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[2, 0], [4, 1], [5, 1]], [[2, 1], [4, 1], [5, 1]]]
    assert ax.get_xlabel() == "A's timeout"
    # With no miss in 200, the exact 95% interval reaches down to 0.025 ** (1 / 200).
    assert ax.collections[2].get_paths()[0].vertices[:, 1].min() == pytest.approx(0.025 ** (1 / 200), abs=1e-3)


def test_where_fixes_a_setting_and_the_plot_says_so(swept, ax):
    fs.plot.sweep(swept, "mean", where={RETRIES: 1}, ax=ax)
    assert ax.lines[0].get_ydata().tolist() == [2 + 4 + 1, 3, 3]
    assert "With A's retries at 1." in ax.texts[0].get_text()


def test_a_heat_map_sorts_its_settings_and_boxes_what_meets_the_target(swept, ax):
    fs.plot.heatmap(swept, target=0.9, ax=ax)
    assert np.asarray(ax.images[0].get_array()).tolist() == [[0, 1, 1], [1, 1, 1]]
    assert [text.get_position() for text in ax.texts[1:] if not text.get_bbox_patch()] == [(0, 0)]


def test_latency_that_was_bought_with_failures_is_marked(ax):
    mixed = scenario(flow(task("A", Timeout=9)), {"A": lambda call: 1 + 4 * (call.execution % 2)})
    fs.plot.sweep(fs.sweep(mixed, {TIMEOUT: [2, 9]}, n=100, progress=False), "mean", ax=ax)
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[2, 1], [9, 3]], [[2, 1]]]


def test_the_front_rings_the_recommendation(ax):
    values = {TIMEOUT: [2, 4, 5], RETRIES: [0]}
    best = fs.tune(TWICE, values, target=0.9, minimize=TIMEOUT, progress=False)
    fs.plot.front(best, ax=ax)
    drawn = dict(zip((text.get_text() for text in ax.get_legend().get_texts()), ax.lines, strict=True))
    assert [drawn[name].get_xydata().tolist() for name in ("recommended", "target not met")] == [[[4, 1]], [[2, 0]]]
    assert "A's timeout from 5 s to 4 s" in fs.answer(best).headline


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": "p98"}, "no figure 'p98'"),
        ({"x": "B"}, "no setting 'B'"),
        ({"where": {RETRIES: 7}}, "never 7, only 0, 1"),
    ],
)
def test_a_name_or_value_that_the_sweep_lacks_is_refused(swept, ax, options, message):
    with pytest.raises(fs.FdlsimError, match=message):
        fs.plot.sweep(swept, ax=ax, **options)
