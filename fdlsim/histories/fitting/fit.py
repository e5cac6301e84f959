"""``fit``: a scenario whose mocks behave as a history's tasks did."""

import math
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any, cast

import numpy as np

from fdlsim.common.errors import FlowWarning, HistoryError
from fdlsim.fdl.flow import Flow
from fdlsim.histories.fitting.backtest import back_test
from fdlsim.histories.fitting.correlation import correlation_of
from fdlsim.histories.fitting.masking import Masker
from fdlsim.histories.fitting.observations import Observations, observations
from fdlsim.histories.fitting.payloads import Payloads
from fdlsim.histories.fitting.survival import Fitted, fit_duration, rounded
from fdlsim.histories.overheads import overheads
from fdlsim.histories.reading import as_results
from fdlsim.results.results import Results
from fdlsim.scenario.activities import Activity, Script, never_ran
from fdlsim.scenario.arrivals import Poisson
from fdlsim.scenario.capacity import Deciders
from fdlsim.scenario.evidence import FEW, beyond_observed
from fdlsim.scenario.scenario import Scenario
from fdlsim.simulation.starter.search import Starter, starter

# What the recorded times and errors already include, so that a base's own would count twice.
_MEASURED = dict.fromkeys(("error", "cause", "took_effect", "errors", "crash", "lost", "callback_delay"))
_TELLING = 0.1  # the standard error within which a history tells persistence


def fit(flow: Flow | Scenario, history: Any, *, base: Scenario | None = None, keep_payloads: bool = False) -> Scenario:
    """Return a scenario of the flow, with durations, errors, payloads and arrivals fitted to a history.

    An attempt that timed out or was aborted counts as having been at least that long, and time in a queue is not
    work. Doubts are given as ``FlowWarning``. Those about a mock stay in its ``observed``, and every run repeats them.

    The scenario is then run, and its ``back_test`` compares its latency and success rate with the history's. A fit
    that fails this earns no verdict.

    Args:
        flow: A Scenario may stand for its flow and for ``base``.
        history: Results, or anything that ``read_history`` takes, such as a DataFrame of attempts.
        base: Supplies what the history does not measure: results, inputs, workers, timeouts, and tasks never seen.
        keep_payloads: Keep recorded inputs and results whole, with any private data in them. By default only what
            decides a run is kept, and the rest is blanked out to the same size.
    """
    if isinstance(flow, Scenario):
        return fit(cast(Flow, flow.flow), history, base=base or flow, keep_payloads=keep_payloads)
    if isinstance(flow, Results) or not hasattr(flow, "requests"):
        raise HistoryError(f"fit takes a Flow and then a history, not {flow!r:.60}. Read one with fdlsim.load(path).")
    results = as_results(history, flow)
    scenario, notes = fitted(flow, results, base, keep_payloads=keep_payloads)
    scenario = scenario.replace(back_test=back_test(scenario, results))
    for note in [*notes, *beyond_observed(scenario)]:
        warnings.warn(note, FlowWarning, stacklevel=2)
    return scenario


def fitted(
    flow: Flow, results: Results, base: Scenario | None, *, keep_payloads: bool = True
) -> tuple[Scenario, list[str]]:
    """Return the scenario, and what must be said about it beyond what its mocks say themselves."""
    if base is not None and not isinstance(base, Scenario):
        raise HistoryError(f"base must be a Scenario, not {base!r:.60}. Read one with fdlsim.load_scenario(path).")
    # The base's tests are of its own mocks.
    base = base.replace(flow=flow, back_test=None, expect=None) if base else Scenario(flow)
    # Python code may read any part of a payload, and a scenario that holds some cannot be saved.
    has_code = base.fdl is None or any(mock.has_function for mock in base.mocks)
    fitter = _Fitter(flow, results, base, Payloads(results, None if keep_payloads or has_code else Masker(base)))
    return fitter.scenario(), fitter.notes


class _Fitter:
    def __init__(self, flow: Flow, results: Results, base: Scenario, payloads: Payloads) -> None:
        self.flow, self.results, self.base = flow, results, base
        self.seen, self.payloads = observations(results), payloads
        self.notes: list[str] = []
        self.rate = self._arrival_rate()
        own = set(results.attempts["state"].unique())  # those that were set aside are of other executions
        self.correlation = correlation_of(seen for task, seen in self.seen.items() if task in own)

    @cached_property
    def made_up(self) -> Starter:
        return starter(self.flow) if isinstance(self.flow, Flow) else Starter({}, {}, None)

    def scenario(self) -> Scenario:
        base, tasks = self.base, self.base.requests
        if tasks and not tasks.keys() & self.seen.keys():
            found = ", ".join(map(repr, list(self.seen)[:10])) or "no task"
            raise HistoryError(f"the history has attempts of {found}, but the flow's tasks are {', '.join(tasks)}.")
        if strangers := sorted(self.seen.keys() - tasks.keys()):
            self.notes.append(
                f"The flow has no task {', '.join(map(repr, strangers))}, so those attempts were not fitted."
            )
        if base.faults:
            self.notes.append("The base's faults were kept, and come on top of whatever went wrong in the history.")
        fields: dict[str, Any] = {"activities": {task: self._mock(task) for task in tasks}}
        if "input" not in base.model_fields_set:
            recorded = self.payloads.inputs()
            fields |= recorded or {"input": self.made_up.input}
            if not recorded and self.made_up.input:
                self.notes.append(
                    "The history has no inputs, so one was made up. It decides a Map's size and a Choice."
                )
        if self.correlation:
            fields["correlation"] = self.correlation
        if self.rate:
            fields["arrivals"] = Poisson(self.rate)
        if (
            base.deciders is None
            and (seconds := [*overheads(self.results, self.flow).values()])
            and np.mean(seconds) > 0.002
        ):
            fields["deciders"] = Deciders(latency=rounded(float(np.mean(seconds)), 3))
        return base.replace(**fields)

    def _arrival_rate(self) -> float | None:
        table = self.results.executions
        starts = table["started"][table["parent"].isna()].groupby(table["replication"])
        gaps = starts.diff().dropna()
        if not gaps.sum() > 0:
            return None
        if len(gaps) >= FEW and (spread := gaps.std() / gaps.mean()) > 1.3 + 3 / math.sqrt(len(gaps)):
            self.notes.append(
                f"Arrivals came in bursts: their gaps vary {spread:.1f} times as much as those of the fitted Poisson "
                "process. Queues will look shorter than they were; replay keeps the recorded times."
            )
        return rounded(len(gaps) / gaps.sum(), 4)

    def _mock(self, task: str) -> Activity | Script:
        script, seen = self.base.script(task), self.seen.get(task)
        if script and (seen is None or any(entry.flow for entry in script)):
            return script if len(script) > 1 else script[0]
        if seen is None:
            return Activity(**self.made_up.activities.get(task, {}), placeholder=True, observed={})
        doubts: list[str] = []
        script = script or (self._recorded(task, seen, doubts),)
        errors = self._errors(task, seen, script[0], doubts)
        fields = self._duration(task, seen, doubts) | ({"errors": errors} if errors else {})
        if seen.killed:
            fields["killed_after"], fields["killed_error"] = seen.killed
        entries = tuple(entry.replace(**_MEASURED | fields) for entry in script)
        return entries if len(entries) > 1 else entries[0]

    def _errors(self, task: str, seen: Observations, mock: Activity, doubts: list[str]) -> dict[str, dict[str, Any]]:
        """Return the rate of each error, with the effect that the mock states for it."""
        workers = self.base.workers.get(mock.task_list or task)
        errors, on_errors = seen.errors(workers.overflow if workers and workers.queue is not None else None)
        for code, rate in errors.items():
            effect = mock.effect_of(code)
            if effect or (effect is not None and not never_ran(code)):
                rate["took_effect"] = effect
        doubts += [*on_errors, *seen.drift(), *(() if workers else _on_queueing(seen))]
        return errors

    def _recorded(self, task: str, seen: Observations, doubts: list[str]) -> Activity:
        """Return a mock that gives the task's results, on its task list."""
        fields = self.payloads.results(task)
        if not fields:
            made_up = self.made_up.activities.get(task, {})
            fields = {key: value for key, value in made_up.items() if key in Activity.alternatives}
            if any(fields.values()):
                doubts.append("its result is made up, since the history has none.")
        elif task in self.payloads.polled:
            doubts.append(
                "its result changes from visit to visit, and is drawn afresh for each. If it polls a job, the job will "
                "seem to finish sooner when polled more often, in a replay too: mock it as a job in a base scenario."
            )
        task_list = seen.rows["task_list"].mode()[0]
        return Activity(**fields, **({} if task_list == task else {"task_list": task_list}))

    def _duration(self, task: str, seen: Observations, doubts: list[str]) -> dict[str, Any]:
        seconds, ended = seen.durations
        observed: dict[str, Any] = {"attempts": len(seconds) or len(seen.rows), "finished": int(ended.sum())}
        fields: dict[str, Any] = {"duration": 0.0, "observed": observed}
        if len(seconds):
            found = fit_duration(seconds, ended)
            fields["duration"] = found.duration
            if unseen := float(found.curve.at(found.curve.longest)):
                # A timeout also counts the wait, so the same timeout must not look like a longer one.
                waited = seen.sample["elapsed"][seen.sample["timed_out"]].max()
                observed |= {"longest": rounded(np.fmax(found.curve.longest, waited)), "unseen": rounded(unseen, 3)}
                self.notes += _on_rivals(task, found)
            if not isinstance(found.duration, float):
                fields |= self._persistence(task, seen)
        observed |= ({"arrival_rate": self.rate} if self.rate else {}) | ({"doubts": doubts} if doubts else {})
        return fields

    def _persistence(self, task: str, seen: Observations) -> dict[str, float]:
        """Return the field if the history tells it. If not it stays unstated, so that a verdict must allow for both."""
        persistence, error = seen.persistence(self.correlation or self.base.correlation)
        if error <= _TELLING or persistence > 3 * error:
            return {"persistence": round(float(np.clip(persistence, 0, 1)), 2)}
        if seen.sample["timed_out"].any():
            self.notes.append(f"{task!r} has too few retries to tell if slow input stays slow, so that is not fitted.")
        return {}


def _on_queueing(seen: Observations) -> Iterator[str]:
    waits, usual = seen.rows["wait"], seen.worked["work"].mean()
    if waits.mean() > 0.05 and not waits.mean() < 0.05 * usual:
        yield (
            f"its attempts also waited to start, {waits.mean():.3g} s on average and up to {waits.max():.3g} s, which "
            "counts towards a timeout. The duration leaves that out, so the scenario needs workers."
        )


def _on_rivals(task: str, found: Fitted) -> Iterator[str]:
    twice = 2 * found.curve.longest
    shares = [float(rival.sf(twice)) for rival in found.rivals]
    if shares and max(shares) - min(shares) > 0.01:
        yield (
            f"Families that fit {task!r} about equally well put between {min(shares):.1%} and {max(shares):.1%} of "
            f"its attempts beyond {twice:.3g} s, twice the longest that was observed."
        )
