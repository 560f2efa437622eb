"""Where compiled programs and tables are kept between runs."""

import os
import tempfile
from functools import cache
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Return the cache folder: `$SPIKEMOMENTS_CACHE` if that is set, and otherwise the user's own cache folder.

    If the user's folder cannot be written in, a temporary one takes its place for as long as this process runs.
    """
    if named := os.environ.get("SPIKEMOMENTS_CACHE"):
        return Path(named).absolute()
    usual = Path(platformdirs.user_cache_dir("spikemoments")).absolute()
    nearest = next(path for path in (usual, *usual.parents) if os.path.exists(path))
    return usual if nearest.is_dir() and os.access(nearest, os.W_OK) else Path(_passing_folder().name)


@cache
def _passing_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="spikemoments-", ignore_cleanup_errors=True)
