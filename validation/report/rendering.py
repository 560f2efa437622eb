"""Figures -> PNG images, on several cores. Matplotlib holds the interpreter's lock, so threads would gain nothing.

The processes are forks, since a new interpreter takes longer to start than most reports take to draw. Only Linux
forks safely, so elsewhere one process draws all.
"""

import io
import logging
import os
import pickle
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, TYPE_CHECKING

from ...sim.fast.processes import available_cores

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MARK = "drawn by spikemoments"
_MOST_PROCESSES = 8


def render(figures: Sequence["Figure"]) -> list[bytes]:
    """The image of each figure. What a fork does not deliver is drawn here, where its errors and warnings show."""
    n = max(min(available_cores(), len(figures), _MOST_PROCESSES), 1) if sys.platform == "linux" else 1
    images = [b""] * len(figures)
    with ExitStack() as stack:
        pipes = {}
        with suppress(OSError):  # the system may allow no more processes
            for k in range(1, n):
                pipes[k] = stack.enter_context(_rendering_in_fork(figures[k::n]))
        images[::n] = map(_png, figures[::n])
        for k, pipe in pipes.items():
            with suppress(EOFError, pickle.UnpicklingError):
                images[k::n] = pickle.load(pipe)
    return [image or _png(figure) for image, figure in zip(images, figures, strict=True)]


def _png(figure: "Figure") -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110, metadata={"Software": MARK})
    return buffer.getvalue()


@contextmanager
def _rendering_in_fork(figures: Sequence["Figure"]) -> Iterator[IO[bytes]]:
    """A pipe that will hold the list of images. The fork is ended on leaving."""
    read_end, write_end = os.pipe()
    with open(read_end, "rb") as source, open(write_end, "wb") as sink:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of other threads' locks
            child = os.fork()
        if child == 0:
            try:
                source.close()
                _send_images(figures, sink)
            finally:
                os._exit(0)
        try:
            sink.close()
            yield source
        finally:
            with suppress(ProcessLookupError, ChildProcessError):  # where SIGCHLD is ignored, it may be gone
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)


def _send_images(figures: Sequence["Figure"], sink: IO[bytes]) -> None:
    """A fork must print nothing, since the progress bar's thread may have held the terminal's lock."""
    logging.disable()
    with warnings.catch_warnings(record=True) as caught:
        images = list(map(_png, figures))
    if not caught:
        pickle.dump(images, sink)
        sink.flush()
