"""The arrivals that a plot is about. They are those of ``summary``, so that a picture never contradicts the table."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fdlsim.common.wording import counted, duration
from fdlsim.estimates.selection import select
from fdlsim.estimates.warmup import choose_warmup, keeps_rising
from fdlsim.results.results import Good, Results
from fdlsim.scenario.distributions import optional_seconds
from fdlsim.views.text import ViewError

Several = Results | Mapping[str, Results]


def named(results: Several) -> dict[str, Results]:
    """Return each of several Results by name. One alone has the name ""."""
    several = results if isinstance(results, Mapping) else {"": results}
    if not several or not all(isinstance(each, Results) for each in several.values()):
        raise ViewError(f"this plot takes Results, or a dict of them by name, not {results!r:.80}")
    return {str(name): each for name, each in several.items()}


def one(results: Results) -> Results:
    if not isinstance(results, Results):
        raise ViewError(f"this plot takes the Results of simulate or read_history, not {results!r:.80}")
    return results


class Population:
    """Each attribute that is an array has an entry for each arrival that counts. ``chosen`` holds their positions."""

    def __init__(self, results: Results, within: float | None = None, good: Good = None) -> None:
        sample = replace(one(results).sample(good), extras={})
        self.warmup = choose_warmup(sample)
        selection = select(sample, np.arange(len(sample)), self.warmup, optional_seconds("within", within))
        self.chosen = selection.rates["success_rate"].slot
        self.duration, self.good = sample.duration[self.chosen], sample.good[self.chosen]
        self.running = sample.running[self.chosen]
        self.failed = ~(self.good | self.running)
        judged = selection.rates["on_time"].values if within is not None else np.empty(0)
        self.on_time = float(judged.mean()) if len(judged) else None
        self.left_out, self.tolerance = len(sample) - len(self.chosen), sample.tolerance
        self.stable = not (sample.unstable or keeps_rising(sample, self.warmup))

    def __len__(self) -> int:
        return len(self.chosen)

    @property
    def note(self) -> str:
        size = counted(len(self), "execution")
        if self.left_out:
            warmup = f"in the warm-up of {duration(self.warmup)} or " if self.warmup else ""
            size += f", without {self.left_out:,} {warmup}near the end of the run"
        return size if self.stable else f"{size}\nThe load does not settle: a longer run may be far worse"
