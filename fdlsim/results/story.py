"""An execution as lines of text, in the flow's own words."""

import math
from collections.abc import Iterator, Sequence

from fdlsim.common.visits import CallRecord, Visit
from fdlsim.common.wording import duration
from fdlsim.runtime.attempts import HEARTBEAT, SCHEDULE_TO_START, START_TO_CLOSE
from fdlsim.runtime.journal import SUCCEEDED, TIMED_OUT

_LIMITS = {SCHEDULE_TO_START: "{} in the queue", START_TO_CLOSE: "{} of work", HEARTBEAT: "no heartbeat"}


def item_text(item: tuple[int, ...]) -> str:
    """Write a path of Map indexes so that no CSV reader takes it for a number or a date: ``[2][10]``."""
    return "".join(f"[{index}]" for index in item)


def timeline(visits: Sequence[Visit], calls: Sequence[CallRecord], most_lines: int, *, on_swf: bool) -> str:
    """Return a line for each attempt, and for each visit that its attempts do not tell all about."""
    attempts: dict[object, list[CallRecord]] = {}
    for call in calls:
        attempts.setdefault((call.state, call.item, call.visit), []).append(call)
    lines: list[tuple[float, float, str, bool]] = []
    for visit in visits:
        own = attempts.pop((visit.state, visit.item, visit.visit), [])
        if not own or visit.type.lower() != "task" or own[-1].error != visit.error:
            lines.append(_visit_line(visit))
        lines += (_call_line(call, on_swf) for call in own)
    lines += (_call_line(call, on_swf) for own in attempts.values() for call in own)
    lines.sort(key=lambda line: line[0])

    # What went wrong is kept before what went well.
    ranked = sorted(range(len(lines)), key=lambda position: (lines[position][3], min(position, len(lines) - position)))
    shown, last = [], -1
    for position in [*sorted(ranked[:most_lines]), len(lines)]:
        if position > last + 1:
            shown.append(f"{'':21}... {position - last - 1:,} more")
        if position < len(lines):
            start, end, text, _ = lines[position]
            shown.append(f"{start:9.3f} {'' if math.isnan(end) else f'{end:.3f}':>9}  {text}")
        last = position
    return "\n".join(shown)


def _visit_line(visit: Visit) -> tuple[float, float, str, bool]:
    ending = "" if visit.outcome == SUCCEEDED else f": {_ending(visit.outcome, visit.error)}"
    text = f"{visit.state}{item_text(visit.item)} ({visit.type}){ending}"
    return visit.entered, visit.exited, text, not ending


def _call_line(call: CallRecord, on_swf: bool) -> tuple[float, float, str, bool]:
    number = f", attempt {call.attempt}" if call.attempt > 1 else ""
    text = f"{call.state}{item_text(call.item)}{number}: "
    text += attempt_ending(call, on_swf)
    text += "".join(f", {delay}" for delay in _delays(call))
    if call.took_effect and call.outcome != SUCCEEDED:
        text += f", but took effect at {call.work_ended:.3f}"
    return call.scheduled, call.ended, text, call.outcome == SUCCEEDED


def attempt_ending(call: CallRecord, on_swf: bool) -> str:
    """Return how an attempt ended, such as "timed out (20 s) with FnF.TaskTimeout"."""
    if not call.timeout:
        return _ending(call.outcome, call.error)
    if on_swf:
        return f"timed out ({call.timeout})"
    since = call.started if call.timeout == START_TO_CLOSE else call.scheduled
    limit = _LIMITS.get(call.timeout, "{}").format(duration(call.ended - since, 4))
    return f"timed out ({limit}){f' with {call.error}' if call.error else ''}"


def _delays(call: CallRecord) -> Iterator[str]:
    waited = call.started - call.scheduled
    if math.isnan(waited):
        yield "never started"
    elif waited > 0 and not call.throttled:
        yield f"after {waited:.3f} s in the queue"
    elif waited > 0 and not math.isclose(waited, call.throttled):  # some of it may have been for a rate limit
        yield f"started after {waited:.3f} s"
    if call.throttled:
        yield f"throttled for {call.throttled:.3f} s"
    if call.cold_start:
        yield f"cold start of {call.cold_start:.3f} s"
    if call.platform_retries:
        yield f"run {call.platform_retries + 1} times by the platform"


def _ending(outcome: str, error: str | None) -> str:
    return f"{'timed out' if outcome == TIMED_OUT else outcome.lower()}{f' with {error}' if error else ''}"
