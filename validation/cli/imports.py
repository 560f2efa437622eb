"""Importing the heavy libraries without the garbage collector."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_NEVER, _SELDOM = (0, 0, 0), (2000, 10, 1000)


@contextmanager
def lasting_imports(beside_work: bool = False) -> Iterator[None]:
    """What is imported here stays until the process ends, so the collector is told to pass over it.

    It would search those objects again and again while they are made, and at exit. That is a quarter of the time of a
    small prediction. With `beside_work`, young objects are still collected, so that that work's garbage is freed.
    """
    thresholds, n_modules = gc.get_threshold(), len(sys.modules)
    gc.set_threshold(*(_SELDOM if beside_work else _NEVER))
    try:
        yield
    finally:
        if len(sys.modules) > n_modules:  # a program that runs many commands must not keep the garbage of each
            gc.freeze()
        gc.set_threshold(*thresholds)
