"""The manual's examples run and print what it shows, its links lead somewhere, and its reference is whole."""

import importlib
import inspect
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
OUTPUTS = runpy.run_path(str(ROOT / "docs/outputs.py"))
PAGES = OUTPUTS["PAGES"]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def run_outputs(*arguments):
    command = [sys.executable, "docs/outputs.py", *arguments]
    return subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8")


def without_blocks(page):
    return OUTPUTS["FENCE"].sub("", page.read_text("utf-8"))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", without_blocks(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", list(filter(OUTPUTS["has_examples"], PAGES)), ids=name_of)
def test_the_examples_print_what_the_page_shows(page):
    finished = run_outputs("--check", page)
    if finished.returncode:
        pytest.fail(finished.stdout, pytrace=False)


def test_a_stale_output_fails_the_check_until_it_is_refreshed(tmp_path):
    page = tmp_path / "page.md"
    example = "```python\nprint(6 * 7, 'two', 'three', sep='\\n')\n```\n\n"
    page.write_text(example + "```text\n41\n...\n```\n")

    checked = run_outputs("--check", page)
    assert checked.returncode == 1
    assert "To refresh it: .venv/bin/python docs/outputs.py" in checked.stdout

    assert run_outputs(page).returncode == 0
    assert page.read_text() == example + "```text\n42\n...\n```\n"


@pytest.mark.parametrize("page", sorted({*PAGES, *ROOT.glob("*.md")}), ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", without_blocks(page))
    broken = []
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


@pytest.mark.parametrize("package", ["fdlsim", "fdlsim.plot", "fdlsim.swf", "fdlsim.testing"])
def test_the_reference_has_every_public_name(package):
    reference = "".join(page.read_text("utf-8") for page in (ROOT / "docs/reference/api").glob("*.md"))
    documented = re.findall(r"^\.\. auto\w+:: ([\w.]+)", reference, re.MULTILINE)
    module = importlib.import_module(package)
    public = [f"{package}.{name}" for name in module.__all__ if not inspect.ismodule(getattr(module, name))]
    assert [name for name in public if name not in documented] == []
