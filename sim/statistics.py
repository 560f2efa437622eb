"""The statistics of spike counts, with their units and axes. Predictions and measurements both hold these."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, Protocol

import numpy as np

from .axes import axes_by_name
from .checks import Floats, Indices
from .model import Protocol as TrialProtocol
from .result import Result

SUFFIXES = ("", "_se", "_ci")
"""The suffixes of a statistic's name that give its value, its standard error and its 95% interval."""
NEURONS, PAIRS = ("neuron",), ("paired_neuron", "other_neuron")
ANY_READOUT = "any"

Values = Floats | Any
"""An array, or None where a result lacks the statistic. Most callers know which, so they are not made to ask."""


class Statistic(NamedTuple):
    """What a statistic is called, and how its values are laid out."""

    name: str
    label: str
    unit: str = ""
    axes: tuple[str, ...] = ()
    """The names of the values' axes. Under a protocol, the axes `condition` and `read_ms` come before these."""
    readout: str | None = None
    """The kind of readout that the statistic needs: "choice", "angle", ANY_READOUT, or None if it needs none."""

    @property
    def title(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label


def _described(label: str, unit: str = "", axes: tuple[str, ...] = (), readout: str | None = None) -> dict[str, Any]:
    return {"statistic": (label, unit, axes, readout)}


class NamedValues(dict[str, Any]):
    """The statistics of a population, of a pair or of the decisions. Each is a key, and also an attribute."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"there is no statistic {name!r}; there are {', '.join(self)}")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


class Layout(Protocol):
    """What is needed to label the axes of statistics. A model provides it, and so does a recording's neuron list."""

    @property
    def window_ms(self) -> float: ...
    @property
    def population_slices(self) -> Mapping[str, slice]: ...
    @property
    def covariance_neurons(self) -> Indices: ...
    @property
    def neuron_names(self) -> tuple[str, ...] | None: ...
    @property
    def protocol(self) -> TrialProtocol | None: ...


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Statistics(Result):
    """Statistics of the spike counts in a window. A statistic that the result does not have is None.

    With a protocol, each has the two leading axes (condition, read). A statistic that has a sampling error also has the
    attributes `NAME_se`, its standard error, and `NAME_ci`, its 95% interval with the two ends along a last axis.
    """

    rate_hz: Values = field(default=None, metadata=_described("rate", "Hz", NEURONS))
    """The rate of each neuron."""
    count_variance: Values = field(default=None, metadata=_described("count variance", "", NEURONS))
    """The variance of each neuron's count."""
    count_covariance: Values = field(default=None, metadata=_described("pair covariance", "", PAIRS))
    """The covariances between the counts of the model's `covariance_neurons`."""
    correlation: Values = field(default=None, metadata=_described("pair correlation", "", PAIRS))
    """The correlations between the counts of the `covariance_neurons`. They are NaN for a count that never varies."""
    readout_mean: Values = field(default=None, metadata=_described("readout's mean", "", ("row",), ANY_READOUT))
    """The mean of each row of the readout."""
    readout_covariance: Values = field(
        default=None, metadata=_described("readout's covariance", "", ("row", "other_row"), ANY_READOUT)
    )
    """The covariances between the rows of the readout."""
    choice_probability: Values = field(
        default=None, metadata=_described("choice probabilities", "", ("row",), "choice")
    )
    """For each row of the readout, the chance that it is the largest."""
    angle_rad: Values = field(default=None, metadata=_described("angle", "rad", (), "angle"))
    """The circular mean, over trials, of the angle that is read out."""
    angle_sd_rad: Values = field(default=None, metadata=_described("SD of the angle", "rad", (), "angle"))
    """The RMS distance, over trials, of the angle that is read out from its circular mean."""
    populations: dict[str, Any] = field(default_factory=dict)
    """The statistics of each population, by its name. Each is a key and an attribute, such as `rate_hz`."""
    pair: Any = None
    """The spectra and the cross-correlogram of two `neurons`, with their `frequency_hz` and `lag_ms`."""
    decision: Any = None
    """If the readout has a bound: the `probability` of each choice, the share `undecided`, and the reaction times."""
    errors: dict[str, Floats] = field(default_factory=dict)
    """The standard errors and intervals, under keys such as `rate_hz_se`."""
    warnings: tuple[str, ...] = ()
    """Notes on everything that limits the result, or that was assumed for it."""

    def __post_init__(self) -> None:
        self._set("populations", {name: _with_axes(found) for name, found in self.populations.items()})
        self._set("pair", None if self.pair is None else _with_axes(self.pair))
        self._set("decision", None if self.decision is None else NamedValues(self.decision))

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def __getattr__(self, key: str) -> Values:
        if key not in ERROR_KEYS:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {key!r}")
        return self.errors.get(key)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.errors]

    @property
    def layout(self) -> Layout:
        raise NotImplementedError

    @property
    def neurons(self) -> Indices:
        """The neuron of each entry of `rate_hz`."""
        return np.arange(0 if self.rate_hz is None else self.rate_hz.shape[-1])

    @property
    def fano_factor(self) -> Values:
        """Each neuron's count variance over its mean count. It is NaN for a silent neuron."""
        if self.count_variance is None:
            return None
        return self.count_variance / np.where(self.rate_hz > 0, self.rate_hz * self.layout.window_ms / 1000, np.nan)

    @property
    def choice(self) -> Any:
        """The row of the readout that wins most often."""
        if self.choice_probability is None or np.isnan(self.choice_probability).any():
            return None
        return np.argmax(self.choice_probability, axis=-1).tolist()

    @property
    def confidence(self) -> Any:
        """The probability that `choice` wins in one window. It is NaN if the network has several stable states."""
        return None if self.choice_probability is None else np.max(self.choice_probability, axis=-1).tolist()


STATISTICS = {
    item.name: Statistic(item.name, *item.metadata["statistic"]) for item in fields(Statistics) if item.metadata
}
ERROR_KEYS = tuple(name + suffix for name in STATISTICS for suffix in SUFFIXES[1:])

POPULATION_STATISTICS = (
    Statistic("rate_hz", "rate", "Hz"),
    Statistic("rate_sd_hz", "SD of the rates", "Hz"),
    Statistic("cv", "ISI CV"),
    Statistic("fano_factor", "Fano factor"),
    Statistic("population_fano_factor", "population Fano factor"),
)
POPULATION_CURVES = (
    Statistic("rate_quantiles_hz", "quantile of the rates", "Hz", ("quantile",)),
    Statistic("fano_factor_by_window", "Fano factor", "", ("window_ms",)),
    Statistic("population_fano_factor_by_window", "population Fano factor", "", ("window_ms",)),
    Statistic("spectrum_hz", "a neuron's spectrum", "Hz", ("frequency_hz",)),
    Statistic("population_spectrum_hz", "population spectrum", "Hz", ("frequency_hz",)),
)
"""The curves of each population in a stationary network. The values along their axes are in `axes.py`."""
MEAN_CORRELATION = Statistic("mean_correlation", "mean count correlation", "", ("other_population",))
PAIR_STATISTICS = (
    Statistic("cross_correlogram_hz2", "cross-correlogram", "Hz\u00b2", ("lag_ms",)),
    Statistic("spectrum_hz", "spectra", "Hz", ("neuron_of_pair", "frequency_hz")),
    Statistic("cross_spectrum_hz", "cross-spectrum", "Hz", ("part", "frequency_hz")),
)
DECISION_STATISTICS = (
    Statistic("probability", "share of trials", "", ("condition", "row")),
    Statistic("undecided", "share of undecided trials", "", ("condition",)),
    Statistic("time_ms", "mean reaction time", "ms", ("condition", "row")),
    Statistic("time_sd_ms", "SD of the reaction times", "ms", ("condition", "row")),
    Statistic("time_quantiles_ms", "quantile of the reaction times", "ms", ("condition", "row", "time_quantile")),
    Statistic("cumulative", "share of trials that have made the choice", "", ("condition", "row", "elapsed_ms")),
)


def _with_axes(found: Mapping[str, Any]) -> NamedValues:
    """Return the statistics with the axis values of their curves added, such as the frequencies of a spectrum."""
    used = {one.axes[-1] for one in (*POPULATION_CURVES, *PAIR_STATISTICS) if found.get(one.name) is not None}
    return NamedValues({**found, **{axis: values for axis, values in axes_by_name().items() if axis in used}})
