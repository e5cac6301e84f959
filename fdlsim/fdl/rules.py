"""What the two dialects' compilers read in the same way."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from fdlsim.common.values import show
from fdlsim.expressions import compiler
from fdlsim.expressions.formula import Formula, Frame
from fdlsim.expressions.location import Location
from fdlsim.fdl.fields import Fields, as_number
from fdlsim.fdl.model import ANY_ERROR, LONGEST_EXECUTION, TASK_TIMEOUT, Mode, Scope

LONGEST_BACKOFF = 86400.0
_FLOW_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,127}")
_PLACEHOLDER = re.compile(r"\$\{[^{}]*\}")
_FOREIGN_ERRORS = {"States.ALL": ANY_ERROR, "States.TaskFailed": ANY_ERROR, "States.Timeout": TASK_TIMEOUT}


@dataclass(frozen=True)
class Compiled:
    """What either dialect's compiler gives."""

    name: str | None
    root: Scope
    timeout: float | None
    shape_input: Formula | None = None
    shape_output: Formula | None = None


def flow_name(fields: Fields, key: str) -> str | None:
    name = fields.text(key)
    if name is not None and not _FLOW_NAME.fullmatch(_PLACEHOLDER.sub("x", name)):
        fields.refuse(key, "a flow's name is 1 to 128 letters, digits, '_' and '-', and starts with a letter or '_'.")
    return name


def flow_timeout(fields: Fields, key: str, mode: Mode) -> float | None:
    timeout, longest = unless_zero(fields, key, fields.seconds(key)), LONGEST_EXECUTION[mode]
    if timeout is not None and timeout > longest:
        fields.doubt(key, f"{mode} mode ends an execution after {longest:.0f} seconds, which is what is simulated.")
    return timeout


def unless_zero(fields: Fields, key: str, value: float | None) -> float | None:
    if value == 0:
        fields.doubt(key, "Alibaba does not say what 0 means. It is taken as not set.")
    return value or None


def backoff_cap(rule: Fields, key: str) -> float:
    return unless_zero(rule, key, rule.seconds(key, 0, LONGEST_BACKOFF)) or LONGEST_BACKOFF


def error_codes(rule: Fields, key: str) -> tuple[str, ...]:
    rule.require(key)
    if rule.value.get(key) == []:
        rule.refuse(key, f"it must name an error code, or {ANY_ERROR} for any.")
    codes = []
    for index, code in enumerate(rule.items(key)):
        if type(code) not in (str, int):
            rule.error(f"has {show(code)} in {key}, but an error code is text.", key, index)
            continue
        codes.append(code := str(code))
        if code in _FOREIGN_ERRORS:
            rule.error(f"has Step Functions' {code!r} in {key}. Write {_FOREIGN_ERRORS[code]}.", key, index)
        elif "*" in code:
            rule.warn(f"has {show(code)} in {key}, but only {ANY_ERROR} is a wildcard.", key, index)
        for known in (ANY_ERROR, TASK_TIMEOUT):
            if code != known and code.casefold() == known.casefold():
                rule.warn(f"has {code!r} in {key}, but codes are case-sensitive. Did you mean {known!r}?", key, index)
    return tuple(codes)


def computed_seconds(formula: Formula, site: Location, low: float, high: float, zero: float = 0.0) -> Formula:
    """Check a number of seconds when it is computed. ``zero`` is what 0 stands for."""
    compute = formula.evaluate

    def evaluate(frame: Frame) -> float:
        value = compute(frame)
        seconds = float(value) if type(value) is int else as_number(value)
        if seconds is None or not low <= seconds <= high:
            raise site.error(f"seconds from {low:g} to {high:g} are needed, but this gives {show(value)}")
        return seconds or zero

    return compiler.fold(Formula(evaluate, formula.tree), [formula])


def declared_names(entries: list[Fields], key: str, noun: str) -> list[str]:
    """Name each state in messages, and return the names. One that lacks a name gets ""."""
    names = []
    for entry in entries:
        entry.require(key)
        name = entry.text(key)
        if name == "":
            entry.refuse(key, "a name cannot be empty.")
        elif name:
            entry.owner = f"{noun} {show(name) if len(name) > 200 else repr(name)}"
        names.append(name or "")
    return names


def all_names(value: object, list_key: str, name_key: str) -> Collection[str]:
    """Find the name of every state in every scope, before any has been checked."""
    names, pending = set(), [value]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            pending += value.values()
            if isinstance(states := value.get(list_key), list):
                names |= {str(state.get(name_key)) for state in states if isinstance(state, dict)}
    return names
