"""The immutable, validated flow."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any, get_args

import orjson

from fdlsim.common import limits, values
from fdlsim.common.display import Drawn
from fdlsim.common.errors import DefinitionError, FlowWarning, Place, Problem, did_you_mean
from fdlsim.common.values import Json
from fdlsim.expressions.formula import Formula
from fdlsim.fdl import edits, states, steps
from fdlsim.fdl.document import Document, KeyPath
from fdlsim.fdl.fields import Fields, Report
from fdlsim.fdl.functions import Declared, FunctionCall, function_calls
from fdlsim.fdl.model import LONGEST_EXECUTION, Dialect, Mode, Request, Scope, State
from fdlsim.fdl.rules import Compiled


@dataclass(frozen=True)
class Source:
    """The call of ``load`` that gave a flow. Its file may be a template that only refers to the flow's own."""

    path: str  # absolute
    options: Mapping[str, Any]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Flow(Drawn):
    """A flow's definition, which is known to be valid. Get one from ``load`` or ``loads``.

    It cannot be changed, but ``vary`` gives a changed copy. A notebook shows it as a diagram. Two flows are equal if
    their definitions and modes are, whatever files they came from.

    Attributes:
        name: The flow's name.
        mode: ``"Standard"`` or ``"Express"``.
        dialect: Which FDL it is written in. Its ``name`` is ``"states"``, or ``"steps"`` for the older one.
        declared_timeout: The seconds that the file allows an execution, or None. ``timeout`` is what applies.
        warnings: What was doubtful in the file. Each has a ``place`` and a ``message``.
        source: The path and the options that ``load`` was given, or None for a flow from ``loads``.

    Example:
        >>> import fdlsim as fs
        >>> flow = fs.load("flows/order.yaml")
        >>> flow.name, flow.timeout
        ('order', 120.0)
        >>> list(flow.requests)
        ['Reserve', 'Charge', 'Label', 'Ship', 'Refund', 'Release']
    """

    name: str
    dialect: Dialect
    mode: Mode
    root: Scope
    declared_timeout: float | None
    shape_input: Formula | None  # the step dialect's flow-level mappings
    shape_output: Formula | None
    warnings: tuple[Problem, ...]
    _document: Document
    source: Source | None = None
    declared: Declared = field(default_factory=Declared)  # the functions of its template

    @property
    def file(self) -> str:
        """The file that holds the definition, as messages name it."""
        return self._document.file

    @property
    def text(self) -> str:
        """The text of ``file`` as it was read, before any variables and settings."""
        return self._document.text

    @property
    def definition(self) -> dict[str, Json]:
        """A copy of the definition as plain data, with variables and settings applied."""
        definition: dict[str, Json] = values.copy(self._document.value)
        return definition

    @property
    def timeout(self) -> float:
        """The seconds after which an execution times out: as declared, but at most the mode's limit."""
        longest = LONGEST_EXECUTION[self.mode]
        return min(self.declared_timeout or longest, longest)

    @cached_property
    def states(self) -> Mapping[str, State]:
        """Every state by name, nested ones included. Where steps of different lists share a name, the first."""
        found: dict[str, State] = {}
        for state in self.root.walk():
            found.setdefault(state.name, state)
        return MappingProxyType(found)

    @cached_property
    def requests(self) -> Mapping[str, Request]:
        """Everything that needs a mock, by name: each Task, and each Map that has an ItemReader."""
        found = ((state.name, getattr(state, "request", getattr(state, "reader", None))) for state in self.root.walk())
        return MappingProxyType({name: request for name, request in found if request})

    @cached_property
    def function_calls(self) -> Mapping[str, FunctionCall]:
        """By task, the function of Function Compute that it calls."""
        return MappingProxyType(function_calls(self.requests, self.declared))

    def place(self, path: KeyPath = ()) -> Place:
        """Return the file, line and column at which a value is written, or else its nearest ancestor.

        Args:
            path: The keys and indexes that lead to the value in ``definition``. Left out, it is the whole flow.

        Example:
            >>> import fdlsim as fs
            >>> print(fs.load("flows/order.yaml").place(("States", 0, "Timeout")))
            flows/order.yaml:16:14
        """
        return self._document.place(path)

    def resolve(self, address: str) -> tuple[KeyPath, ...]:
        """Return the paths in ``definition`` that a setting would change. They need not exist yet.

        Args:
            address: The setting, as ``vary`` takes it.

        Example:
            >>> import fdlsim as fs
            >>> fs.load("flows/order.yaml").resolve("states.Reserve.Timeout")
            (('States', 0, 'Timeout'),)
        """
        return self._resolve(address, self._document.value)

    def vary(self, settings: Mapping[str, Any]) -> "Flow":
        """Return a copy with some settings changed. The file is left as it is.

        Args:
            settings: New values by address, such as ``"flow.Timeout"`` or ``"states.Charge.Retry[0].MaxAttempts"``,
                applied in order. ``states.*`` stands for every state that takes the attribute. A key that the file
                lacks is added, and None removes one.

        Raises:
            DefinitionError: If an address is misspelt, or the changed flow is invalid.

        Example:
            >>> import fdlsim as fs
            >>> fs.load("flows/order.yaml").vary({"flow.Timeout": 60, "states.Charge.Timeout": 8}).timeout
            60.0
        """
        definition = self._document.value
        edited: list[KeyPath] = []
        for address, given in settings.items():
            paths = self._resolve(address, definition)
            value = self._setting(address, given, paths)
            for path in reversed(paths):  # so that removing from a list does not move what is still to come
                if value is not edits.ABSENT or edits.lookup(definition, path) is not edits.ABSENT:
                    definition = edits.edit(definition, path, value)
                elif isinstance(path[-1], str):
                    definition = self._remove_absent(definition, path)
            edited += paths
        return self._again(definition, self.mode, edited)

    def with_mode(self, mode: Mode) -> "Flow":
        """Return this flow as it would be deployed in another mode.

        Args:
            mode: ``"Standard"`` or ``"Express"``.

        Example:
            >>> import fdlsim as fs
            >>> fs.load("flows/storm.yaml").with_mode("Express").timeout
            300.0
        """
        return self._again(self._document.value, mode)

    def _resolve(self, address: str, definition: Json) -> tuple[KeyPath, ...]:
        try:
            return edits.resolve(address, definition, self.root)
        except ValueError as error:
            raise self._bad_setting(address, str(error)) from None

    def _setting(self, address: str, given: Any, paths: Collection[KeyPath]) -> Json:
        if given is None:
            return edits.ABSENT
        try:
            value = orjson.loads(values.encode(given))
        except ValueError as error:
            raise self._bad_setting(address, f"its value is {error}.") from None
        if max(map(len, paths)) + values.depth(value) > limits.NESTING:
            raise self._bad_setting(address, f"it nests more than {limits.NESTING} deep, which is fdlsim's limit.")
        return value

    def _remove_absent(self, definition: Json, path: KeyPath) -> Json:
        """Remove what is not there: that may drop its other spelling, and must not hide a misspelt attribute."""
        report = Report(self._document.holding(edits.edit(definition, path, None)), [path])
        _compile(report, self.mode)
        if report.misspelt:
            raise DefinitionError(report.misspelt)
        if isinstance(edits.lookup(definition, path[:-1]), dict):
            return edits.edit(definition, path, edits.ABSENT)
        return definition

    def _bad_setting(self, address: str, reason: str) -> DefinitionError:
        return DefinitionError([Problem(self.place(), f"cannot set {address!r}: {reason}")])

    def _again(self, definition: Json, mode: Mode, edited: Collection[KeyPath] = ()) -> "Flow":
        flow = compile_document(self._document.holding(definition), mode, self.name, edited)
        announce((problem for problem in flow.warnings if problem not in self.warnings), stacklevel=4)
        return replace(flow, source=self.source, declared=self.declared)

    @cached_property
    def _content(self) -> tuple[str, bytes]:
        return self.mode, orjson.dumps(self._document.value, None, orjson.OPT_SORT_KEYS)

    def __eq__(self, other: object) -> bool:
        return self._content == other._content if isinstance(other, Flow) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._content)

    def __reduce__(self) -> tuple[Any, ...]:
        # Closures do not pickle, so the other side compiles again.
        return (
            compile_document,
            (self._document, self.mode, self.name),
            {"source": self.source, "declared": self.declared},
        )

    def __repr__(self) -> str:
        count = sum(1 for _ in self.root.walk())
        noun = self.dialect.name.removesuffix("s" if count == 1 else "")
        return f"<Flow {self.name!r}: {count} {noun}, {self.mode}, from {self.file}>"


def announce(problems: Iterable[Problem], stacklevel: int) -> None:
    for problem in problems:
        warnings.warn(str(problem), FlowWarning, stacklevel=stacklevel)


def dialect_of(value: Json) -> Dialect | None:
    """Tell which dialect a mapping is meant to be, even if it is a broken one."""
    if not isinstance(value, dict):
        return None
    if value.get("Type") == "StateMachine" or any(key in value for key in ("States", "StartAt", "SpecVersion")):
        return states.DIALECT
    return steps.DIALECT if value.get("type") == "flow" or "steps" in value else None


def _compile(report: Report, mode: Mode) -> tuple[Dialect, Compiled]:
    definition = report.document.value
    report.steps = dialect_of(definition) is steps.DIALECT
    fields = Fields(report, definition, (), "the flow")
    if report.steps:
        return steps.DIALECT, steps.compile_flow(fields, mode)
    return states.DIALECT, states.compile_flow(fields, mode)


def compile_document(document: Document, mode: Mode, name: str, edited: Collection[KeyPath] = ()) -> Flow:
    """Validate and compile a definition. ``name`` is for one that does not name itself."""
    if mode not in get_args(Mode):
        message = f"mode is {mode!r}, but it must be 'Standard' or 'Express'.{did_you_mean(mode, get_args(Mode))}"
        raise DefinitionError([Problem(document.place(), message)])
    report = Report(document, edited)
    dialect, compiled = _compile(report, mode)
    if report.errors or report.misspelt:
        raise DefinitionError(report.errors + report.misspelt + report.ignored)
    return Flow(
        name=compiled.name or name,
        dialect=dialect,
        mode=mode,
        root=compiled.root,
        declared_timeout=compiled.timeout,
        shape_input=compiled.shape_input,
        shape_output=compiled.shape_output,
        warnings=tuple(sorted({*report.warnings, *report.ignored})),
        _document=document,
    )
