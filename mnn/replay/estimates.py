"""A model's statistics by `replay`, with their sampling errors."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from ...sim.axes import SUMMED_WINDOW
from ...sim.checks import Floats, Indices
from ...sim.model import Model
from ..populations.doubts import SUMMED, common_doubts, of_sampling
from ..populations.scatter import scatter_of
from ..populations.summary import SHARES, State, statistics_of
from ..populations.theory import Solved
from ..results.doubts import TOLERANCES, Doubt
from . import doubts
from .averages import Average
from .given_wiring import GivenWiring
from .other_states import other_states
from .random_wiring import RandomWiring
from .solver import Record, ReplaySolver
from .wiring import SILENT

_SETTLING, _KEPT, _FURTHER, _MOST_KEPT = 6, 12, 6, 36
"""The numbers of generations that are discarded, kept, added at a time while errors are large, and kept at most."""
_MOST_BLOCKS, _FEWEST_BLOCKS = 12, 8
"""A kept generation has _MOST_BLOCKS blocks over all units, but at least _FEWEST_BLOCKS for each unit.

Neurons with fast or many synapses cost several times as much, so their units always have _FEWEST_BLOCKS.
"""
_SETTLING_SIZE, _SETTLING_MEASURED = 0.8, 0.2
"""The size of a settling generation relative to a kept one, and the share of its blocks whose response is measured.

It is nearly full size, since the kept generations inherit its noise.
"""
_JACKKNIFE_GROUPS = 6
"""Successive generations are correlated, so the jackknife leaves them out in this many consecutive groups."""
_INHERITED = ("rate_sd_hz", "rate_quantiles_hz", "cv", "fano_factor", "fano_factor_by_window", "spectrum_hz")
_LONGEST_MEMORY = 0.85
"""The largest share of its chance deviation in an _INHERITED statistic that a generation passes on to the next."""
_HOPELESS = 1.4
"""A sampling error of this many tolerances would still be doubted after the most generations.

Three times the generations bring 0.87 tolerances down to the limit, and an error from six groups is itself uncertain by
a third. This lies two of those standard deviations higher.
"""
_MOST_DRIFT = 0.03
"""The logarithm of a rate may change by this much in a generation, on average over those that are kept."""


def replayed(
    model: Model, start_rate: float, seed: int, is_given: bool, precision: float, unwanted: Sequence[str] = ()
) -> Solved:
    """Solve a model by `replay`: for its own wiring if `is_given`, and otherwise for the mean over all wirings.

    `start_rate` is per ms. Generations are added until the sampling errors are below the share `precision` of the
    tolerances, except in the `unwanted` statistics.
    """
    wiring = GivenWiring(model) if is_given else RandomWiring(model.ensemble)
    solver = ReplaySolver(wiring, seed)
    if start_rate:
        solver.start_at(np.full(len(wiring.units), start_rate))
    else:
        solver.start_from_silence()
    solver.run_pilots()
    is_cheap = wiring.clock.is_smooth and wiring.units[0].regressors.n_marks > 1
    n_blocks = max(_MOST_BLOCKS // len(wiring.units), _FEWEST_BLOCKS) if is_cheap else _FEWEST_BLOCKS
    solver.run(_SETTLING, round(_SETTLING_SIZE * n_blocks), _SETTLING_MEASURED)
    estimate = Estimate(model, solver, solver.run(_KEPT, n_blocks))
    remarks = [*doubts.of_clock(wiring.clock), *doubts.of_releases(model)]
    if not start_rate and estimate.converged and estimate.stability.stable:
        remarks += map(doubts.of_other_state, other_states(solver, estimate.aims))
    if isinstance(wiring, GivenWiring):
        remarks += doubts.of_given_wiring(model, wiring)
    while estimate.is_worth_refining(remarks, precision, unwanted):
        estimate = Estimate(model, solver, [*estimate.records, *solver.run(_FURTHER, n_blocks)])
    remarks += of_sampling(model, found := estimate.found)
    remarks += doubts.of_regular_counts(model, found)
    if not is_given:
        propagator = estimate.average.marked.static_propagator()
        found |= scatter_of(model.ensemble, estimate.state, found, propagator, estimate.average.state, model.window_ms)
    rate_hz = None if estimate.neuron_rate is None else 1000 * estimate.neuron_rate
    return Solved(found, estimate.stability, estimate.converged, estimate.drift, remarks, rate_hz, seed)


def in_drawn_wiring(model: Model, start_rate: float, seed: int, precision: float) -> Solved:
    """Solve the one wiring that the model's rules draw.

    The statistics of the summed counts remain means over all wirings, with their scatter. The loop amplifies any chance
    difference between the populations' measured responses, and only the mean can treat those as exactly equal.
    """
    mean = replayed(model, start_rate, seed, False, precision, [name for name in TOLERANCES if name not in SUMMED])
    if not mean.converged or not mean.stability.stable:
        return mean
    own = replayed(model, start_rate, seed, True, precision, SUMMED)
    summed = {key: values for key, values in mean.statistics.items() if key.startswith(("population_", "mean_corr"))}
    for key in ("population_spectrum_hz", "population_spectrum_hz_se"):  # the spectrum tends to the rate
        summed[key] = summed[key] * (own.statistics["rate_hz"] / (mean.statistics["rate_hz"] + 1e-300))[:, None]
    remarks = [one for one in own.doubts if one.statistics != SUMMED]
    remarks += [one for one in mean.doubts if one.statistics == SUMMED]
    return own._replace(statistics=own.statistics | summed, stability=mean.stability, doubts=remarks)


class Estimate:
    """The statistics of the kept generations. In `found`, each has a jackknife standard error, named with `_se`."""

    def __init__(self, model: Model, solver: ReplaySolver, records: Sequence[Record]) -> None:
        self._model, self._solver, self.records = model, solver, records
        self.neuron_rate: Floats | None = None
        self._is_solved = True
        self.aims, self.average, self.state = self._of(np.ones(len(records), bool))
        self.stability = self.average.marked.loop().stability
        self.found = statistics_of(model.ensemble, self.state, model.window_ms)
        groups = np.arange(len(records)) * _JACKKNIFE_GROUPS // len(records)
        states = (self._of(groups != k)[2] for k in range(_JACKKNIFE_GROUPS))
        without_each = [statistics_of(model.ensemble, state, model.window_ms) for state in states]
        memory = min(self.average.marked.passed_on, _LONGEST_MEMORY) if model.ensemble.recurrent_links else 0.0
        for key in list(self.found):
            factor = _jackknife_factor(groups, memory if key in _INHERITED else 0.0)
            self.found[f"{key}_se"] = factor * np.std([one[key] for one in without_each], axis=0)
        first, last = (np.maximum(rate, 10 * SILENT) for rate in (records[0].given, records[-1].rate))
        self.drift = float(abs(np.log(last / first)).max() / len(records))
        self.converged = self.drift < _MOST_DRIFT and self._is_solved

    def _of(self, kept: Sequence[bool] | np.ndarray) -> tuple[Floats, Average, State]:
        wiring, records = self._solver.wiring, list(compress(self.records, kept))
        if not isinstance(wiring, GivenWiring):
            aims = np.mean([record.rate for record in records], axis=0)
            return aims, (average := Average(self._solver, records, aims, self._model.window_ms)), average.state()
        if self.neuron_rate is None:
            point = wiring.solved(list(kept), wiring.neuron_rate)
            rates, self.neuron_rate, self._is_solved = point.state, point.state, point.ends_search
        else:
            rates = wiring.nearly_solved(list(kept), self.neuron_rate)
        average = Average(self._solver, records, aims := wiring.unit_means(rates), self._model.window_ms)
        variances = np.array([rates[members].var() for members in wiring.members])
        quantiles = np.array([np.quantile(rates[members], SHARES) for members in wiring.members])
        return aims, average, average.state()._replace(rate_variance=variances, rates=quantiles)

    def is_worth_refining(self, standing: Sequence[Doubt], precision: float, unwanted: Sequence[str]) -> bool:
        """Return whether more generations would help.

        They would if a wanted statistic would be doubted for its sampling error, or if that error is above the share
        `precision` of the tolerance. They would not if the error is hopelessly large, or if the statistic is doubted
        for another reason.
        """
        if not self.converged or len(self.records) >= _MOST_KEPT:
            return False
        standing = [*standing, *common_doubts(self._model, self.found, self.stability)]
        # `precision` is for a validation, which checks the variance of a summed count in a short window.
        in_short_window = {
            SUMMED[0] + end: self.found[f"{SUMMED[0]}_by_window{end}"][:, SUMMED_WINDOW] for end in ("", "_se")
        }
        noisy = [
            *of_sampling(self._model, self.found),
            *of_sampling(self._model, self.found | in_short_window, precision),
        ]
        return any(
            not any(other.concerns(doubt.statistics[0], name) for other in standing)
            for doubt in noisy
            if doubt.statistics[0] not in unwanted and (doubt.value or 0) < _HOPELESS * TOLERANCES[doubt.statistics[0]]
            for name in doubt.populations
        )


def _jackknife_factor(groups: Indices, memory: float) -> float:
    """Return the factor that turns the SD of the jackknife's leave-one-group-out means into a standard error.

    The generations are taken as a first-order autoregression, in which neighbours have the correlation `memory`.
    """
    order = np.arange(len(groups))
    correlations, without_each = memory ** abs(order[:, None] - order), groups != np.unique(groups)[:, None]
    deviations = without_each / without_each.sum(axis=1, keepdims=True) - 1 / len(groups)
    return float(np.sqrt(correlations.mean() / np.mean(np.sum(deviations @ correlations * deviations, axis=1))))
