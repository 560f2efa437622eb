"""Where compiled programs and tables are kept between runs."""

import os
import tempfile
from functools import cache
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Where the user's home cannot be written in, they are kept only as long as this process runs."""
    if named := os.environ.get("SPIKEMOMENTS_CACHE"):
        return Path(named).absolute()
    usual = Path(platformdirs.user_cache_dir("spikemoments")).absolute()
    nearest = next(path for path in (usual, *usual.parents) if os.path.exists(path))
    return usual if nearest.is_dir() and os.access(nearest, os.W_OK) else Path(_passing_folder().name)


@cache
def _passing_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="spikemoments-", ignore_cleanup_errors=True)
