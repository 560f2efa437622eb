"""The mean over all wirings that follow the model's rules. Each replayed neuron draws its own synapses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, special

from ...sim.checks import Complexes, Floats, Indices, Singles
from ...sim.model.ensemble import Ensemble, Link
from ...sim.model.wiring import InDegrees
from ..inputs.releases import release_of
from .clock import Clock
from .generation import Generation, Sums
from .inputs import MOST_EVENTS_A_MS, BlockInput, at_neurons
from .marked_loop import regression
from .membrane_kernels import LANES
from .trains import Arrivals, Pool, stratified
from .wiring import SILENT, Dealer, Wiring

_MOST_FEEDBACK = 0.7
"""Steps are damped so that no eigenvalue of their Jacobian exceeds this, which keeps them away from a saddle."""
_MOST_TRAINS, _CHOICES, _SHARED_SAMPLES = 4000, 4096, 8
_ALIKE = 2e-3
"""Otherwise equal units are solved as one if their in-degrees differ by under this share, as without autapses."""


class RandomWiring(Wiring):
    def __init__(self, ensemble: Ensemble) -> None:
        described = [_description(ensemble, a) for a in range(len(ensemble.units))]
        kinds = [next(k for k, other in enumerate(described) if _is_alike(one, other)) for one in described]
        super().__init__(ensemble, kinds, "ignored")
        self._in_degrees = {link.in_degrees: _distribution(link.in_degrees) for link in ensemble.links}

    def dealer(self, pools: Sequence[Pool], replayed: Complexes, n_blocks: int, rng: np.random.Generator) -> Dealer:
        rates = np.append(self.rate, self.afferents.source_rate)
        choices = [stratified(pool.weights, _CHOICES, rng) for pool in pools]
        releases = self.releases_of(pools, rates)
        spectra = (unit.transfer @ replayed @ unit.transfer.conj().mT for unit in self.units)
        shared = [_gaussian_samples(one, self.clock, rng) for one in spectra]

        def block_input(a: int, block: int, is_measured: bool, rng: np.random.Generator) -> BlockInput:
            unit = self.units[a]
            neurons = ((np.arange(LANES) + rng.random(LANES)) * unit.unit.size / LANES).astype(np.int64)
            received = unit.blank_input(neurons, is_measured)
            for link, channel in unit.links:
                sender, (pool, amount) = self.senders[link.sender], releases[self.key_of(link)]
                self._add_link(received, link, channel, pool, choices[sender], rates[sender] * amount, rng)
            picks, shifts = rng.integers(_SHARED_SAMPLES, size=LANES), rng.integers(self.clock.n_bins, size=LANES)
            for lane, (pick, shift) in enumerate(zip(picks.tolist(), shifts.tolist(), strict=True)):
                received.shared[: len(shared[a]), lane] = shared[a][:, pick, shift]
            return received

        return block_input

    def _add_link(
        self,
        into: BlockInput,
        link: Link,
        channel: int,
        pool: Pool,
        choices: Indices,
        rate: float,
        rng: np.random.Generator,
    ) -> None:
        """Draw a link's synapses for each neuron of the block, and add their input to `into`.

        The trains are drawn from the pool's `choices`, and stand for senders that release `rate` per ms. A neuron that
        receives the share p of a population has only 1 - p of the fluctuations to itself. The rest belongs to the
        population's mean activity.
        """
        (count, count_variance, overlap), rates = link.in_degrees, pool.released[choices] / self.clock.period_ms
        scale, weight = at_neurons(link.scale, into.neurons), link.weights.mean()
        values, shares = self._in_degrees[link.in_degrees]
        in_degrees, each = rng.permutation(values[stratified(shares, LANES, rng)]), weight * scale * rate
        into.add_mean(channel, in_degrees * each, (in_degrees - count) * each, count_variance * each**2)
        if not (pool_rate := rates.mean()):
            return
        weights = link.weights - weight * (1 - np.sqrt(max(1 - overlap, 0.0)))
        wanted = in_degrees * rate / pool_rate
        counts = np.minimum(np.ceil(wanted), min(_MOST_TRAINS, np.ceil(MOST_EVENTS_A_MS / pool_rate)))
        if count * rate / pool_rate < 2 * LANES:  # so few trains keep their own weights
            counts = np.minimum(np.floor(wanted + rng.random(LANES)), counts)
        gains = scale * np.where(abs(counts - wanted) < 1, 1.0, np.sqrt(wanted / np.maximum(counts, 1)))
        lanes = np.repeat(np.arange(LANES), counts.astype(np.int64))
        drawn = [rng.integers(limit, size=len(lanes)) for limit in (len(choices), self.clock.n_slots, len(weights))]
        arrivals = Arrivals(lanes, choices[drawn[0]], drawn[1], gains[lanes] * weights[drawn[2]])
        expected = counts * gains * weights.mean() * pool_rate
        variance = np.mean(weights**2) * np.mean(rates**2) - (weights.mean() * pool_rate) ** 2
        deviation = into.add_trains(channel, arrivals, pool) - expected
        into.add_mean(channel, -expected, deviation, count * rate / pool_rate * scale**2 * variance)

    def step(
        self, generations: Sequence[Generation], remembered: Sequence[Sums], longest: float, is_pilot: bool
    ) -> bool:
        """Take a damped Newton step in the logarithms of the units' rates."""
        rate, fired, n = self.rate, np.array([one.rate for one in generations]), len(self.units)
        output, slopes = np.maximum(fired, SILENT / 10), []
        for unit, sums in zip(self.units, remembered, strict=True):
            by_channel = regression(sums.slow_products, range(unit.regressors.n_channels), slice(-1, None))[0]
            slopes.append(np.bincount(self.senders, by_channel @ unit.transfer[0].real)[:n])
        jacobian = slopes * rate / output[:, None]
        damping = max(np.linalg.eigvals(jacobian).real.max() - _MOST_FEEDBACK, 0.0)
        step = np.linalg.solve((1 + damping) * np.eye(n) - jacobian, np.log(output / np.maximum(rate, SILENT)))
        length = abs(step[output > 10 * SILENT]).max(initial=longest)
        step = np.clip(step * longest / length, -longest, longest)
        self.rate = np.where(fired + rate > SILENT, np.maximum(rate, SILENT), 0.0) * np.exp(step)
        return bool(np.all((abs(step) < 0.99 * longest) | (self.rate < 10 * SILENT)))


def _description(ensemble: Ensemble, index: int) -> tuple[list[Any], list[Any]]:
    """Return all that a unit's neurons depend on: the values that must match in an equal unit, and the in-degrees."""
    unit, links = ensemble.units[index], [link for link in ensemble.links if link.target == index]
    kernels = [drive.receptor for drive in unit.drives] + [link.receptor for link in links]
    exact: list[Any] = [unit.neuron._table, *unit.adex, unit.mean, unit.std, unit.noise_tau_ms]
    exact += [[one.tau_ms, one.rise_ms, one.reversal_mv, one.magnesium_mm] for one in kernels]
    exact += [release_of(link.receptor, link.short_term) or () for link in links]
    exact += [value for one in unit.drives for value in (one.rate, one.weight_mv)]
    exact += [value for link in links for value in (link.sender, link.weights, link.scale, link.delays_ms)]
    return exact, [link.in_degrees for link in links]


def _is_alike(one: tuple[list[Any], list[Any]], other: tuple[list[Any], list[Any]]) -> bool:
    is_equal = list(map(len, one)) == list(map(len, other)) and all(map(np.array_equal, one[0], other[0]))
    return is_equal and np.allclose(one[1], other[1], rtol=_ALIKE, atol=0)


def _distribution(in_degrees: InDegrees) -> tuple[Floats, Floats]:
    """Return the in-degrees and their probabilities: binomial, or negative binomial if they are overdispersed."""
    mean, variance, _ = in_degrees
    if variance <= 1e-9 * mean:
        return np.array([mean]), np.ones(1)
    reach = 10 * np.sqrt(variance) + 10 * variance / mean
    values = np.arange(max(np.floor(mean - reach), 0), mean + reach)
    if variance > mean * (1 + 1e-6):
        below = special.betainc(mean**2 / (variance - mean), values + 1, mean / variance)
    else:
        trials = int(np.ceil(mean / max(1 - variance / mean, 1e-6) - 1e-6))
        below = special.bdtr(np.minimum(values, trials), trials, mean / trials)
    return values, np.diff(below, prepend=0)


def _gaussian_samples(cross_spectra: Complexes, clock: Clock, rng: np.random.Generator) -> Singles:
    """Draw periodic Gaussian noise with mean 0 and `cross_spectra[band, channel, channel]`.

    The result is `[channel, sample, shift, bin]`, a view that has every circular shift of each sample.
    """
    values, vectors = np.linalg.eigh(cross_spectra)
    # A bin's charge is spread evenly over it, which takes a share of the amplitude away.
    root = vectors * np.sqrt(np.maximum(values, 0.0) * clock.period_ms / 2)[:, None, :] / clock.binning[:, None, None]
    white = rng.standard_normal((len(clock.band_of_component), root.shape[1], 2 * _SHARED_SAMPLES), np.float32)
    waves = root[clock.band_of_component].astype(np.complex64) @ white.view(np.complex64)
    waves[0] = 0
    samples = fft.irfft(np.moveaxis(waves, 0, -1), clock.n_bins)
    return sliding_window_view(np.tile(samples, 2), clock.n_bins, axis=-1)
