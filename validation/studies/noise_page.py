"""The report of `study noise`."""

from ..blocks import Page
from .result import Study
from .ring_levels_page import levels_page


def page(study: Study) -> Page:
    return levels_page(study, "Noise and metacognition", "background std")
