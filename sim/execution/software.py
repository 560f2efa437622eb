"""Whether two machines have the same spikemoments."""

import hashlib
from functools import cache
from pathlib import Path

OTHER_SOFTWARE = "has another version of spikemoments; install the same one on every machine"


@cache
def source_digest() -> str:
    """Return a digest of this package's own files. The version number would not show every change to them."""
    paths = (path for path in Path(__file__).parents[2].rglob("*") if path.suffix in (".py", ".h", ".npy", ".npz"))
    digests = sorted(hashlib.sha256(path.read_bytes()).digest() for path in paths if path.is_file())
    return hashlib.sha256(b"".join(digests)).hexdigest()[:32]


def source_of_worker() -> str:
    return source_digest()
