"""Draws figures as PNG images in several processes, since Matplotlib holds the interpreter's lock.

The processes are forks, since a new interpreter takes longer to start than most reports take to draw. Only Linux
forks safely, so elsewhere one process draws all.
"""

import io
import logging
import multiprocessing
import sys
import warnings
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING

from ...sim.execution import available_cores

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MARK = "drawn by spikemoments"
_DOTS_PER_INCH, _COLOURS = 110, 128
_MOST_PROCESSES = 8
_inherited: list["Figure"] = []
"""A forked process finds here the figures that its parent wants drawn."""


def render(figures: Sequence["Figure"]) -> list[bytes]:
    """Return the PNG of each figure. One that fails in a fork is drawn here, where its errors and warnings show."""
    images, n_processes = [b""] * len(figures), min(available_cores(), len(figures), _MOST_PROCESSES)
    if n_processes > 1 and sys.platform == "linux" and not multiprocessing.current_process().daemon:
        # The system may allow no more processes. Python warns of other threads' locks, which the forks never take.
        with suppress(OSError, BrokenExecutor), warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            forking = multiprocessing.get_context("fork")
            with ProcessPoolExecutor(n_processes, forking, _inherited.extend, (figures,)) as pool:
                images = list(pool.map(_png_in_fork, range(len(figures))))
    return [image or png(figure) for image, figure in zip(images, figures, strict=True)]


def png(figure: "Figure") -> bytes:
    """Return the figure as a PNG with a palette, which takes a third of the bytes of full colour.

    The palette is chosen by maximum coverage, which keeps white and pale colours apart.
    """
    from matplotlib.backends.backend_agg import FigureCanvasAgg  # slow to import
    from PIL import Image, PngImagePlugin

    figure.set_dpi(_DOTS_PER_INCH)
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    image = Image.frombytes("RGBA", size, pixels).convert("RGB").quantize(_COLOURS, Image.Quantize.MAXCOVERAGE)
    buffer, text = io.BytesIO(), PngImagePlugin.PngInfo()
    text.add_text("Software", MARK)
    image.save(buffer, "png", pnginfo=text)
    return buffer.getvalue()


def _png_in_fork(place: int) -> bytes:
    """Draw one inherited figure, or return no bytes on any error or warning.

    A fork must print nothing, since the progress bar's thread may have held the terminal's lock.
    """
    logging.disable()
    with suppress(Exception), warnings.catch_warnings(action="error"):
        return png(_inherited[place])
    return b""
