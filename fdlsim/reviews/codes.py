"""The codes of findings. docs/findings.md has an entry for each."""

from collections.abc import Collection

from fdlsim.common.errors import did_you_mean

INVALID = "invalid"
CODES = (
    INVALID,
    "always-times-out",
    "callback-without-timeout",
    "definition",
    "duration",
    "endless-loop",
    "hidden-rule",
    "missing-field",
    "missing-parameter",
    "never-succeeds",
    "retries-exceed-timeout",
    "slo",
    "timeout-never-fires",
    "unreachable",
)


def why_unknown(code: str, known: Collection[str] = CODES) -> str | None:
    """Say what is wrong with a code that the user gave, if anything is."""
    if code in known:
        return None
    advice = did_you_mean(code, known) or " A finding's code stands in brackets after its message."
    return f"no finding has the code {code!r}.{advice}"
