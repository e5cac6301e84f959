"""What a result has to say, built once and rendered for a terminal, a notebook, a page or a ticket."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from fdlsim.views.rendering import html, markdown, terminal
from fdlsim.views.rendering.parts import Bullets, Part, Section, public, reworded


@dataclass(frozen=True, repr=False)
class Answer:
    """A result in plain words, as ``fs.answer`` returns it.

    Attributes:
        headline: The answer, in a sentence.
        figures: The few figures behind it.
        assumptions: What it rests on, and what else to know before trusting it, a sentence each.
        details: The rest, which is folded away.
        discreetly: Builds the same answer without private values, where its sentences or tables may name any.
    """

    headline: str
    figures: Sequence[Part] = ()
    assumptions: Sequence[str] = ()
    details: Sequence[Part] = ()
    discreetly: Callable[[], "Answer"] | None = None

    @property
    def parts(self) -> list[Part]:
        """All that follows the headline, in order."""
        assumptions = Section("Assumptions and notes", [Bullets(list(dict.fromkeys(self.assumptions)))])
        return [*self.figures, assumptions, *self.details]

    def text(self, verbose: bool = False) -> str:
        """Return plain text, which has the details too if ``verbose``."""
        return terminal.as_text(self.headline, self.parts, None if verbose else "fs.answer(...).text(verbose=True)")

    def markdown(self) -> str:
        """Return Markdown for a pull request or a ticket. Like a report, it leaves out payloads."""
        told = self._for_sharing()
        return markdown.as_markdown(told.headline, public(told.parts))

    def html(self) -> str:
        """Return the HTML that a notebook shows."""
        return str(html.as_card(self.headline, self.parts))

    def reworded(self, reword: Callable[[str], str]) -> "Answer":
        """Return it with each sentence passed through a function."""
        figures, details = ([reworded(part, reword) for part in parts] for parts in (self.figures, self.details))
        assumptions = [*map(reword, self.assumptions)]
        discreetly = self.discreetly and (lambda: self._for_sharing().reworded(reword))
        return Answer(reword(self.headline), figures, assumptions, details, discreetly)

    def _for_sharing(self) -> "Answer":
        return self if self.discreetly is None else replace(self.discreetly(), discreetly=None)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return self.html()


def folded(title: str, *parts: Part, private: bool = False) -> Section:
    return Section(title, parts, folded=True, private=private)


def first_sentence(statement: str) -> tuple[str, str]:
    """Return a statement's headline, and the rest of it."""
    first, stop, rest = statement.partition(". ")
    return first + stop.strip(), rest


def sentences(*each: str) -> str:
    """Join those that are not empty."""
    return " ".join(filter(None, each))
