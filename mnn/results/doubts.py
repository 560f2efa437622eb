"""A reason not to rely on a prediction."""

from collections.abc import Iterable
from typing import Any, Self

from .advice import ADVICE

_CURVES = {
    "rate_quantiles_hz": "rate_sd_hz",
    "fano_factor_by_window": "fano_factor",
    "spectrum_hz": "fano_factor",
    "population_fano_factor_by_window": "population_fano_factor",
    "population_spectrum_hz": "population_fano_factor",
    "mean_correlation": "population_fano_factor",
}
"""For each curve or table, the summary statistic whose doubts also apply to it."""


class Doubt(str):
    """A sentence that says why a prediction is not trusted. Its attributes say the same to a program.

    Attributes:
        code: The kind of doubt, such as `unstable`. Doubts that differ only in their numbers share a code.
        value: The figure that raised it, if there is one.
        limit: The figure up to which, or from which, the theory is trusted.
        statistics: The names of the statistics that it concerns. If it is empty, it concerns all.
        populations: The names of the populations that it concerns. If it is empty, it concerns all.

    Examples:
        >>> doubt = Doubt("strong_coupling", "The spectral radius is 1.60.", 1.6, 1.4)
        >>> doubt.code, doubt.value > doubt.limit, doubt.upper()
        ('strong_coupling', True, 'THE SPECTRAL RADIUS IS 1.60.')
    """

    code: str
    value: float | None
    limit: float | None
    statistics: tuple[str, ...]
    populations: tuple[str, ...]

    def __new__(
        cls,
        code: str,
        text: str,
        value: float | None = None,
        limit: float | None = None,
        statistics: Iterable[str] = (),
        populations: Iterable[str] = (),
    ) -> Self:
        doubt = super().__new__(cls, text)
        doubt.code, doubt.statistics, doubt.populations = code, tuple(statistics), tuple(map(str, populations))
        doubt.value, doubt.limit = (None if one is None else float(one) for one in (value, limit))
        return doubt

    def __getnewargs__(self) -> Any:
        return self.code, str(self)

    def concerns(self, statistic: str, population: str | None = None) -> bool:
        """Whether the doubt concerns a statistic of that population, or of the whole network if none is named."""
        is_named = not self.statistics or _CURVES.get(statistic, statistic) in self.statistics
        return is_named and (population is None or not self.populations or population in self.populations)

    def or_note(self, is_doubt: object) -> str:
        """Return the doubt if `is_doubt`, and otherwise a plain note, which leaves the prediction trusted."""
        return self if is_doubt else f"{self} This is only a note: by itself, it has not made the theory fail."

    def with_advice(self) -> Self:
        """The same doubt, followed by what a user can do about it."""
        if self.endswith(advice := ADVICE.get(self.code, "")):
            return self
        return type(self)(self.code, f"{self} {advice}", self.value, self.limit, self.statistics, self.populations)


def of_instability(oscillation_hz: float | None) -> Doubt:
    fate = "leave it" if oscillation_hz is None else f"oscillate, near {oscillation_hz:.3g} Hz"
    return Doubt("unstable", f"The asynchronous state is unstable: the network will {fate}.", oscillation_hz)


VARIANCES = ("count_variance", "fano_factor")
COVARIANCES = ("count_covariance", "correlation", "population_fano_factor", "readout_covariance", "pair")
DECISION = ("decision",)
READOUT = ("choice_probability", "angle_rad", "angle_sd_rad", *DECISION)
"""These four tuples name groups of statistics that are doubted together."""

TOLERANCES = {"rate_hz": 0.05, "rate_sd_hz": 0.15, "cv": 0.05, "fano_factor": 0.10, "population_fano_factor": 0.20}
"""The relative errors that `validate` allows by default.

A population's statistic is trusted if its error is expected to be within its tolerance.
"""
LEAST_RATE_HZ, LEAST_SD = 0.1, 0.2
"""Floors on the values by which errors are divided, so that values near 0 do not give huge relative errors.

A rate counts as at least `LEAST_RATE_HZ`, and the SD of the rates as at least `LEAST_SD` times their mean.
"""
