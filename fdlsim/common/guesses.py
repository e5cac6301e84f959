"""The choices that fdlsim makes where Alibaba's documentation is silent, as a run reports them."""

from collections.abc import Iterable
from dataclasses import dataclass

from fdlsim.common.errors import Place
from fdlsim.common.wording import listed

_MOST_NAMED = 8


@dataclass(frozen=True, order=True)
class Guess:
    """One use of such a choice. ``claim`` follows the words "Assumes that", and ``subject`` is where it mattered."""

    place: Place
    subject: str
    claim: str

    def __hash__(self) -> int:
        return hash(self.subject)  # a run may repeat a guess at every visit


def guess_notes(guesses: Iterable[Guess]) -> list[str]:
    """Return a sentence for each choice, which names all that it touched."""
    subjects: dict[str, dict[str, None]] = {}
    for guess in sorted(guesses):
        subjects.setdefault(guess.claim, {})[guess.subject] = None
    return [f"Assumes that {claim} ({listed(own, _MOST_NAMED)})." for claim, own in subjects.items()]
