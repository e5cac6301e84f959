"""The ``expect`` block and the ``slo`` of a scenario file, as pytest tests."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Annotated, Any, Self

import pytest
from pydantic import PlainValidator, model_validator

from fdlsim.common import values
from fdlsim.common.addresses import format_address
from fdlsim.common.errors import FdlsimError
from fdlsim.fdl.document import Document
from fdlsim.results.execution import Execution
from fdlsim.scenario.activities import JsonValue
from fdlsim.scenario.files import read_scenario_file, scenario_from
from fdlsim.scenario.scenario import Scenario, as_input
from fdlsim.scenario.schema import Count, Name, Path, ScenarioError, Seconds, Spec
from fdlsim.simulation.simulator import Simulator
from fdlsim.testing.expect_keys import resembles_expect
from fdlsim.testing.explaining import story
from fdlsim.testing.exploring import explore
from fdlsim.testing.invariants import ready
from fdlsim.testing.pasting import scenario_source
from fdlsim.testing.sampled import ORDINARY_RUNS

_OUTCOMES = ("status", "output", "error", "duration", "path", "end_state", "attempts", "effects")


class Explored(Spec):
    """The settings of ``fdlsim explore``, and ``faults`` as ``explore`` takes it."""

    max_faults: Count | None = None
    max_variations: Count = 1
    max_runs: Count = 100_000
    draws: Count = 10
    ordinary_runs: Count = ORDINARY_RUNS
    max_results: Count = 20
    faults: Any = True
    within: Seconds | None = None
    once: tuple[Name, ...] = ()
    compensated: dict[Name, Name] | None = None
    before: dict[Name, Name] | None = None
    skip: tuple[Name, ...] = ()

    def check(self, scenario: Scenario, source: str) -> None:
        invariants = ready(
            within=self.within,
            once=self.once,
            undone=(self.compensated or {}).items(),
            ordered=(self.before or {}).items(),
            skip=self.skip,
        )
        explore(
            scenario,
            *invariants,
            max_faults=self.max_faults,
            max_variations=self.max_variations,
            max_runs=self.max_runs,
            draws=self.draws,
            ordinary_runs=self.ordinary_runs,
            max_results=self.max_results,
            faults=self.faults,
            source=source,
        ).assert_holds()


class Case(Spec):
    """One test: changes to the file's scenario, and what must come of it. Only the fields that are given count."""

    name: Name | None = None
    input: Annotated[Any, PlainValidator(as_input)] = None
    set: dict[Name, Any] | None = None
    seed: Count = 0

    status: Name | None = None
    output: JsonValue = None
    error: str | None = None
    duration: Seconds | None = None
    path: list[Name] | None = None
    end_state: Name | None = None
    attempts: dict[Name, Count] | None = None
    effects: dict[Name, Count] | None = None
    explore: Explored | None = None

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if not (self.outcomes or self.explore):
            raise ValueError(f"expects nothing. Give at least one of {', '.join(_OUTCOMES)} and explore")
        return self

    @property
    def outcomes(self) -> dict[str, Any]:
        given = {name: value for name, value in self.given().items() if name in _OUTCOMES}
        return {name: value for name, value in given.items() if value or name not in ("attempts", "effects")}

    def check(self, scenario: Scenario, file: str) -> None:
        if self.input is not None:
            scenario = scenario.replace(input=self.input)
        if self.set:
            scenario = scenario.vary(self.set)
        simulator = Simulator(scenario, self.seed)
        if self.outcomes:
            input_count = len(scenario.input) if isinstance(scenario.input, list) else 1
            for number in range(input_count):
                self._check_outcomes(simulator.run(number))
        if self.explore:
            changes = ({} if self.input is None else {"input": self.input}) | (self.set or {})
            self.explore.check(scenario, source=scenario_source(file, changes))

    def _check_outcomes(self, execution: Execution) -> None:
        if differences := list(self._differences(execution)):
            raise AssertionError("\n".join([*differences, "", story(execution)]))

    def _differences(self, execution: Execution) -> Iterator[str]:
        for name, expected in self.outcomes.items():
            found: Any
            if name == "attempts":
                found = {task: len(execution.calls(task)) for task in expected}
            elif name == "effects":
                found = {task: execution.effects(task) for task in expected}
            else:
                found = getattr(execution, name)
            close = name == "duration" and expected is not None and abs(found - expected) <= 1e-6
            if not (close or values.equal(found, expected)):
                yield f"{name}: expected {expected!r}, but found {found!r}"


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator["Expectation"]:
        try:
            yield from self._expectations(read_scenario_file(self.path))
        except FdlsimError as error:
            raise self.CollectError(str(error)) from None

    def _expectations(self, document: Document) -> Iterator["Expectation"]:
        keys = document.value if isinstance(document.value, dict) else {}
        _refuse_misspelt_block(document, keys)
        scenario = scenario_from(document, self.path.parent)  # which refuses a block that is indented by mistake
        if scenario.slo is not None:
            line = document.place(("slo",), key=True).line
            yield Expectation.from_parent(self, name="slo", check=partial(_check_slo, scenario), line=line)
        if "expect" not in keys:
            return
        for path, written in _entries(keys["expect"]):
            case = _case(document, path, written)
            name = case.name or format_address(path)
            check = partial(case.check, scenario, self.nodeid or str(self.path))
            yield Expectation.from_parent(self, name=name, check=check, line=document.place(path).line)


def _check_slo(scenario: Scenario) -> None:
    from fdlsim.studies.assess import assess

    answer = assess(scenario, progress=False)
    if not answer:
        raise AssertionError(answer.statement)


def _refuse_misspelt_block(document: Document, keys: Iterable[str]) -> None:
    for key in keys:
        if key != "expect" and resembles_expect(str(key)):
            raise ScenarioError(f"{document.place((key,))}: {key}: no such field. Did you mean 'expect'?")


def _entries(block: object) -> list[tuple[Path, object]]:
    """Return each case as written, with its path. An empty list counts as one case, so that it is refused."""
    if isinstance(block, list) and block:
        return [(("expect", position), written) for position, written in enumerate(block)]
    return [(("expect",), block)]


def _case(document: Document, path: Path, written: object) -> Case:
    try:
        if not isinstance(written, dict):
            raise ScenarioError("must be a mapping, such as {status: Succeeded}, or a list of them")
        return Case(**written)
    except ScenarioError as error:
        problems = [((*path, *inner), message) for inner, message in error.problems]
        raise ScenarioError(((), f"{document.place(each[0])}: {ScenarioError([each])}") for each in problems) from None


class Expectation(pytest.Item):
    def __init__(self, *, check: Callable[[], None], line: int, **node: Any) -> None:
        super().__init__(**node)
        self._check, self._line = check, line

    def runtest(self) -> None:
        self._check()

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, AssertionError | FdlsimError):
            return f"{self.path.name}:{self._line}: {excinfo.value}"
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, self._line - 1, self.name
