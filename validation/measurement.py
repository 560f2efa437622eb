"""Model -> the statistics of its spikes in Brian2, with error bars."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..sim.checks import Floats, Indices
from ..sim.model import Model
from ..sim.spikes import Spikes
from .estimators import CountSample, Estimate, standard_error
from .progress import Progress
from .sampling import Look, Run, Sampler

_TARGET_SE = 0.01


@dataclass(frozen=True, kw_only=True, eq=False)
class Measurement:
    """Each statistic has a standard error (`_se`) and a 95% interval (`_ci`, lower and upper on a last axis).

    Correlations of a neuron whose count never varied are NaN. What does not apply is None.
    With a protocol each statistic has two leading axes, (condition, read). Covariances and correlations are
    between the model's `covariance_neurons`; rates and variances are of the `counted_neurons`.
    """

    model: Model
    run: Run
    warnings: tuple[str, ...]
    rate_hz: Floats
    rate_hz_se: Floats
    rate_hz_ci: Floats
    count_covariance: Floats
    count_covariance_se: Floats
    count_covariance_ci: Floats
    correlation: Floats
    correlation_se: Floats
    correlation_ci: Floats
    choice_probability: Floats | None = None
    choice_probability_se: Floats | None = None
    choice_probability_ci: Floats | None = None
    angle_rad: Floats | None = None
    angle_rad_se: Floats | None = None
    angle_rad_ci: Floats | None = None
    angle_sd_rad: Floats | None = None
    angle_sd_rad_se: Floats | None = None
    angle_sd_rad_ci: Floats | None = None
    raster: Spikes
    """The first trial; without a protocol, its first second."""
    all_variances: Floats | None = field(default=None, metadata={"format": 2})
    """Where the model has a subset. Read these three as `count_variance`, with `_se` and `_ci`."""
    all_variances_se: Floats | None = field(default=None, metadata={"format": 2})
    all_variances_ci: Floats | None = field(default=None, metadata={"format": 2})

    @property
    def counted_neurons(self) -> Indices:
        """All neurons, unless only the model's subset was recorded."""
        return self.model.neurons_of(self.rate_hz.shape[-1])

    @property
    def count_variance(self) -> Floats:
        return _given_or(self.all_variances, np.einsum("...ii->...i", self.count_covariance))

    @property
    def count_variance_se(self) -> Floats:
        return _given_or(self.all_variances_se, np.einsum("...ii->...i", self.count_covariance_se))

    @property
    def count_variance_ci(self) -> Floats:
        return _given_or(self.all_variances_ci, np.einsum("...iik->...ik", self.count_covariance_ci))


def _given_or(given: Floats | None, diagonal: Floats) -> Floats:
    return diagonal if given is None else given


def simulate(
    model: Model,
    *,
    seed: int = 0,
    duration_s: float | None = None,
    max_duration_s: float | None = None,
    dt_ms: float | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Measurement:
    """Simulate for `duration_s`; or by default until the median standard error of the rates is under 1%.

    If `max_duration_s` runs out first, the result's warnings say so.
    """
    sampler = Sampler(
        model, seed=seed, duration_s=duration_s, max_duration_s=max_duration_s, dt_ms=dt_ms, workers=workers
    )
    model.statistics_shape()  # refuses what is too large
    notes = []
    for look in sampler.run(Progress(progress)):
        rates = np.hstack([sample.rates_by_group[:, sample.spikes > 0] for sample in look.samples])
        if not rates.size or (se := np.median(standard_error(rates) / rates.mean(axis=0))) < _TARGET_SE:
            break
    else:
        if duration_s is None:
            notes.append(f"The budget ran out with the rates' median standard error at {se:.1%}, not under 1%.")
    return measure(model, look, notes)


def measure(model: Model, look: Look, notes: Sequence[str] = ()) -> Measurement:
    """The look's counts may be of all neurons, or of the model's `covariance_neurons` alone."""
    counted = model.neurons_of(len(look.samples[0].spikes))
    cells, values = [_estimates(model, sample) for sample in look.samples], {}
    for name in cells[0]:
        for suffix, parts in zip(("", "_se", "_ci"), zip(*(cell[name] for cell in cells), strict=True), strict=True):
            values[name + suffix] = np.reshape(parts, (*model.statistics_shape(), *np.shape(parts[0])))
    if len(silent := counted[sum(sample.spikes for sample in look.samples) == 0]):
        notes = [*notes, f"No spike came from {name_neurons(silent)}, whose correlations are undefined."]
    return Measurement(model=model, run=look.run, warnings=tuple(notes), raster=look.raster, **values)


def _estimates(model: Model, sample: CountSample) -> dict[str, Estimate]:
    estimates, paired, whole = {"rate_hz": sample.rate_hz()}, sample, len(sample.spikes) == model.n_neurons
    if model.has_subset:
        estimates["all_variances"] = sample.variance()
        paired = sample.of(model.covariance_neurons) if whole else sample
    estimates |= {"count_covariance": paired.covariance(), "correlation": paired.correlation()}
    if not whole:  # a readout needs every neuron
        return estimates
    if (readout := model.readout_of("choice")) is not None:
        estimates["choice_probability"] = sample.choice_probability(readout)
    if (readout := model.readout_of("angle")) is not None:
        estimates["angle_rad"], estimates["angle_sd_rad"] = sample.angle(readout)
    return estimates


def name_neurons(indices: Any) -> str:
    listed = ", ".join(map(str, indices[:10])) + (f" and {len(indices) - 10} more" if len(indices) > 10 else "")
    return f"neuron{'s' * (len(indices) > 1)} {listed}"
