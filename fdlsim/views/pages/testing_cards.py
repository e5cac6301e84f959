"""The HTML views of coverage and of a search for a counterexample."""

from typing import TYPE_CHECKING

from fdlsim.views.pages.cards import execution_card
from fdlsim.views.pages.markup import Html, bullets, code, folded, headline, join, table
from fdlsim.views.text import counted

if TYPE_CHECKING:
    from fdlsim.testing.coverage import Coverage
    from fdlsim.testing.exploring import Exploration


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
