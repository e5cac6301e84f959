"""A fitted duration against the history that it came from."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from fdlsim.common.errors import did_you_mean
from fdlsim.results.record import Array
from fdlsim.scenario.distributions import seconds_at
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import ScenarioError
from fdlsim.views.colours import BLUE, PALE, VERMILION
from fdlsim.views.plots import style
from fdlsim.views.plots.time_axes import time_ticks

if TYPE_CHECKING:
    from fdlsim.histories.fitting.observations import Observations
    from fdlsim.histories.fitting.survival import KaplanMeier


def fit(scenario: Scenario, history: Any, state: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Plot a task's fitted duration against the history that it came from.

    Each curve is the share of attempts still at work after a time. The recorded one is a Kaplan-Meier estimate, which
    allows for attempts that a timeout cut off.

    Args:
        scenario: What ``fs.fit`` returned.
        history: Results, or anything that ``read_history`` takes.
        state: The task to show. If left out, the one of which most attempts were cut off.
        ax: The axes to draw on. A new figure is made if they are left out.

    Returns:
        The axes.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> history = fs.simulate(orders, 200)  # standing in for a real one
        >>> ax = fs.plot.fit(orders, history, "Charge")
        >>> ax.get_title("left")
        'How long Charge takes'
    """
    from fdlsim.histories.fitting.survival import KaplanMeier

    if not isinstance(scenario, Scenario):
        raise ScenarioError(f"plot.fit takes the Scenario that fit gave, and then the history, not {scenario!r:.60}")
    seen = _observed_tasks(scenario, history, state)
    ax = style.axes(ax)
    if not seen:
        return style.say(ax, "No task has both a mock and recorded work.")
    state = state or max(seen, key=lambda name: ((~seen[name].durations[1]).sum(), len(seen[name].sample)))
    seconds, ended = seen[state].durations
    duration, curve = scenario.script(state)[0].duration, KaplanMeier(seconds, ended)
    if callable(duration):
        raise ScenarioError(f"activities.{state}.duration: is a function, which has no curve to plot")

    estimate, last_share = _draw_estimate(ax, curve)
    # Where attempts were cut off, the mock's tail is a guess, so more of it is shown.
    right = (3 if last_share else 1.2) * curve.longest or 1
    grid = np.linspace(0, right, 600)
    fitted = _share_at_work(duration, grid)
    (line,) = ax.plot(grid, fitted, color=VERMILION, linestyle="--", linewidth=1.7)
    unseen = ax.axvspan(curve.longest, grid[-1], color=PALE, alpha=0.35, lw=0)
    ax.set(yscale="log", xlim=(0, grid[-1]), ylim=(min(0.1, max(0.3 / len(seconds), fitted[-1] / 2, 1e-4)), 1.1))
    style.number_ticks(ax.yaxis, share=True)
    time_ticks(ax.xaxis)
    ax.grid(axis="y", color=PALE, linewidth=0.5)
    family = getattr(duration, "name", None) or getattr(duration, "tag", "constant")
    style.legend(
        ax, [(estimate, "recorded, with its likely range"), (line, f"mock: {family}"), (unseen, "never observed")]
    )
    note = f"{len(seconds):,} first attempts, of which {(~ended).sum():,} were cut off. Queue time is left out."
    style.label(ax, f"How long {state} takes", "Time at work", "Share still at work (log scale)", note)
    return ax


def _observed_tasks(scenario: Scenario, history: Any, state: str | None) -> dict[str, "Observations"]:
    """Return the tasks that have both a mock and recorded work. ``state``, if given, must be among them."""
    from fdlsim.histories.fitting.sorting import SortedHistory
    from fdlsim.histories.reading import as_results

    found = SortedHistory(as_results(history, scenario.fdl), scenario).seen
    seen = {name: own for name, own in found.items() if len(own.sample) and scenario.script(name)}
    if state is not None and state not in seen:
        raise ScenarioError(f"state: there is no mock and recorded work of {state!r}.{did_you_mean(state, seen)}")
    return seen


def _draw_estimate(ax: Axes, curve: "KaplanMeier") -> tuple[Any, float]:
    """Draw the curve with its 95% band. Return their handle for the legend, and the share at which the curve ends."""
    times = np.array([0, *curve.times, curve.longest])
    share = curve.at(times)
    error = 1.96 * np.sqrt(np.append(0, curve.variance))[curve.times.searchsorted(times, "right")]
    low, high = share * np.exp(-error), (share * np.exp(error)).clip(max=1)
    band = ax.fill_between(times, low, high, step="post", color=BLUE, alpha=0.2, lw=0)
    (line,) = ax.step(times, share, where="post", color=BLUE, linewidth=1.7)
    return (band, line), share[-1]


def _share_at_work(duration: Any, times: Array) -> Array:
    """Return the share of a mock's durations that are longer than each time, from evenly spaced quantiles."""
    quantiles = np.sort(seconds_at(duration, (np.arange(50_000) + 0.5) / 50_000))
    return 1 - quantiles.searchsorted(times, "right") / len(quantiles)
