"""How a director moves the start of an attempt's work, which a Plan does not cover. Both need a function's instance."""

from fdlsim.runtime.attempts import Attempt


def cold_start_of(attempt: Attempt) -> float:
    invocation = attempt.invocation
    return 0.0 if invocation is None else invocation.ready - invocation.asked


def set_cold_start(attempt: Attempt, seconds: float) -> None:
    """Have an attempt wait so long for its instance, in place of what was drawn."""
    invocation = attempt.invocation
    if invocation is None or invocation.instance is None:
        return
    if cold_start_of(attempt) and invocation.instance.requests == 1:  # the instance is starting for it alone
        invocation.instance.ready = invocation.asked + seconds
    invocation.ready = invocation.asked + seconds


def hold_up(attempt: Attempt, seconds: float) -> None:
    """Have an attempt reach its instance so much later, as after throttling. Its function's timeout runs from then."""
    if attempt.invocation is not None:
        attempt.invocation.asked += seconds
        attempt.invocation.ready += seconds
