"""The notebooks run, and read well as they are committed."""

import json
import re
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
MACHINE_PATH = re.compile(r"(?<![\w.])/(home|Users|root|tmp|var|work|usr|opt)/|\b[A-Z]:\\\\|site-packages|ipykernel_\d")

pytestmark = pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)


def outputs_of(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def test_it_runs(path, tmp_path, monkeypatch):
    # In a copy, so that what a notebook writes stays out of the checkout.
    for folder in ("notebooks", "flows"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, 4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path / "notebooks"}}).execute()
    # A view that raises does not fail its cell: it leaves an error among the outputs.
    assert [output.evalue for output in outputs_of(notebook) if output.output_type == "error"] == []


def test_it_was_committed_after_one_run_from_the_top(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    kinds = {output.output_type for output in outputs_of(notebook)}
    assert kinds
    assert "error" not in kinds


def test_it_holds_no_path_of_its_authors_machine(path):
    without_pictures = re.sub(r"[A-Za-z0-9+/]{200,}", "", json.dumps(nbformat.read(path, 4)))
    assert [found[0] for found in MACHINE_PATH.finditer(without_pictures)] == []
