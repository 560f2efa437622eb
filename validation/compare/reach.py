"""Estimates how many windows a pass needs.

Only a prediction that is about right can pass, so the estimate can use the predicted moments.
"""

from typing import NamedTuple

import numpy as np

from ...mnn.results.prediction import Prediction
from .evidence import FEWEST_WINDOWS
from .tolerances import Tolerances

_QUANTILE = 3.0
"""With the many analyses of a default budget, a check's bounds lie about this many standard errors from its value."""
_MEDIAN_NOISE = 0.674
"""The median size of a normal error, in standard errors."""
_SAFETY = 3.0
"""The estimates are rough, so only a plan that falls short by this factor is given up."""
_SILENT_COUNT = 1e-12


class Needs(NamedTuple):
    """What a verdict needs, in windows of each condition and read."""

    for_spikes: float
    """The windows needed to collect enough spikes, even if the prediction has no error at all."""
    for_variances: float
    """The windows needed to measure the variance of a Gaussian count. Counts of only 0 and 1 may need fewer."""

    @property
    def windows(self) -> float:
        return max(self.for_spikes, self.for_variances, FEWEST_WINDOWS)

    def fires_too_rarely_for(self, n_windows: int) -> bool:
        return self.for_spikes > max(_SAFETY * n_windows, self.for_variances)

    def exceed(self, n_windows: int) -> bool:
        """Whether a plan of `n_windows` is clearly too short for a pass."""
        return n_windows < FEWEST_WINDOWS or self.windows > _SAFETY * n_windows


def _precision(tolerances: Tolerances) -> float:
    """Return one over the squared relative standard error that a measured variance may have, if its check is to pass.

    That squared error is 2 / windows for a Gaussian count, and 1 / spikes for rare spikes.
    """
    return float(((_QUANTILE + _MEDIAN_NOISE) / np.log1p(tolerances.variance)) ** 2)


def least_needs(tolerances: Tolerances) -> Needs:
    """What any network needs for a verdict, however fast it fires."""
    return Needs(0.0, 2 * _precision(tolerances))


def needs_of(prediction: Prediction, tolerances: Tolerances) -> Needs:
    if prediction.count_variance is None:
        return Needs(0.0, 0.0)
    count = np.maximum(prediction.rate_hz * prediction.model.window_ms / 1000, _SILENT_COUNT)
    for_rates = _QUANTILE**2 * prediction.count_variance.max() / count.size / (tolerances.rate * count.mean()) ** 2
    return least_needs(tolerances)._replace(for_spikes=float(max(for_rates, _precision(tolerances) / count.max())))
