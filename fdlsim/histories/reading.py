"""``read_history``."""

import glob
import io
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from fdlsim.common.errors import DefinitionError, FlowWarning, HistoryError, did_you_mean
from fdlsim.common.extras import require
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.loading import loads
from fdlsim.histories.history import History, natural
from fdlsim.histories.model import Recorded, Remarks
from fdlsim.histories.readers import pages, sheets
from fdlsim.histories.readers.cloudflow import described, from_cloudflow
from fdlsim.histories.readers.rows import from_sheets
from fdlsim.histories.readers.swf import from_swf
from fdlsim.results.results import Results
from fdlsim.runtime.collector import seldom_collecting
from fdlsim.scenario.arrivals import as_moment

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".parquet")


def read_history(
    source: Any,
    flow: Flow | None = None,
    *,
    start: datetime | str | None = None,
    columns: Mapping[str, str] | None = None,
    time_format: str | None = None,
    unit: str | None = None,
) -> History:
    """Read real executions as Results. docs/histories.md lists the formats, and the shapes that are assumed.

    Args:
        source: A file, a folder, a glob pattern, a DataFrame of attempts, a reply already parsed, or a list of those.
        flow: The flow that ran. Events do not give the types of states, so without it those are inferred.
        start: The calendar time of second 0. The default is the start of the first execution.
        columns: For a table whose headings are not recognised, as in ``{"state": "步骤"}``.
        time_format: For a table whose times do not begin with the year, as ``strptime`` takes it.
        unit: Of a table's numeric times: ``"s"`` (the default), ``"ms"``, or a spreadsheet's ``"days"``.

    Raises:
        HistoryError: If a file cannot be read. What cannot be matched up is given as ``FlowWarning``, and kept in
            ``notes``.
    """
    layout, remarks = _layout(columns or {}, time_format, unit), Remarks()
    if flow is not None and not isinstance(flow, Flow):
        raise HistoryError(f"flow must be a Flow, not {flow!r:.60}. Give several sources as one list.")
    try:
        origin = None if start is None else as_moment(start)
    except ValueError as error:
        raise HistoryError(f"start {error}.") from None
    with seldom_collecting():
        found = list(_parts(source, layout, remarks))
        read = _from_pages([part for part in found if isinstance(part, pages.Page)], remarks)
        read += from_sheets([part for part in found if isinstance(part, sheets.Sheet)], remarks)
        if not read:
            where = os.fspath(source) if isinstance(source, str | os.PathLike) else "this history"
            raise HistoryError(" ".join([f"there is no execution in {where}.", *remarks]))
        history = History(read, flow or _flow_in(read, remarks), origin, remarks)
    for note in history.notes:
        warnings.warn(note, FlowWarning, stacklevel=2)
    return history


def as_results(history: Any, flow: Flow | None) -> Results:
    """Return the Results of the flow's own executions, reading them if need be."""
    flow = flow if isinstance(flow, Flow) else None
    if not isinstance(history, Results):
        return read_history(history, flow)
    own = history.of(flow) if flow and isinstance(history, History) else history
    for note in own.notes[len(history.notes) :]:
        warnings.warn(note, FlowWarning, stacklevel=3)
    return own


def _layout(columns: Mapping[str, str], time_format: str | None, unit: str | None) -> sheets.Layout:
    for name in columns:
        if name not in sheets.COLUMNS:
            hint = did_you_mean(name, sheets.COLUMNS) or " Write ours first, as in state=StepName."
            raise HistoryError(f"columns: fdlsim reads no column {name!r}.{hint}")
    if unit not in (None, *sheets.UNITS):
        raise HistoryError(f"unit: must be one of {', '.join(sheets.UNITS)}, not {unit!r}.")
    return sheets.Layout(columns, time_format, unit)


def _parts(source: Any, layout: sheets.Layout, remarks: Remarks) -> Iterator[pages.Page | sheets.Sheet]:
    if isinstance(source, pd.DataFrame):
        yield sheets.sheet_of_frame(source, "<table>", layout)
        return
    single = isinstance(source, str | Mapping) or not isinstance(source, Iterable)
    listed = [source] if single else list(source)
    files: dict[str, str] = {}
    parsed = []
    for each in listed:
        if isinstance(each, str | os.PathLike):
            files |= {os.path.realpath(file): file for file in _files(os.fspath(each), remarks)}
        elif isinstance(each, pd.DataFrame):
            yield from _parts(each, layout, remarks)
        else:
            parsed.append(each)
    yield from pages.pages_in(parsed, "<data>")
    for file in sorted(files.values(), key=natural):
        found = list(_in_file(file, layout))
        if not any(isinstance(part, pages.Page) or part.lines for part in found):
            remarks.add("Files that hold no events or rows", file)
        yield from found


def _files(pattern: str, remarks: Remarks) -> Iterator[str]:
    matches = [pattern] if os.path.exists(pattern) else glob.glob(os.path.expanduser(pattern), recursive=True)
    if not matches:
        raise HistoryError(f"{pattern:.200}: there is no such file.")
    for match in matches:
        if not os.path.isdir(match):
            yield match
            continue
        for file in glob.glob(os.path.join(glob.escape(match), "**"), recursive=True):
            if os.path.isfile(file) and file.lower().endswith(_SUFFIXES):
                yield file
            elif os.path.isfile(file):
                remarks.add("Files that are not named as JSON, CSV or Parquet were not read", file)


def _in_file(file: str, layout: sheets.Layout) -> Iterable[pages.Page | sheets.Sheet]:
    suffix = Path(file).suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods", ".gz", ".zip"):
        raise HistoryError(f"{file}: fdlsim does not open {suffix} files. Give it CSV, Parquet or JSON.")
    try:
        content = Path(file).read_bytes()
        if suffix == ".parquet":
            return [sheets.sheet_of_frame(_parquet(content, file), file, layout)]
        text = content.decode("utf-8-sig")
    except OSError as error:
        raise HistoryError(f"{file}: cannot read this file: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        byte = f"{error.object[error.start]:#04x}"
        raise HistoryError(f"{file}: it is not UTF-8 text (it holds the byte {byte}). Save it as UTF-8.") from None
    if not text.strip():
        return []
    if suffix in _SUFFIXES[:3] or (suffix not in _SUFFIXES and text.lstrip()[0] in "[{"):
        return pages.pages_in(list(pages.documents(text, file)), file)
    return [sheets.sheet_of_text(text, file, layout)]


def _parquet(content: bytes, file: str) -> pd.DataFrame:
    arrow = require("pyarrow", "parquet")
    try:
        return pd.read_parquet(io.BytesIO(content))
    except (arrow.ArrowException, OSError, ValueError) as error:
        raise HistoryError(f"{file}: this is not a Parquet file that can be read: {error}") from None


def _from_pages(found: list[pages.Page], remarks: Remarks) -> list[Recorded]:
    executions = pages.joined([page for page in found if page.events], remarks)
    read, files = [], dict[str, int]()
    for page in executions:
        files[page.file] = count = files.get(page.file, 0) + 1
        stem = Path(page.file).stem
        name = pages.text_of(page.name) or (f"{stem}#{count}" if count > 1 else stem)
        read.append(_named((from_swf if page.service == "SWF" else from_cloudflow)(page, name, remarks), page))

    # A description belongs to the events of its name, or else to those that began at its instant.
    by_name = {each.name: each for each in read}
    by_start = {each.start: each for each, page in zip(read, executions, strict=True) if not page.name}
    for page in found:
        if not page.events:
            alone = described(page, pages.text_of(page.name) or Path(page.file).stem)
            own = by_name.get(alone.name) or by_start.get(alone.start)
            if own is None:
                read.append(own := by_name.setdefault(alone.name, alone))
                remarks.add("Executions that are only described, with no events, have no states or attempts", own.name)
            own.name = alone.name
            _named(own, page)
    return read


def _named(recorded: Recorded, page: pages.Page) -> Recorded:
    recorded.flow = pages.text_of(page.reply.get("FlowName")) or recorded.flow
    recorded.definition = pages.text_of(page.reply.get("FlowDefinition")) or recorded.definition
    return recorded


def _flow_in(read: list[Recorded], remarks: Remarks) -> Flow | None:
    """Return the flow that the history itself holds, if all its executions ran the same."""
    if len({(each.flow, each.definition) for each in read}) > 1 or not read[0].definition:
        return None
    try:
        return loads({"FlowName": read[0].flow or "flow", "FlowDefinition": f"{read[0].definition}\n"})
    except DefinitionError as error:
        remarks.add("A FlowDefinition that cannot be loaded was not used", error.problems[0].message.rstrip("."))
        return None
