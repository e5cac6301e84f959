"""When a table's attempts ran, from whichever of their times and durations it has, and whether that can be so."""

from collections import Counter
from collections.abc import Iterable
from math import inf, isnan
from typing import NamedTuple

from fdlsim.checks.durations import task_timeout
from fdlsim.common.errors import HistoryError
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.model import Task
from fdlsim.histories.model import Recorded
from fdlsim.histories.readers.arranging import Tabulated
from fdlsim.histories.readers.clocks import Clock
from fdlsim.histories.readers.sheets import Sheet
from fdlsim.runtime.journal import SUCCEEDED

# A log seldom takes its times and its durations at the same instants, so they may differ by this much and agree.
_LEEWAY_SECONDS, _LEEWAY_SHARE = 0.02, 0.01
_MILLISECOND = 0.001  # by which rounding may shorten an attempt that timed out


class Timing(NamedTuple):
    scheduled: list[float]
    started: list[float]
    ended: list[float]
    work_ended: list[float]
    rounding: float  # how far its times may be out, where finer durations gave the lengths
    unit_assumed: bool  # its lengths were taken for seconds


def has_beginnings(sheet: Sheet) -> bool:
    return "started" in sheet or "scheduled" in sheet


def attempt_times(sheet: Sheet) -> Timing:
    """With durations alone, each attempt starts at 0."""
    clock = Clock(sheet)
    columns = {name: clock.seconds(name) for name in ("scheduled", "started", "ended", "duration", "work_ended")}
    scheduled, started, ended, lengths, work_ended = columns.values()
    has_both_ends = has_beginnings(sheet) and "ended" in sheet
    if not has_beginnings(sheet):
        started = _sums(ended, (-each for each in lengths)) if "ended" in sheet else [0.0] * len(ended)
    elif "started" not in sheet:
        started = list(scheduled)
    scheduled = _or_else(scheduled, started)
    clock.refuse_days(scheduled, ended)
    if "ended" not in sheet:
        ended = _sums(_or_else(started, scheduled), lengths)

    rounding = 0.0
    if "duration" in sheet and (has_beginnings(sheet) or "ended" in sheet):
        ends = ["started" if "started" in sheet else "scheduled", "ended"]
        time_step = max(clock.step(name, columns[name]) for name in ends if name in sheet)
        length_step = clock.step("duration", lengths)
        if has_both_ends:
            _reconcile(sheet, started, ended, lengths, time_step, length_step)
        rounding = time_step if length_step < time_step else 0.0

    from_export = "work_ended" in sheet and "took_effect" in sheet  # which is in seconds
    assumed = bool(clock.assumed - {"duration"}) if has_both_ends else "duration" in clock.assumed
    return Timing(scheduled, started, ended, work_ended, rounding, assumed and not from_export)


def _reconcile(
    sheet: Sheet, started: list[float], ended: list[float], lengths: list[float], time_step: float, length_step: float
) -> None:
    """Change the times in place where the durations are finer, and refuse a row in which they disagree."""
    for row, length in enumerate(lengths):
        span = ended[row] - started[row]
        if isnan(span) or isnan(length):
            continue
        leeway = time_step + length_step + _LEEWAY_SECONDS + _LEEWAY_SHARE * length
        if span - length > leeway and "started" not in sheet:  # the rest was spent in a queue
            started[row] = ended[row] - length
        elif abs(span - length) > leeway:
            title = sheet.title("duration")
            advice = "Remove whichever is wrong" if sheet.headings["duration"].scale else "Give `unit=`, or remove one"
            raise sheet.refusal(row, f"{title} gives {length:g} s, but this row's times give {span:g} s. {advice}.")
        elif length_step < time_step:
            ended[row] = started[row] + length


def _sums(times: list[float], lengths: Iterable[float]) -> list[float]:
    return [time + length for time, length in zip(times, lengths, strict=True)]


def _or_else(times: list[float], others: list[float]) -> list[float]:
    return [other if isnan(time) else time for time, other in zip(times, others, strict=True)]


def refuse_unlikely_successes(read: Iterable[Recorded], flow: Flow) -> None:
    """Refuse a table whose successes the flow's timeouts would not have allowed, if it may have been misread."""
    limits = {name: task_timeout(state) for name, state in flow.states.items() if isinstance(state, Task)}
    tabulated = [each for each in read if isinstance(each, Tabulated)]
    _refuse_unlikely_seconds(tabulated, limits)
    _refuse_hidden_timeouts(tabulated, limits)


def _refuse_hidden_timeouts(read: list[Tabulated], limits: dict[str, float]) -> None:
    """Ask for the outcomes if an attempt that has no error lasted until its timeout."""
    for each in read:
        for call in each.calls if each.outcomes_assumed_in else ():
            length, limit = call.ended - call.scheduled, limits.get(call.state, inf)
            if call.outcome == SUCCEEDED and length >= limit - _MILLISECOND:
                raise HistoryError(
                    f"{each.outcomes_assumed_in}: an attempt of {call.state!r} in execution {each.name} has no error, "
                    f"but took {length:g} s, and its timeout is {limit:g} s. It may have succeeded or timed out, and "
                    "there is no outcome column to say which. Add one, or name it with `columns=`."
                )


def _refuse_unlikely_seconds(read: list[Tabulated], limits: dict[str, float]) -> None:
    """Ask for the unit if, taken for seconds, most of a task's successes would have timed out."""
    successes, late = Counter[tuple[str, str]](), Counter[tuple[str, str]]()  # by file and task
    for each in read:
        if each.unit_assumed_in is None:
            continue
        for call in each.calls:
            if call.outcome == SUCCEEDED:
                successes[each.unit_assumed_in, call.state] += 1
                late[each.unit_assumed_in, call.state] += call.ended - call.started > limits.get(call.state, inf)
    for (file, task), count in successes.items():
        if late[file, task] > count / 2:
            raise HistoryError(
                f"{file}: its numbers have no unit. As seconds, {late[file, task]:,} of the {count:,} successes of "
                f"{task!r} outlast its timeout of {limits[task]:g} s. Give `unit=`, such as ms, or s if that is so."
            )
