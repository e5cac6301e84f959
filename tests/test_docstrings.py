"""The API explains itself: the examples in its docstrings run."""

import ast
import doctest
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
FILES_WITH_EXAMPLES = [path for path in sorted((ROOT / "fdlsim").rglob("*.py")) if ">>> " in path.read_text("utf-8")]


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
