"""Measure 6DoF pose error without labels. Poses are (..., 4, 4) arrays in millimetres; see docs/api.md.

The public names are listed in __init__.pyi and imported on first use, so that the command starts quickly.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
