"""``fit``: a scenario whose mocks behave as a history's tasks did."""

import math
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from fdlsim.common.errors import FlowWarning, HistoryError
from fdlsim.common.interrupts import brief_interrupts
from fdlsim.fdl.flow import Flow
from fdlsim.histories.fitting.backtest import back_test, pilot_run, trial_run
from fdlsim.histories.fitting.correlation import correlation_of
from fdlsim.histories.fitting.functions import on_cold_share
from fdlsim.histories.fitting.masking import Masker
from fdlsim.histories.fitting.observations import Observations
from fdlsim.histories.fitting.payloads import Payloads
from fdlsim.histories.fitting.requests import simulated_requests
from fdlsim.histories.fitting.sorting import SortedHistory
from fdlsim.histories.fitting.survival import Fitted, fit_duration, rounded
from fdlsim.histories.overheads import overheads
from fdlsim.histories.reading import as_results
from fdlsim.results.results import Results
from fdlsim.scenario.activities import Activity, Script, as_script, never_ran
from fdlsim.scenario.arrivals import Poisson
from fdlsim.scenario.capacity import Deciders
from fdlsim.scenario.evidence import FEW
from fdlsim.scenario.scenario import Scenario
from fdlsim.simulation.starter.search import Starter, starter

# What the recorded times and errors already include, so that a base's own would count twice.
_MEASURED = dict.fromkeys(("error", "cause", "took_effect", "errors", "crash", "lost", "callback_delay"))
_LOGGED = dict.fromkeys(("error", "cause", "took_effect", "errors"))  # a function's requests show only these
_PILOT = 200  # executions, to count how often each calls a function
_TELLING = 0.1  # the standard error within which a history tells persistence


@brief_interrupts()
def fit(flow: Flow | Scenario, history: Any, *, base: Scenario | None = None, keep_payloads: bool = False) -> Scenario:
    """Return a scenario of the flow, with durations, errors, payloads and arrivals fitted to a history.

    An attempt that timed out or was aborted counts as having been at least that long, and time in a queue is not work.
    The scenario is then run, and its ``back_test`` compares its durations and success rate with the history's. A fit
    that fails this earns no verdict.

    Doubts about a mock stay in its ``observed``: the scenario shows them, and so does every run of it. What the
    scenario cannot keep, such as that some attempts were left out, is given as a ``FlowWarning``.

    Args:
        flow: The flow as it was when the history was recorded. A Scenario may stand for its flow and for ``base``.
        history: Results, or anything that ``read_history`` takes, such as a DataFrame of attempts or Function
            Compute's request log.
        base: Supplies what the history does not measure: results, inputs, limits, timeouts, and tasks never seen.
            Left out, whatever is needed is made up.
        keep_payloads: Keep recorded inputs and results whole, with any private data in them. Left out, only what
            decides a run is kept, and the rest is blanked out to the same size.

    Returns:
        The scenario, which ``save`` writes to a file.

    Raises:
        HistoryError: If the history cannot be read, or has no attempt of the flow's tasks.

    Example:
        >>> import fdlsim as fs
        >>> task = {"type": "task", "name": "Charge", "resourceArn": "acs:fc:::functions/charge-card"}
        >>> flow = fs.loads({"version": "v1", "type": "flow", "steps": [task]})
        >>> history = fs.simulate(fs.Scenario(flow, activities={"Charge": fs.Activity(duration=2)}), 50)
        >>> fitted = fs.fit(flow, history)
        >>> fitted.activities["Charge"].duration, fitted.back_test.failures
        (2.0, [])
    """
    if isinstance(flow, Scenario):
        return fit(cast(Flow, flow.flow), history, base=base or flow, keep_payloads=keep_payloads)
    if isinstance(flow, Results) or not hasattr(flow, "requests"):
        raise HistoryError(f"fit takes a Flow and then a history, not {flow!r:.60}. Read one with fdlsim.load(path).")
    results = as_results(history, flow)
    fitter = _Fitter(flow, results, base, keep_payloads=keep_payloads)
    scenario = fitter.tested(fitter.scenario())
    for note in fitter.notes:  # the scenario does not keep these, so nothing else would say them
        warnings.warn(note, FlowWarning, stacklevel=3)
    return scenario


def fitted(flow: Flow, results: Results, base: Scenario | None) -> tuple[Scenario, list[str]]:
    """Return a scenario for a replay to draw from, and what must be said about it beyond what its mocks say."""
    fitter = _Fitter(flow, results, base, keep_payloads=True, keep_timeouts=True)
    return fitter.scenario(), fitter.notes


class _Fitter:
    def __init__(
        self, flow: Flow, results: Results, base: Scenario | None, *, keep_payloads: bool, keep_timeouts: bool = False
    ) -> None:
        if base is not None and not isinstance(base, Scenario):
            raise HistoryError(f"base must be a Scenario, not {base!r:.60}. Read one with fdlsim.load_scenario(path).")
        # The base's tests are of its own mocks.
        self.base = base.replace(flow=flow, back_test=None, expect=None) if base else Scenario(flow)
        self.flow, self.results = flow, results
        self.history = SortedHistory(results, self.base, keep_timeouts=keep_timeouts, keep_text=keep_payloads)
        self.seen, self.notes = self.history.seen, self.history.notes
        self.payloads = Payloads(results, None if keep_payloads or self._keeps_code() else Masker(self.base))
        # A log's requests are not executions, so they tell neither of these.
        self.rate = self.correlation = None
        if self.history.log is None:
            self.rate = self._arrival_rate()
            own = set(results.attempts["state"].unique())  # those that were set aside are of other executions
            self.correlation = correlation_of(seen for task, seen in self.seen.items() if task in own)

    def _keeps_code(self) -> bool:
        """Python code may read any part of a payload, and a scenario that holds some cannot be saved."""
        mocks = [(task, mock) for task in self.base.requests for mock in self.base.script(task)]
        return self.base.fdl is None or any(
            callable(mock.returns) or callable(mock.raw_result) or (mock.has_function and task not in self.seen)
            for task, mock in mocks
        )

    @cached_property
    def made_up(self) -> Starter:
        return starter(self.flow) if isinstance(self.flow, Flow) else Starter({}, {}, None)

    def scenario(self) -> Scenario:
        base, tasks = self.base, self.base.requests
        if self.history.log is not None and not self.seen:
            found = ", ".join(map(repr, self.history.log["function"].unique()[:10]))
            awaited = ", ".join(dict.fromkeys(call.function for _, call in base.function_calls if call.awaited))
            raise HistoryError(f"the log has requests of {found}, but the flow waits for {awaited or 'no function'}.")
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
        if self.history.functions:
            fields["functions"] = self.history.functions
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
        scenario = base.replace(**fields)
        if not any(mock.has_function for each in scenario.own_last for mock in each.mocks):
            scenario = scenario.replace(world=None)  # nothing is left to use it, and it could not be saved
        return scenario if self.history.log is None or base.arrivals else self._with_logged_arrivals(scenario)

    def tested(self, scenario: Scenario) -> Scenario:
        """Return the fitted scenario with its back-test, and with any doubt about how often its calls are cold."""
        history, simulated = self.history, trial_run(scenario)
        mocks, functions = dict(scenario.activities), scenario.all_functions
        callers = {call.function: task for task, call in reversed(history.calls.items()) if call.function in functions}
        requests = simulated_requests(simulated)
        for name, task in callers.items() if history.tells_cold_starts else ():
            own = requests[requests["function"] == name]
            for doubt in on_cold_share(name, history.requests_of(name), own, functions[name]):
                mocks[task] = _doubted(mocks[task], doubt)
        return scenario.replace(activities=mocks, back_test=back_test(scenario, self.results, simulated, history.log))

    def _with_logged_arrivals(self, scenario: Scenario) -> Scenario:
        """Return the scenario at the rate that calls its first function as often as the log shows."""
        pilot = pilot_run(scenario, _PILOT).attempts.dropna(subset="started")
        calls = self.history.calls
        functions = pd.Series([calls[task].function for task in pilot["state"] if task in calls], dtype=str)
        if functions.empty:
            return scenario
        starts = self.history.requests_of(functions[0]).groupby("execution")["started"].min()
        if not np.ptp(starts) > 0:
            return scenario
        each = (functions == functions[0]).sum() / _PILOT
        rate = rounded((len(starts) - 1) / np.ptp(starts) / each, 4)
        self.notes.append(
            f"A log does not show executions. The arrivals, {rate:g} a second, assume that only this flow calls "
            f"{functions[0]!r}, {each:.3g} per execution. If that is not so, give a base with arrivals."
        )
        return scenario.replace(arrivals=Poisson(rate))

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
        if any(entry.process for entry in script):
            self.notes.append(f"The durations of {task!r} include its process, so a plain mock takes its place.")
            results = self._results(task, doubts)
            script = tuple(entry.replace(process=None, **results) if entry.process else entry for entry in script)
        script = script or (self._recorded(task, seen, doubts),)
        errors = self._errors(task, seen, script[0], doubts)
        fields = self._duration(task, seen, doubts) | ({"errors": errors} if errors else {})
        fields |= self._platform_fields(task, script)
        if seen.killed and task not in self.history.scaled:
            fields["killed_after"], fields["killed_error"] = seen.killed
        entries = tuple(
            entry.replace(**(_LOGGED if task in self.history.by_request else _MEASURED) | fields) for entry in script
        )
        return entries if len(entries) > 1 else entries[0]

    def _platform_fields(self, task: str, script: Script) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        if task in self.history.calls and task not in self.base.written_calls:
            fields["function"] = self.history.calls[task].function
        if task not in self.history.scaled and any(entry.scale != 1 for entry in script):
            fields["scale"] = None
            self.notes.append(
                f"The durations of {task!r} include its scale, which was removed. Only an expression is kept, and "
                "only if the history has the input of every attempt."
            )
        return fields

    def _errors(self, task: str, seen: Observations, mock: Activity, doubts: list[str]) -> dict[str, dict[str, Any]]:
        """Return the rate of each error, with the effect that the mock states for it."""
        errors, on_errors = seen.errors([*self.history.refusals(task)])
        for code, rate in errors.items():
            effect = mock.effect_of(code)
            if effect or (effect is not None and not never_ran(code)):
                rate["took_effect"] = effect
        if self.history.log is not None:  # which has no record of a call that was refused
            errors |= {code: rate.given() for code, rate in mock.errors.items() if never_ran(code)}
        limit = self.base.all_rate_limits.get(mock.rate_limit or "")
        queues = (mock.task_list or task) in self.base.pools or (limit is not None and limit.wait)
        doubts += [*on_errors, *seen.drift(), *(() if queues else _on_queueing(seen))]
        is_called_back = getattr(self.base.requests[task], "mode", "") == "WaitForCustomCallback"
        if self.history.log is not None and is_called_back and not mock.callback_delay:
            doubts.append("a request log does not show the wait for its callback, so state its callback_delay.")
        return errors

    def _recorded(self, task: str, seen: Observations, doubts: list[str]) -> Activity:
        """Return a mock that gives the task's results, on its task list."""
        task_list = seen.rows["task_list"].mode()[0]
        return Activity(**self._results(task, doubts), **({} if task_list == task else {"task_list": task_list}))

    def _results(self, task: str, doubts: list[str]) -> dict[str, Any]:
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
        return fields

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
                observed |= {
                    "longest": rounded(np.fmax(seen.sample["seconds"].max(), waited)),
                    "unseen": rounded(unseen, 3),
                }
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


def _doubted(mock: Activity | Script, doubt: str) -> Activity | Script:
    entries = tuple(
        each.replace(observed=each.observed.replace(doubts=(*each.observed.doubts, doubt))) if each.observed else each
        for each in as_script(mock)
    )
    return entries if len(entries) > 1 else entries[0]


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
