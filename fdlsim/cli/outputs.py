"""Where commands write. Every output is checked here before the run, and again as it is written."""

import contextlib
import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fdlsim.cli.invocation import current
from fdlsim.cli.messages import with_options
from fdlsim.common import saving
from fdlsim.common.extras import require
from fdlsim.common.saving import OutputError

if TYPE_CHECKING:
    import pandas as pd

    from fdlsim.results.execution import Tables

FILE = click.Path(dir_okay=False, path_type=Path)
_NEVER_HISTORIES = (".yaml", ".yml", ".html", ".md")  # so a scenario or a report may be kept in a history's folder


def _note_force(context: click.Context, parameter: click.Parameter, given: bool) -> None:
    current().force = given


force_option = click.option(
    "--force",
    "overwrite",
    is_flag=True,
    expose_value=False,
    callback=_note_force,
    help="Replace a file that fdlsim did not write, or that has been edited. Never one that this command reads.",
)


def note_history(sources: Iterable[str]) -> None:
    """Count as inputs all that these files, folders and patterns stand for."""
    invocation = current()
    for source in sources:
        matches = [source] if os.path.exists(source) else glob.glob(os.path.expanduser(source), recursive=True)
        for match in matches:
            if not os.path.isdir(match):
                invocation.history_files.append(Path(match))
                continue
            invocation.history_folders.append(Path(match))
            inside = map(Path, glob.glob(os.path.join(glob.escape(match), "**"), recursive=True))
            invocation.history_files += [file for file in inside if file.suffix not in _NEVER_HISTORIES]


def check(*files: Path | None, folder: Path | None = None, format: str = "csv", tables: Sequence[str] = ()) -> None:
    """Refuse outputs that cannot or must not be written. Call it once the inputs are open, and before the run.

    Args:
        files: The single files to be written. None stands for an option that was not given.
        folder: Where ``tables`` are to be written, in ``format``.
    """
    given = [file for file in files if file is not None]
    in_folder = [] if folder is None else _check_folder(folder, format, tables)
    _check_distinct([*given, *in_folder])
    _check_not_read(given)
    for file in given:
        if file.suffix.lower() == ".parquet":
            require("pyarrow", "parquet")
        # The tables are written first, which makes their folder.
        if folder is None or file.parent.exists() or not _real(folder).is_relative_to(_real(file.parent)):
            saving.check_file(file, overwrite=current().force)


@contextlib.contextmanager
def writing(file: Path) -> Iterator[None]:
    """Surround the writing of a file, which somebody may have made or edited during the run."""
    check(file)
    yield
    saving.note_as_own(file)


def write(file: Path, content: bytes) -> None:
    with writing(file):
        saving.write_whole(file, content)


def write_report(subject: object, file: Path | None, **options: Any) -> None:
    if file is not None:
        from fdlsim.views.pages.contents import page_of
        from fdlsim.views.pages.report import write_page

        page = page_of(subject, **options)
        with writing(file):
            write_page(page._replace(answer=page.answer.reworded(with_options)), file)


def write_table(table: "pd.DataFrame", file: Path | None) -> None:
    if file is not None:
        from fdlsim.results.export import table_content

        write(file, table_content(table, "parquet" if file.suffix.lower() == ".parquet" else "csv"))


def write_tables(source: "Tables", folder: Path | None, format: str, tables: Sequence[str]) -> None:
    if folder is not None:
        from fdlsim.results import export

        export.write_tables(source, folder, format, tables, overwrite=current().force)


def _check_folder(folder: Path, format: str, tables: Sequence[str]) -> list[Path]:
    """Return every path that writing the tables would touch."""
    from fdlsim.results import export

    for history in current().history_folders:
        if _real(folder).is_relative_to(_real(history)):
            raise OutputError(f"tables in {folder} would become part of the history {history}. Choose another folder.")
    names = export.file_names(tables, format)
    _check_not_read(folder / name for name in names)
    leaving = export.FOLDER.check(folder, names, overwrite=current().force)
    _check_not_read(folder / name for name in leaving)
    return [folder, *(folder / name for name in {*names, *leaving, saving.MANIFEST})]


def _check_distinct(paths: list[Path]) -> None:
    seen = set()
    for path in paths:
        if _real(path) in seen and not path.is_char_device():
            raise OutputError(f"{path} is named for two outputs. Give each a name of its own.")
        seen.add(_real(path))


def _check_not_read(outputs: Iterable[Path]) -> None:
    existing = {_identity(output): output for output in outputs if os.path.isfile(_real(output))}
    if not existing:
        return
    for file in (*current().inputs, *current().history_files):
        if os.path.isfile(file) and (output := existing.get(_identity(file))):
            subject = f"{output} is" if output == file else f"{output} is {file},"
            raise OutputError(f"{subject} an input of this command, and is never replaced. Choose another name.")


def _identity(file: Path) -> tuple[int, int]:
    """Return what all names of one file share, whether they are links or other spellings."""
    status = _real(file).stat()
    return status.st_dev, status.st_ino


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # unlike Path.resolve, this bears a loop of links
