"""``load`` and ``loads``."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import orjson

from fdlsim.common import limits, values
from fdlsim.common.errors import DefinitionError, Place, Problem, did_you_mean
from fdlsim.common.values import Json
from fdlsim.fdl.document import Document, read_text
from fdlsim.fdl.edits import ABSENT, lookup
from fdlsim.fdl.flow import Flow, Source, announce, compile_document
from fdlsim.fdl.function_limits import declared_in
from fdlsim.fdl.model import Mode
from fdlsim.fdl.templates import Candidate, find_flows

UNNAMED = "flow"
_PLACEHOLDER = re.compile(r"\$\{\s*([^{}\s]+)\s*\}")
# Dates and numeric keys are what `yaml.safe_load` makes of a flow's text.
_LENIENT = orjson.OPT_INDENT_2 | orjson.OPT_NAIVE_UTC | orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY


def load(
    path: str | os.PathLike[str],
    *,
    variables: Mapping[str, Any] | None = None,
    mode: Mode | None = None,
    name: str | None = None,
) -> Flow:
    """Read a flow from the file that you deploy, in either dialect of FDL.

    Args:
        path: A YAML or JSON file, or a template that holds the flow: ROS, Funcraft, ``s.yaml`` or Terraform.
        variables: Values for ``${...}`` placeholders, which otherwise stay as text. ``${vars.x}`` is found under
            ``"vars.x"``, or under ``"x"`` within ``"vars"``.
        mode: ``"Standard"`` or ``"Express"``. Left out, it is what the template says, or else Standard.
        name: Which flow to take from a file with several, or the name of a step flow that has none.

    Returns:
        The flow. What is only doubtful in it is issued as a ``FlowWarning``, and kept in its ``warnings``.

    Raises:
        DefinitionError: With the line and column of every mistake.

    Example:
        >>> import fdlsim as fs
        >>> fs.load("flows/order.yaml")
        <Flow 'order': 10 states, Standard, from flows/order.yaml>
    """
    file = os.fspath(path)
    stem = os.path.basename(file).partition(".")[0]
    flow = _load(read_text(file), file, stem or UNNAMED, variables or {}, mode, name)
    options = {"mode": mode, "name": name, "variables": dict(variables or {})}
    return replace(flow, source=Source(os.path.abspath(file), {key: each for key, each in options.items() if each}))


def loads(
    source: str | Mapping[str, Any],
    *,
    variables: Mapping[str, Any] | None = None,
    mode: Mode | None = None,
    name: str | None = None,
) -> Flow:
    """Read a flow from text or from a dict, as ``load`` reads one from a file.

    Args:
        source: YAML or JSON text, or the definition as a mapping. For a mapping, the lines in messages are those
            of its JSON text, indented by two spaces.
        variables: Values for ``${...}`` placeholders, which otherwise stay as text.
        mode: ``"Standard"`` or ``"Express"``. Left out, it is what the template says, or else Standard.
        name: Which flow to take from text with several, or the name of a step flow that has none.

    Returns:
        The flow.

    Raises:
        DefinitionError: With the line and column of every mistake.

    Example:
        >>> import fdlsim as fs
        >>> flow = fs.loads("{version: v1, type: flow, steps: [{type: wait, name: Pause, duration: 30}]}")
        >>> fs.run(fs.Scenario(flow)).duration
        30.0
    """
    if isinstance(source, str):
        return _load(source, "<text>", UNNAMED, variables or {}, mode, name)
    if not isinstance(source, Mapping):
        raise _refusal("<text>", f"loads takes text or a mapping, not {type(source).__name__}. For a file, call load.")
    try:
        text = values.encode(dict(source), _LENIENT).decode()
    except ValueError as error:
        raise _refusal("<mapping>", f"the definition is {error}.") from None
    return _load(text, "<mapping>", UNNAMED, variables or {}, mode, name)


def _refusal(file: str, message: str) -> DefinitionError:
    return DefinitionError([Problem(Place(file, 1, 1), message)])


def _load(text: str, file: str, stem: str, variables: Mapping[str, Any], mode: Mode | None, name: str | None) -> Flow:
    asked: set[str] = set()
    candidates = find_flows(text, file, _Filler(file, asked, variables).find)
    fillers = [_Filler(file, asked, variables, each.variables) for each in candidates]
    names = [_names_of(each, filler) for each, filler in zip(candidates, fillers, strict=True)]
    index = _choose(file, names, name)
    chosen: Candidate = candidates[index]
    document = chosen.open()
    if variables or chosen.variables:
        document = _filled(document, fillers[index], file)
    if mode is None:
        mode = "Express" if str(fillers[index].fill(chosen.mode)).casefold() == "express" else "Standard"
    flow = compile_document(document, mode, next(iter(names[index]), name or stem))
    if name is not None and not names[index] and name != flow.name:
        raise _refusal(file, f"there is no flow {name!r} here, only {flow.name!r}.")
    if chosen.template is not None:
        flow = _with_functions(flow, chosen.template, fillers[index])
    if unused := _unused_variables(file, variables, asked):
        flow = replace(flow, warnings=(*unused, *flow.warnings))
    announce(flow.warnings, stacklevel=4)
    return flow


def _with_functions(flow: Flow, template: Document, filler: "_Filler") -> Flow:
    declared, doubts = declared_in(template, filler.fill)
    flow = replace(flow, declared=declared)
    called = dict.fromkeys(call.function for call in flow.function_calls.values())
    return replace(flow, warnings=(*flow.warnings, *(doubt for name in called for doubt in doubts.get(name, ()))))


def _names_of(candidate: Candidate, filler: "_Filler") -> list[str]:
    return [str(filler.fill(written)) for written in candidate.names]


def _filled(document: Document, filler: "_Filler", file: str) -> Document:
    document = document.holding(filler.fill(document.value))
    if values.depth(document.value) > limits.NESTING:
        raise _refusal(file, f"with its variables, this nests more than {limits.NESTING} deep.")
    return document


def _unused_variables(file: str, variables: Mapping[str, Any], asked: set[str]) -> list[Problem]:
    return [
        Problem(Place(file, 1, 1), f"the variable {each!r} matches nothing in this flow.{did_you_mean(each, asked)}")
        for each in _unasked(variables, asked)
    ]


def _unasked(variables: Mapping[str, Any], asked: set[str], prefix: str = "") -> Iterator[str]:
    for key, value in variables.items():
        if (name := f"{prefix}{key}") in asked:
            continue
        if not any(each.startswith(f"{name}.") for each in asked):
            yield name
        elif isinstance(value, Mapping):
            yield from _unasked(value, asked, f"{name}.")


def _choose(file: str, names: list[list[str]], wanted: str | None) -> int:
    if len(names) == 1 and (wanted is None or not names[0]):
        return 0
    matches = [index for index, own in enumerate(names) if wanted in own]
    if len(matches) == 1:
        return matches[0]
    raise _no_choice(file, names, wanted, ambiguous=wanted is None or bool(matches))


def _no_choice(file: str, names: list[list[str]], wanted: str | None, *, ambiguous: bool) -> DefinitionError:
    listing = ", ".join(" or ".join(map(repr, own)) for own in names)
    if ambiguous:
        return _refusal(file, f"there are {len(names)} flows here. Choose one with `name=`: {listing}.")
    advice = did_you_mean(wanted, [name for own in names for name in own])
    return _refusal(file, f"there is no flow {wanted!r} here, only {listing}.{advice}")


class _Filler:
    """Fills placeholders in parsed values, so that no value can change the structure or move a line."""

    def __init__(self, file: str, asked: set[str], *sources: Mapping[str, Any]) -> None:
        """Each name that is looked for is added to ``asked``."""
        self.file, self.asked, self.sources = file, asked, sources
        self.room = limits.FILE_BYTES

    def fill(self, value: Json) -> Json:
        if isinstance(value, dict):
            return dict(zip(map(self.fill_text, value), map(self.fill, value.values()), strict=True))
        if isinstance(value, list):
            return list(map(self.fill, value))
        if not isinstance(value, str):
            return value
        if (whole := _PLACEHOLDER.fullmatch(value)) and (found := self.find(whole[1])) is not ABSENT:
            return found
        return self.fill_text(value)

    def fill_text(self, text: str) -> str:
        def written(match: re.Match[str]) -> str:
            found = self.find(match[1])
            return match[0] if found is ABSENT else found if isinstance(found, str) else orjson.dumps(found).decode()

        return _PLACEHOLDER.sub(written, text)

    def find(self, name: str) -> Json:
        self.asked.add(name)
        for source in self.sources:
            found = source[name] if name in source else lookup(dict(source), tuple(name.split(".")))
            if found is ABSENT:
                continue
            try:
                text = values.encode(found)
            except ValueError as error:
                raise _refusal(self.file, f"the variable {name!r} is {error}.") from None
            self.room -= len(text)
            if self.room < 0:
                raise _refusal(self.file, f"its variables add more than {limits.FILE_BYTES >> 20} MiB to this flow.")
            return orjson.loads(text)
        return ABSENT
