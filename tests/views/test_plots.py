import io
import warnings

import matplotlib as mpl
import numpy as np
import pytest
from building import flow, retry, task
from matplotlib import pyplot
from matplotlib.collections import PolyCollection
from matplotlib.patches import StepPatch
from matplotlib.text import Text
from views.sketches import AWKWARD, awkward, each, scenario

import fdlsim as fs
from fdlsim.common.wording import percent
from fdlsim.views.plots import style

OF_RESULTS = ["latency", "tail", "outcomes", "why_slow", "backlog", "utilisation", "goodput"]


@pytest.fixture(scope="module")
def tenths():
    """Execution n takes n + 1 seconds, and the two that would take 9 and 10 time out at 8."""
    return fs.simulate(scenario(flow(task("A", Timeout=8)), {"A": lambda call: call.execution + 1}), 10)


@pytest.fixture(scope="module")
def queue():
    """One worker serves three arrivals from 0 to 6. The last times out at 5. An outage touches nobody."""
    faults = [fs.Outage("A", start=4.5, duration=1, error="Down")]
    busy = scenario(flow(task("A", Timeout=5)), {"A": 2}, workers={"A": 1}, arrivals=[0, 0, 0], faults=faults)
    with warnings.catch_warnings(action="ignore"):
        return fs.simulate(busy)


def key(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def stairs(ax):
    return [patch.get_data().values.tolist() for patch in ax.patches if isinstance(patch, StepPatch)]


def bars(ax):
    """Return the start and end of each bar, for each look."""
    collections = (each for each in ax.collections if isinstance(each, PolyCollection))
    return [
        [(path.vertices[:, 0].min(), path.vertices[:, 0].max()) for path in each.get_paths()] for each in collections
    ]


def test_latency_shows_failures_and_the_target(tenths, ax):
    fs.plot.latency(tenths, within=5, ax=ax)
    assert key(ax) == ["succeeded: 8 (80%)", "did not succeed: 2 (20%)", "target 5 s: 50% on time"]
    assert [sum(values) for values in stairs(ax)] == pytest.approx([0.8, 1])


def test_the_tail_is_of_all_arrivals_and_ends_on_the_failures(tenths, ax):
    curve = dict(zip(*fs.plot.tail(tenths, ax=ax).lines[0].get_data(), strict=True))
    assert [curve[time] for time in (0, 1, 5, 8, max(curve))] == [1, 0.9, 0.5, 0.2, 0.2]


def test_plots_leave_out_what_the_summary_does(ax):
    busy = scenario(flow(task("A")), {"A": fs.exponential(mean=1)}, workers={"A": 1}, arrivals=fs.poisson(rate=0.8))
    results = fs.simulate(busy, until=2000, warmup=500)
    on_time = results.summary(within=3).loc["on_time", "estimate"]
    assert key(fs.plot.tail(results, 3, ax=ax))[0].startswith(f"all executions: {percent(on_time)} on time")
    assert "warm-up of 500 s" in ax.texts[0].get_text()


def test_outcomes_are_split_by_error(tenths, ax):
    fs.plot.outcomes(tenths, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == [
        "Succeeded at A",
        "Failed at A\nwith FnF.TaskTimeout",
    ]
    assert [bar.get_width() for bar in ax.patches] == [0.8, 0.2]


def test_backlog_keeps_peaks_and_shades_faults(queue, ax):
    assert stairs(fs.plot.backlog(queue, step=1.5, ax=ax)) == [[2, 2, 1, 0]]
    assert (bars(ax), key(ax)) == ([[(4.5, 5.5)]], ["A", "outage of A", "last arrival"])


def test_utilisation_shows_work_that_was_given_up(queue, ax):
    busy, wasted = stairs(fs.plot.utilisation(queue, step=3, ax=ax))
    assert (busy, wasted) == ([1, 1], [0, pytest.approx(2 / 3)])


def test_goodput_counts_only_what_was_on_time(queue, ax):
    assert stairs(fs.plot.goodput(queue, within=3, step=3, ax=ax)) == [[1, 0], [pytest.approx(1 / 3), 0]]


def test_load_plots_need_a_shared_world_and_a_replication_that_exists(tenths, queue, ax):
    with pytest.raises(fs.FdlsimError, match="Give the scenario arrivals"):
        fs.plot.backlog(tenths, ax=ax)
    with pytest.raises(fs.FdlsimError, match="replication: must be from 0 to 0"):
        fs.plot.backlog(queue, replication=1, ax=ax)


def test_a_timeline_shows_the_deadline_and_the_work_after_it(ax):
    mocks = {"A": [fs.Activity(duration=9), fs.Activity(duration=1)]}
    fs.plot.timeline(fs.run(scenario(flow(task("A", Timeout=5, Retry=retry(1, 2))), mocks)), ax=ax)
    expected = {
        "work that nobody waited for": [(5, 9)],
        "work": [(7, 8)],
        "waiting to retry": [(5, 7)],
        "failed attempts": [(0, 5)],
    }
    assert dict(zip(key(ax), bars(ax), strict=False)) == expected
    signs = dict(zip(key(ax)[4:], (list(line.get_xdata()) for line in ax.lines), strict=True))
    assert signs == {"took effect anyway": [9], "timed out (5 s) with FnF.TaskTimeout": [5]}


def test_a_timeline_of_a_thousand_items_draws_them_all_under_few_names(ax):
    big = scenario(flow(each("M", 1000, task("A"))), {"A": 1}, quotas=fs.Quotas(events=100_000))
    fs.plot.timeline(fs.run(big), ax=ax)
    assert [len(each) for each in bars(ax)] == [1, 1000]
    assert len(ax.get_yticklabels()) < 20
    assert np.diff(sorted(ax.get_yticks())).min() >= 0.99


def test_the_bars_of_a_critical_path_are_its_table(queue, ax):
    fs.plot.critical_path(queue.execution(2), ax=ax)
    assert dict(zip(key(ax), (bar.get_width() for bar in ax.patches), strict=True)) == {
        "waiting for a worker": 4,
        "failed attempts": 1,
    }


@pytest.mark.parametrize("name", [*OF_RESULTS, "timeline", "critical_path"])
def test_a_plot_keeps_names_as_text_and_changes_no_setting(name, ax):
    results, before = fs.simulate(awkward()), dict(mpl.rcParams.items())
    subject = results if name in OF_RESULTS else results.execution(0)
    assert getattr(fs.plot, name)({AWKWARD[2]: subject} if name in ("tail", "goodput") else subject, ax=ax) is ax
    with warnings.catch_warnings(action="error"):
        ax.figure.savefig(io.BytesIO(), dpi=30)
    assert not [text for text in ax.findobj(Text) if "$" in text.get_text() and text.get_parse_math()]
    assert dict(mpl.rcParams.items()) == before
    assert all(label.get_text().endswith((" s", "%")) for label in ax.get_xticklabels())


@pytest.mark.parametrize("name", OF_RESULTS[:4])
@pytest.mark.parametrize(("n", "mock"), [(0, 1), (1, 0), (5, fs.Activity(duration=1, error="No")), (5, 99)])
def test_a_plot_copes_with_none_one_all_failed_and_all_running(name, n, mock):
    results = fs.simulate(scenario(flow(task("A")), {"A": mock}), n, until=10)
    with warnings.catch_warnings(action="error"):
        assert style.png(getattr(fs.plot, name), results, dpi=20).startswith(b"\x89PNG")


def ticks_in_sight(ax):
    low, high = ax.get_xlim()
    return {
        label.get_position()[0]: label.get_text()
        for label in ax.get_xticklabels()
        if low <= label.get_position()[0] <= high
    }


def test_a_time_axis_is_in_seconds_and_reads_in_the_unit_that_suits_its_limits(ax):
    fs.plot.timeline(fs.run(scenario(flow(task("A")), {"A": 1})), ax=ax)
    ax.set_xlim(0, 4 * 86_400)
    assert ticks_in_sight(ax) == {0: "0 days", 86_400: "1 day", 172_800: "2 days", 259_200: "3 days", 345_600: "4 days"}
    ax.set_xlim(0, 0.05)
    assert ticks_in_sight(ax)[0.02] == "20 ms"


def test_a_logarithmic_time_axis_has_round_times(ax):
    results = fs.simulate(scenario(flow(task("A")), {"A": lambda call: [1, 1, 1, 40_000][call.execution]}), 4)
    fs.plot.latency(results, ax=ax)
    assert {1: "1 s", 100: "100 s", 1200: "20 min", 10_800: "3 hours"}.items() <= ticks_in_sight(ax).items()


def test_a_timeline_gives_each_error_a_sign_of_its_own_until_there_are_too_many(ax):
    mocks = {"A": [fs.Activity(duration=1, error=f"E{number}") for number in range(8)]}
    fs.plot.timeline(fs.run(scenario(flow(task("A", Retry=retry(7, 1))), mocks)), ax=ax)
    assert key(ax)[2:] == [*(f"failed with E{number}" for number in range(5)), "failed, in other ways"]
    assert [line.get_xdata()[0] for line in ax.lines] == [1, 3, 5, 7, 9, 11, 13, 15]
    assert len({line.get_markerfacecolor() for line in ax.lines}) == 6


def test_long_chinese_names_leave_room_for_the_plot():
    name = "扣款" * 30
    execution = fs.run(scenario(flow(task(name)), {name: fs.Activity(duration=1, error=name)}))
    ax = fs.plot.timeline(execution)
    ax.figure.draw_without_rendering()
    pyplot.close(ax.figure)
    assert ax.get_position().width > 0.5
    assert ax.get_legend().get_window_extent().x1 <= ax.figure.bbox.x1


def test_an_execution_that_hangs_for_a_year_does_not_hide_the_rest(ax):
    callback = task("B", Action="MNS:SendMessage", TaskMode="WaitForCustomCallback")
    mocks = {"A": 2, "B": fs.Activity(lost=1)}
    fs.plot.backlog(fs.simulate(scenario(flow(task("A"), callback), mocks, workers={"A": 1}, arrivals=[0, 0])), ax=ax)
    assert ax.get_xlim() == (0, 4)
    assert "365 days" in ax.texts[0].get_text().replace("\n", " ")


def test_what_ended_at_once_is_counted_on_a_logarithmic_axis(ax):
    results = fs.simulate(scenario(flow(task("A")), {"A": lambda call: [0, 1, 1, 1000][call.execution]}), 4)
    (shares,) = stairs(fs.plot.latency(results, ax=ax))
    assert (ax.get_xscale(), [share for share in shares if share]) == ("symlog", [0.25, 0.5, 0.25])
