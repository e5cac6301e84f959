"""Libraries that come with an optional extra."""

import importlib
from types import ModuleType

from fdlsim.common.errors import FdlsimError


class MissingExtra(FdlsimError, ImportError):
    pass


def require(module: str, extra: str) -> ModuleType:
    """Import a module, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        advice = f'In a clone of fdlsim, run: pip install ".[{extra}]"'
        raise MissingExtra(f"this needs {module}, which comes with the extra {extra!r}. {advice}") from error
