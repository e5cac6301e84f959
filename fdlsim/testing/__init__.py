"""Tests of flows: properties, exhaustive exploration and coverage.

The public names are listed in ``__init__.pyi``, and each is imported on first use, since pytest imports this package.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
