"""Writing files and folders whole or not at all, and never over a user's own work.

A file is fdlsim's own while it has the checksum that was noted when it was written. The notes lie beside the files,
so that a CSV or a PNG needs no mark inside it, and any edit makes a file the user's.
"""

import contextlib
import hashlib
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from fdlsim.common.errors import FdlsimError

# Both are hidden, so that a pattern such as incident/*.json finds only data.
MANIFEST = ".fdlsim.json"  # of a folder that is written as a whole
CHECKSUMS = ".fdlsim-checksums"  # of the single files that commands wrote


class OutputError(FdlsimError, ValueError):
    """Something cannot be written where it was asked for. Nothing has been changed."""


def write_whole(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace the file in one step, so that a failure or Ctrl-C leaves what was there."""
    if _is_stream(Path(path)):
        Path(path).write_bytes(content)
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        draft.write_bytes(content)
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def check_file(path: Path, *, overwrite: bool) -> None:
    """Raise OutputError unless the file can be written with no loss, or ``overwrite`` allows the loss."""
    if _is_stream(path):
        return
    target = Path(os.path.realpath(path))
    _check_writable(target.parent, path)
    if os.path.lexists(target):
        _check_replaceable(path, _noted_checksums(target), overwrite=overwrite)


def note_as_own(path: Path) -> None:
    """Note the checksum of a file that has just been written, so that it may be replaced while it is unchanged."""
    target = path.resolve()
    notes = target.with_name(CHECKSUMS)
    if not target.is_file() or notes.is_symlink():
        return
    # Without its note a file merely counts as the user's, which is no reason to fail.
    with contextlib.suppress(OSError):
        checksum = _checksum(target)
        if checksum not in _noted_checksums(target):
            with notes.open("ab") as file:  # appended, so that commands which run at once lose no line
                file.write(checksum.encode() + b"  " + os.fsencode(target.name) + b"\n")


@dataclass(frozen=True)
class FolderKind:
    """A set of files that belong to one run, and so are replaced together.

    Attributes:
        holds: What the manifest calls them.
        format: The number that is raised when an older fdlsim would misread them.
        pattern: Matches the names that a reader would take for part of the run.
    """

    holds: str
    format: int
    pattern: str

    def check(self, folder: Path, names: Collection[str], *, overwrite: bool) -> list[str]:
        """Return the files that must make way for those named, or raise OutputError if that would be a loss."""
        _check_can_hold_files(folder)
        if not folder.exists():
            folder = Path(os.path.realpath(folder))  # absent/../tables may come to mean a folder that does exist
        if not folder.exists():
            return []
        listed = self._listed(folder)
        # Folded, since some file systems take Attempts.csv for attempts.csv.
        wanted = {name.casefold() for name in names}
        leaving = []
        for name in sorted(os.listdir(folder)):
            file, checksums = folder / name, [listed[name]] if name in listed else []
            if name.casefold() in wanted:
                _check_replaceable(file, checksums, overwrite=overwrite)
            elif not checksums and not re.fullmatch(self.pattern, name):
                continue
            elif not file.is_file() or _checksum(file) not in checksums:
                raise OutputError(
                    f"{file} would be mixed with the new {self.holds}, and fdlsim did not write it as it is now. "
                    "Move it away, or choose another folder."
                )
            leaving.append(name)
        return leaving

    def write(
        self, folder: Path, files: Iterable[tuple[str, bytes]], details: Mapping[str, Any], *, overwrite: bool
    ) -> list[Path]:
        """Put the files and a manifest in place of the folder's earlier run, and return the files' paths.

        Other files stay where they are, which is why the folder itself is not swapped for a new one.
        """
        _check_can_hold_files(folder)
        is_new = not folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
        drafts = Path(tempfile.mkdtemp(prefix=".fdlsim-new-", dir=folder))
        try:
            checksums = {}
            for name, content in files:
                (drafts / name).write_bytes(content)
                checksums[name] = hashlib.sha256(content).hexdigest()
            manifest = {"format": self.format, "holds": self.holds, **details, "files": checksums}
            (drafts / MANIFEST).write_bytes(orjson.dumps(manifest, option=orjson.OPT_APPEND_NEWLINE))
            _exchange(folder, drafts, self.check(folder, checksums, overwrite=overwrite), list(checksums))
        finally:
            shutil.rmtree(drafts)
            if is_new and not any(folder.iterdir()):
                folder.rmdir()
        return [folder / name for name in checksums]

    def _listed(self, folder: Path) -> dict[str, str]:
        """Return the checksum of each file of the folder's earlier run."""
        file = folder / MANIFEST
        if not os.path.lexists(file):
            return {}
        try:
            manifest = orjson.loads(file.read_bytes())
            holds, files = manifest["holds"], dict(manifest["files"])
        except (ValueError, LookupError, TypeError):
            raise OutputError(f"{file} is not as fdlsim wrote it. Move it away, or choose another folder.") from None
        if holds != self.holds and any((folder / name).exists() for name in files):
            raise OutputError(f"{folder} holds the {holds} of a run. Choose another folder for {self.holds}.")
        return files


def _exchange(folder: Path, drafts: Path, leaving: list[str], coming: list[str]) -> None:
    """Move the old files out and the new ones in, or else put everything back.

    The manifest changes in between. So even a process that is killed leaves files of one run only, and a manifest that
    shows which are missing.
    """
    if (folder / MANIFEST).exists():
        leaving = [*leaving, MANIFEST]
    for name in set(leaving) & set(coming):
        shutil.copymode(folder / name, drafts / name)
    aside = Path(tempfile.mkdtemp(prefix=".fdlsim-old-", dir=folder))
    moves = [(folder / name, aside / name) for name in leaving]
    moves += [(drafts / name, folder / name) for name in (MANIFEST, *coming)]
    try:
        for source, target in moves:
            source.rename(target)
    except BaseException:
        for source, target in reversed(moves):
            if os.path.lexists(target) and not os.path.lexists(source):
                target.rename(source)
        aside.rmdir()
        raise
    shutil.rmtree(aside)


def _check_can_hold_files(folder: Path) -> None:
    """A folder that is missing will be made, in the nearest one that is there."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    _check_writable(nearest, folder)


def _check_writable(folder: Path, output: Path) -> None:
    if not folder.is_dir():
        reason = f"{folder} is not a folder" if os.path.lexists(folder) else f"there is no folder {folder}"
        raise OutputError(f"{output} cannot be written: {reason}.")
    try:
        tempfile.TemporaryFile(dir=folder).close()  # permissions alone do not tell
    except OSError as error:
        raise OutputError(f"{output} cannot be written: {folder} takes no new files ({error.strerror}).") from None


def _check_replaceable(file: Path, own_checksums: Collection[str], *, overwrite: bool) -> None:
    if not file.is_file():
        raise OutputError(f"{file} cannot be written: it is not a file.")
    if not os.access(file, os.W_OK):
        raise OutputError(f"{file} cannot be written: it is read-only.")
    if overwrite or file.stat().st_size == 0 or (own_checksums and _checksum(file) in own_checksums):
        return
    reason = "has been changed since fdlsim wrote it" if own_checksums else "exists already, and may be your own"
    raise OutputError(f"{file} {reason}. Choose another name, or give `overwrite=True` to replace it.")


def _is_stream(path: Path) -> bool:
    """Tell a pipe or a device, which is written to and must not be replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


def _checksum(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _noted_checksums(file: Path) -> set[str]:
    notes = file.with_name(CHECKSUMS)
    lines = os.fsdecode(notes.read_bytes()).splitlines() if notes.is_file() else []
    return {checksum for checksum, _, name in (line.partition("  ") for line in lines) if name == file.name}
