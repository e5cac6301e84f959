"""Reading a Git revision, without touching the work tree or the index."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from fdlsim.common import limits
from fdlsim.common.errors import FdlsimError

_LINK = b"120000"


class RevisionError(FdlsimError, ValueError):
    """A revision cannot be read."""


@dataclass(frozen=True)
class Revision:
    """A commit of the repository at ``root``, with the ``name`` that the user gave for it."""

    root: Path
    name: str
    commit: str

    @classmethod
    def named(cls, name: str, inside: Path) -> "Revision":
        root = repository_of(inside)
        if root is None:
            raise RevisionError(f"{str(inside)!r} is not in a Git repository, or Git is not installed.")
        # In two steps, since a name such as `:/message` would take the suffix for a part of itself.
        found = _git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", name)
        commit = found and _git(root, "rev-parse", "--verify", "--quiet", f"{found.decode().strip()}^{{commit}}")
        if not found and name == "HEAD" and _git(root, "symbolic-ref", "--quiet", "HEAD"):
            commit = _git(root, "hash-object", "-t", "tree", os.devnull)  # before the first commit, the empty tree
        if not commit or commit.startswith(b"^"):
            raise RevisionError(f"this repository has no revision {name!r}. In a shallow clone, fetch it first.")
        return cls(root, name, commit.decode().strip())

    @contextlib.contextmanager
    def copied(self, suffixes: Collection[str]) -> Iterator[Path]:
        """Give a temporary folder that holds the revision's files with these suffixes."""
        listing = _git(self.root, "ls-tree", "-r", "-z", "--long", self.commit)
        if listing is None:
            raise RevisionError(f"Git cannot list the files of {self.name!r}.")
        with tempfile.TemporaryDirectory(prefix="fdlsim-") as folder:
            copy = Path(folder).resolve()
            self._write(list(_wanted(listing, suffixes)), copy)
            yield copy

    def _write(self, blobs: list[tuple[bool, bytes, PurePosixPath]], copy: Path) -> None:
        command = ["git", "cat-file", "--batch"]
        with subprocess.Popen(command, cwd=self.root, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as git:
            assert git.stdin is not None
            assert git.stdout is not None
            for is_link, blob, name in sorted(blobs):  # links last, so that nothing is written through one
                git.stdin.write(blob + b"\n")
                git.stdin.flush()
                heading = git.stdout.readline().split()
                if len(heading) != 3:
                    raise RevisionError(f"Git cannot read {str(name)!r} in {self.name!r}.")
                content = git.stdout.read(int(heading[2]) + 1)[:-1]
                file = copy / name
                if not Path(os.path.realpath(file)).is_relative_to(copy):
                    continue
                file.parent.mkdir(parents=True, exist_ok=True)
                if is_link:
                    with contextlib.suppress(OSError):  # Windows may not allow it
                        file.symlink_to(os.fsdecode(content))
                else:
                    file.write_bytes(content)


def repository_of(path: Path) -> Path | None:
    """Return the top folder of the work tree that holds a file or a folder."""
    top = _git(path if path.is_dir() else path.parent, "rev-parse", "--show-toplevel")
    return Path(os.fsdecode(top.removesuffix(b"\n"))).resolve() if top else None


def _git(folder: Path, *arguments: str) -> bytes | None:
    """Return what a command prints, or None if it fails."""
    # A hook is given GIT_DIR alone, and Git would then take whatever folder it runs in for the top.
    environment = {
        name: value for name, value in os.environ.items() if name != "GIT_DIR" or "GIT_WORK_TREE" in os.environ
    }
    try:
        return subprocess.run(["git", *arguments], cwd=folder, env=environment, capture_output=True, check=True).stdout
    except (OSError, ValueError, subprocess.CalledProcessError):
        return None


def _wanted(listing: bytes, suffixes: Collection[str]) -> Iterator[tuple[bool, bytes, PurePosixPath]]:
    """Yield whether each is a link, its object, and its path."""
    for row in filter(None, listing.split(b"\0")):
        facts, _, written = row.partition(b"\t")
        mode, kind, blob, size = facts.split()
        name = PurePosixPath(os.fsdecode(written))
        if kind != b"blob" or "node_modules" in name.parts or not size.isdigit() or int(size) > limits.FILE_BYTES:
            continue
        if mode == _LINK or name.suffix.lower() in suffixes:
            yield mode == _LINK, blob, name
