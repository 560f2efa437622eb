"""Threads for many small matrix problems.

NumPy and SciPy each bring a BLAS with its own spinning threads. On small matrices the two starve each
other, which costs a factor of ten. So small problems run with BLAS on one thread, several at a time.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, TypeVar

import numba
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

_LARGEST_SMALL = 1000
_SMALLEST_THREADED = 60
_MOST_THREADS = 8


@cache
def _controller() -> Any:
    return ThreadpoolController()


def thread_count() -> int:
    """Return the number of threads that Numba is set to use, without starting its thread pool.

    Numba's own getter would start the pool, after which the caller could not safely fork.
    """
    try:
        numba.threading_layer()
    except ValueError:  # the pool has not been started, so nobody has changed the number
        return int(numba.config.NUMBA_NUM_THREADS)
    return int(numba.get_num_threads())


def blas_threads_for(size: int) -> AbstractContextManager[Any]:
    """Return a context that limits BLAS to one thread, if matrices of `size` rows count as small."""
    return _controller().limit(limits=1, user_api="blas") if size <= _LARGEST_SMALL else nullcontext()


def map_in_order(function: Callable[[int], T], count: int, size: int) -> Iterator[T]:
    """Yield `function(0)` to `function(count - 1)`, in threads if that pays for matrices of `size` rows."""
    if _SMALLEST_THREADED <= size <= _LARGEST_SMALL:
        return map_in_threads(function, count)
    return map(function, range(count))


def map_in_threads(function: Callable[[int], T], count: int) -> Iterator[T]:
    if (threads := min(thread_count(), _MOST_THREADS)) == 1:
        yield from map(function, range(count))
    else:
        with ThreadPoolExecutor(threads) as pool:
            yield from pool.map(function, range(count))
