"""Run the notebooks from the top, and save them with their new outputs.

python notebooks/save.py [NOTEBOOK...]
"""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

HERE = Path(__file__).parent
WIDGET = "application/vnd.jupyter.widget-view+json"


def save(path: Path) -> None:
    notebook = nbformat.read(path, 4)
    options = {"record_timing": False, "store_widget_state": False, "coalesce_streams": True}
    NotebookClient(notebook, resources={"metadata": {"path": HERE}}, **options).execute()
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if not is_spent_bar(output)]
            for output in cell.outputs:
                output.get("data", {}).pop(WIDGET, None)  # it needs a kernel, and has a sentence to stand in for it
    nbformat.write(notebook, path)


def is_spent_bar(output: nbformat.NotebookNode) -> bool:
    """Whether work took long enough for a progress bar depends on the machine, so the place of one is not kept."""
    return "data" in output and not any(output.data.values())


if __name__ == "__main__":
    for path in [*map(Path, sys.argv[1:])] or sorted(HERE.glob("*.ipynb")):
        print(path.name, flush=True)
        save(path)
