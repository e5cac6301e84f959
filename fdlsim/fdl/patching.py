"""A varied flow as a change to the file that it came from."""

import difflib
import re
from collections.abc import Iterator, Sized
from pathlib import Path
from typing import NamedTuple

from fdlsim.common.values import Json
from fdlsim.fdl.document import KeyPath
from fdlsim.fdl.edits import ABSENT, lookup
from fdlsim.fdl.flow import Flow
from fdlsim.fdl.rewriting import Source, Unwritable

_MOST_EDITS = 2000


class Patch(NamedTuple):
    text: str | None
    diff: str
    notes: tuple[str, ...]


def patch_for(flow: Flow, before: Flow) -> Patch:
    """Return the text that loads as ``flow``, with everything else in its file left as it is.

    ``before`` is what it was varied from. A placeholder stays where its value is the same in both.
    """
    old = _as_on_disk(flow)
    wanted, was = flow.definition, (before if before.text == flow.text else flow).definition
    try:
        source = Source(old, flow.place())
        # The text is read again after each edit, so it is done only when it truly holds what is wanted.
        for _ in range(_MOST_EDITS):
            change = next(_changes(source.value, wanted, was, ()), None)
            if change is None:
                return Patch(source.text, _unified(old, source.text, flow.file), ())
            source = source.edited(*change)
    except Unwritable:
        pass
    if flow == before:
        return Patch(None, "", ())
    return Patch(None, "", (f"There is no diff: the way that {flow.file} holds the flow cannot be edited in place.",))


def _as_on_disk(flow: Flow) -> str:
    """Return the flow's text with the line ends and byte order mark that loading dropped."""
    try:
        text = Path(flow.file).read_bytes().decode() if Path(flow.file).is_file() else ""
    except (OSError, ValueError):
        return flow.text
    return text if text.removeprefix("\ufeff").replace("\r\n", "\n") == flow.text else flow.text


def _changes(written: Json, wanted: Json, was: Json, path: KeyPath) -> Iterator[tuple[KeyPath, Json]]:
    """Yield the smallest edits that make one value the other. Only the first is sure to have the right path."""
    if _both_filled(dict, written, wanted):
        yield from _mapping_changes(written, wanted, was, path)
    elif _both_filled(list, written, wanted):
        yield from _list_changes(written, wanted, was, path)
    elif isinstance(written, str) and "${" in written and wanted == was:
        return  # a placeholder, whose value was not varied
    elif written != wanted or isinstance(written, bool) != isinstance(wanted, bool):  # to Python, True == 1
        yield path, wanted


def _both_filled(kind: type[Sized], written: Json, wanted: Json) -> bool:
    return all(isinstance(each, kind) and len(each) > 0 for each in (written, wanted))


def _mapping_changes(written: Json, wanted: Json, was: Json, path: KeyPath) -> Iterator[tuple[KeyPath, Json]]:
    for key, value in wanted.items():
        yield from _changes(written.get(key, ABSENT), value, lookup(was, (key,)), (*path, key))
    for key in written:
        if key not in wanted:
            yield (*path, key), ABSENT


def _list_changes(written: Json, wanted: Json, was: Json, path: KeyPath) -> Iterator[tuple[KeyPath, Json]]:
    if len(written) > len(wanted):
        first_unlike = next((k for k, each in enumerate(wanted) if each != written[k]), len(wanted))
        yield (*path, first_unlike), ABSENT
    for k, value in enumerate(wanted):
        yield from _changes(lookup(written, (k,)), value, lookup(was, (k,)), (*path, k))


def _unified(old: str, new: str, file: str) -> str:
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old, new))
    lines = difflib.unified_diff(before, after, file, file)
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
