"""Which build of the core runs: the one that mypyc compiled, or the source. Both give the same results.

setup.py runs this file too, so it imports nothing of fdlsim.
"""

import functools
import os
import sys
import zlib
from importlib.machinery import EXTENSION_SUFFIXES, SOURCE_SUFFIXES, FileFinder, SourceFileLoader
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
COMPILED = ("expressions", "runtime", "interpreter")
# Compiled code has the constants and field positions of whatever it imports built in.
_BUILT_IN = ("common", "fdl", "scenario", *COMPILED)


def library_name() -> str:
    """Return the name of the library that today's source compiles to. Any edit changes it."""
    checksum = 0
    for folder in _BUILT_IN:
        for name in sorted(name for name in os.listdir(PACKAGE / folder) if name.endswith(".py")):
            checksum = zlib.crc32((PACKAGE / folder / name).read_bytes(), checksum)
    return f"_core_{checksum:08x}"


@functools.cache
def why_not_compiled() -> str | None:
    """Return why the source runs, or None if the compiled build does."""
    if os.environ.get("FDLSIM_BUILD") == "source":
        return "FDLSIM_BUILD asks for the source"
    libraries = [path.name for path in PACKAGE.glob(f"_core_*__mypyc{EXTENSION_SUFFIXES[0]}")]
    if not libraries:
        return "installing it with a C compiler makes it faster"
    if not libraries[0].startswith(library_name()):
        return "the source has changed, so install it again to compile it"
    return None


def choose_build(package_path: list[str]) -> None:
    """Have Python pass over a package's compiled modules, which it prefers, unless they are the build to run."""
    if why_not_compiled() is not None:
        for folder in package_path:
            sys.path_importer_cache[folder] = FileFinder(folder, (SourceFileLoader, SOURCE_SUFFIXES))


def describe() -> str:
    reason = why_not_compiled()
    return "compiled" if reason is None else f"not compiled: {reason}"
