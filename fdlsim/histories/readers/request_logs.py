"""Function Compute's request-level metric log, which has a record for each call of a function."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import getitem
from typing import Any

from fdlsim.common.errors import HistoryError
from fdlsim.common.visits import CallRecord
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import Task
from fdlsim.histories.model import Invocation, Remarks
from fdlsim.histories.readers.clocks import Clock
from fdlsim.histories.readers.cold_starts import cold_starts
from fdlsim.histories.readers.headings import Layout, plain
from fdlsim.histories.readers.sheets import Sheet
from fdlsim.runtime.journal import FAILED, SUCCEEDED

_FUNCTION_ERROR = "FC.Unknown"  # the log says only that there was one
_FIELDS = {
    "execution": "requestId",
    "state": "functionName",
    "started": "invocationStartTimestamp",
    "duration": "durationMs",
    "error": "hasFunctionError",
}


def is_request_log(header: Sequence[str]) -> bool:
    return {plain(_FIELDS["state"]), plain(_FIELDS["error"])} <= set(map(plain, header))


def layout_for(header: Sequence[str], given: Layout) -> Layout:
    """Return the layout under which to read a table, which is the user's own unless it is a request log."""
    return replace(given, columns={**_FIELDS, **given.columns}) if is_request_log(header) else given


def invocations_in(sheet: Sheet, flow: Flow | None, remarks: Remarks) -> Iterator[Invocation]:
    """Yield each record, with its attempt. All that a record tells of its attempt is read here, and nowhere else."""
    for column, field in _FIELDS.items():
        if column not in sheet:
            raise HistoryError(f"{sheet.file}: this request log of Function Compute has no {field}. Export that too.")
    clock, tasks = Clock(sheet), _tasks_by_function(flow) if flow else {}
    functions = sheet.required("state", sheet.texts("state", names=True))
    starts = sheet.required("started", clock.seconds("started"))
    lengths = sheet.required("duration", clock.seconds("duration"))
    failures = sheet.required("error", sheet.flags("error"))
    colds, kinds = cold_starts(sheet, remarks), sheet.texts("invocation_type")
    for function, start, length, failed, cold, kind in zip(
        functions, starts, lengths, failures, colds, kinds, strict=True
    ):
        call = CallRecord(
            state=tasks.get(function, function),
            visit=1,  # so a request that comes again is a retry
            attempt=0,
            outcome=FAILED if failed else SUCCEEDED,
            error=_FUNCTION_ERROR if failed else None,
            scheduled=start,
            started=start,
            ended=start + cold.seconds + length,  # durationMs is the work alone
        )
        call.cold_start = cold.seconds
        yield Invocation(call=call, function=function, is_async=plain(kind) == "async", is_cold=cold.happened)


def _tasks_by_function(flow: Flow) -> dict[str, str]:
    """Return the task that calls each function, for the functions that only one task calls."""
    callers, definition = defaultdict(list), flow.definition
    for state in flow.states.values():
        if isinstance(state, Task) and state.request.service == "FC":
            written: Any = reduce(getitem, state.path, definition)  # type: ignore[arg-type]
            parameters = written.get("Parameters")
            # In the step dialect, the address is the action itself.
            address = parameters.get("resourceArn", "") if isinstance(parameters, dict) else state.request.action
            callers[_function_at(str(address))].append(state.name)
    return {function: tasks[0] for function, tasks in callers.items() if len(tasks) == 1}


def _function_at(address: str) -> str:
    """An address is Funcraft's ``!Ref service/function``, or a name or an ARN that may end in a version."""
    if address.startswith("!Ref"):
        return address.rpartition("/")[2]
    return re.split(r"[/.:]", re.split(r"(?:^|[:/])functions/", address)[-1])[0]
