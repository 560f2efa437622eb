"""The `mean-field` theory: each neuron gets white Gaussian noise, around a mean that is Gaussian across its unit.

The spread of the means comes from that of the in-degrees, weights and rates (Amit and Brunel 1997). A filtered input
raises threshold and reset (Fourcaud and Brunel 2002), and a conductance shortens the membrane's time constant. Where
the model gives the neurons different means of their own, those keep their distribution, and the Gaussian is added.
"""

from typing import Any, NamedTuple

import numpy as np

from ...sim.checks import Complexes, Floats
from ...sim.model import LIF
from ...sim.model.cells import MEMBRANE
from ...sim.model.ensemble import Ensemble
from ..inputs.synapses import Filter
from ..neurons.activation import moment_activation
from ..neurons.spectra import WorkingPoint
from ..numerics.relaxation import follow
from ..populations.afferents import Afferents
from ..populations.loop import OMEGA, Loop, delay_transform, sizes_of
from ..populations.summary import SHARES, State, windows_with
from ..results.activity import mean_cv, renewal_cvs

_SHIFT = 1.0326
"""|zeta(1/2)| / sqrt(2): threshold and reset rise by this, times the input's std and the root of its time constant."""
_NODES, _SPECTRAL_NODES = 16, 8
_OWN_LEVELS, _SPECTRAL_LEVELS = 64, 8
"""The mean inputs that a model gives its neurons are reduced to this many levels, each with all the Gaussian nodes."""
_TOLERANCE, _RUNAWAY_RATE = 1e-9, 1e3


class Input(NamedTuple):
    """The input of each unit, with the units along a last axis."""

    tau_m: Floats
    mean: Floats
    """The mean input in mV/ms, less the rise of the threshold."""
    spread: Floats
    """The SD over the neurons of what the wiring and the drives add to `mean`."""
    noise: Floats
    """The variance of the input if it were all white, in mV^2/ms."""
    lag_ms: Floats
    """The time constant of one filter that would leave a free membrane the same variance."""
    forces: Floats
    """`[..., unit, channel]`: the driving force of a conductance, and otherwise 1."""


class Nodes(NamedTuple):
    """The quadrature nodes: a few representative neurons, whose weighted mean stands for the mean over a unit."""

    deviations: Floats
    """How far each node's mean input lies from the unit's mean, in multiples of `Input.spread`."""
    own_means: Floats
    """`[unit, node]`: the further deviation that comes from the model's means for single neurons, in mV/ms."""
    weights: Floats


class Point(NamedTuple):
    state: Floats
    """The mean rate of each unit, and then the SD of each unit's rates, per ms."""
    mismatch: Floats

    @property
    def rate(self) -> Floats:
        return self.state[: len(self.state) // 2]

    @property
    def residual(self) -> float:
        return float(abs(self.mismatch).max() / max(self.state.max(), (self.state + self.mismatch).max(), 1e-12))

    @property
    def converged(self) -> bool:
        return self.residual <= _TOLERANCE

    @property
    def ends_search(self) -> bool:
        return bool(self.converged or self.state.max() > _RUNAWAY_RATE)


class MeanFieldSolver:
    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble, self.afferents, self._n = ensemble, Afferents(ensemble), len(ensemble.units)
        units, receptors = ensemble.units, self.afferents.receptors
        self.cell = {key: np.array([np.mean(getattr(unit.neuron, key)) for unit in units]) for key in MEMBRANE}
        self._mean = np.array([np.mean(unit.mean) for unit in units])
        self._differ = any(np.ptp(unit.mean) for unit in units)
        self._nodes = self._quadrature(_NODES, _OWN_LEVELS)
        self._white_noise = np.array([np.mean(np.square(unit.std)) for unit in units])
        self.filters = [Filter(receptor) for receptor in receptors]
        self._is_filtered = np.array([not receptor.jumps for receptor in receptors], bool)
        self._conducts = np.array([receptor.reversal_mv is not None for receptor in receptors], bool)
        reversal = np.array([receptor.reversal_mv or 0.0 for receptor in receptors])
        self._force_at_rest = np.where(self._conducts, reversal - self.cell["v_rest_mv"][:, None], 1.0)

    def _own_means(self, n_levels: int) -> Floats:
        """Return `[unit, level]`: the mean input in equal quantile groups of a unit's neurons, less the unit's mean."""
        edges = np.linspace(0, 1, n_levels + 1)
        sums = []
        for unit in self.ensemble.units:
            ordered = np.sort(np.atleast_1d(unit.mean - np.mean(unit.mean)))
            sums.append(
                np.interp(edges, np.linspace(0, 1, len(ordered) + 1), np.append(0, ordered.cumsum()) / len(ordered))
            )
        return np.diff(sums) * n_levels

    def _quadrature(self, n_nodes: int, n_levels: int) -> Nodes:
        deviations, weights = np.polynomial.hermite_e.hermegauss(n_nodes)
        n_levels = n_levels if self._differ else 1
        own_means = np.repeat(self._own_means(n_levels), n_nodes, axis=1)
        return Nodes(np.tile(deviations, n_levels), own_means, np.tile(weights / weights.sum() / n_levels, n_levels))

    def input_at(self, state: Floats, noise_factor: float | Floats = 1.0) -> Input:
        """Return each unit's input in a `Point.state`. `noise_factor` scales the noise of each unit's spikes."""
        rate, sd = state[..., : self._n], state[..., self._n :]
        charge, noise, spread = self.afferents.moments(rate, sd**2, noise_factor)
        tau_m = 1 / (1 / self.cell["tau_m_ms"] + charge @ self._conducts)
        mean = self._mean + np.sum(charge * self._force_at_rest, axis=-1)
        depolarisation = np.minimum(mean * tau_m, self.cell["v_threshold_mv"] - self.cell["v_rest_mv"])
        forces = self._force_at_rest - self._conducts * depolarisation[..., None]
        noise = noise * forces**2
        total = self._white_noise + noise.sum(axis=-1)
        felt = self._white_noise + sum(one.membrane_share(tau_m) * noise[..., k] for k, one in enumerate(self.filters))
        lag_ms = tau_m * np.maximum(total / (felt + 1e-300) - 1, 0.0)
        # Fourcaud and Brunel's shift is for noise that is all filtered. Here only the filtered part enters it.
        shift = _SHIFT * np.sqrt((noise @ self._is_filtered) * lag_ms) / tau_m
        spread = np.sqrt(np.sum(spread * forces**2, axis=-1))
        return Input(tau_m, mean - shift, spread, total, lag_ms, forces)

    def _neurons(self, received: Input, nodes: Nodes) -> tuple[Floats, Floats, LIF]:
        """Return the mean input, the noise and the parameters of the nodes of all units, as flat arrays."""
        mean = received.mean[..., None] + received.spread[..., None] * nodes.deviations + nodes.own_means

        def each(values: Floats) -> Floats:
            return np.broadcast_to(values[..., None], mean.shape).ravel()

        cell = self.cell | {"tau_m_ms": received.tau_m}
        fields: dict[str, Any] = {key: each(values) for key, values in cell.items()}
        return mean.ravel(), each(received.noise), LIF(**fields)

    def _moments(self, received: Input, nodes: Nodes) -> tuple[Floats, Floats]:
        """Return the rates and the count variances of the nodes, per ms, as `[..., unit, node]`."""
        mean, noise, neuron = self._neurons(received, nodes)
        found, shape = moment_activation(mean, np.sqrt(noise), neuron), (*received.mean.shape, len(nodes.weights))
        return found.rate.reshape(shape), found.variance.reshape(shape)

    def image(self, state: Floats, noise_factor: float | Floats = 1.0) -> Floats:
        """Return the means and SDs of the rates that the input in `state` produces. A fixed point is its own image."""
        rates, _ = self._moments(self.input_at(state, noise_factor), self._nodes)
        rate = rates @ self._nodes.weights
        return np.concatenate([rate, np.sqrt((rates - rate[..., None]) ** 2 @ self._nodes.weights)], axis=-1)

    def uniform_state(self, rate: float) -> Floats:
        return np.append(np.full(self._n, rate), np.zeros(self._n))

    def fixed_point(self, start: Floats, noise_factor: float | Floats = 1.0) -> Point:
        """Return the fixed point to which the rates relax from the state `start`."""

        def evaluate(state: Floats) -> Point:
            return Point(state, self.image(state, noise_factor) - state)

        def jacobian(point: Point) -> Floats:
            steps = 1e-6 * point.state + 1e-11
            images = self.image(point.state + np.diag(steps), noise_factor)
            return (images - point.state - point.mismatch).T / steps

        return follow(evaluate, jacobian, evaluate(start))

    def fano_factors(self, point: Point, noise_factor: float | Floats = 1.0) -> Floats:
        """The Fano factor of each unit's neurons in an infinitely long window."""
        rates, variances = self._moments(self.input_at(point.state, noise_factor), self._nodes)
        return variances @ self._nodes.weights / (rates @ self._nodes.weights + 1e-300)

    def own_noise_shares(self, point: Point) -> Floats:
        """The share of each unit's voltage variance that the spikes of the units cause."""
        received = self.input_at(point.state)
        shares = np.reshape([one.membrane_share(received.tau_m) for one in self.filters], (-1, self._n)).T
        whole, external = (
            self._white_noise + np.sum(self.afferents.moments(rate, 0 * rate)[1] * received.forces**2 * shares, axis=1)
            for rate in (point.rate, 0 * point.rate)
        )
        return (whole - external) / (whole + 1e-300)

    def spike_sizes(self, point: Point) -> Floats:
        """Return the typical size of each unit's input spikes, as a share of the distance from reset to threshold.

        It is a root mean square, in which each input is weighted by the noise that it causes.
        """
        received, rates = self.input_at(point.state), np.append(point.rate, self.afferents.source_rate)
        events = [
            (link.target, channel, link.in_degrees.mean * rates[link.sender], link.weights * np.mean(link.scale))
            for link, channel in zip(self.ensemble.links, self.afferents.channel_of_link, strict=True)
        ]
        for a, unit in enumerate(self.ensemble.units):
            events += [(a, self.afferents.channel_of(one), np.mean(one.rate), one.weight_mv) for one in unit.drives]
        squares, fourths = self._white_noise + 1e-300, np.zeros(self._n)
        for a, channel, rate, weights in events:
            sizes = np.square(weights * received.forces[a, channel]) * self.filters[channel].membrane_share(
                received.tau_m[a]
            )
            squares[a] += rate * np.mean(sizes)
            fourths[a] += rate * np.mean(sizes**2)
        return np.sqrt(fourths / squares) / (self.cell["v_threshold_mv"] - self.cell["v_reset_mv"])

    def _working(self, received: Input) -> tuple[WorkingPoint, Floats]:
        """Return the working points of a few representative neurons, and the weights `[unit, neuron]` of their mean."""
        nodes = self._quadrature(_SPECTRAL_NODES if received.spread.any() else 1, _SPECTRAL_LEVELS)
        working = WorkingPoint(*self._neurons(received, nodes))
        return working, np.kron(np.eye(self._n), nodes.weights)[:, working.index]

    def count_variances(self, point: Point, windows_ms: Floats) -> Floats:
        """`[unit, window]`: the mean count variance of a neuron."""
        working, averaging = self._working(self.input_at(point.state))
        return np.column_stack([averaging @ working.count_variance(window_ms) for window_ms in windows_ms])

    def linearised(self, point: Point) -> tuple[Loop, Floats]:
        """The linearised loop, and the mean spectrum of each unit's neurons as `[unit, band]`."""
        received = self.input_at(point.state)
        working, averaging = self._working(received)
        by_mean, by_noise, power = (averaging @ values.T for values in working.spectra(OMEGA))
        gain = np.zeros((len(OMEGA), self._n, len(sizes_of(self.ensemble))), complex)
        for link, channel in zip(self.ensemble.links, self.afferents.channel_of_link, strict=True):
            weights, a = link.weights * np.mean(link.scale) * received.forces[link.target, channel], link.target
            response = by_mean[a] * weights.mean() * self.filters[channel].transform(OMEGA)
            if link.receptor.jumps:
                response += by_noise[a] * np.mean(weights**2)
            gain[:, a, link.sender] += link.in_degrees.mean * response * delay_transform(link)
        return Loop(gain), power.real

    def cross_spectra(self, loop: Loop, power: Floats) -> Complexes:
        of_sources = np.tile(self.afferents.source_rate, (len(OMEGA), 1))
        return loop.cross_spectra(np.hstack([power.T, of_sources]) / sizes_of(self.ensemble))

    def state(self, point: Point, loop: Loop, power: Floats, window_ms: float) -> State:
        from scipy.special import ndtri  # slow to import

        # The stride 99 is coprime to the number of shares, so each deviation is paired with an unrelated own mean.
        own_means = self._own_means(len(SHARES))[:, np.arange(len(SHARES)) * 99 % len(SHARES)]
        nodes = Nodes(ndtri(SHARES), own_means, np.full(len(SHARES), 1 / len(SHARES)))
        rates, variances = self._moments(self.input_at(point.state), nodes)
        cvs, chances = renewal_cvs(rates, variances)
        return State(
            rate=point.rate,
            rate_variance=point.state[self._n :] ** 2,
            rates=np.sort(rates),
            cv=mean_cv(cvs, chances),
            cv_share=chances.mean(axis=1),
            power=power,
            count_variance=self.count_variances(point, windows_with(window_ms)),
            cross_spectra=self.cross_spectra(loop, power),
        )
