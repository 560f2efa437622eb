"""Parameter studies on dask.distributed."""

from .result import Sweep
from .sweeper import sweep

__all__ = ["Sweep", "sweep"]
