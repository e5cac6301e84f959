"""The codes of findings. docs/reference/findings.md has an entry for each."""

from collections.abc import Collection

from fdlsim.common.errors import did_you_mean

INVALID = "invalid"
CODES = (
    INVALID,
    "always-times-out",
    "callback-without-timeout",
    "callback-without-token",
    "child-outlasts-task",
    "compensation-can-fail",
    "definition",
    "duration",
    "effect-left-behind",
    "endless-loop",
    "event-quota",
    "function-timeout-first",
    "futile-retry",
    "hidden-option",
    "hidden-rule",
    "late-work-after-compensation",
    "missing-field",
    "missing-parameter",
    "near-miss-code",
    "nested-retries",
    "never-succeeds",
    "no-recovery",
    "no-throttle-retry",
    "no-timeout",
    "repeated-effect",
    "retries-exceed-timeout",
    "retry-without-backoff",
    "size-quota",
    "slo",
    "timeout-never-fires",
    "unbounded-loop",
    "unhandled-errors",
    "unreachable",
    "uuid-in-retry",
)
OF_SEVERAL_STATES = ("effect-left-behind", "no-throttle-retry", "repeated-effect", "unhandled-errors")


def why_unknown(code: str, known: Collection[str] = CODES) -> str | None:
    """Say what is wrong with a code that the user gave, if anything is."""
    if code in known:
        return None
    advice = did_you_mean(code, known) or " A finding's code stands in brackets after its message."
    return f"no finding has the code {code!r}.{advice}"
