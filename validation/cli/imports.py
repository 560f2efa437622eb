"""Importing the heavy libraries without the garbage collector."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_NEVER, _SELDOM = (0, 0, 0), (2000, 10, 1000)


@contextmanager
def lasting_imports(beside_work: bool = False) -> Iterator[None]:
    """Keep the garbage collector away from the modules that are imported in this block.

    Their objects last until the process ends, yet the collector would search them again and again while they are made,
    and at exit. That takes a quarter of the time of a small prediction. `beside_work` is for a block that also does
    other work: young objects are then still collected, so that its garbage is freed.
    """
    thresholds, n_modules = gc.get_threshold(), len(sys.modules)
    gc.set_threshold(*(_SELDOM if beside_work else _NEVER))
    try:
        yield
    finally:
        if len(sys.modules) > n_modules:  # a program that runs many commands must not keep the garbage of each
            gc.freeze()
        gc.set_threshold(*thresholds)
