"""A counterexample as a pytest test that runs in a file of its own."""

import ast
import builtins
import inspect
import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from fdlsim.common.errors import FdlsimError, FlowWarning
from fdlsim.common.muting import muted
from fdlsim.common.wording import listed
from fdlsim.fdl.loading import load
from fdlsim.scenario.files import load_scenario
from fdlsim.scenario.scenario import Scenario
from fdlsim.testing.directing import DirectedExecution
from fdlsim.testing.expect_keys import is_scenario
from fdlsim.testing.flow_files import SUFFIXES, content_of
from fdlsim.testing.verdicts import source_of

Names = Mapping[str, Any]  # a module's globals

_NO_ASSERTION = 'raise NotImplementedError("assert here what should hold of the execution")'
_ON_THE_FIXTURE = "# The scenario exists only in your Python. Import it in place of `scenario`, or make that a fixture."


def callers_names() -> Names:
    """Return the globals of whoever called into this package."""
    frame = inspect.currentframe()
    while frame is not None and _is_inside(frame.f_globals.get("__name__", "")):
        frame = frame.f_back
    return frame.f_globals if frame else {}


def _is_inside(module: str) -> bool:
    return module.startswith("fdlsim.") or module == "contextlib"  # whose decorators wrap the public functions


def name_in(names: Names, value: object) -> str | None:
    return next((name for name, each in names.items() if each is value and not name.startswith("_")), None)


def scenario_source(file: str, changes: Mapping[str, Any], flow_options: Mapping[str, Any] | None = None) -> str:
    """Return the Python that reads a scenario file, or with ``flow_options`` a bare flow, and varies it."""
    source = f"fdlsim.load_scenario({file!r})"
    if flow_options is not None:
        settings = "".join(f", {name}={value!r}" for name, value in flow_options.items())
        source = f"fdlsim.Scenario(fdlsim.load({file!r}{settings}))"
    return f"{source}.vary({dict(changes)!r})" if changes else source


def python_for(scenario: Scenario, names: Names) -> str | None:
    """Return the Python that gives a scenario: from a file if one holds it, or else by the caller's name for it."""
    if source := _from_a_file(scenario) or name_in(names, scenario):
        return source
    flow = name_in(names, scenario.flow)
    return f"fdlsim.Scenario({flow})" if flow and scenario.given().keys() == {"flow"} else None


def _from_a_file(scenario: Scenario) -> str | None:
    """A file counts only if reading it now gives an equal scenario, as it does not after ``vary`` or an edit."""
    for file, options in _files_near(scenario):
        try:
            with muted(FlowWarning):
                found = load_scenario(file) if options is None else Scenario(load(file, **options))
        except FdlsimError:
            continue  # it is not the one that was read, and `fdlsim review` says what is wrong with it
        if found == scenario:
            return scenario_source(file.as_posix(), {}, options)
    return None


def _files_near(scenario: Scenario) -> Iterator[tuple[Path, Mapping[str, Any] | None]]:
    """Yield the flow's file with its options, and then each scenario file beside it that names it."""
    flow = scenario.fdl
    if flow is None or flow.source is None:
        return
    # A path that was given as a relative one stays so, and the test then works in any clone.
    path = Path(flow.source.path if os.path.isabs(flow.file) else os.path.relpath(flow.source.path))
    yield path, flow.source.options
    for file in sorted(path.parent.glob("*")):
        content = content_of(file) if file.name.lower().endswith(SUFFIXES) else b""
        if os.fsencode(path.name) in content and is_scenario(content):
            yield file, None


def assertion_of(invariant: object, names: Names) -> str | None:
    """Return the statement that checks ``execution``, or None if no Python that we know of would."""
    source = getattr(invariant, "source", None) or name_in(names, invariant) or source_of(invariant)
    is_code = source.isidentifier() or hasattr(invariant, "source") or source.startswith("lambda ")
    return f"verify(execution, {source})" if is_code and "<unknown>" not in source else None


def pasteable_test(
    execution: DirectedExecution, scenario: str | None, assertion: str | None, about: str, names: Names
) -> str:
    """Return a pytest test with its imports. ``scenario`` is the Python that gives the scenario, if any does."""
    source = scenario or "scenario"
    if execution.among:
        call, closing = "fdlsim.simulate(", f").execution({execution.number})"
        arguments = [source, str(execution.among)]
    else:
        call, closing = "reproduce(", ")"
        arguments = [source, *map(repr, execution.twists), f"input={execution.input!r}"]
        arguments += [f"number={execution.number}"] if execution.number else []
    title = re.sub(r"\W+", "_", about.removeprefix("test_"), flags=re.ASCII).strip("_") or "invariant"
    lines = [
        f"def test_{title}_counterexample({'' if scenario else 'scenario'}):",
        f"    execution = {call}",
        *(f"        {argument}," for argument in arguments),
        f"    {closing}",
        f"    {assertion or _NO_ASSERTION}",  # a test with nothing to assert must not pass
    ]
    test = "\n".join(lines)
    return "\n".join([*_imports(_free_names(test), names), *([] if scenario else [_ON_THE_FIXTURE]), "", "", test])


def _free_names(code: str) -> set[str]:
    """Return the names that some Python uses and does not itself define."""
    try:
        nodes = list(ast.walk(ast.parse(code)))
    except SyntaxError:  # a `source=` may be any text
        return {"reproduce", "verify"}
    used = [node for node in nodes if isinstance(node, ast.Name)]
    bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound |= {node.id for node in used if isinstance(node.ctx, ast.Store)}
    return {node.id for node in used} - bound


def _imports(needed: set[str], names: Names) -> Iterator[str]:
    from fdlsim import testing

    ours = {name for name in needed & {*dir(testing)} if _is_ours(name, names)}
    if "fdlsim" in needed:
        yield "import fdlsim"
    yield f"from fdlsim.testing import {', '.join(sorted(ours | {'verify'}))}"

    lacking, theirs = [], []
    for name in sorted(needed - ours - {"fdlsim"}):
        if isinstance(value := names.get(name), ModuleType):
            yield f"import {name}" if value.__name__ == name else f"import {value.__name__} as {name}"
        elif name in names and _is_importable(names):
            theirs.append(name)
        elif name in names or not hasattr(builtins, name):
            lacking.append(name)
    if theirs:
        yield f"from {names['__name__']} import {', '.join(theirs)}"
    if lacking:
        yield f"# Import or copy {listed(lacking)} from your own Python to here."


def _is_ours(name: str, names: Names) -> bool:
    """The caller may have a function of its own with the name of a ready invariant."""
    return name not in names or name in ("reproduce", "verify") or _module_of(names[name]).startswith("fdlsim.")


def _module_of(value: object) -> str:
    return str(getattr(value, "__module__", ""))


def _is_importable(names: Names) -> bool:
    """A notebook cannot be imported, and importing a script would run it."""
    module = names.get("__name__", "__main__")
    return module != "__main__" and module in sys.modules and all(map(str.isidentifier, module.split(".")))
