"""The doubt about a model that resembles a network on which its theory failed.

docs/accuracy/validity.md describes the map of tested networks. The look-up takes a few products with the weights, and
needs no eigenvalue.
"""

from collections.abc import Iterator
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Floats
from ..inputs.connectivity import Connectivity
from ..inputs.drive import external_mean, external_noise
from ..neurons.activation import moment_activation
from ..numerics.matrices import times
from ..results.doubts import Doubt
from ..results.prediction import SILENT_HZ, Prediction

MAP_FILE = "validity_map.npz"
"""Written by scripts/make_validity_map.py: columns with one entry for each network, theory and window."""


class Place(NamedTuple):
    """A model's coordinates on the validity map.

    Each is a typical value for the neurons that fire, calculated as if all their input were white noise.
    """

    spread: float
    """The RMS length of a row of K = diag(gain) W. With random weights, this is K's spectral radius."""
    feedback: float
    """The mean sum of a row of K. With equal weights, this is K's largest eigenvalue."""
    weight: float
    """The size of the synapses that carry the recurrent noise, as a share of the gap from reset to threshold."""
    noise_share: float
    """The share of the input's variance that comes from the network."""
    slowness: float
    """tau_s / tau_m."""
    correlation: float
    cv: float
    spikes: float
    """The mean number of spikes of a neuron in a window."""

    def in_steps(self) -> Floats:
        """Return the coordinates, scaled so that neighbours on the map are about 1 apart."""
        coupled = self.spread > 0  # without synapses their time constant means nothing
        return np.array(
            [
                np.sqrt(self.spread) / 0.12,
                self.feedback / 0.25,
                self.weight / 0.15,
                self.noise_share / 0.3,
                coupled * self.slowness / (self.slowness + 0.2) / 0.35,
                np.sqrt(self.correlation) / 0.35,
                self.cv / 0.3,
                np.log(self.spikes) / np.log(5),
            ]
        )


def place_of(prediction: Prediction, connectivity: Connectivity | None = None) -> Place | None:
    """Return where the network lies on the validity map, or None if it is silent."""
    circuit, rate = prediction.model.circuit, prediction.rate_hz / 1000
    if not (firing := prediction.rate_hz > SILENT_HZ).any():
        return None
    neuron, n, connectivity = circuit.neuron, circuit.n_neurons, connectivity or Connectivity(circuit)
    drive, recurrent, fourth = (times(connectivity.recurrent, rate, power) for power in (1, 2, 4))
    total, squares = (times(connectivity.recurrent, firing.astype(float), power) for power in (1, 2))
    mean, external = external_mean(circuit, connectivity), external_noise(circuit, connectivity)
    noise = external + recurrent
    out = moment_activation(mean + drive, np.sqrt(noise), neuron)

    shares = firing / np.count_nonzero(firing)

    def typical(values: float | Floats) -> float:
        return float(shares @ values if isinstance(values, np.ndarray) else values)

    loadings, matrix = circuit.correlation
    if matrix is None:
        pair_squares = np.sum((loadings @ loadings.T) ** 2) - np.sum((loadings**2).sum(axis=0) ** 2)
    else:
        pair_squares = np.vdot(matrix, matrix) - n
    shared = np.sqrt(max(pair_squares, 0) / max(n * (n - 1), 1))
    return Place(
        spread=np.sqrt(typical(out.gain**2 * squares)),
        feedback=typical(out.gain * total),
        weight=np.sqrt(typical(fourth / (neuron.v_threshold_mv - neuron.v_reset_mv) ** 2) / (typical(recurrent) or 1)),
        noise_share=typical(recurrent) / (typical(noise) or 1),
        slowness=connectivity.typical(lambda synapse: synapse.filter.duration_ms) / typical(neuron.tau_m_ms),
        correlation=shared * typical(circuit.std**2) / (typical(external) or 1),
        cv=np.sqrt(typical(out.variance) / (typical(out.rate) or 1)),
        spikes=typical(rate) * circuit.window_ms,
    )


@cache
def _cells(theory: str) -> dict[str, Any]:
    with resources.files(__package__).joinpath(MAP_FILE).open("rb") as file, np.load(file) as stored:
        chosen = stored["theory"] == theory
        return {name: stored[name][chosen] for name in stored.files}


@cache
def _known_steps(theory: str) -> Floats:
    return Place(*(_cells(theory)[name] for name in Place._fields)).in_steps()


def nearest_cell(theory: str, place: Place) -> dict[str, Any] | None:
    """Return the map's most similar entry, or None if no entry is within 1.25 steps in every coordinate."""
    cells = _cells(theory)
    # Beyond the map's edge in these coordinates a theory only gets worse, so the entries at the edge still apply.
    capped = {name: min(getattr(place, name), cells[name].max()) for name in ("spread", "weight", "correlation")}
    squares = (_known_steps(theory) - place._replace(**capped).in_steps()[:, None]) ** 2
    distance = np.where(squares.max(axis=0) <= 1.25**2, squares.sum(axis=0), np.inf)
    best = np.argmin(distance)
    return {name: column[best] for name, column in cells.items()} if np.isfinite(distance[best]) else None


def known_failures(prediction: Prediction, connectivity: Connectivity) -> Iterator[Doubt]:
    """Yield a doubt if the theory failed on the most similar network of the validity map.

    The map holds only stable fixed points under the default rule for the recurrent noise, so other predictions get no
    such doubt.
    """
    on_map = prediction.model.protocol is None and prediction.recurrent_noise in (None, "spectrum")
    if not on_map or prediction.status != "ok" or (place := place_of(prediction, connectivity)) is None:
        return
    if (cell := nearest_cell(prediction.theory, place)) is not None and cell["failure"]:
        text = (
            f"The {prediction.theory} theory failed against Brian2 on the most similar network of the validity map: "
            f"{cell['failure']}. That network has {cell['network']}. `validate` tells whether it fails here too."
        )
        yield Doubt("known_failure", text)
