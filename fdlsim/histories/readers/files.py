"""Finding a history's files, and opening each as pages of events or as tables."""

import codecs
import glob
import gzip
import os
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fdlsim.common.errors import HistoryError
from fdlsim.histories.model import Remarks
from fdlsim.histories.readers import exports, formats, pages
from fdlsim.histories.readers.headings import Layout
from fdlsim.histories.readers.sheets import Sheet

Part = pages.Page | Sheet

_JSON = (".json", ".jsonl", ".ndjson")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_SUFFIXES = (*_JSON, *_WORKBOOKS, ".csv", ".tsv", ".parquet")
_ARCHIVES = (".zip", ".tar", ".tgz", ".7z", ".rar", ".bz2", ".xz", ".zst")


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
    content = _content(file)
    if suffix == ".parquet":
        return [formats.sheet_of_parquet(content, file, layout)]
    if suffix in _WORKBOOKS:
        return formats.sheets_of_workbook(content, file, layout, remarks)
    text = _text(content, file, encoding)
    if not text.strip():
        return []
    if suffix in _JSON or (suffix not in _SUFFIXES and text.lstrip()[0] in "[{"):
        lines, values = zip(*pages.documents(text, file), strict=True)
        return parts_in_json(values, lines, file, layout)
    return [formats.sheet_of_text(text, file, layout)]


def parts_in_json(values: Sequence[Any], lines: Sequence[int], file: str, layout: Layout) -> Sequence[Part]:
    if formats.are_records(values, layout):
        return [formats.sheet_of_records(values, lines, file, layout)]
    if all(isinstance(value, list) for value in values):
        records = [record for array in values for record in array]
        if formats.are_records(records, layout):
            return [formats.sheet_of_records(records, range(1, len(records) + 1), f"{file}, record", layout)]
    return list(pages.pages_in(values, file))


def _content(file: str) -> bytes:
    try:
        content = Path(file).read_bytes()
        return gzip.decompress(content) if file.lower().endswith(".gz") else content
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise HistoryError(f"{file}: this is not a whole gzip file: {error}.") from None
    except OSError as error:
        raise HistoryError(f"{file}: cannot read this file: {error.strerror}.") from None


def _text(content: bytes, file: str, encoding: str | None) -> str:
    advice = "Give `encoding=`, such as gb18030 for Chinese Excel's CSV, or utf-16 for its Unicode text."
    try:
        text = content.decode(encoding or "utf-8")
    except LookupError:
        raise HistoryError(f"there is no text encoding {encoding!r}. {advice}") from None
    except UnicodeError as error:
        raise HistoryError(f"{file}: it is not {encoding or 'UTF-8'} text ({error}). {advice}") from None
    # Under another encoding, the mark would run into the first heading, and that column would be lost.
    if encoding and content.startswith(codecs.BOM_UTF8) and not codecs.lookup(encoding).name.startswith("utf-8"):
        raise HistoryError(f"{file}: it is marked as UTF-8, not {encoding}. Read it without `encoding=`.")
    if "\0" in text[:4]:
        raise HistoryError(f"{file}: it is not {encoding or 'UTF-8'} text (it holds the byte 0). {advice}")
    return text.removeprefix("\ufeff")
