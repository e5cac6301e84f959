"""A counterexample as text: what was done to the run, its timeline, and a test that reproduces it."""

import inspect
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from fdlsim.results.execution import Execution
from fdlsim.testing.directing import DirectedExecution
from fdlsim.testing.verdicts import source_of

_MOST_LINES = 30


def story(execution: Execution) -> str:
    """Return the input, the twists, the timeline and the ending."""
    lines = [f"Input: {json.dumps(execution.input, ensure_ascii=False):.1000}"]
    if isinstance(execution, DirectedExecution) and execution.among:
        lines.append(
            f"Execution {execution.number:,} of {execution.among:,}, under the scenario's own load and faults."
        )
    elif isinstance(execution, DirectedExecution):
        lines += [f"Random draws: those of execution number {execution.number}"] * bool(execution.number)
        count = len(execution.faults)
        lines.append(f"With {count or 'no'} fault{'s' * (count != 1)}{':' if execution.twists else '.'}")
        lines += [f"  - {twist}" for twist in execution.twists[:_MOST_LINES]]
        lines += [f"  ... {len(execution.twists) - _MOST_LINES} more"] * (len(execution.twists) > _MOST_LINES)
    return "\n".join([*lines, *_course(execution)])


def _course(execution: Execution) -> list[str]:
    error = f" with {execution.error}" if execution.error else ""
    lines = [
        *execution.timeline(_MOST_LINES).splitlines(),
        f"{execution.status}{error} after {execution.duration:.6g} s",
    ]
    for child in execution.children[:3]:
        lines += [f"Child execution{f' of {child.flow.name!r}' if child.flow else ''}:"]
        lines += [f"  {line}" for line in _course(child)]
    return lines + [f"... {len(execution.children) - 3} more children"] * (len(execution.children) > 3)


def callers_names() -> Mapping[str, Any]:
    """Return the globals of whoever called into this package, where a pasted test would go."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("fdlsim."):
        frame = frame.f_back
    return frame.f_globals if frame else {}


def name_in(names: Mapping[str, Any], value: object) -> str | None:
    return next((name for name, each in names.items() if each is value and not name.startswith("_")), None)


def assertion_of(invariant: object, names: Mapping[str, Any]) -> str | None:
    """Return the statement that checks ``execution``, or None if no Python that we know of would."""
    source = name_in(names, invariant) or source_of(invariant)
    is_code = source.isidentifier() or hasattr(invariant, "source") or source.startswith("lambda ")
    return f"verify(execution, {source})" if is_code and "<unknown>" not in source else None


def pasteable_test(execution: DirectedExecution, scenario: str | None, assertion: str | None, about: str) -> str:
    """Return a pytest test. ``scenario`` is the Python that gives the scenario; without it, a fixture must."""
    # A test with nothing to assert must not pass.
    assertion = assertion or 'raise NotImplementedError("assert here what should hold of the execution")'
    source, names = scenario or "scenario", {*_ours_in(assertion)}
    if execution.among:
        call, arguments, closing = (
            "fdlsim.simulate(",
            [source, str(execution.among)],
            f").execution({execution.number})",
        )
        names.add("verify")
    else:
        call, arguments, closing = "reproduce(", [source, *map(repr, execution.twists)], ")"
        arguments += [f"input={execution.input!r}", *([f"number={execution.number}"] if execution.number else [])]
        names |= {"reproduce", *(type(twist).__name__ for twist in execution.twists)}
    title = re.sub(r"\W+", "_", about.removeprefix("test_"), flags=re.ASCII).strip("_") or "invariant"
    return "\n".join(
        [
            *(["import fdlsim"] if execution.among or source.startswith("fdlsim.") else []),
            f"from fdlsim.testing import {', '.join(sorted(names))}\n\n",
            f"def test_{title}_counterexample({'' if scenario else 'scenario'}):",
            f"    execution = {call}",
            *(f"        {argument}," for argument in arguments),
            f"    {closing}",
            f"    {assertion}",
        ]
    )


def _ours_in(assertion: str) -> Sequence[str]:
    from fdlsim import testing

    called = re.match(r"(verify)\(execution, (\w+)", assertion)
    return [name for name in called.groups() if name in dir(testing)] if called else []


def scenario_source(file: str, changes: Mapping[str, Any], flow_options: Mapping[str, Any] | None = None) -> str:
    """Return the Python that reads a scenario file, or with ``flow_options`` a bare flow, and varies it."""
    source = f"fdlsim.load_scenario({file!r})"
    if flow_options is not None:
        settings = "".join(f", {name}={value!r}" for name, value in flow_options.items())
        source = f"fdlsim.Scenario(fdlsim.load({file!r}{settings}))"
    return source + f".vary({dict(changes)!r})" * bool(changes)
