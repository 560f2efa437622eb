"""The networks of `study validity`, and the grid of their parameters."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from scipy.optimize import brentq

from ....mnn import moment_activation
from ....mnn.single_neurons.stability import spectral_radius
from ....sim import Input, Model, Synapses, checks

WIRINGS = {
    "dense": "normal weights between all pairs",
    "sparse": "normal weights from 6 neurons each, so that they are large",
    "excitatory": "equal positive weights between all pairs",
    "inhibitory": "equal negative weights between all pairs",
}
RATE_HZ = 25.0
"""The rate of a neuron without its synapses."""
_SPARSE_INPUTS = 6

_TAUS_MS = (0.0, 3.0, 10.0)
_CVS = (0.2, 0.5, 0.85)
_RANDOM_COUPLINGS = (0.1, 0.25, 0.4, 0.55, 0.75, 1.0, 1.3)


def _drive(cv: float) -> tuple[float, float]:
    """The input's mean and std at which the default neuron fires at RATE_HZ with this CV."""

    def mean_at(std: float) -> float:
        return brentq(lambda mean: 1000 * moment_activation(mean, std).rate - RATE_HZ, -20, 5)

    def excess(std: float) -> float:
        out = moment_activation(mean_at(std), std)
        return float(np.sqrt(out.variance / out.rate)) - cv

    std = brentq(excess, 0.01, 20)
    return mean_at(std), std


def _pattern(wiring: str, n: int, seed: int) -> checks.Floats:
    others = 1 - np.eye(n)
    if wiring in ("excitatory", "inhibitory"):
        return others if wiring == "excitatory" else -others
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=(n, n)) * others
    if wiring == "sparse":
        lots = rng.random((n, n)) + np.eye(n)
        weights *= lots <= np.sort(lots)[:, _SPARSE_INPUTS - 1, None]
    return weights


def network(
    *, seed: int, wiring: str, coupling: float, tau_ms: float, correlation: float, cv: float, n_neurons: int
) -> Model:
    """Build one network of the map, whose neurons would fire at `RATE_HZ` with the given `cv` if uncoupled.

    `coupling` is the spectral radius of the effective connectivity K (gain times weight), at the gain of an uncoupled
    neuron. In the wirings with equal weights, the mean input that the synapses bring at `RATE_HZ` is subtracted from
    the drive, so that the rates stay near that value.
    """
    checks.require_known("wiring", wiring, WIRINGS)
    checks.require_size("n_neurons", checks.whole_number("n_neurons", n_neurons, _SPARSE_INPUTS + 1))
    checks.require("cv", cv, 0.02 <= checks.number("cv", cv) <= 1.2, "from 0.02 to 1.2")
    checks.non_negative("tau_ms", tau_ms)
    checks.require("correlation", correlation, 0 <= checks.number("correlation", correlation) <= 1, "from 0 to 1")
    mean, std = _drive(cv)
    weights = _pattern(wiring, n_neurons, checks.whole_number("seed", seed, 0))
    weights *= checks.non_negative("coupling", coupling) / spectral_radius(weights) / moment_activation(mean, std).gain
    if wiring in ("excitatory", "inhibitory"):
        mean -= weights[0].sum() * RATE_HZ / 1000
    drive = Input(mean=mean, std=std, correlation=correlation)
    return Model(synapses=Synapses(weights=weights, tau_ms=tau_ms), input=drive)


def grid(full: bool) -> list[dict[str, Any]]:
    """Return the parameters of each network of the map. Without `full`, only the middle of the three CVs is used."""
    cvs = _CVS if full else _CVS[1:2]

    def block(wirings: Any, couplings: Any, taus_ms: Any, correlations: Any) -> Iterator[dict[str, Any]]:
        for values in product(wirings, correlations, cvs, taus_ms, couplings):
            yield dict(zip(("wiring", "correlation", "cv", "tau_ms", "coupling"), values, strict=True))

    return [
        *block(["dense"], [0.0], [10.0], [0.0, 0.15, 0.5]),
        *block(["dense"], (0.02, *_RANDOM_COUPLINGS), _TAUS_MS, [0.0]),
        *block(["dense"], (0.1, 0.4, 0.75), [3.0], [0.15, 0.5]),
        *block(["sparse"], _RANDOM_COUPLINGS[:5], [0.0, 10.0], [0.0]),
        *block(["excitatory"], (0.5, 0.75, 0.95), [0.0, 10.0], [0.0]),
        *block(["inhibitory"], (0.5, 0.95), [0.0, 10.0], [0.0]),
        *block(["excitatory", "inhibitory"], (0.5, 0.75), [3.0], [0.15]),
    ]
