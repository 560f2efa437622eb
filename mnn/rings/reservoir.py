"""Reservoir training of a ring attractor: W = J + F R, with only the readout R fitted, to the mean alone.

J is random, and the rows of F are (cos, sin) of evenly spaced angles. The feedback is clamped at points z of a
ring, the network J settles under the input F z, and R is the ridge regression from the settled rates to z.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...sim import checks
from ...sim.checks import Floats
from ...sim.model import LIF, Input, Model, Readout, Synapses
from ..results import angles
from ..single_neurons.moment_step import MomentStep

_PROBES = 360
_STEP = 0.5
"""The Euler step, in time constants."""


@dataclass(frozen=True, kw_only=True)
class RingRecipe:
    """The settings of a ring's training.

    `mean` and `std` describe the background input. The feedback is clamped at `angles`, in radians, on a ring of this
    `radius`, and `ridge` is the penalty of the regression.
    """

    mean: float
    std: float
    radius: float
    angles: tuple[float, ...]
    ridge: float
    coupling_mv: float = 3.0
    """The SD of J's entries, times the root of N."""
    correlation: float = 0.0
    """The correlation of the background noise. It does not reach the mean, so the training does not see it."""
    heterogeneity: float = 0.0
    """Each neuron's threshold and time constant lie, uniformly and independently, within this share of the default."""


RECIPES = {
    "holding": RingRecipe(mean=1, std=3, radius=2, angles=tuple(np.arange(64) * 2 * np.pi / 64), ridge=1e-4),
    # As in the code released by Ma, Lu and Feng (2025), 0 and 2 pi are both among the ten angles.
    "published": RingRecipe(mean=0, std=1, radius=1.2, angles=tuple(np.linspace(0, 2 * np.pi, 10)), ridge=5e-3),
}


class Ring(NamedTuple):
    """A trained ring, with the parts of its weights W = J + F R: `random` is J, `feedback` is F and `readout` is R."""

    model: Model
    """The model has the angle readout R, 50 ms windows and no protocol."""
    random: Floats
    feedback: Floats
    readout: Floats

    @property
    def weights(self) -> Floats:
        return self.model.required_synapses().weights

    def cue(self, angle: Floats, strength: float | Floats) -> Floats:
        """The input `[cue, neuron]` that points at each angle."""
        return (on_circle(angle) * np.reshape(strength, (-1, 1))) @ self.feedback.T


class Attractors(NamedTuple):
    """Where a trained ring's readout settles when it is released without input."""

    stable: bool
    """Whether starts 10% inside and outside the trained ring both return to within 5% of it."""
    settled_radius: float
    """The median length of the readout at the end, over the starts outside the ring."""
    angles_rad: Floats
    largest_drift_rad: float
    """The largest change of the angle in 100 time constants, once the radius has settled."""


def on_circle(angle: Floats) -> Floats:
    return np.stack([np.cos(angle), np.sin(angle)], axis=-1)


def _relax(model: Model, weights: Floats, drive: Floats, state: Floats, time: float) -> Floats:
    """Advance rates and variances, `state[2, start, neuron]`, by the map of the `variance` theory.

    Correlations add next to nothing to the input's variance through J, and training needs only the rates.
    """
    step, state = MomentStep(model.neuron, weights, model.input.std**2, _STEP), state.copy()
    for _ in range(round(time / _STEP)):
        step.with_variance(state[0], state[1], model.input.mean + drive)
    return state


def _clamped(model: Model, random: Floats, drive: Floats) -> Floats:
    return _relax(model, random, drive, np.zeros((2, *drive.shape)), 25)


def _neurons(heterogeneity: float, n: int, rng: np.random.Generator) -> LIF:
    usual = LIF()
    if not heterogeneity:
        return usual
    threshold, tau = 1 + heterogeneity * rng.uniform(-1, 1, (2, n))
    return LIF(v_threshold_mv=usual.v_threshold_mv * threshold, tau_m_ms=usual.tau_m_ms * tau)


def train(recipe: RingRecipe, seed: int, n_neurons: int = 200) -> Ring:
    n = checks.whole_number("n_neurons", n_neurons, 8)
    checks.require_size("n_neurons", n)
    rng = np.random.default_rng(checks.whole_number("seed", seed, 0))
    random = rng.normal(0, recipe.coupling_mv / np.sqrt(n), (n, n))
    feedback, targets = on_circle(np.arange(n) * 2 * np.pi / n), recipe.radius * on_circle(np.array(recipe.angles))
    untrained = Model(
        neuron=_neurons(recipe.heterogeneity, n, rng),
        synapses=Synapses(weights=random),
        input=Input(mean=recipe.mean, std=recipe.std, correlation=recipe.correlation),
    )
    rates = _clamped(untrained, random, targets @ feedback.T)[0]
    readout = np.linalg.solve(rates @ rates.T + recipe.ridge * np.eye(len(rates)), targets).T @ rates
    synapses = Synapses(weights=random + feedback @ readout, tau_ms=10)
    model = replace(untrained, synapses=synapses, readout=Readout(weights=readout, kind="angle"), window_ms=50)
    return Ring(model, random, feedback, readout)


def _release(ring: Ring, points: Floats) -> tuple[Floats, Floats]:
    """The noise-free readout, as a complex number, 60 and 160 time constants after release from each point."""
    model, weights = ring.model, ring.weights
    settled = _relax(model, weights, np.zeros(1), _clamped(model, ring.random, points @ ring.feedback.T), 60)
    end = _relax(model, weights, np.zeros(1), settled, 100)
    return settled[0] @ ring.readout.T @ [1, 1j], end[0] @ ring.readout.T @ [1, 1j]


def find_attractors(ring: Ring, radius: float) -> Attractors:
    """Release the network from points around the ring, and find the angles that attract it.

    An attractor lies wherever the angle's drift turns from forwards to backwards.
    """
    start = np.arange(_PROBES) * 2 * np.pi / _PROBES
    settled, end = _release(ring, 1.1 * radius * on_circle(start))
    inner = _release(ring, 0.9 * radius * on_circle(start[::10]))[1]
    drift = angles.wrap(np.angle(end) - np.angle(settled))
    caught = (drift > 0) & (np.roll(drift, -1) <= 0) & (abs(end) > 0.01 * radius)
    stable = all(np.all(abs(abs(one) / radius - 1) < 0.05) for one in (end, inner))
    found = np.sort(np.angle(end)[caught] % (2 * np.pi))
    return Attractors(stable, float(np.median(abs(end))), found, float(abs(drift).max()))
