"""The HTML views of coverage and of a search for a counterexample."""

from typing import TYPE_CHECKING

from fdlsim.views.pages.cards import execution_card
from fdlsim.views.pages.markup import Html, bullets, code, folded, headline, join, table
from fdlsim.views.text import counted

if TYPE_CHECKING:
    from fdlsim.testing.coverage import Coverage
    from fdlsim.testing.exploring import Exploration
    from fdlsim.testing.risk.answer import Risk

_MOST_MODES = 5


def coverage_card(coverage: "Coverage") -> Html:
    missed = [(target.text, str(target.place or "")) for target in coverage.missed]
    return join(
        headline(repr(coverage).partition("\n")[0]), table(("never reached", "place"), missed) if missed else None
    )


def exploration_card(exploration: "Exploration") -> Html:
    found, runs = exploration.counterexample, counted(exploration.runs, "run")
    if found is None:
        verdict = f"No counterexample in {runs}." if exploration.complete else f"Incomplete: stopped after {runs}."
        tried = [line for line in exploration.covered if line.startswith(" ")]  # a line for each state
        return join(
            headline(verdict, *(line for line in exploration.covered if line not in tried)),
            folded("What was tried", bullets(tried)) if tried else None,
            coverage_card(exploration.coverage),
        )
    return join(
        headline(f"Counterexample after {runs}"),
        code(exploration.failure),
        bullets(map(str, found.twists)),
        execution_card(found),
        folded("A test that reproduces it", code(exploration.test)),
    )


def risk_card(risk: "Risk") -> Html:
    from fdlsim.testing.risk.answer import odds_text, share_text

    parts = []
    for invariant, statement in zip(risk.totals["invariant"], risk.statements, strict=True):
        modes = risk.modes[risk.modes["invariant"] == invariant]
        priced, possible = modes[modes["probability"].notna()], modes[modes["probability"].isna()]
        rows = [
            (
                number,
                mode["cause"],
                share_text(mode["share"]),
                odds_text(mode["probability"]),
                mode.get("how_often", ""),
            )
            for number, mode in priced.iterrows()
        ]
        headings = "mode", "cause", "share", "executions", "how often" if risk.rate else ""
        likeliest, rarer = rows[:_MOST_MODES], rows[_MOST_MODES:]
        parts += [
            headline(statement),
            table(headings, likeliest) if likeliest else None,
            folded(counted(len(rarer), "rarer way"), table(headings, rarer)) if rarer else None,
            bullets(f"Mode {number}. {mode['cause']}: {mode['note']}." for number, mode in possible.iterrows()),
        ]
    return join(*parts, bullets([*risk.notes, f"From {counted(risk.runs, 'execution')}."]))
