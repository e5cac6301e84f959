"""Run Alibaba CloudFlow FDL flows, unchanged, on SimPy in virtual time.

The public names are listed in ``__init__.pyi``, and each is imported on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.2.0"
