"""A digest of the files that kernels share, which keeps Numba's cache from serving stale code.

Numba notices only changes to a kernel's own file. So each kernel's name includes this digest, and changes with the
shared files.
"""

import hashlib
from functools import cache
from pathlib import Path

COMPILED_IN = (
    "numerics/vector_math.py",
    "numerics/sparse_products.py",
    "neurons/activation_table.npy",
    "density/blocks.py",
    "density/carried.py",
    "density/layout.py",
    "replay/kernel_parts.py",
    "response/in_time/rate_table.py",
)
"""The files of `mnn` whose functions, options or constants become part of the kernels of other files."""


@cache
def digest_of_shared_files() -> str:
    package = Path(__file__).parents[1]
    return hashlib.sha256(b"".join((package / name).read_bytes() for name in COMPILED_IN)).hexdigest()[:12]
