"""The notebooks run, and read well as they are committed. ``python notebooks/save.py`` saves them afresh."""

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


def red_outputs(notebook):
    """A view that raises does not fail its cell: it leaves an error among the outputs."""
    return [each for each in outputs_of(notebook) if each.output_type == "error" or each.get("name") == "stderr"]


def test_it_runs_without_an_error_or_a_warning(path, tmp_path, monkeypatch):
    # In a copy, so that what a notebook writes stays out of the checkout.
    for folder in ("notebooks", "flows"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, 4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path / "notebooks"}}).execute()
    assert red_outputs(notebook) == []


def test_it_was_committed_after_one_run_from_the_top(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert outputs_of(notebook)
    assert red_outputs(notebook) == []


def test_it_silences_nothing(path):
    assert re.findall(r"import warnings|progress\W+False|%%capture", path.read_text("utf-8")) == []


def test_its_links_lead_to_files(path):
    prose = "\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown")
    assert [link for link in re.findall(r"\]\(([^)#]+)", prose) if not (path.parent / link).is_file()] == []


def test_it_holds_no_path_of_its_authors_machine(path):
    without_pictures = re.sub(r"[A-Za-z0-9+/]{200,}", "", json.dumps(nbformat.read(path, 4)))
    assert [found[0] for found in MACHINE_PATH.finditer(without_pictures)] == []
