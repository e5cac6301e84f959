"""Marks from what ran: how often each state and each way out of it was taken, and what went wrong there."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from fdlsim.fdl import model
from fdlsim.fdl.flow import Flow
from fdlsim.results.execution import Execution
from fdlsim.results.record import Record, Rows
from fdlsim.results.results import Results
from fdlsim.runtime.journal import ABORTED, FAILED, RUNNING, SUCCEEDED, TIMED_OUT, Kind, Note
from fdlsim.views.diagrams.marks import Mark, Marks, Tone, Way
from fdlsim.views.text import counted, percent, printable, seconds

_WORDS = {FAILED: "failed", TIMED_OUT: "timed out", ABORTED: "aborted", RUNNING: "still running"}


def traffic(flow: Flow, subject: Execution | Results) -> Marks:
    record, single = subject.record, isinstance(subject, Execution)
    visits = _tally(flow, subject, record.visits())
    attempts = _tally(flow, subject, record.rows("attempts", [Kind.STATE]))
    if not visits:  # a history may have no events, and then cannot say what was not reached
        return Marks(caption=(_caption(subject), "No visit to any of these states is on record."))
    namesakes = Counter(state.name for state in flow.root.walk())
    states = {}
    for name, notes in visits.items():
        mark = _state_mark(flow.states[name], notes, attempts[name], single)
        shared = ("(all steps of this name)",) * (namesakes[name] > 1)
        states[name] = mark._replace(lines=mark.lines + shared)

    taken: Counter[Way] = Counter()
    unknown: set[str] = set()
    for name, notes in visits.items():
        for note, count in notes.items():
            if way := _way_out(flow.states[name], note, recorded=subject.scenario is None):
                taken[way] += count
                unknown |= {name} if way[2] < 0 else set()
    most = max(taken.values(), default=1)
    ways = {
        way: Mark("bad" if way[1] == "catch" else "good", _times(count, single), 0.3 if single else count / most)
        for way, count in taken.items()
    }
    for (name, kind, position), mark in ways.items():
        state = flow.states[name]
        # A visit whose nested steps did not succeed is not on record with its option.
        nests = isinstance(state, model.Choice) and any(each.scope for each in state.options[position : position + 1])
        if nests and mark.lines and _outcomes(visits[name])[SUCCEEDED] < visits[name].total():
            ways[name, kind, position] = mark._replace(lines=(f"{mark.lines[0]} or more",))
    # A real history need not say which option a Choice took.
    for name in unknown:
        ways |= {(name, "option", position): Mark() for position in range(len(flow.states[name].options))}  # type: ignore[attr-defined]
    key: dict[Tone, str] = {"good": "no failure", "troubled": "some failures", "bad": "half or more failed"}
    if single:
        key = {"good": "succeeded", "troubled": "had trouble", "bad": "failed"}
    return Marks(states, ways, Mark("unused"), (_caption(subject),), key | {"unused": "not reached"})


def _tally(flow: Flow, subject: Execution | Results, rows: Rows) -> defaultdict[str, Counter[Note]]:
    """Count the rows of each of the flow's states by how they ended."""
    record: Record = subject.record
    names = {name: code for code, name in enumerate(flow.states, 1)}
    # Child flows may have states of the same names. A lone flow may have been deployed under any name.
    ran_as = flow.name if len({label.flow for label in record.labels}) > 1 else None
    codes = record.by_site(lambda label: names.get(label.state, 0) if ran_as in (None, label.flow) else 0, np.int64)
    counts = np.bincount(codes[rows["site"]] * len(record.notes) + rows["note"])
    found: defaultdict[str, Counter[Note]] = defaultdict(Counter)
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


def _state_mark(state: model.State, visits: Counter[Note], attempts: Counter[Note], single: bool) -> Mark:
    total, ended, tries = visits.total(), _outcomes(visits), _outcomes(attempts)
    lines = [] if single and total == 1 else [counted(total, "visit")]
    if not isinstance(state, model.Fail):
        lines += _endings(ended, single)
        if single and total == 1 and (error := next(iter(visits)).error):
            lines.append(printable(error, 40))
    lost = tries[FAILED] + tries[TIMED_OUT]
    if lost and not (single and tries.total() == 1):
        lines.append(f"{lost:,} of {counted(tries.total(), 'attempt')} lost")
    failed = ended[FAILED] + ended[TIMED_OUT]
    troubled = lost or ended[SUCCEEDED] < total
    return Mark("bad" if failed and 2 * failed >= total else "troubled" if troubled else "good", tuple(lines))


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
    return (f"{count:,}",) if not single else (f"×{count:,}",) if count > 1 else ()


def _caption(subject: Execution | Results) -> str:
    if isinstance(subject, Results):
        return counted(len(subject), "arrival")
    return f"execution {subject.number}: {ending(subject)}"


def ending(execution: Execution) -> str:
    if execution.status == RUNNING:
        return "still running"
    error = f" with {printable(execution.error, 60)}" if execution.error else ""
    return f"{execution.status}{error} after {seconds(execution.duration)}"
