"""Which assumptions a fixed point violates. docs/theories.md gives the reason for each limit."""

from collections.abc import Iterator

import numpy as np

from ...sim.model import Circuit
from ..neurons.spectra import LOWEST_CV
from ..numerics import matrices
from ..results.assumptions import FIRING
from .solution import Solution


def violated_at_fixed_point(circuit: Circuit, theory: str, solution: Solution, radius: float) -> Iterator[str]:
    point, weights = solution.point, solution.feedback.weights
    rate, variance = point.slopes.rate, point.slopes.variance
    firing = rate > FIRING
    if radius > 0.5:
        yield f"The coupling is strong: K has spectral radius {radius:.2f}, and above 0.5 errors can grow quickly."
    if theory != "response":
        # A renewal count has about (1 - CV^4) / 6 more variance than its long-window value.
        excess = (1 - np.minimum(variance[firing] / rate[firing], 1) ** 2) / 6
        if np.any(excess > 0.1 * variance[firing] * circuit.window_ms):
            yield f"The {theory} theory takes the window as endless, but {circuit.window_ms:g} ms is short here."
        return
    if n := np.count_nonzero(firing & (point.noise > 2 * solution.feedback.noise)):
        yield f"{n} neuron(s) get more noise from the network than from outside, which only first-order terms treat."
    linked = matrices.linked(weights) | (circuit.correlation.largest > 0)
    if n := np.count_nonzero(linked & firing & (variance < LOWEST_CV**2 * rate)):
        yield (
            f"{n} connected neuron(s) fire very regularly (CV below {LOWEST_CV}). "
            "They may lock to each other, and their covariances are approximate."
        )
