"""Running the functions that a user gives for a mock's result and duration."""

from collections.abc import Callable
from typing import TYPE_CHECKING
from zlib import crc32

from orjson import loads

from fdlsim.common.values import Json, encode
from fdlsim.runtime.calls import Call
from fdlsim.runtime.journal import CallSite
from fdlsim.runtime.runs import Run
from fdlsim.scenario.activities import Failure
from fdlsim.scenario.distributions import checked_seconds

if TYPE_CHECKING:
    from fdlsim.runtime.mocks import Mock

# From the execution, the attempt's site, its parameters and its state's input to its result.
Perform = Callable[[Run, CallSite, Json, Json], Json]

_MOST_ANSWERS, _LONGEST_ANSWER = 32, 1024


def performer(mock: "Mock", function: Callable[[Call], Json]) -> Perform:
    """Return what runs the function and gives what the flow receives. A Failure or a bug passes through."""
    # Most functions give the same few answers, and what the flow makes of one is remembered by its identity.
    answers: dict[bytes, Json] = {}

    def perform(run: Run, site: CallSite, parameters: Json, state_input: Json) -> Json:
        call = Call(mock, run, site, parameters, state_input)
        try:
            returned = function(call)
        except Failure:
            raise
        except Exception as bug:
            bug.add_note(f"Raised by the mock of {call}.")
            raise
        try:
            text = encode(returned)
        except ValueError as error:
            raise mock.refusal(mock.field, f"returned {returned!r:.80}, which is {error}", call) from None
        mock.may_be_large = len(text) > mock.surely_small
        run.digest = crc32(text, run.digest)
        result = answers.get(text)
        if result is None:
            result = mock.wrap(loads(text))
            if len(answers) < _MOST_ANSWERS and len(text) < _LONGEST_ANSWER:
                answers[text] = result
        return result

    return perform


def ask_duration(mock: "Mock", run: Run, site: CallSite, parameters: Json, state_input: Json) -> float:
    """Return the seconds that the duration's function gives an attempt that starts now."""
    activity, call = mock.activity, Call(mock, run, site, parameters, state_input)
    call._for_duration = True
    try:
        seconds = activity.duration(call)
    except Failure as failure:
        raise mock.refusal("duration", "raised a Failure, which only `returns` may do", call) from failure
    except Exception as bug:
        bug.add_note(f"Raised by the duration function of {call}.")
        raise
    try:
        return checked_seconds(seconds)
    except ValueError as error:
        raise mock.refusal("duration", str(error), call) from None
