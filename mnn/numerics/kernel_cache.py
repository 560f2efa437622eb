"""Numba's cache on disk, read without first importing Numba's compiler."""

from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba's own class begins by importing all that it could compile, which takes longer than a small prediction.

    Compiled code needs only the runtime. If the cache misses, the compiler imports the rest by itself.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
        except (AttributeError, TypeError, OSError):  # these names are private, so another Numba may lack them
            return super().load_overload(sig, target_context)
