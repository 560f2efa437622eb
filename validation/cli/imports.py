"""Importing the heavy libraries without the garbage collector."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lasting_imports() -> Iterator[None]:
    """What is imported here stays until the process ends, so the collector is told to pass over it.

    It would search those objects again and again while they are made, and at exit. That is a quarter of the time of a
    small prediction.
    """
    was_enabled, n_modules = gc.isenabled(), len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > n_modules:  # a program that runs many commands must not keep the garbage of each
            gc.freeze()
        if was_enabled:
            gc.enable()
