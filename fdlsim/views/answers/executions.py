"""The answer of one execution."""

import json
import math
from collections import Counter
from collections.abc import Sequence

from fdlsim.common.visits import Visit
from fdlsim.common.wording import counted, duration
from fdlsim.results.execution import Execution
from fdlsim.results.story import item_text
from fdlsim.runtime.journal import RUNNING, SUCCEEDED, TIMED_OUT
from fdlsim.views.answers.answer import Answer, folded
from fdlsim.views.answers.pictures import plotted
from fdlsim.views.rendering.parts import Code, Part, Section, Table
from fdlsim.views.text import printable

_MOST_VISITS, _MOST_CHARACTERS = 40, 600


def execution_answer(execution: Execution) -> Answer:
    headline = _headline(execution)
    story = Code(f"{'start (s)':>9} {'end (s)':>9}\n{execution.timeline()}")
    description = f"Timeline of execution {execution.number}: {headline}"
    timeline = plotted(description, "timeline.timeline", execution, instead=story)
    children = execution.children
    return Answer(
        headline,
        [
            Section("Cause", [printable(execution.cause or "", _MOST_CHARACTERS)], private=True),
            timeline if execution._timed else story,
            f"It started {counted(len(children), 'execution')}: see execution.children." if children else None,
            Section("Output", [_json(execution.output)], private=True) if execution.succeeded else None,
        ],
        execution.notes,
        [
            folded(
                "Input and output of each state", f"Input: {_json(execution.input)}", *_visits(execution), private=True
            )
        ],
    )


def _headline(execution: Execution) -> str:
    place = "" if execution.end_state is None else f", at {execution.end_state}"
    if execution.status == RUNNING:
        return f"Still running{place}."
    status = "Timed out" if execution.status == TIMED_OUT else execution.status
    error = f" with {printable(execution.error, 80)}" if execution.error else ""
    when = "" if math.isnan(execution.duration) else f" after {duration(execution.duration)}"
    return f"{status}{error}{when}{place}."


def _visits(execution: Execution) -> list[Part]:
    visits = execution.visits()
    if not visits:  # a Python decider has calls, but no states
        return _calls(execution)
    shown = _most_telling(visits)
    advice = f"{len(shown)} of {len(visits):,} visits are shown. " if len(shown) < len(visits) else ""
    advice += "execution.visits(state) and execution.calls(task) give them all, in full."
    return [Table(("State", "Outcome", "Input", "Output"), [*map(_visit_cells, shown)]), advice]


def _calls(execution: Execution) -> list[Part]:
    calls = execution.calls()
    rows = [
        (call.state, str(call.attempt), call.outcome, _json(call.input), _json(call.result))
        for call in calls[:_MOST_VISITS]
    ]
    rest = f"{len(calls) - len(rows):,} more are in execution.calls(task)." if len(calls) > len(rows) else None
    return [Table(("Task", "Attempt", "Outcome", "Input", "Result"), rows), rest]


def _most_telling(visits: Sequence[Visit]) -> list[Visit]:
    """Choose the visits to show, and keep them in order."""
    # Each state is shown once before any is shown twice, and what went wrong before what went well.
    seen: Counter[str] = Counter()
    ranks = []
    for visit in visits:
        seen[visit.state] += 1
        ranks.append((seen[visit.state] > 1, visit.outcome == SUCCEEDED, seen[visit.state]))
    chosen = sorted(range(len(visits)), key=lambda position: ranks[position])[:_MOST_VISITS]
    return [visits[position] for position in sorted(chosen)]


def _visit_cells(visit: Visit) -> tuple[str, ...]:
    name = visit.state + item_text(visit.item)
    if visit.visit > 1:
        name += f", visit {visit.visit}"
    has_output = visit.output is not None or visit.outcome == SUCCEEDED
    return name, visit.error or visit.outcome, _json(visit.input), _json(visit.output) if has_output else ""


def _json(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, default=repr)
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}… ({len(text):,} characters)"
