"""A state's data on its way in and out: shaped by its formulas, and held to the size quota."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from orjson import dumps

from fdlsim.common.errors import Problem
from fdlsim.common.values import Json
from fdlsim.fdl import model
from fdlsim.fdl.states import LONGEST_GLOBAL_KEY
from fdlsim.interpreter.errors import QuotaExceeded
from fdlsim.interpreter.sizes import LARGE

if TYPE_CHECKING:
    from fdlsim.interpreter.decider import FlowDecider

Evaluator = Callable[[Any], Any]


def measurer(decider: "FlowDecider", subject: str, allowance: int = 0) -> Callable[[Json], Json]:
    """Return a function that passes a value through, or fails the execution if it is over the quota."""
    limit, code = decider.data_limit, decider.flow.dialect.size_error
    most, by_parts = limit + allowance, decider.sizes.by_parts
    size = 0  # the last one measured, as a guess at the next

    def measured(value: Json) -> Json:
        nonlocal size
        try:
            size = len(dumps(value)) if size < LARGE else by_parts(value)
        except TypeError:
            raise QuotaExceeded(code, f"{subject} is nested too deep") from None
        if size > most:
            raise QuotaExceeded(code, f"{subject} is {size - allowance:,} bytes, over the quota of {limit:,}")
        return value

    return measured


def input_shaper(decider: "FlowDecider", state: model.State) -> Evaluator | None:
    if state.shape_input is None:
        return None
    shape, measured = state.shape_input.evaluate, measurer(decider, f"the input of {state.name!r}")
    return shape if decider.accumulates else lambda frame: measured(shape(frame))


def output_shaper(decider: "FlowDecider", state: model.State, measured: Callable[[Json], Json]) -> Evaluator:
    """Return the function from a frame that holds the raw result to what the next state receives."""
    shape = state.shape_output.evaluate if state.shape_output else None

    if decider.accumulates:
        together = measurer(decider, f"the input, local and output of {state.name!r} together", len("[,,]"))

        def merged(frame: Any) -> Json:
            output = frame.output if shape is None else shape(frame)
            together((frame.input, frame.output, output))
            return frame.incoming | output

        return merged

    if shape is not None and isinstance(state, model.Map) and state.child_mode is None:
        joined = measurer(decider, f"the joined items of {state.name!r}")
        return lambda frame: joined(frame.output) and measured(shape(frame))
    if shape is not None:
        return lambda frame: measured(shape(frame))
    if state.scopes:
        return lambda frame: measured(frame.output)
    doubt = Problem(state.place, f"{state.name!r}: its result, which is no JSON object, was handed on as it is.")
    is_task = isinstance(state, model.Task)

    def unchanged(frame: Any) -> Json:
        if is_task and type(frame.output) is not dict:
            frame.guessed(doubt)
        return frame.output

    return unchanged


def globals_writer(decider: "FlowDecider", state: model.State) -> Evaluator | None:
    """Return the function that gives the globals after this state. The old ones may be in use as a value."""
    if state.write_globals is None:
        return None
    write, limit = state.write_globals.evaluate, decider.world.scenario.quotas.global_bytes

    def updated(frame: Any) -> Json:
        written = write(frame)
        for key, value in written.items():
            try:
                fits = len(dumps(value)) <= limit and len(key.encode()) <= LONGEST_GLOBAL_KEY
            except TypeError:
                fits = False
            if not fits:
                cause = f"{state.name!r} writes the global {key!r:.140}, which is over the quota"
                limits = f"{LONGEST_GLOBAL_KEY} bytes for a key and {limit:,} for a value"
                raise QuotaExceeded(decider.flow.dialect.size_error, f"{cause} of {limits}")
        return frame.context.globals | written

    return updated
