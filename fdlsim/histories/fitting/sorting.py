"""A history, sorted into what it shows of each of a scenario's tasks and functions."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import pandas as pd

from fdlsim.common import values
from fdlsim.fdl.functions import FunctionCall
from fdlsim.histories.fitting.functions import included_fields, instance_fields
from fdlsim.histories.fitting.observations import Observations, attempts_by_task, rows_of, without_kills
from fdlsim.histories.fitting.requests import logged_requests, simulated_requests
from fdlsim.histories.fitting.scaling import factors_of, recorded_factors
from fdlsim.histories.history import History
from fdlsim.results.results import Results
from fdlsim.scenario.activities import Activity
from fdlsim.scenario.platform import THROTTLED, Function
from fdlsim.scenario.scenario import Scenario

_CODE = re.compile(r"(?!.*\d{7})[\w.:-]{1,80}", re.ASCII)  # one word, with no number as long as a person's
_MASKED = "OtherError"


class SortedHistory:
    """What a history shows, less whatever the ``base`` scenario will add to a mock by itself.

    Attributes:
        log: The history's requests, if it is a request log.
        attempts: By task. For those that are ``by_request``, each is one run of its function.
        calls: The call of each of those tasks that waits for a function.
        functions: The base's, with what was fitted.
        scaled: The tasks that keep their ``scale``, which has been taken out of what was ``seen``.
    """

    def __init__(
        self, results: Results, base: Scenario, *, keep_timeouts: bool = False, keep_text: bool = True
    ) -> None:
        """A replay can ``keep_timeouts`` that successes outlast, since it tells those from the function's work."""
        self._keep_timeouts = keep_timeouts
        self._results, self._base = results, base
        self._stated, self._written = base.all_functions, base.written_calls
        self.notes: list[str] = []
        self.log = logged_requests(results, base)
        self.by_request: set[str] = set()
        self.attempts = self._recorded() if self.log is None else self._logged(self.log)
        if not keep_text:
            self._mask_errors()
        self.calls = {task: call for task in self.attempts if (call := self._call_of(task)) and call.awaited}
        self.functions = dict(base.functions)
        for name in dict.fromkeys(call.function for call in self.calls.values()):
            fields = self._function_fields(name)
            if fields or self.log is not None:
                self.functions[name] = self.functions.get(name, Function()).replace(**fields)
        self.scaled: set[str] = set()
        self.seen = {task: self._observations(task) for task in self.attempts}

    @cached_property
    def tells_cold_starts(self) -> bool:
        """Or else they are hidden in the durations."""
        if self.log is not None or not isinstance(self._results, History):
            return True
        return any(table["is_cold"].any() for table in self.attempts.values())

    def requests_of(self, function: str) -> pd.DataFrame:
        if self.log is not None:
            return self.log[self.log["function"] == function]
        tables = [self.attempts[task] for task, call in self.calls.items() if call.function == function]
        return pd.concat(tables, ignore_index=True).dropna(subset="started")

    def refusals(self, task: str) -> Iterator[str]:
        """Yield the errors that the scenario's own limits will raise."""
        base, mock, call = self._base, self._mock_of(task), self.calls.get(task)
        workers = base.pools.get(mock.task_list or task)
        if workers and workers.queue is not None:
            yield workers.overflow
        function = self._stated.get(call.function) if call else None
        if function and (function.concurrency is not None or base.quotas.instances is not None):
            yield THROTTLED
        limit = base.all_rate_limits.get(mock.rate_limit or "")
        if limit and not limit.wait:
            yield limit.error

    def _mask_errors(self) -> None:
        """An error column may hold messages, and those may hold anything."""
        definitions = b"".join(values.encode(flow.definition) for flow in self._base.flows)
        for task, table in self.attempts.items():
            texts = [each for each in table["error"].dropna().unique() if not _CODE.fullmatch(each)]
            if texts := [each for each in texts if values.encode(each)[1:-1] not in definitions]:
                errors = table["error"].astype(object)
                self.attempts[task] = table.assign(error=errors.mask(errors.isin(texts), _MASKED))
                self.notes.append(
                    f"Some errors of {task} are text that the flow does not name, so they were fitted as {_MASKED}."
                )

    def _mock_of(self, task: str) -> Activity:
        return (self._base.script(task) or [Activity()])[0]

    def _call_of(self, task: str) -> FunctionCall | None:
        if task not in self._base.requests:
            return None
        call = self._mock_of(task).call_of(self._written.get(task))
        # Whatever starts cold is a function, even if the flow does not say so.
        return call or (FunctionCall(task) if self.attempts[task]["is_cold"].any() else None)

    def _recorded(self) -> dict[str, pd.DataFrame]:
        attempts = attempts_by_task(self._results)
        retried = {task for task, call in self._base.function_calls if call.is_async and call.function in self._stated}
        if retried and not isinstance(self._results, History):
            for task, requests in simulated_requests(self._results).groupby("state"):
                if task in retried:
                    attempts[str(task)] = requests
                    self.by_request.add(str(task))
        return attempts

    def _logged(self, log: pd.DataFrame) -> dict[str, pd.DataFrame]:
        attempts = {str(name): own for name, own in log.groupby("function")}
        callers = [(task, call) for task, call in self._base.function_calls if call.function in attempts]
        found = {task: attempts[call.function].assign(task_list=task) for task, call in callers if call.awaited}
        if unawaited := [task for task, call in callers if not call.awaited]:
            self.notes.append(f"The flow does not wait for the work of {', '.join(unawaited)}, so that was not fitted.")
        if strangers := sorted(attempts.keys() - {call.function for _, call in callers}):
            self.notes.append(f"No task calls {', '.join(map(repr, strangers))}, so those requests were not fitted.")
        self.by_request.update(found)
        return found

    def _function_fields(self, name: str) -> dict[str, Any]:
        requests, stated = self.requests_of(name), self._stated.get(name, Function())
        is_shared = self._results.shared or self.log is not None
        fields = instance_fields(requests, stated, is_shared=is_shared) if self.tells_cold_starts else {}
        if not fields and name not in self._stated:
            return {}  # the platform does nothing to a function that nobody has described
        tasks = [task for task, call in self.calls.items() if call.function == name]
        with_retries = any(self.calls[task].is_async and task not in self.by_request for task in tasks)
        included = included_fields(
            name, requests, stated, with_cold_starts=not self.tells_cold_starts, with_retries=with_retries
        )
        for field, value, note in included:
            if field != "timeout" or not self._keep_timeouts:
                fields[field] = value
                self.notes.append(note)
        return fields

    def _observations(self, task: str) -> Observations:
        attempts = self.attempts[task]
        rows = without_kills(rows_of(attempts), *self._first_to_kill(task))
        if task in self._scales and (factors := factors_of(attempts, self._factors)) is not None:
            self.scaled.add(task)
            rows = rows.assign(work=(rows["work"] / factors).where(factors > 0))
        return Observations(rows)

    def _first_to_kill(self, task: str) -> tuple[float, str]:
        mock, name = self._mock_of(task), self.calls[task].function if task in self.calls else ""
        timeouts = (each[name].timeout for each in (self.functions, self._stated) if name in each)
        return mock.first_to_kill(next(filter(None, timeouts), None))

    @cached_property
    def _scales(self) -> dict[str, str]:
        """The expression of each task whose mocks all have that one."""
        scales = {task: [each.scale for each in self._base.script(task)] for task in self.attempts}
        return {
            task: own[0]
            for task, own in scales.items()
            if own and isinstance(own[0], str) and own.count(own[0]) == len(own)
        }

    @cached_property
    def _factors(self) -> dict[Any, float]:
        return recorded_factors(self._results, self._scales if self.log is None else {})
