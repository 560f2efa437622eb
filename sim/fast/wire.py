"""Named float64 arrays on a pipe: a line "name length", then the bytes. A line "end 0" closes a message.

wire.h reads and writes the same form.
"""

import io

import numpy as np

from .plan import Arrays


def encode(arrays: Arrays, is_whole: bool = True) -> bytes:
    """Return `arrays` as a message. Without `is_whole` the closing line is left out, so that more arrays can follow.

    Each array is copied only once, since those of a large network take much memory.
    """
    parts: list[bytes | memoryview] = []
    for name, values in arrays.items():
        parts += [f"{name} {values.size}\n".encode(), np.ascontiguousarray(values, np.float64).ravel().data]
    return b"".join([*parts, b"end 0\n" * is_whole])


def decode(data: bytes) -> list[Arrays]:
    """Return the arrays of each complete message in `data`. A message that was cut off is left out."""
    stream = io.BytesIO(data)
    messages: list[Arrays] = []
    arrays: Arrays = {}
    while (line := stream.readline()).endswith(b"\n"):
        name, length = line.decode().split()
        payload = stream.read(8 * int(length))
        if len(payload) < 8 * int(length):
            break
        if name == "end":
            messages.append(arrays)
            arrays = {}
        else:
            arrays[name] = np.frombuffer(payload)
    return messages
