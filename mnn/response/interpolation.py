"""What the split misses of the neurons' input, from inversions at a few frequencies.

The split leaves out paths through several synapses. Each synapse on a path multiplies it by about z(w), the typical
susceptibility times a pathway's transfer, or by its conjugate. So the defect is a power series in both. With unknown
coefficients that shrink with the order, and a smooth part for resonances, it is a Gaussian process. That says how to
interpolate between those inversions, where the next one tells most, and how much is left.
"""

from typing import NamedTuple

import numpy as np

from ...sim.checks import Floats
from ..inputs.equivalent_neuron import InputSensitivity
from .inverses import Inverses
from .network import Cavity, Network
from .recurrent_noise import change_by_frequency, first_order_change

_SHRINK = 0.3
"""The variance of a coefficient, over that of the order before."""
_SMOOTH_VARIANCE, _SMOOTH_NODES = 0.4, 2.0
"""The variance of the defect's smooth part, which is no power series, and its correlation length in nodes.

With these values the error estimate holds on the networks of scripts/hard_networks.py.
"""
_JITTER = 1e-6


class Error(NamedTuple):
    """The RMS error of the rates over their mean, and the median relative error of the count variances."""

    rates: float
    variances: float

    def exceeds(self, other: "Error") -> bool:
        return not (self.rates <= other.rates and self.variances <= other.variances)


ALLOWED = Error(rates=7e-4, variances=1.5e-3)
"""The estimated error that may be left. It is a third of the accuracy aimed at, since an estimate may be low."""
FLOOR = Error(rates=2e-4, variances=5e-4)
"""The error that is always left by the tables, the shared grid and the last step of the passes."""


class DefectInterpolation:
    """Interpolates the defect of the split's cavity, `approximate`, between inversions at a few nodes.

    The first inversion is at frequency 0, where the matrix is real and so the cheapest.
    """

    def __init__(self, network: Network, inverses: Inverses, approximate: Cavity) -> None:
        self._network, self._inverses, self._approximate = network, inverses, np.array(approximate)
        self.nodes: list[int] = []
        self._defects: list[Floats] = []
        of_spectra, of_echo = _covariances(network, approximate.spectrum)
        self._priors = of_spectra, of_spectra, of_echo
        self._heard, self._size = network.grid.weights * _rms(network.neurons.sensitivity.colour[0]), np.zeros(2)
        self.defect = np.zeros_like(self._approximate)
        """The interpolated defect, as the fields of a `Cavity`."""

    def add(self) -> Error:
        """Invert at the most informative node, and return the estimated error that is left.

        The size of the defect is estimated as what an inversion changes, over what the Gaussian process expected it to
        change. The largest such ratio so far is used.
        """
        expected, _ = self._outlook()
        self.nodes.append(k := int(expected.argmax()) if self.nodes else 0)
        self._defects.append(np.array(self._inverses.cavity_at(k)) - self._approximate[:, k])
        known, before = np.stack(self._defects, axis=1), self.defect
        self.defect = np.array([self._spread(prior) @ one for prior, one in zip(self._priors, known, strict=True)])
        self._size = np.maximum(self._size, np.array(self.effect(self.defect - before)) / (expected[k] + 1e-100))
        return Error(*(self._size * self._outlook()[1]).tolist())

    def _spread(self, prior: Floats) -> Floats:
        """`[node, inversion]`: the weights that interpolate."""
        among = prior[np.ix_(self.nodes, self.nodes)]
        among += np.diag(_JITTER * among.diagonal() + 1e-9 * prior.max() + 1e-200)
        return np.linalg.solve(among, prior[self.nodes]).T

    def _outlook(self) -> tuple[Floats, float]:
        """The SD of the change that each node would make to the defect's integral, and that of the integral itself."""
        prior = self._priors[0]
        left = prior - self._spread(prior) @ prior[self.nodes]
        expected = abs(self._heard @ left) / np.sqrt(abs(left.diagonal()) + _JITTER * prior.diagonal() + 1e-200)
        expected[self.nodes] = -1
        return expected, float(np.sqrt(abs(self._heard @ left @ self._heard)))

    def effect(self, defect: Floats) -> Error:
        """The effect of a change of the cavity, once the network has passed it on."""
        slopes = self._network.point.slopes
        own_rate, own_variance = first_order_change(self._network, Cavity(*defect))
        rate = self._inverses.static_propagator[:, : len(own_rate)] @ own_rate.astype(np.float32)
        variance = own_variance + slopes.variance_by_mean * (rate - own_rate) / slopes.gain
        silent = self._network.circuit.n_neurons / len(rate)
        relative = abs(variance) / (slopes.variance + 0.1 * slopes.rate)
        return Error(float(_rms(rate) * silent**0.5 / slopes.rate.mean()), float(np.median(relative)))


def grid_error(network: Network, cavity: Cavity) -> Error:
    """How much the corrections depend on where the nodes happen to lie.

    With jumps, or at high rates, their integrands still ripple where the grid's steps are long. The sixth differences
    over the nodes keep that ripple, and little of what the grid resolves.
    """
    spectrum, slopes = cavity.spectrum + network.drive_spectrum, network.point.slopes
    terms = network.grid.weights[:, None] * change_by_frequency(
        network, cavity._replace(spectrum=spectrum - spectrum[-1])
    )
    rate, variance = np.linalg.norm(np.diff(terms[:, 1:], 6, axis=1), axis=1) / 2**6
    if network.filtered_from_outside().any():  # the correction for a smooth voltage still grows at the last node
        nodes, weights, white = network.grid.nodes, network.grid.weights, network.white_noise
        flat = white + cavity.spectrum[-1] * any(synapse.filter.jumps for synapse in network.synapses)
        whole, shorter = (
            InputSensitivity(network.point, network.neurons.sensitivity, nodes, one).smoothness_change(
                white + spectrum, flat
            )
            for one in (weights, weights * (nodes < nodes[-1] / 3))
        )
        rate, variance = np.hypot([rate, variance], whole - shorter)
    of_rates = np.linalg.norm(rate) * np.sqrt(network.circuit.n_neurons) / slopes.rate.sum()
    return Error(float(of_rates), float(np.median(variance / (slopes.variance + 0.01 * slopes.rate))))


def _rms(values: Floats) -> float | Floats:
    return np.sqrt(np.mean(np.square(values, dtype=np.float64), axis=-1))


def _covariances(network: Network, spectrum: Floats) -> tuple[Floats, Floats]:
    """Return the prior covariances between the nodes, up to a factor, of the spectrum's defect and of the echo's."""
    shares = np.sqrt(network.connectivity.shares)
    transfers = np.array([synapse.transfer(network.grid.nodes) for synapse in network.synapses]).T * shares
    steps = network.spectra.susceptibility.mean(axis=1)[:, None] * transfers
    steps /= np.linalg.norm(steps, axis=1).max()
    order, sizes, envelope = np.arange(len(steps)), np.linalg.norm(steps, axis=1), _rms(spectrum)
    of_spectra = (
        _SMOOTH_VARIANCE * np.exp(-0.5 * ((order[:, None] - order) / _SMOOTH_NODES) ** 2) * np.outer(sizes, sizes)
    )
    echo_envelope = sizes * np.linalg.norm(transfers, axis=1)
    of_echo = of_spectra * np.outer(echo_envelope, echo_envelope)
    for turned in (np.conj, np.asarray):
        overlap = steps @ turned(steps).T
        series = 1 / (1 - _SHRINK * overlap)
        of_spectra = of_spectra + abs(series) ** 2 - 1
        of_echo = of_echo + (transfers @ turned(transfers).T * overlap**2 * series).real
    return of_spectra * np.outer(envelope, envelope), of_echo
