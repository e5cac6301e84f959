"""A state's data on its way in and out: shaped by its formulas, and held to the size quota."""

from typing import Final

from orjson import dumps

from fdlsim.common.errors import QuotaExceeded
from fdlsim.common.values import Json
from fdlsim.expressions import tree
from fdlsim.expressions.formula import Formula
from fdlsim.expressions.functions import BUILTINS
from fdlsim.fdl import model
from fdlsim.fdl.states import LONGEST_GLOBAL_KEY
from fdlsim.interpreter.flow_setup import FlowSetup
from fdlsim.interpreter.frame import Frame
from fdlsim.interpreter.memos import Memo
from fdlsim.interpreter.sizes import SizeCheck

_DATA: Final = frozenset({tree.INPUT, tree.INCOMING, tree.OUTPUT, tree.SCOPE_INPUT, tree.EXECUTION_INPUT, tree.GLOBALS})


class Shaper:
    """Makes a value from a frame, or raises EvaluationError. By itself it gives the raw result."""

    def apply(self, frame: Frame) -> Json:
        return frame.output


class Evaluated(Shaper):
    def __init__(self, formula: Formula) -> None:
        self._evaluate = formula.evaluate

    def apply(self, frame: Frame) -> Json:
        return self._evaluate(frame)


class Measured(Shaper):
    def __init__(self, shaper: Shaper, check: SizeCheck) -> None:
        self._shaper = shaper
        self._check = check

    def apply(self, frame: Frame) -> Json:
        return self._check.passed(self._shaper.apply(frame))


class AfterMeasuring(Shaper):
    """Holds the raw result to the quota before it is shaped."""

    def __init__(self, check: SizeCheck, shaper: Shaper) -> None:
        self._check = check
        self._shaper = shaper

    def apply(self, frame: Frame) -> Json:
        self._check.passed(frame.output)
        return self._shaper.apply(frame)


class Merged(Shaper):
    """The step dialect's output. It is measured with the input and the raw result, and merged into what came in."""

    def __init__(self, shaper: Shaper, check: SizeCheck) -> None:
        self._shaper = shaper
        self._check = check

    def apply(self, frame: Frame) -> Json:
        output = self._shaper.apply(frame)
        self._check.passed((frame.input, frame.output, output))
        return frame.incoming | output


class NewGlobals(Shaper):
    """The globals after a state has written to them. The old ones are left alone, as they may be in use as a value."""

    def __init__(self, setup: FlowSetup, name: str, formula: Formula) -> None:
        self._name = name
        self._written = Evaluated(formula)
        self._limit = setup.world.quotas.global_bytes
        self._code = setup.flow.dialect.size_error

    def apply(self, frame: Frame) -> Json:
        written = self._written.apply(frame)
        for key, value in written.items():
            if not self._fits(key, value):
                cause = f"{self._name!r} writes the global {repr(key)[:140]}, which is over the quota"
                limits = f"{LONGEST_GLOBAL_KEY} bytes for a key and {self._limit:,} for a value"
                raise QuotaExceeded(f"{cause} of {limits}", self._code)
        return frame.context.globals | written

    def _fits(self, key: str, value: Json) -> bool:
        try:
            return len(dumps(value)) <= self._limit and len(key.encode()) <= LONGEST_GLOBAL_KEY
        except TypeError:  # nested too deep
            return False


class Remembered(Shaper):
    """Wraps a shaper that depends on nothing but these variables, all of which hold data."""

    def __init__(self, shaper: Shaper, variables: set[tree.Variable], room: int) -> None:
        self._shaper = shaper
        self._memo = Memo(room)
        self._reads_input = tree.INPUT in variables
        self._reads_incoming = tree.INCOMING in variables
        self._reads_output = tree.OUTPUT in variables
        self._reads_scope_input = tree.SCOPE_INPUT in variables
        self._reads_execution_input = tree.EXECUTION_INPUT in variables
        self._reads_globals = tree.GLOBALS in variables

    def apply(self, frame: Frame) -> Json:
        if not self._memo.pays:
            return self._shaper.apply(frame)
        sources = [
            frame.input if self._reads_input else None,
            frame.incoming if self._reads_incoming else None,
            frame.output if self._reads_output else None,
            frame.scope_input if self._reads_scope_input else None,
            frame.context.input if self._reads_execution_input else None,
            frame.context.globals if self._reads_globals else None,
        ]
        entry = self._memo.find(sources)
        return self._memo.keep(sources, self._shaper.apply(frame)) if entry is None else entry.result


def remembered(setup: FlowSetup, shaper: Shaper, formula: Formula | None, *also: tree.Variable) -> Shaper:
    """Have a shaper remember its results, if they depend only on data: what its formula reads, and ``also``."""
    nodes = [] if formula is None else list(tree.walk(formula.tree))
    variables = {*also, *[node for node in nodes if isinstance(node, tree.Variable)]}
    is_random = any(isinstance(node, tree.Call) and BUILTINS[node.name].random for node in nodes)
    return shaper if is_random or variables - _DATA else Remembered(shaper, variables, setup.memo_room)


def evaluator(setup: FlowSetup, formula: Formula) -> Shaper:
    return remembered(setup, Evaluated(formula), formula)


def input_shaper(setup: FlowSetup, state: model.State) -> Shaper | None:
    formula = state.shape_input
    if formula is None:
        return None
    if setup.accumulates:  # it is measured with the output
        return evaluator(setup, formula)
    return remembered(setup, Measured(Evaluated(formula), setup.size_check(f"the input of {state.name!r}")), formula)


def output_shaper(setup: FlowSetup, state: model.State) -> Shaper | None:
    """Return what makes the next state's data from a frame that holds the raw result, or None to hand that on."""
    formula, name = state.shape_output, repr(state.name)
    shaper = Shaper() if formula is None else Evaluated(formula)
    if setup.accumulates:
        together = setup.size_check(f"the input, local and output of {name} together", len("[,,]"))
        return remembered(setup, Merged(shaper, together), formula, tree.INPUT, tree.INCOMING, tree.OUTPUT)
    measured = Measured(shaper, setup.size_check(f"the output of {name}"))
    if not state.scopes:
        return None if formula is None else remembered(setup, measured, formula)
    if isinstance(state, model.Map) and state.child_mode is not None:
        return measured  # its results are too large to keep
    if isinstance(state, model.Map) and formula is not None:
        joined = setup.size_check(f"the joined items of {name}")
        return remembered(setup, AfterMeasuring(joined, measured), formula, tree.OUTPUT)
    return remembered(setup, measured, formula, tree.OUTPUT)


def globals_writer(setup: FlowSetup, state: model.State) -> Shaper | None:
    formula = state.write_globals
    if formula is None:
        return None
    return remembered(setup, NewGlobals(setup, state.name, formula), formula, tree.GLOBALS)
