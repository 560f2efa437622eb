"""What a theory says of a model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Model


@dataclass(frozen=True, kw_only=True, eq=False)
class Assessed:
    """What every prediction says of itself."""

    model: Model
    """The network that was predicted."""
    theory: str
    """The name of the theory."""
    converged: bool
    """Whether the iteration reached a fixed point."""
    residual: float
    """How far its last step was from one."""
    stable: bool
    """Whether small deviations from that fixed point decay."""
    warnings: tuple[str, ...]
    """All that there is to say: the doubts, and notes that are no reason for doubt."""
    doubts: tuple[str, ...] = ("Nothing has estimated this prediction's error: predict it again to find out.",)
    """The reasons not to rely on it."""

    @property
    def status(self) -> str:
        """`ok`, `unstable` or `unconverged`."""
        return "unconverged" if not self.converged else "ok" if self.stable else "unstable"

    @property
    def trusted(self) -> bool:
        """Whether `validate` is expected to pass it at the default tolerances."""
        return self.status == "ok" and not self.doubts


@dataclass(frozen=True, kw_only=True, eq=False)
class PartialPrediction(Assessed):
    """What `predict` gives with `only`: the rates, and perhaps the readout. What does not apply is None."""

    recurrent_noise: str | None
    """The rule by which `response` took the network's own noise."""
    spectral_radius: float
    """Of K = diag(gain) W."""
    rate_hz: Floats
    """Of each neuron."""
    readout_mean: Floats | None = None
    """Of each row of the readout, applied to the counts in the model's window."""
    readout_covariance: Floats | None = None
    """Between those rows."""
    choice_probability: Floats | None = None
    """For each row, the chance that it is the largest."""
    angle_rad: Floats | None = None
    """The mean of the angle that is read out."""
    angle_sd_rad: Floats | None = None
    """Its SD over trials."""
    angle_interval_rad: Floats | None = None
    """Where 90% of trials should fall."""
    stable_states_hz: Floats | None = None
    """`[state, neuron]`, if a stationary network has several. The first is `rate_hz`, if that is stable."""
    numerical_error: dict[str, float] | None = None
    """The fast method's estimate of its distance from the exact one, which says nothing of the theory's own error.

    `rates` is the RMS error over the mean rate, `variances` the median relative error, and `correlations` the share
    of the correlations' sum of squares that is missed.
    """

    @property
    def choice(self) -> Any:
        """The readout row that is most likely to win."""
        if self.choice_probability is None or np.isnan(self.choice_probability).any():
            return None
        return np.argmax(self.choice_probability, axis=-1).tolist()

    @property
    def confidence(self) -> Any:
        """The probability that `choice` wins in one window. It is NaN if the network has several stable states."""
        return None if self.choice_probability is None else np.max(self.choice_probability, axis=-1).tolist()


@dataclass(frozen=True, kw_only=True, eq=False)
class Prediction(PartialPrediction):
    """With a protocol, each statistic has two leading axes, (condition, read). What does not apply is None."""

    count_covariance: Floats
    """Between the model's `covariance_neurons`."""
    course_ms: Floats | None = None
    """With a protocol, times from its 0 on."""
    course_rate_hz: Floats | None = None
    """`[condition, time, neuron]` at the times `course_ms`."""
    all_variances: Floats | None = field(default=None, metadata={"format": 2})
    """Where the model has a subset. Read it as `count_variance`."""
    population_variance: Floats | None = None
    """Of each population's summed count, `[..., population]`. None in a result with a subset from before format 3."""
    n_paths: int = 0
    """Of each condition, if the statistics are those of sampled paths."""
    population_cv: Floats | None = None
    """Of each population of a stationary network, with its neurons taken as renewal processes."""
    pair: dict[str, Any] | None = None
    """The spectra and the cross-correlogram of the model's `measured_pair`, as in a measurement."""

    def __post_init__(self) -> None:
        if self.population_variance is None and self.all_variances is None:
            blocks = [self.count_covariance[..., part, part] for part in self.model.population_slices.values()]
            object.__setattr__(self, "population_variance", np.stack([one.sum((-2, -1)) for one in blocks], axis=-1))
        if self.model.has_subset and self.all_variances is None:  # a theory that found the whole matrix
            chosen = self.model.covariance_neurons
            object.__setattr__(self, "all_variances", self.count_variance.copy())
            object.__setattr__(self, "count_covariance", self.count_covariance[..., chosen[:, None], chosen])

    @property
    def count_variance(self) -> Floats:
        """Of every neuron."""
        return np.einsum("...ii->...i", self.count_covariance) if self.all_variances is None else self.all_variances

    @property
    def populations(self) -> dict[str, dict[str, Floats | None]]:
        """By name: the mean and SD of its rates, its neurons' CV and Fano factor, and that of its summed count."""
        found: dict[str, dict[str, Floats | None]] = {}
        for k, (name, part) in enumerate(self.model.population_slices.items()):
            rate_hz = self.rate_hz[..., part]
            count = rate_hz.sum(axis=-1) * self.model.window_ms / 1000
            count = np.where(count > 0, count, np.nan)
            summed = None if self.population_variance is None else self.population_variance[..., k] / count
            found[name] = {
                "rate_hz": rate_hz.mean(axis=-1),
                "rate_sd_hz": rate_hz.std(axis=-1),
                "cv": None if self.population_cv is None else self.population_cv[k],
                "fano_factor": self.count_variance[..., part].sum(axis=-1) / count,
                "population_fano_factor": summed,
            }
        return found
