"""Compiles the core with mypyc. Without a C compiler the install goes on, and the source runs."""

import runpy
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from mypyc.build import mypycify
from setuptools import setup
from setuptools.command.build_ext import build_ext

build = runpy.run_path("fdlsim/common/build.py")

# Compiled classes lose their docstrings and cannot be patched, and users hold a Call.
NEVER_COMPILED = {"__init__.py", "calls.py", "collector.py"}
# These hold dataclasses, or run only while a flow is loaded.
NEVER_COMPILED |= {"compiler.py", "formula.py", "location.py", "parser.py", "tree.py"}
# Other packages' types are left out, so that no release of theirs can break an install. With NumPy 2.6's, it hangs.
MYPY_OPTIONS = ["--config-file=", "--ignore-missing-imports", "--follow-imports=silent", "--no-site-packages"]


class BuildAfresh(build_ext):
    """Deletes the last build first, so that no part of it can outlive a failure to compile."""

    def run(self) -> None:
        package = Path("." if self.inplace else self.build_lib, "fdlsim")
        for old in package.rglob(f"*{EXTENSION_SUFFIXES[0]}"):
            old.unlink()
        super().run()


sources = [
    path.as_posix()
    for folder in build["COMPILED"]
    for path in sorted(Path("fdlsim", folder).glob("*.py"))
    if path.name not in NEVER_COMPILED
]
extensions = mypycify([*MYPY_OPTIONS, *sources], group_name=f"fdlsim.{build['library_name']()}", debug_level="0")
for extension in extensions:
    extension.optional = True
    if "-O3" in extension.extra_compile_args:
        # A fused multiply and add rounds once where Python rounds twice, which would change times in their last digit.
        extension.extra_compile_args.append("-ffp-contract=off")
        # A function that a library exports cannot be inlined, and the core is made of small ones.
        extension.extra_compile_args.append("-fvisibility=hidden")

setup(ext_modules=extensions, cmdclass={"build_ext": BuildAfresh})
