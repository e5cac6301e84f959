"""The answers of coverage, of a search for a counterexample, and of ``risk``."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fdlsim.common.wording import counted, listed
from fdlsim.testing.coverage import Coverage, percent, share_reached
from fdlsim.testing.directing import DirectedExecution
from fdlsim.testing.explaining import in_brief, story
from fdlsim.testing.exploring import Exploration
from fdlsim.views.answers.answer import Answer, folded
from fdlsim.views.rendering.parts import Bullets, Code, Part, Section, Table

if TYPE_CHECKING:
    from fdlsim.testing.risk.answer import Risk

_MOST_TWISTS = 3  # in a headline
_MOST_MODES = 5  # of one invariant, of each sort


def coverage_answer(coverage: Coverage) -> Answer:
    targets = coverage.targets
    missed = [str(target) for target in targets if not target.hits]
    if not targets:
        return Answer(f"There is nothing to cover in {counted(coverage.runs, 'execution')}.")
    parts = f"parts of {coverage.flow.name}" if coverage.flow else "tasks"
    reached = f"{len(targets) - len(missed):,} of the {len(targets):,} {parts} ({percent(share_reached(targets))})"
    return Answer(
        f"{counted(coverage.runs, 'execution')} reached {reached}.",
        [Section("Never reached", [Code("\n".join(missed))])],
        ["A part is a state, a branch of a Choice, a Retry or Catch rule, or a timeout."] if coverage.flow else [],
    )


def exploration_answer(exploration: Exploration) -> Answer:
    if exploration.counterexample is not None:
        return _counterexample_answer(exploration, exploration.counterexample)
    runs = counted(exploration.runs, "run")
    headline = f"No counterexample was found in {runs}."
    if not exploration.complete:
        headline = f"No verdict: the search was cut short after {runs}, with no counterexample yet. Raise `max_runs=`."
    by_state = [line.strip() for line in exploration.covered if line.startswith(" ")]
    extent, *limits = (line for line in exploration.covered if not line.startswith(" "))
    coverage = coverage_answer(exploration.coverage)
    return Answer(
        headline,
        [Bullets([f"Checked {listed(exploration.checked)}.", extent, coverage.headline])],
        limits,
        [
            folded("What was tried in each state", Bullets(by_state), private=True),
            folded("What was never reached", Code("\n".join(map(str, exploration.coverage.missed)))),
        ],
    )


def _counterexample_answer(exploration: Exploration, found: DirectedExecution) -> Answer:
    """The failure, the run and the test may all quote payloads, so a report leaves them out."""
    return Answer(
        f"Counterexample: {exploration.breach} {_circumstances(found)}.",
        [
            f"It took {counted(exploration.runs, 'run')} to find.",
            Section("What went wrong", [Code(exploration.failure)], private=True),
            Section("The run", [Code(story(found))], private=True),
            Section("A test to paste", [Code(exploration.test, "python")], private=True),
        ],
    )


def _circumstances(found: DirectedExecution) -> str:
    if found.among:
        return "under the scenario's own load and faults"
    twists = found.faults or found.twists
    return f"when {listed(map(in_brief, twists), _MOST_TWISTS)}" if twists else "even with no fault"


def risk_answer(risk: "Risk", example: int | None = None) -> Answer:
    """The likeliest breach leads. ``example`` is a mode whose run and test are to be shown."""
    totals, statements = risk.totals.to_dict("records"), risk.statements
    worst = max(range(len(totals)), key=lambda each: (totals[each]["estimate"], totals[each]["high"]))
    modes = [{"mode": number, **row} for number, row in enumerate(risk.modes.to_dict("records"))]
    own = [[mode for mode in modes if mode["invariant"] == total["invariant"]] for total in totals]
    figures = _ways(own[worst], _MOST_MODES)
    for position, statement in enumerate(statements):
        figures += [] if position == worst else [statement, *_ways(own[position], _MOST_MODES)]
    every_way = [Section(each[0]["invariant"], _ways(each, len(each))) for each in own if _is_cut(each)]
    assumptions = [*risk.notes, f"This rests on {counted(risk.runs, 'execution')}."]
    details = [folded("Every way in which it happens", *every_way)]
    if example is not None:
        shown = Code(story(risk.execution(example))), Code(risk.tests[example], "python")
        details.append(Section(f"A run of mode {example}, and its test", shown, private=True))
    return Answer(statements[worst], figures, assumptions, details)


def _is_cut(modes: Sequence[dict[Any, Any]]) -> bool:
    possible = sum(bool(mode["note"]) for mode in modes)
    return max(possible, len(modes) - possible) > _MOST_MODES


def _ways(modes: Sequence[dict[Any, Any]], most: int) -> list[Part]:
    """Return the likeliest of one invariant's modes, and then those that have no probability."""
    from fdlsim.testing.risk.answer import odds_text, share_text

    priced, possible = [mode for mode in modes if not mode["note"]], [mode for mode in modes if mode["note"]]
    rows = [
        (
            str(mode["mode"]),
            mode["cause"],
            share_text(mode["share"]),
            odds_text(mode["probability"]),
            mode.get("how_often", ""),
        )
        for mode in priced[:most]
    ]
    if rarer := priced[most:]:
        share, probability = (sum(mode[column] for mode in rarer) for column in ("share", "probability"))
        rows.append(("", counted(len(rarer), "rarer way"), share_text(share), odds_text(probability), ""))
    lines = [f"Mode {mode['mode']}. {mode['cause']}: {mode['note']}." for mode in possible[:most]]
    if len(possible) > most:
        lines.append(f"{counted(len(possible) - most, 'more way is', 'more ways are')} possible.")
    return [Table(("Mode", "How it happens", "Share", "Chance", "How often"), rows), Bullets(lines)]
