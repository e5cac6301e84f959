"""Finding a project's flows among its other YAML and JSON."""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from fdlsim.common import limits
from fdlsim.common.errors import DefinitionError
from fdlsim.fdl.document import parse_document, read_text
from fdlsim.fdl.edits import ABSENT
from fdlsim.fdl.templates import find_flows

SUFFIXES = (".yaml", ".yml", ".json", ".tf", ".fdl")
_FOREIGN_FOLDERS = ("node_modules", "site-packages", "__pycache__")

# Other tools have `steps`, and `StartAt` with a mapping of `States`, so those alone are no sign.
_TYPE = rb"""(?:Type["']?[ \t]*:\s*["']?StateMachine|type["']?[ \t]*:\s*["']?flow)(?![\w-])"""
_STATES = rb"""States["']?[ \t]*:\s*(?:-\s|\[\s*\{)"""
_MENTION = re.compile(_TYPE)
_OWN_LINE = re.compile(rb'(?:^|")' + _TYPE, re.MULTILINE)
_LISTED_STATES = re.compile(_STATES)
_RESOURCE = re.compile(rb'ALIYUN::FNF::Flow|Aliyun::Serverless::Flow|resource\s+"alicloud_fnf_flow"')
_COMPONENT = re.compile(rb"component:.*(?:fnf|flow)")  # of Serverless Devs


def files_under(folder: Path) -> Iterator[Path]:
    """Yield the files that may be flows or scenarios, but not what is hidden, installed or ignored by Git."""
    ignored = _ignored_by_git(folder)
    for parent, folders, files in os.walk(folder):
        inside = (Path(parent, name) for name in sorted(folders))
        folders[:] = [each.name for each in inside if each not in ignored and not _is_foreign(each)]
        for file in (Path(parent, name) for name in sorted(files) if name.lower().endswith(SUFFIXES)):
            if file not in ignored and not file.name.startswith("."):
                yield file


def _is_foreign(folder: Path) -> bool:
    is_environment = any(os.path.exists(folder / sign) for sign in ("pyvenv.cfg", "conda-meta"))
    return folder.name.startswith(".") or folder.name in _FOREIGN_FOLDERS or is_environment


def _ignored_by_git(folder: Path) -> set[Path]:
    command = ["git", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]
    try:
        listed = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return set()  # there is no Git, or no repository
    return {folder / os.fsdecode(name) for name in listed.split(b"\0") if name}


def content_of(file: Path) -> bytes:
    """Return as much of a file as fdlsim would read, or nothing if it cannot be read."""
    if not os.path.isfile(file) or not os.access(file, os.R_OK):
        return b""
    with open(file, "rb") as stream:
        # Without its zero bytes and its mark, a file that was saved as UTF-16 shows its keys too.
        return stream.read(limits.FILE_BYTES).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")


def holds_flows(file: Path, content: bytes) -> bool:
    """Tell whether a file is a flow or a template with one, even if it is broken. Most others are never parsed."""
    declared = bool(
        _RESOURCE.search(content)
        or _OWN_LINE.search(content)
        or (b"StartAt" in content and _LISTED_STATES.search(content))
        or (b"definition:" in content and _COMPONENT.search(content))
    )
    if not declared and not _MENTION.search(content):
        return False
    try:
        return bool(find_flows(read_text(file), str(file), lambda _: ABSENT))
    except DefinitionError:
        return declared and not _parses(file)


def _parses(file: Path) -> bool:
    try:
        parse_document(read_text(file), str(file))
    except DefinitionError:
        return False
    return file.suffix != ".tf"  # which YAML may take for one long string


def choices_in(file: Path) -> list[dict[str, str]]:
    """Return the options with which ``load`` gives each flow of a file."""
    try:
        candidates = find_flows(read_text(file), str(file), lambda _: ABSENT)
    except DefinitionError:
        return [{}]  # a scenario file, or one whose fault loading will report
    if len(candidates) == 1 or not all(each.names for each in candidates):
        return [{}]
    return [{"name": each.names[-1]} for each in candidates]  # its key, since a deployed name may be a placeholder
