"""The API explains itself: each public name says what it takes, with an example that runs."""

import ast
import doctest
import inspect
import re
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import fdlsim as fs

ROOT = Path(__file__).parents[1]
FILES_WITH_EXAMPLES = [path for path in sorted((ROOT / "fdlsim").rglob("*.py")) if ">>> " in path.read_text("utf-8")]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (fs, fs.plot, fs.testing, fs.swf)
    for name in module.__all__
    if callable(getattr(module, name))
} | {
    f"fdlsim.swf.decisions.{name}": function
    for name, function in inspect.getmembers(fs.swf.decisions, inspect.isfunction)
    if function.__module__ == fs.swf.decisions.__name__ and not name.startswith("_")
}
# Users are given these and never build one, so their constructors' arguments are private.
GIVEN = (fs.Call, fs.Execution, fs.Flow, fs.Results, fs.swf.DecisionTask, fs.swf.Spawned, fs.testing.Exploration)


def doctests(path):
    """Read the docstrings from the source, since a compiled module has lost them."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and (text := ast.get_docstring(node)):
            # Each starts with no names, so an example imports what it uses and can be pasted.
            names = {"__name__": "__main__"}
            name = getattr(node, "name", path.stem)
            yield doctest.DocTestParser().get_doctest(text, names, name, str(path), node.body[0].lineno - 1)


@pytest.mark.parametrize("path", FILES_WITH_EXAMPLES, ids=lambda path: path.relative_to(ROOT / "fdlsim").as_posix())
def test_the_examples_give_what_they_show(path, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "flows", tmp_path / "flows")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("Agg")
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    report = []
    for test in doctests(path):
        runner.run(test, out=report.append)
    plt.close("all")
    if report:
        pytest.fail("".join(report), pytrace=False)


def parameters(public):
    is_python = inspect.isfunction(public) or inspect.isfunction(public.__init__)  # a plain exception has no signature
    return list(inspect.signature(public).parameters.values()) if is_python and public not in GIVEN else []


def undescribed(public):
    """Return the arguments that have no entry, such as ``low: ...`` or ``low, high: ...``."""
    entries = re.findall(r"^ +([\w*, ]+): ", inspect.getdoc(public) or "", re.MULTILINE)
    described = re.findall(r"\w+", " ".join(entries))
    return [parameter.name for parameter in parameters(public) if parameter.name not in described]


def test_every_public_name_has_an_example():
    assert [name for name, public in PUBLIC.items() if ">>> " not in (public.__doc__ or "")] == []


def test_every_argument_is_described():
    assert {name: missing for name, public in PUBLIC.items() if (missing := undescribed(public))} == {}


def test_no_signature_takes_just_anything():
    anything = {inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD}
    assert [name for name, public in PUBLIC.items() if {each.kind for each in parameters(public)} == anything] == []
