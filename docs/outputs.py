"""Run the examples of the manual's pages, and write what they print into the pages.

    python docs/outputs.py [--check] [PAGE...]

A page runs from top to bottom, in a process of its own and a temporary folder that holds a copy of flows/.

- The ``python`` blocks run as one script. A ``py`` block is shown but not run.
- In an ``sh`` block, the ``fdlsim`` and ``cat`` commands run, and the others are only shown.
- A block that opens with ``yaml file=NAME``, or the like, is saved as NAME. A ``diff file=NAME`` block edits that file.
- A ``text`` block directly after a ``python`` or ``sh`` block holds its output. If its last line is ``...``, it keeps
  its number of lines and shows only the start.
"""

import contextlib
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass
from difflib import unified_diff
from pathlib import Path

import click
from click.testing import CliRunner

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

FENCE = re.compile(r"^(?P<ticks>```+)(?P<info>.*)\n(?P<body>(?s:.*?))^(?P=ticks)$", re.MULTILINE)
ELLIPSIS = "..."
SENTENCES = re.compile(r" *(\S+ )*\S+\.( \[[a-z-]+\])?")  # single spaces, a full stop, and perhaps a finding's code
WIDTH = 88
TERMINAL = {"COLUMNS": str(WIDTH), "NO_COLOR": "1", "MPLBACKEND": "Agg"}


@dataclass(frozen=True)
class Block:
    """A fenced block, with the output block that follows it, if one does."""

    language: str
    file: str | None
    body: str
    line: int
    output: slice | None  # where in the page the output block's text is


def blocks_of(text: str) -> list[Block]:
    fences = list(FENCE.finditer(text))
    blocks = []
    for fence, following in zip(fences, [*fences[1:], None], strict=False):
        language, _, file = fence["info"].partition(" file=")
        output = None
        if following and following["info"] == "text" and text[fence.end() : following.start()].isspace():
            output = slice(*following.span("body"))
        line = text.count("\n", 0, fence.start()) + 1
        blocks.append(Block(language, file or None, fence["body"], line, output))
    return blocks


def commands_of(block: Block) -> list[list[str]]:
    lines = block.body.replace("\\\n", " ").splitlines() if block.language == "sh" else []
    return [shlex.split(line, comments=True) for line in lines if line.startswith(("fdlsim ", "cat "))]


def has_examples(page: Path) -> bool:
    return any(block.language == "python" or commands_of(block) for block in blocks_of(page.read_text("utf-8")))


def run_command(command: list[str]) -> str:
    from fdlsim.cli import main

    program, *arguments = command
    if program == "cat":
        return "".join(Path(name).read_text("utf-8") for name in arguments)
    result = CliRunner().invoke(main, arguments, prog_name=program, catch_exceptions=False)
    if result.exit_code not in (0, 1):  # 1 is an answer too: a finding, or a target that is not met
        raise RuntimeError(f"{shlex.join(command)} failed:\n{result.output}")
    return result.output


def run_python(source: str, namespace: dict[str, object]) -> str:
    # Tracebacks and Hypothesis read the source from a file, so each block gets one.
    script = Path(f"example_{len(list(Path().glob('example_*.py'))) + 1}.py")
    script.write_text(source, "utf-8")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(source, script, "exec"), namespace)
    return printed.getvalue()


def edit_file(path: Path, diff: str) -> None:
    """Apply one hunk, which needs no line numbers because its old lines must occur exactly once."""
    lines = diff.splitlines()
    old = "".join(line[1:] + "\n" for line in lines if not line.startswith("+"))
    new = "".join(line[1:] + "\n" for line in lines if not line.startswith("-"))
    text = path.read_text("utf-8")
    if text.count(old) != 1:
        raise RuntimeError(f"The diff's old lines occur {text.count(old)} times in {path}:\n{text}")
    path.write_text(text.replace(old, new), "utf-8")


def run_block(block: Block, namespace: dict[str, object]) -> str | None:
    """Return what the block prints, or None if it is not one that runs."""
    if block.file and block.language == "diff":
        edit_file(Path(block.file), block.body)
    elif block.file:
        Path(block.file).write_text(block.body, "utf-8")
    elif block.language == "python":
        return run_python(block.body, namespace)
    elif commands := commands_of(block):
        return "".join(run_command(command) for command in commands)
    return None


def wrapped(line: str) -> list[str]:
    """Break sentences into lines, as a terminal would but a page does not. Tables and code stay whole."""
    if not SENTENCES.fullmatch(line):
        return [line]
    indent = " " * (len(line) - len(line.lstrip(" -")))
    return textwrap.wrap(line, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def as_shown(printed: str, shown_before: str) -> str:
    printed = printed.replace(f"{Path.cwd()}{os.sep}", "").strip("\n")
    lines = [part for line in printed.splitlines() for part in wrapped(line.rstrip())]
    lines_before = shown_before.splitlines()
    if lines_before[-1:] == [ELLIPSIS]:
        lines = [*lines[: len(lines_before) - 1], ELLIPSIS]
    return "".join(line + "\n" for line in lines)


def run_page(page: Path) -> str:
    """Return the page's text with fresh outputs. This changes the environment, so give it a process of its own."""
    os.environ.update(TERMINAL)
    text = page.read_text("utf-8")
    namespace: dict[str, object] = {"__name__": "__main__"}
    pieces, copied = [], 0
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(ROOT / "flows", "flows")
        for block in blocks_of(text):
            try:
                printed = run_block(block, namespace)
            except Exception as error:
                error.add_note(f"In the block at {page}:{block.line}")
                raise
            if printed is not None and block.output:
                pieces += [text[copied : block.output.start], as_shown(printed, text[block.output])]
                copied = block.output.stop
    return "".join(pieces) + text[copied:]


def refresh(page: Path, check: bool) -> bool:
    """Bring the page up to date or, for a check, show what is stale. Return whether all is well."""
    old, new = page.read_text("utf-8"), run_page(page)
    if new == old:
        return True
    if check:
        print("".join(unified_diff(old.splitlines(True), new.splitlines(True), "the page", "what is printed")))
        print(f"An output is stale. To refresh it: .venv/bin/python docs/outputs.py {os.path.relpath(page)}")
        return False
    page.write_text(new, "utf-8")
    print(f"Refreshed {os.path.relpath(page)}")
    return True


@click.command()
@click.argument("pages", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--check", is_flag=True, help="Change nothing, and fail if an output is stale.")
def main(pages: tuple[Path, ...], check: bool) -> None:
    """Run the examples of PAGES, or of the whole manual, and write what they print into the pages."""
    if len(pages) == 1:
        sys.exit(0 if refresh(pages[0], check) else 1)
    # A process for each page, so that none can lean on what another left behind.
    command = [sys.executable, __file__, *(["--check"] if check else [])]
    statuses = [subprocess.run([*command, page]).returncode for page in filter(has_examples, pages or PAGES)]
    sys.exit(max(statuses, default=0))


if __name__ == "__main__":
    main()
