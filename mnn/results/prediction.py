"""What a theory says of a model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import starmap
from typing import Any, Self

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Model
from ...sim.statistics import (
    MEAN_CORRELATION,
    NEURONS,
    POPULATION_CURVES,
    POPULATION_STATISTICS,
    STATISTICS,
    Statistics,
    Values,
)
from .activity import correlation_of
from .doubts import Doubt

SILENT_HZ = 0.01
"""A network is silent if none of its rates reaches this."""
_OF_POPULATIONS = [one.name for one in (*POPULATION_STATISTICS, *POPULATION_CURVES, MEAN_CORRELATION)]
_OF_NETWORK = [*(one.name for one in STATISTICS.values() if one.axes != NEURONS), "pair", "decision"]
"""The statistics that can be doubted for the network as a whole.

The rates and variances of single neurons are instead doubted with their population's `rate_hz` and `fano_factor`.
"""
_NOT_ASSESSED = Doubt("not_assessed", "Nothing has estimated this prediction's error: predict it again to find out.")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Prediction(Statistics):
    """The statistics that a theory expects of a model's spikes, and how far to rely on them.

    A theory fills in the fields that it can calculate. The count variances, the correlations and the populations'
    statistics are derived from those where possible.
    """

    model: Model
    """The network that was predicted."""
    theory: str
    """The name of the theory."""
    correlation: Values = field(default=None, init=False)
    converged: bool = True
    """Whether the iteration reached a fixed point."""
    residual: float = 0.0
    """How far the last step of the iteration was from a fixed point."""
    stable: bool = True
    """Whether small deviations from that fixed point decay."""
    doubts: tuple[Doubt, ...] = (_NOT_ASSESSED,)
    """The reasons not to rely on the prediction. `warnings` has these too, followed by notes that are no doubts."""
    recurrent_noise: str | None = None
    """The rule by which `response` treated the network's own noise."""
    spectral_radius: float = np.nan
    """The spectral radius of the effective connectivity K = diag(gain) W."""
    stable_states_hz: Floats | None = None
    """`[state, neuron]`: the rates in each stable state, if a stationary network has several.

    The first is `rate_hz`, if that state is stable.
    """
    numerical_error: dict[str, float] | None = None
    """The fast method's estimate of its distance from the exact one, which says nothing of the theory's own error.

    `rates` is the RMS error over the mean rate, `variances` the median relative error, and `correlations` the share of
    the correlations' sum of squares that is missed. For `density`, each entry is half the largest difference between
    its last two resolutions, and there can also be the entries `choices` and `reaction_times`.
    """
    angle_interval_rad: Floats | None = None
    """The interval in which the angle of 90% of the trials should fall."""
    course_ms: Floats | None = None
    """The times at which `course_rate_hz` is given, measured from the protocol's time 0."""
    course_rate_hz: Floats | None = None
    """`[condition, time, neuron]`: the rates at the times `course_ms`."""
    n_paths: int = 0
    """The number of paths of each condition, if the statistics are those of sampled paths."""
    population_variance: Floats | None = None
    """`[..., population]`: the variance of each population's summed count."""
    population_covariance: Floats | None = None
    """`[condition, read, population, population]`: the covariances of the summed counts, if `density` gave them."""
    population_course_ms: Floats | None = None
    """The middles of the steps in which `density` follows a protocol, measured from the protocol's time 0."""
    population_course_hz: Floats | None = None
    """`[condition, time, population]`: the populations' rates in those steps."""
    population_cv: Values = None
    """The ISI CV of each population of a stationary network. It is NaN where the theory cannot calculate it."""
    oscillation_hz: float | None = None
    """The frequency of the growing mode in an unstable state, or of a weakly damped mode in a stable one."""

    def __post_init__(self) -> None:
        self._set("doubts", tuple(one if isinstance(one, Doubt) else Doubt("other", one) for one in self.doubts))
        if (covariance := self.count_covariance) is not None:
            if covariance.shape[-1] == self.model.n_neurons:
                self._take_from_all_pairs(covariance)
            self._set("correlation", correlation_of(self.count_covariance))
        if self.rate_hz is not None and (self.count_variance is not None or not self.populations):
            parts = enumerate(self.model.population_slices.items())
            self._set("populations", {name: self._of_population(k, part) for k, (name, part) in parts})
        marked = {name: {**own, "doubted": self._doubted(own, name)} for name, own in self.populations.items()}
        self._set("populations", marked)
        super().__post_init__()

    def _doubted(self, held: Mapping[str, Any], population: str | None) -> list[str]:
        names = (
            name for name in (_OF_NETWORK if population is None else _OF_POPULATIONS) if held.get(name) is not None
        )
        return [
            name for name in names if self.status != "ok" or any(one.concerns(name, population) for one in self.doubts)
        ]

    def _take_from_all_pairs(self, covariance: Floats) -> None:
        self._set("count_variance", np.einsum("...ii->...i", covariance).copy())
        if self.population_variance is None:
            blocks = [covariance[..., part, part] for part in self.model.population_slices.values()]
            self._set("population_variance", np.stack([one.sum((-2, -1)) for one in blocks], axis=-1))
        if self.model.has_subset:
            chosen = self.model.covariance_neurons
            self._set("count_covariance", covariance[..., chosen[:, None], chosen])

    def _of_population(self, k: int, part: slice) -> dict[str, Any]:
        rate_hz = self.rate_hz[..., part]
        count = rate_hz.sum(axis=-1) * self.model.window_ms / 1000
        count = np.where(count > 0, count, np.nan)
        variance, summed = self.count_variance, self.population_variance
        return {
            "rate_hz": rate_hz.mean(axis=-1),
            "rate_sd_hz": (rate_hz - rate_hz[..., :1]).std(axis=-1),  # exactly 0 for like neurons
            "cv": None if self.population_cv is None else self.population_cv[k],
            "fano_factor": None if variance is None else variance[..., part].sum(axis=-1) / count,
            "population_fano_factor": None if summed is None else summed[..., k] / count,
        }

    @property
    def layout(self) -> Model:
        return self.model

    @property
    def status(self) -> str:
        """`ok`, `unstable` or `unconverged`."""
        return "unconverged" if not self.converged else "ok" if self.stable else "unstable"

    @property
    def doubted(self) -> list[str]:
        """The names of the network's statistics that are not to be relied on. Each population has such a list too."""
        return self._doubted(vars(self), None)

    @property
    def trusted(self) -> bool:
        """Whether no statistic is doubted, so that `validate` is expected to pass it at the default tolerances."""
        return not self.doubted and not any(own["doubted"] for own in self.populations.values())

    @property
    def mean_rate_hz(self) -> float:
        """The mean over all neurons, and over the conditions and reads of a protocol."""
        sizes = [part.stop - part.start for part in self.model.population_slices.values()]
        return float(np.average([np.mean(one["rate_hz"]) for one in self.populations.values()], weights=sizes))

    def with_remarks(self, remarks: Iterable[str]) -> Self:
        """Return a copy whose doubts are the `Doubt` objects among the remarks, and whose warnings are all remarks.

        Each doubt gets its advice. A doubt is left out if the prediction has none of the statistics that it concerns.
        """
        held = [(name, None) for name in _OF_NETWORK if getattr(self, name) is not None]
        parts = [(name, key) for key, own in self.populations.items() for name in own if own[name] is not None]
        kept = (one for one in remarks if not isinstance(one, Doubt) or any(starmap(one.concerns, held + parts)))
        advised = (one.with_advice() if isinstance(one, Doubt) else one for one in kept)
        ordered = sorted(advised, key=lambda remark: not isinstance(remark, Doubt))
        return replace(self, doubts=tuple(one for one in ordered if isinstance(one, Doubt)), warnings=tuple(ordered))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PartialPrediction(Prediction):
    """What `predict` gives with `only`: the rates, and perhaps the readout. It cannot be validated or saved."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PopulationPrediction(Prediction):
    """A prediction of the statistics of whole populations, which are also what `validate` checks.

    A theory that samples gives each value's standard error under a key that ends in `_se`. There is a `rate_hz` for
    each neuron only if the prediction is for the model's own wiring, and not for the mean over all wirings.
    """

    stability_margin: float = np.nan
    """The least distance from 1 of an eigenvalue of the loop between the populations, at any frequency."""
    seed: int | None = None
    """The seed of a theory that samples."""
