"""Which assumptions a fixed point violates. docs/trust.md gives the reason for each limit."""

from collections.abc import Iterator

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Circuit
from ..neurons.spectra import LOWEST_CV
from ..numerics import matrices
from ..results.assumptions import FIRING, Violation
from .solution import Solution

_MOST_LISTED = 8


def violated_at_fixed_point(circuit: Circuit, theory: str, solution: Solution, radius: float) -> Iterator[Violation]:
    rate, variance = solution.point.slopes.rate, solution.point.slopes.variance
    firing = rate > FIRING
    if radius > 0.5:
        text = f"The coupling is strong: K has spectral radius {radius:.2f}, and above 0.5 errors can grow quickly."
        yield Violation(text, is_doubt=False)
    if theory != "response":
        # A renewal count has about (1 - CV^4) / 6 more variance than its long-window value.
        excess = (1 - np.minimum(variance[firing] / rate[firing], 1) ** 2) / 6
        share = excess / (excess + variance[firing] * circuit.window_ms + 1e-300)
        if share.size and (np.median(share) > 0.08 or share.max() > 0.25):
            yield Violation(
                f"The {theory} theory takes the window as endless, but {circuit.window_ms:g} ms is short here."
            )
        return
    regular = firing & (variance < LOWEST_CV**2 * rate)
    if regular.any() and (n := np.count_nonzero(regular & matrices.linked(solution.feedback.weights))):
        yield Violation(
            f"{n} connected neuron(s) fire very regularly (CV below {LOWEST_CV}). "
            "They may lock to each other, and their covariances are approximate."
        )
    elif (circuit.correlation.largest or circuit.sources) and (n := np.count_nonzero(regular)):
        yield Violation(
            f"{n} neuron(s) with a CV below {LOWEST_CV} share input noise, so their correlations are approximate."
        )


def several_states(circuit: Circuit, states_hz: Floats, start: str) -> Violation:
    """`start` says how the first state was reached."""
    first, *others = (f"{rate:.4g}" for rate in states_hz.mean(axis=1)[:_MOST_LISTED])
    if len(others) == 1:
        text = f"There is another stable fixed point, with a mean rate near {others[0]} Hz."
    else:
        text = f"There are {len(states_hz) - 1} other stable fixed points, with mean rates near {', '.join(others)} Hz."
    text += f" These numbers hold in one alone, at {first} Hz, which is {start}."
    if circuit.readout is not None:
        text += " So there is no stationary confidence."
    return Violation(f"{text} To predict which state a trial reaches, give the model a protocol.")
