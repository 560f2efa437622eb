"""Numba's cache on disk, read without first importing Numba's compiler."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

COMPILED_IN = (
    "numerics/vector_math.py",
    "numerics/sparse_products.py",
    "neurons/activation_table.npy",
    "dynamics/rate_table.py",
)
"""The files of `mnn` whose functions, options or constants become part of the kernels of other files."""


@cache
def _digest_of_shared_files() -> str:
    package = Path(__file__).parents[1]
    return hashlib.sha256(b"".join((package / name).read_bytes() for name in COMPILED_IN)).hexdigest()[:12]


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba's own class begins by importing all that it could compile, which takes longer than a small prediction.

    Compiled code needs only the runtime. If the cache misses, the compiler imports the rest by itself.
    """

    def __init__(self, function: Any) -> None:
        # Numba notices only changes to the kernel's own file. It names what it stores after the function.
        function.__qualname__ += f"_{_digest_of_shared_files()}"
        super().__init__(function)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
        except (AttributeError, TypeError, OSError):  # these names are private, so another Numba may lack them
            return super().load_overload(sig, target_context)
