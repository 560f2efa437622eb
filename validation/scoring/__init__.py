"""Measures of metacognition for any observer: a network, a person or a language model.

`score` takes a table. The array functions that it calls need neither pandas nor files, and are in `discrimination`,
`calibration`, `continuous` and `meta_d`.
"""

from .result import Scores
from .scorer import score

__all__ = ["Scores", "score"]
