"""The message for an optional library that is not installed."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ...sim import InputError

_PACKAGES = {"torch": "torch", "sklearn": "scikit-learn"}


@contextmanager
def needing(module: str, why: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != module:
            raise
        raise InputError(
            f"{why}: run {sys.executable} -m pip install {_PACKAGES[module]}, "
            'or pip install ".[train]" in the spikemoments folder'
        ) from None
