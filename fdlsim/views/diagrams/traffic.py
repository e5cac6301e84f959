"""Marks from what ran: how often each state and each way out of it was taken, and what went wrong there."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from fdlsim.common.wording import counted, duration, percent
from fdlsim.fdl import model
from fdlsim.fdl.flow import Flow
from fdlsim.results.execution import Execution
from fdlsim.results.record import Record, Rows
from fdlsim.results.results import Results
from fdlsim.runtime.journal import ABORTED, FAILED, RUNNING, SUCCEEDED, TIMED_OUT, Kind, Note
from fdlsim.views.diagrams.marks import Mark, Marks, Tone, Way
from fdlsim.views.text import printable

_WORDS = {FAILED: "failed", TIMED_OUT: "timed out", ABORTED: "aborted", RUNNING: "still running"}
_KEY_FOR_ONE: dict[Tone, str] = {"good": "succeeded", "troubled": "had trouble", "bad": "failed"}
_KEY_FOR_MANY: dict[Tone, str] = {"good": "no failure", "troubled": "some failures", "bad": "half or more failed"}

_Tally = defaultdict[str, Counter[Note]]  # for each state, how many of its visits or attempts ended in each way


def traffic(flow: Flow, subject: Execution | Results) -> Marks:
    record, single = subject.record, isinstance(subject, Execution)
    visits = _tally(flow, subject, record.visits())
    attempts = _tally(flow, subject, record.rows("attempts", [Kind.STATE]))
    if not visits:  # a history may have no events, and then cannot say what was not reached
        return Marks(caption=(_caption(subject), "No visit to any of these states is on record."))
    taken = _ways_taken(flow, visits, recorded=subject.scenario is None)
    return Marks(
        states=_state_marks(flow, visits, attempts, single),
        ways=_way_marks(flow, visits, taken, single) | _unknown_options(flow, taken),
        rest=Mark("unused"),
        caption=(_caption(subject),),
        key=(_KEY_FOR_ONE if single else _KEY_FOR_MANY) | {"unused": "not reached"},
    )


def _state_marks(flow: Flow, visits: _Tally, attempts: _Tally, single: bool) -> dict[str, Mark]:
    namesakes = Counter(state.name for state in flow.root.walk())
    marks = {}
    for name, notes in visits.items():
        lines = _state_lines(flow.states[name], notes, attempts[name], single)
        if namesakes[name] > 1:
            lines.append("(all steps of this name)")
        marks[name] = Mark(_tone(notes, attempts[name]), tuple(lines))
    return marks


def _ways_taken(flow: Flow, visits: _Tally, *, recorded: bool) -> Counter[Way]:
    taken: Counter[Way] = Counter()
    for name, notes in visits.items():
        for note, count in notes.items():
            if way := _way_out(flow.states[name], note, recorded):
                taken[way] += count
    return taken


def _way_marks(flow: Flow, visits: _Tally, taken: Counter[Way], single: bool) -> dict[Way, Mark]:
    most = max(taken.values(), default=1)
    marks = {}
    for way, count in taken.items():
        name, kind, position = way
        lines = _times(count, single)
        if lines and _may_be_undercounted(flow.states[name], position, visits[name]):
            lines = (f"{lines[0]} or more",)
        marks[way] = Mark("bad" if kind == "catch" else "good", lines, weight=0.3 if single else count / most)
    return marks


def _may_be_undercounted(state: model.State, position: int, visits: Counter[Note]) -> bool:
    """A visit to a Choice whose nested steps did not succeed is not on record with its option."""
    nests = isinstance(state, model.Choice) and any(each.scope for each in state.options[position : position + 1])
    return nests and _outcomes(visits)[SUCCEEDED] < visits.total()


def _unknown_options(flow: Flow, taken: Counter[Way]) -> dict[Way, Mark]:
    """A real history need not say which option a Choice took. All its options are then drawn plain."""
    marks: dict[Way, Mark] = {}
    for name, _, position in taken:
        state = flow.states[name]
        if position < 0 and isinstance(state, model.Choice):
            marks |= {(name, "option", each): Mark() for each in range(len(state.options))}
    return marks


def _tally(flow: Flow, subject: Execution | Results, rows: Rows) -> _Tally:
    """Count the rows of each of the flow's states by how they ended."""
    record: Record = subject.record
    names = {name: code for code, name in enumerate(flow.states, 1)}
    # Child flows may have states of the same names. A lone flow may have been deployed under any name.
    ran_as = flow.name if len({label.flow for label in record.labels}) > 1 else None
    codes = record.by_site(lambda label: names.get(label.state, 0) if ran_as in (None, label.flow) else 0, np.int64)
    counts = np.bincount(codes[rows["site"]] * len(record.notes) + rows["note"])
    found: _Tally = defaultdict(Counter)
    spelt = ["", *names]
    for pair in np.flatnonzero(counts).tolist():
        code, note = divmod(pair, len(record.notes))
        if code:
            found[spelt[code]][record.notes[note]] += int(counts[pair])
    return found


def _way_out(state: model.State, note: Note, recorded: bool) -> Way | None:
    if note.outcome == SUCCEEDED:
        return (state.name, "option", note.rule) if isinstance(state, model.Choice) else (state.name, "next", 0)
    matching = (position for position, rule in enumerate(state.catch) if rule.matches(note.error or ""))
    rule = next(matching, -1) if recorded and note.rule < 0 else note.rule
    return (state.name, "catch", rule) if note.outcome == FAILED and rule >= 0 else None


def _state_lines(state: model.State, visits: Counter[Note], attempts: Counter[Note], single: bool) -> list[str]:
    lone_visit, lone_attempt = single and visits.total() == 1, single and attempts.total() == 1
    lines = [] if lone_visit else [counted(visits.total(), "visit")]
    if not isinstance(state, model.Fail):
        lines += _endings(_outcomes(visits), single)
        if lone_visit and (error := next(iter(visits)).error):
            lines.append(printable(error, 40))
    if (lost := _failures(attempts)) and not lone_attempt:
        lines.append(f"{lost:,} of {counted(attempts.total(), 'attempt')} failed")
    return lines


def _tone(visits: Counter[Note], attempts: Counter[Note]) -> Tone:
    failed = _failures(visits)
    if failed and 2 * failed >= visits.total():
        return "bad"
    if _failures(attempts) or _outcomes(visits)[SUCCEEDED] < visits.total():
        return "troubled"
    return "good"


def _failures(notes: Counter[Note]) -> int:
    return sum(count for note, count in notes.items() if note.outcome in (FAILED, TIMED_OUT))


def _outcomes(notes: Counter[Note]) -> Counter[str]:
    outcomes: Counter[str] = Counter()
    for note, count in notes.items():
        outcomes[note.outcome] += count
    return outcomes


def _endings(ended: Counter[str], single: bool) -> Iterator[str]:
    for outcome, count in ended.most_common():
        if outcome != SUCCEEDED:
            word = _WORDS.get(outcome, outcome.lower())
            share = "" if single else f" ({percent(count / ended.total())})"
            yield word if single and ended.total() == 1 else f"{count:,} {word}{share}"


def _times(count: int, single: bool) -> tuple[str, ...]:
    if not single:
        return (f"{count:,}",)
    return (f"×{count:,}",) if count > 1 else ()


def _caption(subject: Execution | Results) -> str:
    if isinstance(subject, Results):
        return counted(len(subject), "execution")
    return f"execution {subject.number}: {ending(subject)}"


def ending(execution: Execution) -> str:
    if execution.status == RUNNING:
        return "still running"
    error = f" with {printable(execution.error, 60)}" if execution.error else ""
    return f"{status_text(execution.status)}{error} after {duration(execution.duration)}"


def status_text(status: str) -> str:
    return _WORDS[status].capitalize() if status in _WORDS else status
