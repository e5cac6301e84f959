"""``read_history``."""

import os
import warnings
from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import chain
from typing import Any

import pandas as pd

from fdlsim.common.errors import DefinitionError, FlowWarning, HistoryError
from fdlsim.common.interrupts import brief_interrupts
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.loading import loads
from fdlsim.histories.history import History, natural
from fdlsim.histories.model import Recorded, Remarks
from fdlsim.histories.readers import documents, exports, files, formats, pages
from fdlsim.histories.readers.cloudflow import described, from_cloudflow
from fdlsim.histories.readers.headings import Layout, plain
from fdlsim.histories.readers.rows import from_sheets, kind_of
from fdlsim.histories.readers.sheets import Sheet
from fdlsim.histories.readers.swf import from_swf
from fdlsim.histories.readers.timing import refuse_unlikely_successes
from fdlsim.results.results import Results
from fdlsim.runtime.collector import seldom_collecting
from fdlsim.scenario.arrivals import as_moment


@brief_interrupts()
def read_history(
    source: Any,
    flow: Flow | None = None,
    *,
    start: datetime | str | None = None,
    columns: Mapping[str, str] | None = None,
    time_format: str | None = None,
    unit: str | None = None,
    encoding: str | None = None,
) -> History:
    """Read real executions into the same kind of results that a simulation gives.

    docs/reference/history-formats.md lists the formats. Whatever was left out, or may have been misread, is given as a
    ``FlowWarning``, and kept in ``notes``.

    Args:
        source: A file, a folder, a glob pattern, a DataFrame of attempts, a reply already parsed, or a list of those.
        flow: The flow that ran. Events do not give the types of states, so without it those are inferred. A table
            of attempts needs it to tell how executions ended.
        start: The calendar time of second 0. The default is the start of the first execution.
        columns: For a table whose headings are not recognised, as in ``{"state": "步骤"}``.
        time_format: For a table whose times do not begin with the year, as ``strptime`` takes it.
        unit: Of a table's numeric times, where their headings give none: ``"ns"``, ``"us"``, ``"ms"``, ``"s"`` (the
            default), ``"min"``, ``"h"``, or a spreadsheet's ``"days"``.
        encoding: Of CSV and JSON files that are not UTF-8, such as ``"gb18030"``. It is never guessed.

    Returns:
        A ``History``, which has the tables and the summary of any Results.

    Raises:
        HistoryError: If a file cannot be read, or there is no execution.

    Example:
        >>> import fdlsim as fs
        >>> orders = fs.load_scenario("flows/order.scenario.yaml")
        >>> files = fs.write_history(fs.simulate(orders, 20), "orders.jsonl", overwrite=True)
        >>> history = fs.read_history("orders.jsonl", orders.flow)
        >>> len(history), history.execution(0).end_state
        (20, 'Shipped')
    """
    layout, remarks = Layout(columns or {}, time_format, unit), Remarks()
    if flow is not None and not isinstance(flow, Flow):
        raise HistoryError(f"flow must be a Flow, not {flow!r:.60}. Give several sources as one list.")
    try:
        origin = None if start is None else as_moment(start)
    except ValueError as error:
        raise HistoryError(f"`start=` {error}.") from None
    with seldom_collecting():
        paths, found = _sorted_out(source, layout, remarks)
        run = exports.run_among(paths, remarks, has_others=bool(found))
        for file in paths:
            parts = files.parts_in_file(file, layout, encoding, remarks)
            if run is None and not any(map(_tells_something, parts)):
                remarks.add("Files that hold no events or rows", file)
            found += parts
        sheets = [part for part in found if isinstance(part, Sheet)]
        _refuse_absent_columns(sheets, layout)
        read = _from_pages([part for part in found if isinstance(part, pages.Page)], remarks)
        read += from_sheets(sheets, flow, remarks, run)
        if flow is not None:
            refuse_unlikely_successes(read, flow)
        if not read:
            where = os.fspath(source) if isinstance(source, str | os.PathLike) else "this history"
            raise HistoryError(" ".join([f"there is no execution in {where}.", *remarks]))
        history = History(read, flow or _flow_in(read, remarks), origin, remarks, run)
    for note in remarks.troubles:
        warnings.warn(note, FlowWarning, stacklevel=3)
    return history


def as_results(history: Any, flow: Flow | None) -> Results:
    """Return the Results of the flow's own executions, reading them if need be."""
    flow = flow if isinstance(flow, Flow) else None
    if not isinstance(history, Results):
        return read_history(history, flow)
    if flow is None or not isinstance(history, History):
        return history.own
    refuse_unlikely_successes(chain.from_iterable(history.recorded.values()), flow)
    own = history.of(flow)
    for note in own.notes[len(history.notes) :]:
        warnings.warn(note, FlowWarning, stacklevel=4)
    return own


def _sorted_out(source: Any, layout: Layout, remarks: Remarks) -> tuple[list[str], list[files.Part]]:
    """Return the files that a source names, and the tables and pages that it holds itself."""
    single = isinstance(source, str | Mapping | pd.DataFrame) or not isinstance(source, Iterable)
    paths: dict[str, str] = {}
    parts: list[files.Part] = []
    parsed = []
    for each in [source] if single else source:
        if isinstance(each, str | os.PathLike):
            paths |= {os.path.realpath(file): file for file in files.files_at(os.fspath(each), remarks)}
        elif isinstance(each, pd.DataFrame):
            parts.append(formats.sheet_of_frame(each, "<table>", layout))
        else:
            parsed.append(each)
    parts += files.parts_in_json(documents.of_parsed(parsed), "<data>", layout)
    return sorted(paths.values(), key=natural), parts


def _tells_something(part: files.Part) -> bool:
    """An empty table of spans tells that there were no branches or backoffs."""
    return isinstance(part, pages.Page) or bool(part.lines) or kind_of(part) == "spans"


def _refuse_absent_columns(sheets: list[Sheet], layout: Layout) -> None:
    """A misspelt heading of outcomes would otherwise turn every failure into a success."""
    headings = {plain(heading) for sheet in sheets for heading in sheet.header}
    for theirs in layout.columns.values():
        if sheets and plain(theirs) not in headings:
            first = sheets[0]
            raise HistoryError(
                f"`columns=` names {theirs!r}, which no table has. {first.file} has {', '.join(first.header)}."
            )


def _from_pages(found: list[pages.Page], remarks: Remarks) -> list[Recorded]:
    executions = pages.joined([page for page in found if page.events], remarks)
    read, counts = [], dict[str, int]()
    for page in executions:
        counts[page.file] = count = counts.get(page.file, 0) + 1
        stem = pages.unzipped(page.file).stem
        name = pages.text_of(page.name) or (f"{stem}#{count}" if count > 1 else stem)
        read.append(_named((from_swf if page.service == "SWF" else from_cloudflow)(page, name, remarks), page))

    # A description belongs to the events of its name, or else to those that began at its instant.
    by_name = {each.name: each for each in read}
    by_start = {each.start: each for each, page in zip(read, executions, strict=True) if not page.name}
    for page in found:
        if not page.events:
            alone = described(page, pages.text_of(page.name) or pages.unzipped(page.file).stem)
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
