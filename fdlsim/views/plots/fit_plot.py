"""A fitted duration against the history that it came from."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from fdlsim.common.errors import did_you_mean
from fdlsim.scenario.distributions import seconds_at
from fdlsim.scenario.scenario import Scenario
from fdlsim.scenario.schema import ScenarioError
from fdlsim.views.colours import BLUE, PALE, VERMILION
from fdlsim.views.plots import style

if TYPE_CHECKING:
    from fdlsim.histories.fitting.observations import Observations


def fit(scenario: Scenario, history: Any, state: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Plot the share of a task's attempts still at work after each time: its mock's, and Kaplan-Meier's estimate.

    Args:
        history: Results, or anything that ``read_history`` takes.
        state: The task. The default is the one of which most attempts were cut off.
    """
    from fdlsim.histories.fitting.observations import observations
    from fdlsim.histories.fitting.survival import KaplanMeier
    from fdlsim.histories.reading import as_results

    if not isinstance(scenario, Scenario):
        raise ScenarioError(f"plot.fit takes the Scenario that fit gave, and then the history, not {scenario!r:.60}")
    found = observations(as_results(history, scenario.fdl))
    seen: dict[str, Observations] = {
        name: own for name, own in found.items() if len(own.sample) and scenario.script(name)
    }
    if state is not None and state not in seen:
        raise ScenarioError(f"state: there is no mock and recorded work of {state!r}.{did_you_mean(state, seen)}")
    ax = style.axes(ax)
    if not seen:
        return style.say(ax, "No task has both a mock and recorded work.")
    state = state or max(seen, key=lambda name: ((~seen[name].durations[1]).sum(), len(seen[name].sample)))
    seconds, ended = seen[state].durations
    duration, curve = scenario.script(state)[0].duration, KaplanMeier(seconds, ended)
    if callable(duration):
        raise ScenarioError(f"activities.{state}.duration: is a function, which has no curve to plot")

    times = np.array([0, *curve.times, curve.longest])
    share, error = (
        curve.at(times),
        1.96 * np.sqrt(np.append(0, curve.variance))[curve.times.searchsorted(times, "right")],
    )
    band = ax.fill_between(
        times, share * np.exp(-error), (share * np.exp(error)).clip(max=1), step="post", color=BLUE, alpha=0.2, lw=0
    )
    (data,) = ax.step(times, share, where="post", color=BLUE, linewidth=1.7)
    shares = (np.arange(50_000) + 0.5) / 50_000
    mocked = np.sort(seconds_at(duration, shares))
    grid = np.linspace(0, (3 if share[-1] else 1.2) * curve.longest or 1, 600)
    fitted = 1 - mocked.searchsorted(grid, "right") / len(mocked)
    (line,) = ax.plot(grid, fitted, color=VERMILION, linestyle="--", linewidth=1.7)
    unseen = ax.axvspan(curve.longest, grid[-1], color=PALE, alpha=0.35, lw=0)
    ax.set(yscale="log", xlim=(0, grid[-1]), ylim=(min(0.1, max(0.3 / len(seconds), fitted[-1] / 2, 1e-4)), 1.1))
    style.number_ticks(ax.yaxis, share=True)
    ax.grid(axis="y", color=PALE, linewidth=0.5)
    family = getattr(duration, "name", None) or getattr(duration, "tag", "constant")
    style.legend(
        ax, [((band, data), "Kaplan-Meier, with 95% band"), (line, f"mock: {family}"), (unseen, "never observed")]
    )
    note = f"{len(seconds):,} first attempts, of which {(~ended).sum():,} were cut off. Queue time is left out."
    style.label(ax, f"Duration of {state}", "seconds of work", "still at work", note)
    return ax
