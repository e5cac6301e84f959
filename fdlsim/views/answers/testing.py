"""The answers of coverage, of a search for a counterexample, and of ``risk``."""

from fdlsim.views.answers.answer import Answer
from fdlsim.views.rendering.parts import Code


def printed_answer(result: object) -> Answer:
    headline, _, rest = repr(result).partition("\n")
    return Answer(headline, [Code(rest)])
