"""One replication of a shared world over time, with its faults shaded. Load includes that of background flows."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fdlsim.common.errors import did_you_mean
from fdlsim.common.wording import duration, number, stated_duration
from fdlsim.results.load import Load
from fdlsim.results.platform_load import FunctionLoad, RateLimitLoad
from fdlsim.results.record import Array
from fdlsim.results.results import Good, Results
from fdlsim.runtime.journal import SUCCEEDED
from fdlsim.scenario.arrivals import steps_of
from fdlsim.scenario.distributions import optional_seconds
from fdlsim.views.colours import GREY, ORANGE
from fdlsim.views.plots import style
from fdlsim.views.plots.population import Several, named
from fdlsim.views.plots.time_axes import time_ticks
from fdlsim.views.text import ViewError, printable

Entries = list[tuple[Any, str]]
_Spans = set[tuple[float, float]]  # each a start and a length, in seconds
_NO_POOLS = "No pool has a limit on its workers."


class _Worlds:
    """The chosen replication of each of several Results, on one grid of time."""

    def __init__(self, results: Several, replication: int, step: float | None, steps: int) -> None:
        self.results, self.replication = named(results), replication
        self.loads = {name: _load(each, replication) for name, each in self.results.items()}
        self.ends = {name: _last_activity(load) or 1.0 for name, load in self.loads.items()}
        self.end = max(self.ends.values())
        if step is not None and not self.end / 100_000 <= step < math.inf:
            raise ViewError(f"step: must be at least {self.end / 100_000:.4g} seconds for this run, not {step!r}")
        self.step = step or _round_up(self.end / steps)

    def edges(self, name: str) -> Array:
        """Return the steps of one world. A short one at the end joins the one before, or its rate would be noise."""
        end = self.ends[name]
        return np.append(np.arange(max(1, round(end / self.step))) * self.step, end)

    def limited_lists(self) -> Iterator[tuple[str, Load, str, Array, str]]:
        """Yield each list that can have a queue: its world's name and load, its own name and attempts, and a label."""
        for world, load in self.loads.items():
            for name, own in load.lists():
                if name in load.pools or (load.scenario is None and len(load.backlog(name)[0])):
                    yield world, load, name, own, _label(world, name)

    def functions(self, only: str | None = None) -> Iterator[tuple[Array, FunctionLoad, str]]:
        """Yield each function that has limits: its world's steps, its load, and a label."""
        for world, load in self.loads.items():
            for name, function in load.functions.items():
                if only in (None, name):
                    yield self.edges(world), function, _label(world, name)

    def rate_limits(self, suffix: str = "") -> Iterator[tuple[Array, RateLimitLoad, str]]:
        for world, load in self.loads.items():
            for name, limit in load.rate_limits.items():
                yield self.edges(world), limit, _label(world, name + suffix)

    def finish(
        self,
        ax: Axes,
        entries: Entries,
        title: str,
        y: str,
        note: str,
        if_empty: str = _NO_POOLS,
        least_top: float = 1.05,
    ) -> Axes:
        counts = [len({part.replication for part in each.record.parts}) for each in self.results.values()]
        which = f"; replication {self.replication} of {max(counts)}" if max(counts) > 1 else ""
        last = max(float(load.executions["end"].max(initial=0)) for load in self.loads.values())
        if last > 1.02 * self.end:
            which += f". Nothing more starts or succeeds, though the run lasts {duration(last)}"
        style.label(ax, title, "Time since the run began", y, f"{note} {duration(self.step)}{which}")
        if not entries:
            return style.say(ax, if_empty)
        entries = [*entries, *self._shade_faults(ax), *self._mark_last_arrival(ax)]
        ax.set_xlim(0, self.end)
        top = max(ax.get_ylim()[1], least_top)
        ax.set_ylim(-0.02 * top, top)
        ax.grid(True, axis="y", alpha=0.3)
        time_ticks(ax.xaxis)
        style.legend(ax, entries)
        return ax

    def _fault_windows(self) -> dict[str, dict[str, _Spans]]:
        """Return when each fault was on, by its name and then by world."""
        windows: dict[str, dict[str, _Spans]] = {}
        for world, results in self.results.items():
            faults = results.faults[results.faults["replication"] == self.replication]
            for fault, target, start, end in zip(*(faults[key] for key in faults.columns[1:]), strict=True):
                name = f"{fault.replace('_', ' ')} of {target}"
                by_world = windows.setdefault(name, {each: set() for each in self.results})
                if start < self.end:
                    by_world[world].add((start, min(end, self.end) - start))
        return windows

    def _shade_faults(self, ax: Axes) -> Entries:
        shaded: dict[str, _Spans] = {}
        for name, by_world in self._fault_windows().items():
            # A fault that is the same in every world is shaded once, under its own name.
            alike = len({frozenset(spans) for spans in by_world.values()}) == 1
            shaded |= {name if alike else f"{world}: {name}": spans for world, spans in by_world.items() if spans}
        looks: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "color": GREY, "alpha": 0.22, "zorder": 0}
        hatches = [None, "//", "\\\\", "..", "xx"]
        entries: Entries = []
        for position, (name, spans) in enumerate(shaded.items()):
            # The outline keeps a short window in sight.
            bars = ax.broken_barh(sorted(spans), (0, 1), hatch=hatches[position % 5], linewidth=0.6, **looks)
            entries.append((bars, name))
        return entries

    def _mark_last_arrival(self, ax: Axes) -> Entries:
        """Any backlog drains once arrivals stop, which must not be taken for a recovery."""
        lasts = {float(load.arrivals.max(initial=0)) for load in self.loads.values()}
        lines = [ax.axvline(last, color=GREY, linestyle=":") for last in lasts if last < 0.98 * self.end]
        return [(line, "last arrival") for line in lines[:1]]


def _load(results: Results, replication: int) -> Load:
    if not results.shared:
        raise ViewError("these executions were each alone, so there is no load over time. Give the scenario arrivals.")
    loads = results.loads()
    if replication not in loads:
        raise ViewError(f"replication: must be from 0 to {max(loads)}, not {replication!r}")
    return loads[replication]


def _label(world: str, name: str) -> str:
    return f"{printable(world, 18)}: {name}" if world else name


def _last_activity(load: Load) -> float:
    """One execution that hangs for a year must not squeeze the rest of a run against the axis."""
    if load.until is not None:
        return load.until
    runs, attempts = load.executions, load.attempts
    succeeded = load.record.by_note(lambda note: note.outcome == SUCCEEDED, bool)[runs["note"]]
    times = [runs["start"], runs["end"][succeeded], attempts.scheduled, attempts.started, attempts.work_ended]
    return float(np.nanmax(np.concatenate([[0], *times])))


def _round_up(step: float) -> float:
    power = 10.0 ** math.floor(math.log10(step))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= step * (1 - 1e-9))


def _integral(times: Array, levels: Array, edges: Array) -> Array:
    """Return the area under a step function, which is 0 before its first time, between each pair of edges."""
    if not len(times):
        return np.zeros(len(edges) - 1)
    times = np.append(times, max(times[-1], edges[-1]) + 1)
    areas: Array = np.interp(edges, times, np.append(0, np.cumsum(levels * np.diff(times))))
    return areas[1:] - areas[:-1]


def _peaks(times: Array, levels: Array, edges: Array) -> Array:
    peaks: Array = np.append(0, levels)[times.searchsorted(edges[:-1], "right")]
    inside = times < edges[-1]
    np.maximum.at(peaks, edges.searchsorted(times[inside], "right") - 1, levels[inside])
    return peaks


def _counts(times: Array, edges: Array) -> Array:
    return np.histogram(times[~np.isnan(times)], edges)[0]


def _add_curve(ax: Axes, entries: Entries, values: Array, edges: Array, name: str) -> None:
    entries.append((ax.stairs(values, edges, baseline=None, **style.line_style(len(entries))), name))


def backlog(results: Several, *, replication: int = 0, step: float | None = None, ax: Axes | None = None) -> Axes:
    """Plot how many calls were waiting over time, at the peak of each step, with faults shaded.

    Calls wait for a worker, for a rate limit, or for the platform to retry an asynchronous call that it throttled.

    Args:
        results: What ``simulate`` returned for a scenario with arrivals, or a dict of such Results by name.
        replication: Which run to show, counting from 0.
        step: The seconds that each step of a curve covers. Chosen to suit the run if left out.
        ax: The axes to draw on. A new figure is made if they are left out.

    Returns:
        The axes.

    Example:
        >>> import fdlsim as fs
        >>> storm = fs.simulate(fs.load_scenario("flows/storm.scenario.yaml"), until=400)
        >>> ax = fs.plot.backlog(storm)
        >>> [text.get_text() for text in ax.get_legend().get_texts()]
        ['Quote', 'outage of Quote']
    """
    worlds, ax = _Worlds(results, replication, step, 500), style.axes(ax)
    entries: Entries = []
    for world, load, task_list, _, name in worlds.limited_lists():
        edges = worlds.edges(world)
        _add_curve(ax, entries, _peaks(*load.backlog(task_list), edges), edges, name)
    for world, load in worlds.loads.items():
        edges = worlds.edges(world)
        for kind, lines in [("rate limit", load.rate_limit_lines()), ("function", load.function_lines())]:
            for name, line in lines.items():
                _add_curve(ax, entries, _peaks(*line, edges), edges, _label(world, f"{name} ({kind})"))
    ax.locator_params(axis="y", integer=True)
    return worlds.finish(ax, entries, "How many calls are waiting", "Calls waiting", "The peak of each")


def utilisation(results: Several, *, replication: int = 0, step: float | None = None, ax: Axes | None = None) -> Axes:
    """Plot the share of each pool's planned workers that were busy over time, with faults shaded.

    For a single Results, the work that nobody waited for is filled in.

    Args:
        results: What ``simulate`` returned for a scenario with arrivals, or a dict of such Results by name.
        replication: Which run to show, counting from 0.
        step: The seconds that each step of a curve covers. Chosen to suit the run if left out.
        ax: The axes to draw on. A new figure is made if they are left out.

    Returns:
        The axes.

    Example:
        >>> import fdlsim as fs
        >>> storm = fs.simulate(fs.load_scenario("flows/storm.scenario.yaml"), until=400)
        >>> ax = fs.plot.utilisation(storm)
        >>> [text.get_text() for text in ax.get_legend().get_texts()]
        ['Quote', 'on attempts that were given up', 'outage of Quote']
    """
    worlds, ax = _Worlds(results, replication, step, 120), style.axes(ax)
    entries: Entries = []
    lists = [each for each in worlds.limited_lists() if each[2] in each[1].pools]
    for position, (world, load, pool, own, name) in enumerate(lists):
        edges, plan, looks = worlds.edges(world), steps_of(load.pools[pool].count), style.line_style(position)
        staffed = _integral(np.array(list(plan), float), np.array(list(plan.values())), edges)
        staffed[staffed <= 0] = np.nan
        entries.append((ax.stairs(_integral(*load.busy(own), edges) / staffed, edges, baseline=None, **looks), name))
        wasted = _integral(*load.busy(own & load.attempts.unawaited), edges) / staffed
        if len(worlds.loads) == 1 and np.nansum(wasted):
            colour = ORANGE if len(lists) == 1 else looks["color"]
            area = ax.stairs(np.nan_to_num(wasted), edges, fill=True, color=colour, alpha=0.4)
            entries.append((area, "on attempts that were given up"))
    style.number_ticks(ax.yaxis, share=True)
    return worlds.finish(ax, entries, "How busy the workers are", "Share of planned workers", "The mean of each")


def instances(
    results: Several,
    function: str | None = None,
    *,
    replication: int = 0,
    step: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot how many instances of a function were busy, and how many were alive, against its limit.

    Args:
        results: What ``simulate`` returned for a scenario with arrivals, or a dict of such Results by name.
        function: The name of a function. Every one that has limits is drawn if it is left out.
        replication: Which run to show, counting from 0.
        step: The seconds that each step of a curve covers. Chosen to suit the run if left out.
        ax: The axes to draw on. A new figure is made if they are left out.

    Returns:
        The axes.

    Example:
        >>> import fdlsim as fs
        >>> bot = fs.simulate(fs.load_scenario("flows/answer.scenario.yaml"), until=300)
        >>> ax = fs.plot.instances(bot, "embed")
        >>> [text.get_text() for text in ax.get_legend().get_texts()]
        ['embed: busy', 'embed: alive', 'embed: limit of 10']
    """
    worlds = _Worlds(results, replication, step, 120)
    known = {name for load in worlds.loads.values() for name in load.functions}
    if function is not None and function not in known:
        raise ViewError(f"function: {function!r} is not a function with limits.{did_you_mean(function, known)}")
    ax = style.axes(ax)
    entries: Entries = []
    for position, (edges, load, name) in enumerate(worlds.functions(function)):
        colour = style.line_style(position)["color"]
        busy = _peaks(*load.busy.level(), edges)
        alive = _peaks(*load.on_demand.level(), edges) + load.function.provisioned
        entries.append((ax.stairs(busy, edges, baseline=None, color=colour, linewidth=1.7), f"{name}: busy"))
        entries.append((ax.stairs(alive, edges, fill=True, color=colour, alpha=0.18), f"{name}: alive"))
        if not math.isnan(load.limit):
            entries.append((_limit_line(ax, load.limit, colour), f"{name}: limit of {load.limit:,.0f}"))
    ax.locator_params(axis="y", integer=True)
    return worlds.finish(
        ax, entries, "How many instances a function uses", "Instances", "The peak of each", "No function has limits."
    )


def _limit_line(ax: Axes, limit: float, colour: str) -> Any:
    line = style.mark_target(ax, limit, horizontal=True)
    line.set_color(colour)
    return line


def throttling(results: Several, *, replication: int = 0, step: float | None = None, ax: Axes | None = None) -> Axes:
    """Plot the share of calls that each function or rate limit refused or made wait, over time.

    Args:
        results: What ``simulate`` returned for a scenario with arrivals, or a dict of such Results by name.
        replication: Which run to show, counting from 0.
        step: The seconds that each step of a curve covers. Chosen to suit the run if left out.
        ax: The axes to draw on. A new figure is made if they are left out.

    Returns:
        The axes.

    Example:
        >>> import fdlsim as fs
        >>> bot = fs.simulate(fs.load_scenario("flows/answer.scenario.yaml"), until=300)
        >>> ax = fs.plot.throttling(bot)
        >>> [text.get_text() for text in ax.get_legend().get_texts()]
        ['embed', 'search', 'model (rate limit)']
    """
    worlds, ax = _Worlds(results, replication, step, 80), style.axes(ax)
    entries: Entries = []
    limits: list[tuple[Array, FunctionLoad | RateLimitLoad, str]] = [*worlds.functions()]
    limits += worlds.rate_limits(suffix=" (rate limit)")
    for edges, load, name in limits:
        calls = _counts(load.asked, edges)
        shares = _counts(load.asked[load.throttled], edges) / np.where(calls, calls, np.nan)
        _add_curve(ax, entries, shares, edges, name)
    style.number_ticks(ax.yaxis, share=True)
    nothing = "The scenario has no function with limits, and no rate limit."
    return worlds.finish(
        ax,
        entries,
        "How many calls are throttled",
        "Share of calls",
        "Refused or made to wait, of the calls in each",
        nothing,
        least_top=0.01,
    )


def call_rates(results: Several, *, replication: int = 0, step: float | None = None, ax: Axes | None = None) -> Axes:
    """Plot the calls a second that reached each rate limit, and those that it let through.

    Args:
        results: What ``simulate`` returned for a scenario with arrivals, or a dict of such Results by name.
        replication: Which run to show, counting from 0.
        step: The seconds that each step of a curve covers. Chosen to suit the run if left out.
        ax: The axes to draw on. A new figure is made if they are left out.

    Returns:
        The axes.

    Example:
        >>> import fdlsim as fs
        >>> bot = fs.simulate(fs.load_scenario("flows/answer.scenario.yaml"), until=300)
        >>> ax = fs.plot.call_rates(bot)
        >>> [text.get_text() for text in ax.get_legend().get_texts()]
        ['model: asked', 'model: let through', 'model: limit of 5 a second']
    """
    worlds, ax = _Worlds(results, replication, step, 80), style.axes(ax)
    entries: Entries = []
    for position, (edges, load, name) in enumerate(worlds.rate_limits()):
        colour, rate = style.line_style(position)["color"], load.limit.calls / load.limit.per
        asked, admitted = (_counts(times, edges) / np.diff(edges) for times in (load.asked, load.admitted))
        entries.append((ax.stairs(asked, edges, baseline=None, color=colour, linewidth=1.7), f"{name}: asked"))
        entries.append((ax.stairs(admitted, edges, fill=True, color=colour, alpha=0.18), f"{name}: let through"))
        entries.append((_limit_line(ax, rate, colour), f"{name}: limit of {number(rate, 4)} a second"))
    nothing = "The scenario has no rate limit."
    return worlds.finish(
        ax, entries, "Calls against their rate limit", "Calls a second", "The mean of each", nothing, least_top=0
    )


def goodput(
    results: Several,
    within: float | None = None,
    *,
    good: Good = None,
    replication: int = 0,
    step: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot how many executions succeeded each second, beside how many arrived, with faults shaded.

    Args:
        results: What ``simulate`` returned for a scenario with arrivals, or a dict of such Results by name.
        within: Count only successes that took at most so many seconds. All count if it is left out.
        good: Which endings count as success, as in ``summary``. The scenario's own if left out.
        replication: Which run to show, counting from 0.
        step: The seconds that each step of a curve covers. Chosen to suit the run if left out.
        ax: The axes to draw on. A new figure is made if they are left out.

    Returns:
        The axes.

    Example:
        >>> import fdlsim as fs
        >>> storm = fs.simulate(fs.load_scenario("flows/storm.scenario.yaml"), until=400)
        >>> ax = fs.plot.goodput(storm, within=10)
        >>> [text.get_text() for text in ax.get_legend().get_texts()]
        ['arrived', 'succeeded within 10 s', 'outage of Quote']
    """
    worlds, within, ax = _Worlds(results, replication, step, 80), optional_seconds("within", within), style.axes(ax)
    word = ("succeeded" if good is None else "good ends") + (
        "" if within is None else f" within {stated_duration(within)}"
    )
    entries: Entries = []
    arrivals: list[Array] = []
    for position, (name, each) in enumerate(worlds.results.items()):
        sample, edges = each.sample(good), worlds.edges(name)
        own = sample.replication == replication
        won = own & (sample.good if within is None else sample.on_time(within))
        prefix = f"{printable(name, 16)}: " if name else ""
        if not any(np.array_equal(sample.started[own], seen) for seen in arrivals):
            rate = np.histogram(sample.started[own], edges)[0] / np.diff(edges)
            looks: dict[str, Any] = style.line_style(position) | {"color": GREY, "linewidth": 1}
            label = f"{prefix}arrived" if arrivals else "arrived"
            entries.append((ax.stairs(rate, edges, baseline=None, **looks), label))
            arrivals.append(sample.started[own])
        ends = (sample.started + sample.duration - sample.tolerance)[won].clip(min=0)
        rate = np.histogram(ends, edges)[0] / np.diff(edges)
        entries.append((ax.stairs(rate, edges, baseline=None, **style.line_style(position)), prefix + word))
    has_background = any(each.background for each in worlds.results.values())
    note = "The background is left out. The mean of each" if has_background else "The mean of each"
    return worlds.finish(ax, entries, "How many executions arrive, and how many succeed", "Executions a second", note)
