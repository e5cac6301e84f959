"""Choosing findings by ``CODE[:FILE[:STATE]]``, on the command line or in a project's settings."""

import os
import tomllib
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from fdlsim.checks.findings import Finding
from fdlsim.common.errors import FdlsimError, did_you_mean
from fdlsim.fdl.document import read_text
from fdlsim.reviews.codes import why_unknown

_TABLES = {"fdlsim.toml": ("review",), "pyproject.toml": ("tool", "fdlsim", "review")}


class SettingsError(FdlsimError, ValueError):
    """A setting of the review cannot be used."""


@dataclass(frozen=True)
class Selector:
    """Some findings. ``*`` or nothing stands for any code, file or state.

    Attributes:
        files: A file, a folder or a pattern, from ``folder``.
    """

    code: str
    files: str
    state: str
    folder: Path

    @classmethod
    def parse(cls, text: str, folder: Path) -> "Selector":
        code, _, rest = text.partition(":")
        files, _, state = rest.partition(":")
        if code != "*" and (reason := why_unknown(code)):
            raise SettingsError(reason)
        return cls(code, files or "*", state or "*", folder)

    def matches(self, finding: Finding) -> bool:
        return self.code in ("*", finding.code) and self.state in ("*", finding.state) and self._covers(finding.file)

    def _covers(self, file: str) -> bool:
        path = Path(os.path.relpath(file, self.folder))
        pattern = Path(os.path.relpath(self.folder / self.files, self.folder)).as_posix()
        names = [each.as_posix() for each in (path, *path.parents)]
        return any(name == pattern or fnmatchcase(name, pattern) for name in names)


def committed_ignores(start: Path) -> list[Selector]:
    """Return the ``ignore`` of the nearest settings, in a folder or above it, up to the repository's top."""
    for folder in (start, *start.parents):
        for name, keys in _TABLES.items():
            if (table := _table_in(folder / name, keys)) is not None:
                return _selectors(table, folder / name)
        if (folder / ".git").exists():
            break
    return []


def _table_in(file: Path, keys: tuple[str, ...]) -> Any:
    if not file.is_file():
        return None
    try:
        table: Any = tomllib.loads(read_text(file))
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{file}: this is not valid TOML: {error}") from None
    for key in keys[:-1]:
        table = table.get(key) if isinstance(table, dict) else None
    if not isinstance(table, dict):
        return None
    _refuse_others(table, keys[-1], file)
    return table.get(keys[-1])


def _refuse_others(table: dict[str, Any], known: str, file: Path) -> None:
    for key in sorted(table.keys() - {known}):
        advice = did_you_mean(key, [known]) or f" There is only {known!r}."
        raise SettingsError(f"{file}: fdlsim has no setting {key!r} here.{advice}")


def _selectors(table: Any, file: Path) -> list[Selector]:
    if not isinstance(table, dict):
        raise SettingsError(f"{file}: review must be a table.")
    _refuse_others(table, "ignore", file)
    written = table.get("ignore", [])
    if not isinstance(written, list) or not all(isinstance(each, str) for each in written):
        raise SettingsError(f'{file}: ignore must be a list of text, such as ["unreachable:flows/order.yaml"].')
    try:
        return [Selector.parse(each, file.parent) for each in written]
    except SettingsError as error:
        raise SettingsError(f"{file}: ignore: {error}") from None
