"""The `replay` theory: uncoupled neurons whose input is made of their own spike trains, until the two agree.

It is in the line of Lerchner et al. (2006) and Dummer, Wieland and Lindner (2014). Whole trains are replayed, which
keeps the input's colour, skew and bursts. docs/population-theories.md has the steps of a generation.
"""

import logging
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy import fft

from ...sim.axes import FOURIER_HZ, N_BINS, STRETCH_MS
from ...sim.checks import Floats
from ...sim.model.ensemble import Ensemble
from ..neurons.passage import Complexes
from ..numerics.threads import map_in_threads
from ..populations.afferents import Afferents
from ..populations.loop import BANDS, OMEGA, Loop, sizes_of
from ..populations.summary import SHARES, State
from .generation import Classes, Generation, generation_of
from .inputs import Pool, Singles
from .loop import ClassLoop
from .units import Block, Clock, ReplayedUnit

_LOG = logging.getLogger(__name__)

SILENT = 1e-6
"""Spikes per ms, of which a generation would show about one."""
_HIGHEST_START = 5e-3
"""Uncoupled neurons may fire far faster than the network does, and from there the steps can lead to saturation."""
_LONGEST_STEP = 0.3
"""The logarithm of a rate changes by at most this much in one step."""
_MOST_FEEDBACK = 0.7
"""Steps are damped so that no eigenvalue of their Jacobian exceeds this, which keeps them away from a saddle."""
_FEWEST_PILOTS, _MOST_PILOTS, _SHORT_STEPS = 8, 60, 3
_MEMORY = 0.6
"""The share of the earlier generations in the responses and spectra that shape the next one."""
_SHARED_SAMPLES = 8
_NORMALS = 2**18
_OF_NEURONS = ("weights", "rates", "cv")


class Effort(NamedTuple):
    n_blocks: int = 4
    """The number of blocks of each unit, in a generation after the pilots."""
    n_settling: int = 8
    n_kept: int = 24


class Record(NamedTuple):
    """A generation of all units."""

    units: list[Generation]
    given: Floats
    """The senders' rates that its input stood for."""
    replayed: Complexes
    """The cross-spectra of the mean activities in its input."""
    rate: Floats
    """The rates that it points to."""


class ReplaySolver:
    def __init__(self, ensemble: Ensemble, seed: int) -> None:
        self.ensemble, self._seed, self._n = ensemble, seed, len(ensemble.units)
        self.afferents, self._sizes = Afferents(ensemble), sizes_of(ensemble)
        self._clock = Clock.of(ensemble, self.afferents)
        self.units = [ReplayedUnit(ensemble, a, self.afferents, self._clock) for a in range(self._n)]
        self._count = 0
        normals = self._random(0).standard_normal(_NORMALS // 2)
        self._normals = self._random(1).permutation(np.append(normals, -normals)) / np.sqrt(np.mean(normals**2))

    def _random(self, *key: int) -> np.random.Generator:
        """Each block has a stream of its own, so that the numbers do not depend on the threads."""
        return np.random.default_rng([self._seed, self._count, len(key), *key])

    def _poisson_pools(self, rate: Floats) -> list[Pool]:
        return [Pool.poisson(one, self._clock.n_slots, self._random(2, a)) for a, one in enumerate(rate)]

    def run(self, start_rate: float, effort: Effort) -> list[Record]:
        """The generations to be averaged. Pilots of one block come first, until their steps are short."""
        rate = np.full(self._n, start_rate)
        replayed = np.zeros((len(OMEGA), len(self._sizes), len(self._sizes)), complex)
        if not start_rate:
            alone, _ = self._generation(self._poisson_pools(rate), rate, replayed, 1)
            rate = np.minimum([one.rate for one in alone], _HIGHEST_START)
            rate = np.maximum(rate, rate.max() / 10)
        pools, records, remembered = self._poisson_pools(rate), list[Record](), list[Classes]()
        n_short, n_pilots = 0, _MOST_PILOTS
        while len(records) < n_pilots + effort.n_settling + effort.n_kept:
            _LOG.info("replaying generation %d", len(records) + 1)
            units, pools = self._generation(pools, rate, replayed, 1 if len(records) < n_pilots else effort.n_blocks)
            latest = [one.classes for one in units]
            remembered = [
                Classes.total(two, [_MEMORY, 1 - _MEMORY]) for two in zip(remembered or latest, latest, strict=True)
            ]
            output = np.array([one.rate for one in units])
            step = self._newton_step(rate, output, remembered)
            following = np.where(output + rate > SILENT, np.maximum(rate, SILENT), 0.0) * np.exp(step)
            records.append(Record(units, np.append(rate, self.afferents.source_rate), replayed, following))
            rate, replayed = following, self._class_loop(remembered).cross_spectra(replayed)
            n_short += bool(np.all((abs(step) < 0.99 * _LONGEST_STEP) | (rate < 10 * SILENT)))
            if _FEWEST_PILOTS <= len(records) < n_pilots and n_short >= _SHORT_STEPS:
                n_pilots = len(records)
        return records[-effort.n_kept :]

    def _class_loop(self, classes: Sequence[Classes]) -> ClassLoop:
        return ClassLoop(self.units, classes, self._sizes, self.afferents.source_rate)

    def _generation(
        self, pools: Sequence[Pool], rate: Floats, replayed: Complexes, n_blocks: int
    ) -> tuple[list[Generation], list[Pool]]:
        self._count += 1
        rng, rates = self._random(), np.append(rate, self.afferents.source_rate)
        pools = [*pools, *(Pool.poisson(source.rate, self._clock.n_slots, rng) for source in self.ensemble.sources)]
        shared = [_gaussian_samples(one.transfer @ replayed @ one.transfer.conj().mT, rng) for one in self.units]

        def block(k: int) -> Block:
            a = k // n_blocks
            return self.units[a].block(pools, rates, shared[a], self._normals, self._random(3, k))

        blocks = map_in_threads(block, self._n * n_blocks)
        found = [generation_of(list(islice(blocks, n_blocks))) for _ in self.units]
        return [generation for generation, _ in found], [pool for _, pool in found]

    def _newton_step(self, rate: Floats, output: Floats, classes: Sequence[Classes]) -> Floats:
        """Newton's step in the logarithm of the rates."""
        output = np.maximum(output, SILENT / 10)
        slopes = np.array([one.slopes() @ unit.transfer[0].real for one, unit in zip(classes, self.units, strict=True)])
        jacobian = slopes[:, : self._n] * rate / output[:, None]
        damping = max(np.linalg.eigvals(jacobian).real.max() - _MOST_FEEDBACK, 0.0)
        step = np.linalg.solve((1 + damping) * np.eye(self._n) - jacobian, np.log(output / np.maximum(rate, SILENT)))
        longest = abs(step[output > 10 * SILENT]).max(initial=_LONGEST_STEP)
        return np.clip(step * _LONGEST_STEP / longest, -_LONGEST_STEP, _LONGEST_STEP)

    def averaged(self, records: Sequence[Record]) -> tuple[State, Loop]:
        by_unit = list(zip(*(record.units for record in records), strict=True))
        classes = [Classes.total([one.classes for one in unit], [1.0] * len(records)) for unit in by_unit]
        aims, loop = np.mean([record.rate for record in records], axis=0), self._class_loop(classes)
        rows = [_averaged(*each) for each in zip(by_unit, classes, aims, strict=True)]
        # The neurons fired a little off the rates that their generations point to, and all is scaled to those.
        fired = np.array([one.rate.sum() for one in classes])
        scales = np.append(aims / np.where(fired > 0, fired, np.inf), np.ones(len(self.ensemble.sources)))
        cross_spectra = loop.cross_spectra(np.mean([record.replayed for record in records], axis=0))
        cross_spectra *= np.sqrt(np.outer(scales, scales))
        return State._make([*map(np.array, zip(*rows, strict=True)), cross_spectra]), loop.loop


def _gaussian_samples(cross_spectra: Complexes, rng: np.random.Generator) -> Singles:
    """`[channel, sample, bin]`: periodic noise with `cross_spectra[band, channel, channel]`, and a mean of 0."""
    values, vectors = np.linalg.eigh(cross_spectra)
    root = (vectors * np.sqrt(np.maximum(values, 0.0) * STRETCH_MS / 2)[:, None, :]).astype(np.complex64)
    white = rng.standard_normal((len(FOURIER_HZ), root.shape[1], 2 * _SHARED_SAMPLES), np.float32)
    waves = root[BANDS.of_frequencies] @ white.view(np.complex64)
    waves[0] = 0
    return np.ascontiguousarray(fft.irfft(np.moveaxis(waves, 0, -1), N_BINS))


def _averaged(generations: Sequence[Generation], classes: Classes, aim: float) -> tuple[Any, ...]:
    """A unit's fields of a State. The rates' distribution is that in one stretch, less the counting noise."""
    weights, rates, cvs = (np.concatenate([getattr(one, key) for one in generations]) for key in _OF_NEURONS)
    weights, rate = weights / len(generations), classes.rate.sum()
    scale, shrinkage = aim / rate if rate else 0.0, np.sqrt(classes.rate_variance / (classes.counted_variance + 1e-300))
    quantiles = rate + shrinkage * (np.quantile(rates, SHARES, weights=weights, method="inverted_cdf") - rate)
    share = weights @ np.isfinite(cvs)
    cv = weights @ np.nan_to_num(cvs) / (share + 1e-300)
    return scale * rate, scale**2 * classes.rate_variance, scale * quantiles, cv, share, scale * classes.power.sum(0)
