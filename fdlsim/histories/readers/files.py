"""Finding a history's files, and opening each as pages of events or as tables."""

import codecs
import glob
import gzip
import io
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, groupby, islice
from operator import attrgetter
from typing import Any, TextIO

from fdlsim.common.errors import HistoryError
from fdlsim.histories.model import Remarks
from fdlsim.histories.readers import exports, formats, pages
from fdlsim.histories.readers.documents import Document, documents
from fdlsim.histories.readers.headings import Layout
from fdlsim.histories.readers.sheets import Sheet

Part = pages.Page | Sheet

_JSON = (".json", ".jsonl", ".ndjson")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_SUFFIXES = (*_JSON, *_WORKBOOKS, ".csv", ".tsv", ".parquet")
_ARCHIVES = (".zip", ".tar", ".tgz", ".7z", ".rar", ".bz2", ".xz", ".zst")
_BEGINNING = 2**16  # characters


def files_at(pattern: str, remarks: Remarks) -> Iterator[str]:
    """Yield the files that a path or a glob pattern names. Of a folder, yield those whose names give a format."""
    matches = [pattern] if os.path.exists(pattern) else glob.glob(os.path.expanduser(pattern), recursive=True)
    if not matches:
        raise HistoryError(f"{pattern:.200}: there is no such file.")
    for match in matches:
        if not os.path.isdir(match):
            yield match
            continue
        yield from _files_in(match, remarks)


def _files_in(folder: str, remarks: Remarks, listed: dict[str, bool] | None = None) -> Iterator[str]:
    """``listed`` is empty in a folder inside one that has a manifest."""
    own = exports.listed_in(folder)
    listed = listed if own is None else own
    for path in sorted(glob.glob(os.path.join(glob.escape(folder), "*"))):
        name = os.path.basename(path)
        if os.path.isdir(path):
            yield from _files_in(path, remarks, None if listed is None else {})
        elif not os.path.isfile(path) or name.startswith("~$"):  # Excel's lock on a workbook that is open
            continue
        elif listed is None and _suffix(path) not in _SUFFIXES:
            remarks.add("Files that are not named as JSON, CSV, Excel or Parquet were not read", path)
        elif listed is None or listed.get(name):
            yield path
        elif name not in listed and _suffix(path) in _SUFFIXES:
            remarks.add("Files that are not part of the run that fdlsim wrote in their folder were not read", path)


def _suffix(file: str) -> str:
    return pages.unzipped(file).suffix.lower()


def parts_in_file(file: str, layout: Layout, encoding: str | None, remarks: Remarks) -> Sequence[Part]:
    suffix = _suffix(file)
    if suffix in _ARCHIVES:
        raise HistoryError(f"{file}: fdlsim does not open {suffix} files. Unpack it, and give what it holds.")
    if suffix in (".parquet", *_WORKBOOKS):
        with _opened(file) as stream:
            content = stream.read()
        if suffix == ".parquet":
            return [formats.sheet_of_parquet(content, file, layout)]
        return formats.sheets_of_workbook(content, file, layout, remarks)
    with _opened(file) as stream, _decoded(stream, file, encoding) as (beginning, rest):
        if suffix in _JSON or (suffix not in _SUFFIXES and beginning.lstrip().startswith(("[", "{"))):
            parts = parts_in_json(documents(beginning, rest, file), file, layout)
            return [part.packed() if isinstance(part, pages.Page) else part for part in parts]
        text = beginning + rest.read()
    return [formats.sheet_of_text(text, file, layout)] if text.strip() else []


def parts_in_json(found: Iterator[Document], file: str, layout: Layout) -> Iterator[Part]:
    first = list(islice(found, formats.MOST_TITLE_LINES))
    if formats.are_records([each.value for each in first], layout):
        records, lines, arrays = zip(*first, *found, strict=True)
        if any(arrays):
            yield formats.sheet_of_records(records, range(1, len(records) + 1), f"{file}, record", layout)
        else:
            yield formats.sheet_of_records(records, lines, file, layout)
        return
    for _, together in groupby(chain(first, found), attrgetter("array")):
        yield from pages.pages_among((each.value for each in together), file)


@contextmanager
def _opened(file: str) -> Iterator[Any]:
    try:
        with (gzip.open if file.lower().endswith(".gz") else open)(file, "rb") as stream:
            yield stream
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise HistoryError(f"{file}: this is not a whole gzip file: {error}.") from None
    except OSError as error:
        raise HistoryError(f"{file}: cannot read this file: {error.strerror}.") from None


@contextmanager
def _decoded(stream: Any, file: str, encoding: str | None) -> Iterator[tuple[str, TextIO]]:
    """Give the beginning of a file's text, and a stream of the rest."""
    advice = "Give `encoding=`, such as gb18030 for Chinese Excel's CSV, or utf-16 for its Unicode text."
    is_marked = stream.peek(3).startswith(codecs.BOM_UTF8)
    try:
        text = io.TextIOWrapper(stream, encoding or "utf-8", newline="")
    except LookupError:
        raise HistoryError(f"there is no text encoding {encoding!r}. {advice}") from None
    # Under another encoding, the mark would run into the first heading, and that column would be lost.
    if encoding and is_marked and not codecs.lookup(encoding).name.startswith("utf-8"):
        raise HistoryError(f"{file}: it is marked as UTF-8, not {encoding}. Read it without `encoding=`.")
    try:
        beginning = text.read(_BEGINNING)
        if "\0" in beginning[:4]:
            raise HistoryError(f"{file}: it is not {encoding or 'UTF-8'} text (it holds the byte 0). {advice}")
        yield beginning.removeprefix("\ufeff"), text
    except UnicodeError as error:
        reason = getattr(error, "reason", error)  # its position would count from the start of a chunk
        raise HistoryError(f"{file}: it is not {encoding or 'UTF-8'} text ({reason}). {advice}") from None
