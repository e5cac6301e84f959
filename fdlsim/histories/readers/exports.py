"""Folders that fdlsim wrote, whose manifests say which files belong to the run and what the tables cannot."""

import hashlib
import os
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from fdlsim.common.errors import HistoryError
from fdlsim.common.saving import MANIFEST
from fdlsim.histories import writing
from fdlsim.histories.model import Remarks
from fdlsim.results import export
from fdlsim.results.manifest import ExportedRun
from fdlsim.results.results import TABLES

_NEWEST = {"tables": export.FOLDER.format, "histories": writing.FORMAT}
_FOR_A_SUMMARY = {"executions", "states", "attempts", "spans"}


class _Heading(BaseModel):
    """What a manifest of any format has."""

    format: int
    holds: Literal["tables", "histories"]


class _Manifest(_Heading):
    files: dict[Annotated[str, Field(pattern=r"^[^/\\\x00]+$")], str]  # each one's checksum
    run: ExportedRun | None = None


Model = TypeVar("Model", bound=_Heading)


def refuse_newer(format: object, holds: str, file: str) -> None:
    if not isinstance(format, int) or format > _NEWEST[holds]:
        raise HistoryError(
            f"{file}: these {holds} are in format {format!r:.20}, and this fdlsim reads up to {_NEWEST[holds]}. "
            "Upgrade fdlsim."
        )


def _manifest_in(folder: str) -> _Manifest | None:
    file = Path(folder, MANIFEST)
    if not file.is_file():
        return None
    heading = _parsed(file, _Heading)
    refuse_newer(heading.format, heading.holds, str(file))
    return _parsed(file, _Manifest)


def _parsed(file: Path, model: type[Model]) -> Model:
    try:
        return model.model_validate_json(file.read_bytes())
    except OSError as error:
        raise HistoryError(f"{file}: cannot read this file: {error.strerror}.") from None
    except ValidationError as error:
        first = error.errors()[0]
        fault = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        raise HistoryError(
            f"{file} is not as fdlsim wrote it ({fault}). Export again, or remove it to read the files as they are."
        ) from None


def listed_in(folder: str) -> dict[str, bool] | None:
    """Return the names of a run's files, each with whether it is history. Return None if there is no manifest."""
    manifest = _manifest_in(folder)
    if manifest is None:
        return None
    for name in manifest.files:
        if not Path(folder, name).is_file():
            raise HistoryError(
                f"{folder} lacks {name}, which was written with its other {manifest.holds}. "
                f"Put it back, or remove {MANIFEST} to read what is left."
            )
    return {name: manifest.holds == "histories" or Path(name).stem in TABLES for name in manifest.files}


def run_among(files: Collection[str], remarks: Remarks, *, has_others: bool) -> ExportedRun | None:
    """Return the exported run whose tables these are, if they are all that its summary needs.

    ``has_others`` is whether anything but files is read with them.
    """
    by_folder: dict[str, list[str]] = {}
    for file in files:
        by_folder.setdefault(os.path.dirname(os.path.abspath(file)), []).append(file)
    for folder, beside in by_folder.items():
        manifest = _manifest_in(folder)
        if manifest is None or manifest.run is None:
            continue
        own = [file for file in beside if Path(file).name in manifest.files]
        if not {Path(file).stem for file in own} >= _FOR_A_SUMMARY:
            continue
        if has_others or len(own) < len(files):
            raise HistoryError(
                f"{folder} holds a whole run, whose executions and times would be mixed with the rest. Read it alone."
            )
        for file in own:
            if _checksum(file) != manifest.files[Path(file).name]:
                remarks.add("Tables have been changed since they were exported, so figures may not be the run's", file)
        return manifest.run
    return None


def _checksum(file: str) -> str:
    with open(file, "rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
