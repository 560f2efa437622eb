"""A neuron under white noise, with a shifted mean, that stands in for one whose input is coloured or comes in jumps.

Each departure from white noise changes rate and count variance by a first-order amount (sensitivity.py). The shift
gives the equivalent neuron the corrected rate.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ...sim.checks import Floats
from ...sim.model import LIF
from ..neurons.sensitivity import Sensitivity, sensitivity
from ..neurons.spectra import Spectra, WorkingPoint
from ..numerics.sparse_products import upward_cube
from .drive import Events, coloured_spectrum, membrane_noise, white_noise
from .synapses import Filter

_EVENT_NODES, _EVENT_PASSES = 32, 3
_SPECTRUM_POWER = 0.54
"""The exponent with which the input's spectrum acts in `smoothness_change`.

With this value, fast filtered noise alone raises threshold and reset by 1.0326 std sqrt(tau), as Fourcaud and Brunel
(2002) found. First order, which is the exponent 1, gives 0.707 in place of 1.0326.
"""
_BOUNDARY_SPEED = 5.0
"""The correction by _SPECTRUM_POWER fades out below the angular frequency _BOUNDARY_SPEED / tau_m.

The value was chosen among 0, 2, 5 and 10 by comparison with unconnected neurons.
"""


class EquivalentNeuron(NamedTuple):
    noise: Floats
    """The variance of the white noise that replaces the input, in mV^2/ms."""
    mean_shift: Floats
    extra_variance: Floats
    """Count variance per ms that the equivalent neuron lacks."""
    limited: Floats
    """True where the shift was too large to be of first order, and was cut back."""


class Jumps(NamedTuple):
    """Sums over a neuron's inputs of the rate times the weight's square, its cube, and its cube if it is positive."""

    square: Floats
    cube: Floats
    upward_cube: Floats
    bent_cube: Floats
    """The `upward_cube`, corrected for the curvature of the voltage's density below the threshold."""

    def felt(self, share: Floats) -> "Jumps":
        """Return the part that still acts as jumps behind a filter that passes `share` of the noise."""
        return Jumps(share * self.square, *(share**3 * cubes for cubes in self[1:]))


class InputSensitivity:
    """Neurons at a working point, with their sensitivities at the frequencies `nodes`.

    `weights @ f(nodes)` is the integral of f dw / pi. Changes have a first axis (rate, count variance per ms).
    """

    def __init__(self, point: WorkingPoint, kernels: Sensitivity, nodes: Floats, weights: Floats) -> None:
        self.point, self.kernels, self.nodes, self.weights, slopes = point, kernels, nodes, weights, point.slopes
        self.by_noise = np.array([slopes.rate_by_noise, slopes.variance_by_noise - slopes.gain**2])
        """The change per unit of white noise, without the variance that the neuron passes on linearly."""
        self.bend = ratio(point.drift_at_threshold, 2 * point.noise)
        """The curvature of the voltage's density below threshold, as `upward_cube` takes it, in 1/mV.

        The density bends over a distance of noise / (2 drift), which matters for jumps that are as large.
        """

    def felt_share(self, receptor: Filter) -> Floats:
        """The share of Poisson spikes' noise that, behind the filter, changes the rate as white noise would."""
        if receptor.jumps:
            return np.ones_like(self.point.rate)
        filtered = (self.weights * receptor.power(self.nodes)) @ self.kernels.colour[0]
        return np.clip(ratio(filtered, self.by_noise[0]), 0, 1)

    def colour_change(self, spectrum: Floats, flat: float | Floats) -> Floats:
        """Return the change that coloured Gaussian input of this `spectrum[frequency, neuron]` causes.

        The spectrum of jumps never falls off, so its `flat` part is integrated exactly.
        """
        return self.weights @ ((spectrum - flat) * self.kernels.colour) + flat * self.by_noise

    def smoothness_change(self, whole_spectrum: Floats, flat: Floats) -> Floats:
        """Return the change that first order misses where little of the input is white, so that the voltage is smooth.

        The spectrum is taken to act through its power _SPECTRUM_POWER, which changes nothing to first order. `flat` is
        the spectrum's value at high frequencies.
        """

        def excess(spectrum: Floats) -> Floats:
            relative = np.maximum(spectrum, 0.0) / np.maximum(self.point.noise, 1e-100)
            return self.point.noise * ((relative**_SPECTRUM_POWER - 1) / _SPECTRUM_POWER - (relative - 1))

        speed = self.nodes[:, None] * self.point.tau
        return self.colour_change(excess(whole_spectrum) * speed / (speed + _BOUNDARY_SPEED), excess(flat))

    def jumps_of(self, events: Sequence[Events]) -> list[Jumps]:
        return [
            Jumps(
                one.noise,
                one.rate * one.weight_mv**3,
                one.rate * upward_cube(one.weight_mv, 0.0),
                one.rate * upward_cube(one.weight_mv, self.bend),
            ).felt(self.felt_share(one.filter))
            for one in events
        ]

    def jump_change(self, inputs: Sequence[Jumps]) -> Floats:
        """The change from the jumps' third cumulant, and from their overshoot, which acts as a higher threshold."""
        jumps, noise = Jumps(*np.sum(inputs, axis=0)), self.point.noise
        overshoot = ratio(jumps.bent_cube, 3 * noise)
        two_sided = ratio(np.minimum(jumps.upward_cube, jumps.upward_cube - jumps.cube), jumps.upward_cube)
        overshoot *= 1 + two_sided * np.interp(ratio(jumps.square, noise), *_overshoot_excess())
        return self.kernels.skew * jumps.cube + self.kernels.threshold * overshoot

    def equivalent(self, spectrum: Floats, change: Floats, spectra: Spectra) -> EquivalentNeuron:
        """Return the equivalent neuron for an input that has this `spectrum` and causes this `change`."""
        point, slopes = self.point, self.point.slopes
        # Any white noise would do to first order. The best matches the input at the frequencies the neuron responds to.
        listening = self.weights[:, None] * np.abs(spectra.susceptibility) ** 2
        listening /= 1 + (self.nodes[:, None] * point.tau / 20) ** 2
        white = np.maximum(ratio((spectrum * listening).sum(0), listening.sum(0)), 0.0)
        rate_change, variance_change = change - white * self.by_noise
        wanted = ratio(rate_change, slopes.gain)
        largest = 0.5 * np.sqrt(np.maximum(point.noise, white) / point.tau)
        shift = np.clip(wanted, -largest, largest)
        extra = np.clip(variance_change - wanted * slopes.variance_by_mean, -slopes.variance, slopes.variance)
        return EquivalentNeuron(white, shift, extra, shift != wanted)


def log_grid(lowest: float, highest: float, n_nodes: int) -> tuple[Floats, Floats]:
    """Return logarithmic nodes and their weights for an `InputSensitivity`. They suit spectra without sharp peaks."""
    nodes = np.geomspace(lowest, highest, n_nodes)
    weights = np.asarray(np.trapezoid(np.diag(nodes), np.log(nodes), axis=0))
    weights[0] += nodes[0]
    return nodes, weights / np.pi


def equivalent_for_events(neuron: LIF, mean: Floats, std: Floats, events: Sequence[Events]) -> EquivalentNeuron:
    """Return the equivalent neurons of unconnected neurons that receive these Poisson events.

    The result's `noise` replaces the filtered events, and comes on top of `white_noise`.
    """
    tau_m, white = np.broadcast_to(neuron.tau_m_ms, mean.shape), white_noise(std, events)
    found = EquivalentNeuron(membrane_noise(events, tau_m), *np.zeros((3, len(mean))))
    decays = [one.filter.decay_ms for one in events if not one.filter.jumps]
    times = [tau_m.min(), tau_m.max(), *decays]
    nodes, weights = log_grid(0.1 / max(times), 100 / min(times), _EVENT_NODES if decays else 2)
    for _ in range(_EVENT_PASSES if events else 0):
        point = WorkingPoint(mean + found.mean_shift, white + found.noise, neuron)
        listener = InputSensitivity(point, sensitivity(point, nodes), nodes, weights)
        firing = [one.of(point.index) for one in events]
        spectrum = coloured_spectrum(firing, nodes)
        change = listener.colour_change(spectrum, 0.0) + listener.jump_change(listener.jumps_of(firing))
        if decays:
            change += listener.smoothness_change(white[point.index] + spectrum, white[point.index])
        for values, new in zip(found, listener.equivalent(spectrum, change, point.spectra(nodes)), strict=True):
            values[point.index] = new
    return found


@cache
def _overshoot_excess() -> tuple[Floats, Floats]:
    """How far the overshoot of two-sided jumps exceeds its first-order value, against their share of the noise.

    This is the Wiener-Hopf integral of the corrected diffusion approximation, for normal jumps.
    """
    share, k = np.linspace(1e-6, 1, 50), np.geomspace(1e-2, 1e3, 200)[:, None]
    deficit = share * (1 + np.expm1(-(k**2) / 2) / (k**2 / 2))
    return share, (-np.log1p(-deficit) / k).sum(0) / (deficit / k).sum(0) - 1


def ratio(top: Floats, bottom: Floats) -> Floats:
    """Return top / bottom, or 0 where `bottom` is not positive or vanishingly small."""
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 1e-100)
