"""The statistics of a protocol: counts at each read, rates in time, and decisions."""

from typing import Any, NamedTuple

import numpy as np

from ...sim import checks
from ...sim.checks import Floats
from ...sim.decisions import COMMON_CHOICE, decision_statistics, shares_of
from ...sim.model import LinearReadout, Model
from ..results.first_passage import first_passage
from ..results.readout import moment_readout, sampled_readout
from . import schedules
from .carried import WINDOW_COUNT
from .layout import Found
from .network import Network
from .paths import Paths
from .tables import Resolution

MOST_PATHS = 16_384
_MOST_COURSE_VALUES = 2_000_000
_LEAD_IN_TAUS = 10
TOLERANCES = {"rates": 0.03, "variances": 0.1, "choices": 0.03, "reaction_times": 0.08}
"""The tolerances against which the difference between two resolutions is judged."""


class Trials(NamedTuple):
    """The results of the sampled paths of a protocol."""

    counts: Floats
    """`[path, condition, read, population]`: the mean count of a neuron."""
    within: Floats
    """`[path, condition, read, population]`: the variance of the counts among the neurons of one path."""
    times_ms: Floats
    """`[path, condition, row]`: the reaction time in the readout's winning row, and NaN in the other rows."""
    expected: Floats
    """`[condition, step, population]`, from time 0 on: the mean share of the neurons that fire."""


def paths_in_time(network: Network, seed: int) -> Paths:
    """Set up the paths of a protocol.

    All paths start in the same state, early enough for the differences between trials to build up.
    """
    ensemble, slowest_ms = network.model.ensemble, max(1 / one.leak for one in network.populations)
    lead_in_ms = _LEAD_IN_TAUS * slowest_ms
    if times_ms := [one.receptor.tau_ms for one in ensemble.links if one.sender >= len(ensemble.units)]:
        lead_in_ms = max(lead_in_ms, _LEAD_IN_TAUS * min(max(times_ms), 20.0))
    else:
        lead_in_ms = max(lead_in_ms - network.model.required_protocol().settle_ms, 0.0)
    lead_in_ms += max((link.delays_ms.max() for link in ensemble.links), default=0.0)
    timetable = schedules.in_time(network.model, network.cues, network.step_ms, lead_in_ms)
    return Paths(network, timetable, [WINDOW_COUNT] * 2, seed)


def weights_by_population(model: Model, readout: LinearReadout) -> Floats:
    """Return the mean readout weight of each population's neurons, as `[row, population]`."""
    return np.column_stack([readout.weights[:, part].mean(axis=1) for part in model.population_slices.values()])


def trials_of(paths: Paths, resolution: Resolution, n_paths: int, seed: int) -> Trials:
    model, timetable, sizes = paths.network.model, paths.timetable, paths.network.sizes
    in_read = np.array([timetable.shares_in(end - model.window_ms, end) for end in model.required_protocol().read_ms])
    readout = model.linear_readout

    def reduced(key: int, found: Found) -> tuple[Floats, ...]:
        times_ms = np.empty((len(found.fired), 0))
        if n_paths and readout is not None and (bound := readout.bound) is not None:
            first = timetable.zero + int(max(bound.start_ms - (bound.window_ms or 0.0), 0) / timetable.step_ms)
            weights = weights_by_population(model, readout)
            tracked = (np.vstack([weights, weights**2]) * sizes).astype(np.float32) @ found.fired[:, first:].transpose(
                1, 2, 0
            )
            times_ms = first_passage(tracked, timetable.edges_ms[first:], readout, np.random.default_rng([seed, key]))
        return in_read @ found.fired, found.within, times_ms, found.expected[timetable.zero :]

    by_condition = [list(zip(*batches, strict=True)) for batches in paths.run(resolution, n_paths, reduced)]
    counts, within, times_ms = (np.stack([np.concatenate(one[k]) for one in by_condition], axis=1) for k in range(3))
    return Trials(counts, within, times_ms, np.array([sum(one[3]) for one in by_condition]) / len(counts))


def _surely(differences: Floats) -> Floats:
    """Return the absolute mean over paths, less three standard errors, or 0 if that is negative.

    The margin is so wide because many means are compared.
    """
    error = differences.std(axis=0) / np.sqrt(len(differences))
    return np.maximum(abs(differences.mean(axis=0)) - 3 * error, 0)


def differences(coarse: Trials, fine: Trials, sizes: Floats) -> dict[str, float]:
    """Return the largest difference between two resolutions in each kind of statistic, as a share of its tolerance.

    The difference in a small count or variance is taken relative to the population's mean, not to the value itself.
    """

    def relative(first: Floats, second: Floats, least: float) -> float:
        scale = np.maximum(second.mean(axis=0), np.maximum(second.mean(axis=(0, 1, 2)), least))
        return float(np.max(_surely(first - second) / scale))

    of_pools = [sizes * (one.counts - one.counts.mean(axis=0)) ** 2 + one.within for one in (coarse, fine)]
    found = {
        "rates": relative(coarse.counts, fine.counts, 1e-3),
        "variances": max(relative(coarse.within, fine.within, 1e-3), relative(of_pools[0], of_pools[1], 1e-3)),
    }
    if len(fine.counts) == 1:
        missed = np.sqrt(np.mean((coarse.expected - fine.expected) ** 2, axis=(0, 1)))
        found["rates"] = max(found["rates"], np.max(missed / np.maximum(fine.expected.mean(axis=(0, 1)), 5e-5)))
    if fine.times_ms.size:
        found["choices"] = float(_surely(shares_of(coarse.times_ms) - shares_of(fine.times_ms)).max())
        # The reaction times are pooled over all conditions, since few paths are compared.
        first, second = (np.fmin.reduce(one.times_ms, axis=-1).ravel() for one in (coarse, fine))
        if np.mean(both := np.isfinite(first + second)) > COMMON_CHOICE:
            found["reaction_times"] = float(_surely((first - second)[both]) / max(second[both].mean(), 1.0))
    return {name: float(value) / TOLERANCES[name] for name, value in found.items()}


def resolved(paths: Paths, seed: int, n_paths: int) -> tuple[Resolution, Trials, dict[str, float]]:
    """Choose a resolution for the protocol. Return it, the trials that probed it, and its errors (`Paths.resolved`)."""
    return paths.resolved(
        lambda resolution, n: trials_of(paths, resolution, n, seed),
        lambda coarse, fine: differences(coarse, fine, paths.network.sizes),
        n_paths * paths.network.fluctuates,
    )


def solve_in_time(paths: Paths, seed: int, n_paths: int | None) -> tuple[dict[str, Any], dict[str, float]]:
    """Return the fields of a Prediction, and the errors of its resolution as shares of their tolerances."""
    network, model = paths.network, paths.network.model
    n_paths = n_paths or paths.affordable_paths(MOST_PATHS)
    if model.readout is None:  # spikes without a target need not be drawn, since `within` gives their variance exactly
        heard = [link.sender for link in model.ensemble.recurrent_links]
        paths.is_infinite = ~np.isin(np.arange(len(network.sizes)), heard)
    resolution, trials, errors = resolved(paths, seed, n_paths)
    fields: dict[str, Any] = {}
    if network.fluctuates or model.bound is not None:
        sampled = paths.covered(lambda: trials_of(paths, resolution, n_paths, seed))
        if model.bound is not None:
            fields["decision"] = decision_statistics(sampled.times_ms, model.bound) | {"n_paths": n_paths}
        if network.fluctuates:
            trials, fields["n_paths"] = sampled, n_paths
    fields |= _moments(model, trials, network.sizes, paths.is_drawn, seed)
    return fields | _courses(model, trials, network.step_ms), errors


def _moments(model: Model, trials: Trials, sizes: Floats, is_drawn: Floats, seed: int) -> dict[str, Any]:
    """Return the fields of a Prediction that hold the rates, the count covariances and the readout.

    The neurons of a population are exchangeable, so one variance and one covariance describe all of them.
    """
    n_paths, n = len(trials.counts), len(sizes)
    mean, within = np.maximum(trials.counts.mean(axis=0), 0), np.maximum(trials.within.mean(axis=0), 0)
    deviations = trials.counts - trials.counts.mean(axis=0)
    of_means = np.einsum("kcrp,kcrq->crpq", deviations, deviations) / max(n_paths - 1, 1)
    undrawn = np.where(is_drawn, 0.0, within / sizes)  # given a path's inputs, such neurons are independent
    of_means, within = of_means + np.eye(n) * undrawn[..., None], within - undrawn
    own = within * sizes / np.maximum(sizes - 1, 1)
    between = of_means - np.eye(n) * (own / sizes)[..., None]
    variance, summed = own + np.einsum("...pp->...p", between), of_means * np.outer(sizes, sizes)
    rate_hz, counted = 1000 * mean / model.window_ms, np.where(mean > 0, mean, np.nan)
    fields: dict[str, Any] = {"population_covariance": summed}
    fields["population_variance"] = np.einsum("...pp->...p", summed).copy()
    if model.n_neurons <= checks.MAX_SPARSE_NEURONS:
        member = np.repeat(np.arange(n), sizes.astype(np.int64))
        paired = member[model.covariance_neurons]
        covariance = between[..., paired[:, None], paired] + np.eye(len(paired)) * own[..., paired, None]
        fields |= {
            "rate_hz": rate_hz[..., member],
            "count_variance": variance[..., member],
            "count_covariance": covariance,
        }
    else:
        columns = rate_hz, 0 * rate_hz, variance / counted, fields["population_variance"] / (sizes * counted)
        keys = "rate_hz", "rate_sd_hz", "fano_factor", "population_fano_factor"
        fields["populations"] = {
            name: {key: values[..., k] for key, values in zip(keys, columns, strict=True)}
            for k, name in enumerate(model.population_slices)
        }
    return fields | _readout(model, trials, mean, of_means, own, seed)


def _readout(model: Model, trials: Trials, mean: Floats, of_means: Floats, own: Floats, seed: int) -> dict[str, Any]:
    """Return the fields of a Prediction that describe the readout.

    Weights that differ within a population also read its neurons' deviations from the population's mean count. Those
    deviations are taken as Gaussian.
    """
    if (readout := model.linear_readout) is None:
        return {}
    parts = [readout.weights[:, part] for part in model.population_slices.values()]
    summed = np.column_stack([part.sum(axis=1) for part in parts])
    spreads = np.array([part.shape[1] * np.atleast_2d(np.cov(part, bias=True)) for part in parts])
    of_deviations = np.einsum("crp,pij->crij", own, spreads)
    fields = moment_readout(readout, mean @ summed.T + readout.offset, summed @ of_means @ summed.T + of_deviations)
    if len(trials.counts) == 1:
        return fields
    values, vectors = np.linalg.eigh(of_deviations)
    generator, sizes = np.random.default_rng(seed), np.array([part.shape[1] for part in parts])
    normals = generator.standard_normal((*values.shape, len(trials.counts)))
    # A path's summed counts are only nearly whole numbers. They are rounded at random, since their fractions would
    # break every tie in favour of the higher rate.
    counts = np.floor(trials.counts * sizes + generator.random(trials.counts.shape)) / sizes
    sampled = np.moveaxis(counts @ summed.T + readout.offset, 0, -1)
    return fields | sampled_readout(readout, sampled + vectors @ (np.sqrt(np.maximum(values, 0))[..., None] * normals))


def _courses(model: Model, trials: Trials, step_ms: float) -> dict[str, Any]:
    """Return the populations' rates in every step, and the neurons' rates on a grid thinned to fit in memory."""
    rate_hz = 1000 * trials.expected / step_ms
    times_ms = step_ms * (np.arange(rate_hz.shape[1]) + 0.5)
    fields = {"population_course_ms": times_ms, "population_course_hz": rate_hz}
    if model.n_neurons <= checks.MAX_SPARSE_NEURONS:
        stride = 1 + rate_hz[..., 0].size * model.n_neurons // _MOST_COURSE_VALUES
        sizes = [part.stop - part.start for part in model.population_slices.values()]
        fields |= {"course_ms": times_ms[::stride], "course_rate_hz": np.repeat(rate_hz[:, ::stride], sizes, axis=-1)}
    return fields
