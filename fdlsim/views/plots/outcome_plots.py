"""How long executions took, and how they ended."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from fdlsim.common.wording import percent, stated_duration, stated_percent
from fdlsim.results.figures import Figures
from fdlsim.results.record import Array, pair_keys
from fdlsim.results.results import Good, Results
from fdlsim.runtime.journal import RUNNING, SUCCEEDED
from fdlsim.views.colours import BAD, GOOD, GREY
from fdlsim.views.diagrams.traffic import status_text
from fdlsim.views.plots import style
from fdlsim.views.plots.population import Population, Several, named
from fdlsim.views.plots.time_axes import time_ticks
from fdlsim.views.text import ViewError, printable

_BINS, _STEPS = 70, 600
_STATUS_COLOURS = {SUCCEEDED: GOOD, RUNNING: GREY, "": GREY}


def latency(results: Results, within: float | None = None, *, good: Good = None, ax: Axes | None = None) -> Axes:
    """Plot how long executions took, as a histogram.

    Failures are stacked on the successes, and marked beneath them however few they are.

    Args:
        results: What ``simulate`` or ``read_history`` returned.
        within: A time limit in seconds, to draw as a line. None is drawn if it is left out.
        good: Which endings count as success, as in ``summary``. The scenario's own if left out.
        ax: The axes to draw on. A new figure is made if they are left out.

    Returns:
        The axes.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> ax = fs.plot.latency(fs.simulate(orders, 1000), within=5)
        >>> [text.get_text() for text in ax.get_legend().get_texts()]
        ['succeeded: 1,000 (100%)', 'target 5 s: 94.6% on time']
    """
    arrivals = Population(results, within, good)
    ax = style.axes(ax)
    style.label(ax, "How long executions take", "Duration", "Share of executions", arrivals.note)
    finished = arrivals.duration[~arrivals.running]
    if not len(finished):
        return style.say(ax, "No execution finished.")
    edges = _bin_edges(ax, finished, within, arrivals.tolerance)
    won, lost = (
        np.histogram(arrivals.duration[own], edges)[0] / len(arrivals) for own in (arrivals.good, arrivals.failed)
    )
    words = ("succeeded", "did not succeed") if good is None else ("good end", "other end")
    entries: list[style.LegendEntry] = [(ax.stairs(won, edges, fill=True, color=GOOD), _tally(words[0], arrivals.good))]
    top = (won + lost).max()
    if lost.any():
        bars = ax.stairs(won + lost, edges, baseline=won, fill=True, color=BAD)
        middles = ((edges[:-1] + edges[1:]) / 2)[lost > 0]
        marks = ax.plot(middles, np.full(len(middles), -0.03 * top), "x", color=BAD, markersize=4)[0]
        entries.append(((bars, marks), _tally(words[1], arrivals.failed)))
    if arrivals.running.any():
        entries.append((Patch(visible=False), _tally("still running", arrivals.running)))
    if within is not None:
        entries.append((style.mark_target(ax, within), f"target {stated_duration(within)}{_on_time(arrivals)}"))
    ax.set_ylim(-0.06 * top, 1.05 * top)
    time_ticks(ax.xaxis)
    style.number_ticks(ax.yaxis, share=True)
    style.legend(ax, entries)
    return ax


def _tally(word: str, chosen: Array) -> str:
    return f"{word}: {np.count_nonzero(chosen):,} ({percent(float(chosen.mean()))})"


def _on_time(arrivals: Population) -> str:
    return "" if arrivals.on_time is None else f": {percent(arrivals.on_time)} on time"


def _bin_edges(ax: Axes, durations: Array, within: float | None, tolerance: float) -> Array:
    """Choose the scale too: a logarithmic one where a few long durations would squeeze the rest into one bin."""
    low, high = float(durations.min()), float(durations.max())
    if high - low <= tolerance:
        half = max(high, within or 0, 1e-3) / _BINS
        ax.set_xlim(min(0, low - 2 * half), 1.1 * max(high + half, within or 0))
        return np.array([low - half, high + half])
    bins = int(np.clip(2 * np.sqrt(len(durations)), 10, _BINS))
    lasting = durations[durations > tolerance]
    if max(high, within or 0) <= 8 * np.median(lasting) or np.ptp(lasting) <= tolerance:
        return np.linspace(low, high, bins + 1)
    ax.set_xlabel("Duration (log scale)")
    edges = np.geomspace(lasting.min(), high, bins + 1)
    if low > tolerance and within != 0:
        ax.set_xscale("log")
        return edges
    # What ended at once has no logarithm, and gets a bin of its own at 0.
    first = 10 ** np.floor(np.log10(lasting.min()))
    ax.set_xscale("symlog", linthresh=first, linscale=0.5)
    return np.concatenate([[0, first / 5], edges])


def tail(
    results: Several,
    within: float | None = None,
    *,
    target: float | None = None,
    good: Good = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the share of executions that had not yet succeeded, against the time since each started.

    The height of the curve at 10 s is the share that miss a limit of 10 s. Failures never succeed, so they are the
    floor on which it ends.

    Args:
        results: What ``simulate`` or ``read_history`` returned, or a dict of such Results by name.
        within: A time limit in seconds, to draw as a line. None is drawn if it is left out.
        target: The share that should be on time, such as 0.99, to draw as a line.
        good: Which endings count as success, as in ``summary``. The scenario's own if left out.
        ax: The axes to draw on. A new figure is made if they are left out.

    Returns:
        The axes.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> shorter = orders.vary({"states.Charge.Timeout": 3})
        >>> ax = fs.plot.tail({"today": fs.simulate(orders, 1000), "proposed": fs.simulate(shorter, 1000)}, within=10)
        >>> [text.get_text() for text in ax.get_legend().get_texts()]
        ['today: 99.2% on time', 'proposed: 98% on time', 'target 10 s']
    """
    groups = {name: Population(each, within, good) for name, each in named(results).items()}
    if target is not None and not 0 < target < 1:
        raise ViewError(f"target: must be a share between 0 and 1, such as 0.99, not {target!r}")
    ax = style.axes(ax)
    word = "succeeded" if good is None else "ended well"
    style.label(
        ax,
        f"How many have not yet {word}, as time passes",
        x="Time since the execution started",
        y="Share of executions (log scale)",
        note=_joint_note(groups),
    )
    groups = {name: each for name, each in groups.items() if len(each)}
    if not groups:
        return style.say(ax, "There are no executions.")
    right = _right_edge(groups, within)
    entries, lowest = _draw_tails(ax, groups, right, other_ends="failed" if good is None else "ended otherwise")
    entries += _mark_tail_targets(ax, within, target)
    _scale_tail(ax, right, lowest, target)
    style.legend(ax, entries)
    return ax


def _joint_note(groups: dict[str, Population]) -> str:
    """Return the note that all groups share, or else a line for each."""
    notes = {each.note for each in groups.values()}
    if len(notes) == 1:
        return notes.pop()
    lines = []
    for name, arrivals in groups.items():
        line = arrivals.note.replace("\n", ". ")
        lines.append(f"{printable(name, 24)}: {line}" if name else line)
    return "\n".join(lines)


def _right_edge(groups: dict[str, Population], within: float | None) -> float:
    longest = max(float(each.duration[each.good].max(initial=0)) for each in groups.values())
    return 1.08 * max(longest, within or 0) or 1.0


def _draw_tails(
    ax: Axes, groups: dict[str, Population], right: float, other_ends: str
) -> tuple[list[style.LegendEntry], float]:
    """Draw each group's curve and the floor that it ends on. Also return the lowest share above 0 that was drawn."""
    entries: list[style.LegendEntry] = []
    lowest = 1.0
    for position, (name, arrivals) in enumerate(groups.items()):
        times, shares = _tail_steps(arrivals, right)
        (line,) = ax.plot(times, shares, drawstyle="steps-post", **style.line_style(position))
        lowest = min(lowest, shares[shares > 0].min(initial=1))
        figures = [] if arrivals.on_time is None else [f"{percent(arrivals.on_time)} on time"]
        if shares[-1]:
            ax.axhline(shares[-1], color=line.get_color(), linewidth=0.9, linestyle=":")
            fate = "failed or unfinished" if arrivals.running.any() else other_ends
            figures.append(f"{percent(shares[-1])} {fate} (dotted)")
        entries.append((line, f"{style.fitted(name, 22) or 'all executions'}: {', '.join(figures)}".removesuffix(": ")))
    return entries, lowest


def _mark_tail_targets(ax: Axes, within: float | None, target: float | None) -> list[style.LegendEntry]:
    entries: list[style.LegendEntry] = []
    if within is not None:
        entries.append((style.mark_target(ax, within), f"target {stated_duration(within)}"))
    if target is not None:
        line = style.mark_target(ax, 1 - target, horizontal=True)
        line.set_linestyle("-.")
        entries.append((line, f"at most {stated_percent(round(1 - target, 12))} may miss it"))
    return entries


def _scale_tail(ax: Axes, right: float, lowest: float, target: float | None) -> None:
    if target is not None:  # its line must be in sight, even below every curve
        lowest = min(lowest, 1 - target)
    ax.set(xlim=(0, right), ylim=(min(lowest / 2, 0.08), 1.3))
    ax.set_yscale("log")
    ax.grid(True, alpha=0.3)
    time_ticks(ax.xaxis)
    style.number_ticks(ax.yaxis, share=True)


def _tail_steps(arrivals: Population, right: float) -> tuple[Array, Array]:
    """Return exact points of the curve, close enough along both axes that the steps between them cannot be seen."""
    ordered = np.sort(arrivals.duration[arrivals.good])
    from_end = np.geomspace(1, len(ordered), _STEPS).astype(int) if len(ordered) else np.empty(0, int)
    times = np.unique(np.concatenate([np.linspace(0, right, _STEPS), ordered[-from_end]]))
    return times, (len(arrivals) - ordered.searchsorted(times + arrivals.tolerance, "right")) / len(arrivals)


class _Bar(NamedTuple):
    lines: tuple[str, ...]
    arrivals: int
    colour: str


def outcomes(results: Results, *, most: int = 12, ax: Axes | None = None) -> Axes:
    """Plot how executions ended: a bar for each status, last state and error.

    Args:
        results: What ``simulate`` or ``read_history`` returned.
        most: The most bars. The rarest endings share the last.
        ax: The axes to draw on. A new figure is made if they are left out.

    Returns:
        The axes.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> ax = fs.plot.outcomes(fs.simulate(orders, 1000))
        >>> [label.get_text() for label in ax.get_yticklabels()]
        ['Succeeded at Shipped', 'Succeeded at SoldOut']
    """
    arrivals = Population(results)
    bars = _ending_bars(results, arrivals, most=max(most, 2))
    ax = style.axes(ax, height=1.4 + 0.42 * max(len(bars), 2))
    style.label(ax, "How executions ended", "Share of executions", note=arrivals.note)
    if not bars:
        return style.say(ax, "There are no executions.")
    colours = [bar.colour for bar in bars]
    shares = [bar.arrivals / len(arrivals) for bar in bars]
    # The outline keeps the rarest ending in sight.
    drawn = ax.barh(range(len(bars)), shares, height=0.65, color=colours, edgecolor=colours, linewidth=1.5)
    labels = [f"{bar.arrivals:,} ({percent(share)})" for bar, share in zip(bars, shares, strict=True)]
    ax.bar_label(drawn, labels, padding=4)
    style.name_ticks(ax.yaxis, [bar.lines for bar in bars], most=32)
    ax.set(xlim=(-0.01, 1.55), ylim=(len(bars) - 0.4, -0.6), xticks=[0, 0.5, 1])
    ax.spines["bottom"].set_bounds(0, 1)
    ax.spines["left"].set_visible(False)
    style.number_ticks(ax.xaxis, share=True)
    return ax


def _ending_bars(results: Results, arrivals: Population, most: int) -> list[_Bar]:
    """Return a bar for each way of ending, the commonest first."""
    record, ends = results.record, Figures(results.record)
    keys, counts = np.unique(pair_keys(ends.site, ends.note)[arrivals.chosen], return_counts=True)
    endings: Counter[tuple[str, str | None, str]] = Counter()
    for key, count in zip(keys.tolist(), counts.tolist(), strict=True):
        site, note = key >> 32, record.notes[key & 0xFFFFFFFF]
        state = record.labels[site].state if site >= 0 else ""
        endings[note.outcome, note.error, state] += count
    bars = [
        _Bar(_ending(status, error, state), count, _STATUS_COLOURS.get(status, BAD))
        for (status, error, state), count in endings.most_common()
    ]
    if len(bars) <= most:
        return bars
    common, rare = bars[: most - 1], bars[most - 1 :]
    return [*common, _Bar((f"{len(rare):,} other endings",), sum(bar.arrivals for bar in rare), GREY)]


def _ending(status: str, error: str | None, state: str) -> tuple[str, ...]:
    where = f"{status_text(status)} at {printable(state, 24)}" if state else status_text(status)
    return (where, f"with {error}") if error else (where,)
