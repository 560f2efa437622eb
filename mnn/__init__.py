"""Moment theory: what a LIF network's spike counts should do. Nothing here imports Brian2."""

import lazy_loader

# This fails under any name but spikemoments.mnn, since a second copy of the package would spoil Numba's cache.
from ..sim import errors as _errors  # noqa: F401

# The names in __init__.pyi are imported on first use, so that a command loads only what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
