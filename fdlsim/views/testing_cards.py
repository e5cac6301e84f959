"""The HTML views of coverage and of a search for a counterexample."""

from typing import TYPE_CHECKING

from fdlsim.views.markup import Html, code, headline, join, table

if TYPE_CHECKING:
    from fdlsim.testing.coverage import Coverage
    from fdlsim.testing.exploring import Exploration


def coverage_card(coverage: "Coverage") -> Html:
    missed = [(target.text, str(target.place or "")) for target in coverage.missed]
    return join(
        headline(repr(coverage).partition("\n")[0]), table(("never reached", "place"), missed) if missed else None
    )


def exploration_card(exploration: "Exploration") -> Html:
    return join(code(repr(exploration)))
