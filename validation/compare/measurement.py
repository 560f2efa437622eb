"""Simulates a model, and measures the statistics of its spikes with error bars."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...sim import checks
from ...sim.checks import Indices
from ...sim.model import Model
from ...sim.model.plausibility import notes_on_units
from ...sim.spikes import Spikes
from ...sim.statistics import Statistics
from ..progress import Progress
from ..statistics.decisions import estimate_decision
from ..statistics.estimators import standard_error
from .estimates import estimate_pair, estimate_populations, estimate_statistics
from .populations import name_neurons, places_by_population
from .sampling import Interim, Run, Sampler

_TARGET_SE = 0.01
NO_STRETCH = "No trial lasts 5 s, which the spectra and the cross-correlogram of a pair need."


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Measurement(Statistics):
    """The statistics of a model's spikes. Each has a standard error (`_se`) and a 95% interval (`_ci`).

    Covariances and correlations are between the model's `covariance_neurons`. Rates, variances and `populations` are
    of the `neurons` that were counted.
    """

    model: Model
    """The network whose spikes were counted."""
    run: Run
    """The backend, seed, step, burn-in, trials and duration."""
    raster: Spikes
    """The spikes of the first trial. Without a protocol, only its first second is kept."""

    @property
    def layout(self) -> Model:
        return self.model

    @property
    def neurons(self) -> Indices:
        """The neurons that were counted: all of them, unless only the model's `covariance_neurons` were recorded."""
        return self.model.neurons_of(self.rate_hz.shape[-1])

    @property
    def counted_neurons(self) -> Indices:
        """The `neurons`, under the name that the JSON has for them."""
        return self.neurons


def simulate(
    model: Model,
    *,
    seed: int = 0,
    duration_s: float | None = None,
    max_duration_s: float | None = None,
    dt_ms: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Measurement:
    """Simulate the model, and measure the statistics of its spikes.

    Unless `duration_s` is given, the simulation goes on until the median standard error of the rates is under 1%. If
    the readout has a bound, the standard error of each choice's share must be under 0.01 too. If `max_duration_s` runs
    out first, the result's warnings say so.

    Args:
        model: The network.
        seed: The seed of the simulation's random numbers.
        duration_s: The simulated time, in seconds.
        max_duration_s: The most simulated time to spend, in seconds. Give this or `duration_s`, not both.
        dt_ms: The time step. By default it is chosen from the model.
        workers: The number of processes; by default all cores. The spikes do not depend on it.
        scheduler: The address of a running Dask scheduler, whose workers then run the trials.
        progress: Whether to show progress on standard error.

    Returns:
        The statistics of the spikes, with their errors.
    """
    sampler = Sampler(
        model,
        seed=seed,
        duration_s=duration_s,
        max_duration_s=max_duration_s,
        dt_ms=dt_ms,
        workers=workers,
        scheduler=scheduler,
        aim="activity",
    )
    model.require_measurable()
    notes = list(notes_on_units(model.circuit))
    with Progress(progress).one_job() as shown:
        for interim in sampler.run(shown):
            has_shares = model.bound is None or len(interim.counts) >= 0.25 / _TARGET_SE**2
            if (se := _median_rate_error(interim)) < _TARGET_SE and has_shares:
                break
    if duration_s is None and se >= _TARGET_SE:
        notes.append(f"The budget ran out with the rates' median standard error at {se:.1%}, not under 1%.")
    if duration_s is None and not has_shares:
        notes.append(
            f"The budget ran out after {len(interim.counts):,} trials of each condition, so the share of a choice may "
            "have a standard error above 0.01."
        )
    return measurement_of(model, interim, notes)


def _median_rate_error(interim: Interim) -> float:
    """Return the median, over the neurons that fired, of a rate's standard error divided by that rate."""
    rates = np.hstack([sample.rates_by_group[:, sample.spikes > 0] for sample in interim.samples])
    return float(np.median(standard_error(rates) / rates.mean(axis=0))) if rates.size else 0.0


def measurement_of(model: Model, interim: Interim, notes: Sequence[str] = ()) -> Measurement:
    """Estimate every statistic from the counts, which may be of all neurons or of the `covariance_neurons` alone."""
    samples, shape, times_ms = interim.samples, model.statistics_shape(), interim.reaction_times_ms
    counted = model.neurons_of(len(samples[0].spikes))
    whole = len(counted) == model.n_neurons
    paired = [one.of(model.covariance_neurons) for one in samples] if whole and model.has_subset else samples
    has_matrices = len(model.covariance_neurons) <= checks.MAX_NEURONS
    sizes = [part.stop - part.start for part in model.population_slices.values()]
    if len(silent := counted[sum(one.spikes for one in samples) == 0]):
        notes = [*notes, f"No spike came from {name_neurons(silent, model)}, whose correlations are undefined."]
    if model.measured_pair is not None and not interim.stretches:
        notes = [*notes, NO_STRETCH]
    return Measurement(
        model=model,
        run=interim.run,
        warnings=tuple(notes),
        raster=interim.raster,
        **estimate_statistics(
            samples, paired if has_matrices else None, model.linear_readout if whole else None, shape
        ),
        populations=estimate_populations(
            samples, interim.stretches, places_by_population(model, counted), sizes, shape
        ),
        pair=estimate_pair(interim.stretches, model.measured_pair),
        decision=None if times_ms is None or model.bound is None else estimate_decision(times_ms, model.bound),
    )
