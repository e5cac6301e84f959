"""The source follows the table in docs/methods/architecture.md."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
TABLE = re.findall(
    r"^\| `([a-z]+)` \|.*\| (.*) \|$", (ROOT / "docs/methods/architecture.md").read_text("utf-8"), re.MULTILINE
)
LAYERS = [name for name, _ in TABLE]
SOURCES = sorted(file for file in (ROOT / "fdlsim").rglob("*.py") if file != ROOT / "fdlsim/__init__.py")


def layer_of(file):
    return file.relative_to(ROOT / "fdlsim").parts[0].removesuffix(".py")


def imports_of(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_page_lists_every_package():
    assert sorted(LAYERS) == sorted({layer_of(file) for file in SOURCES})


@pytest.mark.parametrize(("layer", "unknown"), TABLE, ids=LAYERS)
def test_imports_point_up_the_list(layer, unknown):
    below = [f"fdlsim.{name}" for name in LAYERS[LAYERS.index(layer) + 1 :]]
    forbidden = tuple(f"{name}." for name in [*below, *unknown.split(", ")])
    offences = [
        (file.name, name)
        for file in SOURCES
        if layer_of(file) == layer and file != ROOT / "fdlsim/common/display.py"
        for name in imports_of(file)
        # The top level would be a way round the rule, for all but the last layer.
        if f"{name}.".startswith(forbidden) or (name == "fdlsim" and below)
    ]
    assert not offences


def test_no_text_can_reach_eval():
    names = (node for file in SOURCES for node in ast.walk(ast.parse(file.read_text("utf-8"))))
    assert not {node.id for node in names if isinstance(node, ast.Name)} & {"eval", "exec", "compile"}


def test_only_the_clock_uses_simpys_private_names():
    private = {"_queue", "_now", "_eid", "_ok", "_value", "_defused"}
    core = [
        file
        for file in SOURCES
        if any(name.startswith("simpy") for name in imports_of(file)) or ".env." in file.read_text("utf-8")
    ]
    using = [
        file.name
        for file in core
        if any(
            isinstance(node, ast.Attribute) and node.attr in private
            for node in ast.walk(ast.parse(file.read_text("utf-8")))
        )
    ]
    assert using == ["clock.py"]
