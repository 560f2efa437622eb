"""What a theory expects of a trial that starts at rest, and whose spikes are counted from 0 to each read."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...sim.checks import Floats
from .confidence import quick_choice_probabilities
from .doubts import Doubt
from .prediction import Prediction


class Counts(NamedTuple):
    """The moments of the counts up to one read. `mean` and `variance` have one value for each neuron."""

    mean: Floats
    variance: Floats
    readout_covariance: Floats | None


class FromRest(NamedTuple):
    """The predicted counts, readout and choices of a trial that starts at rest.

    The first axis of each array is the read. A field is None if the model has no readout that gives it.
    """

    count_mean: Floats
    count_variance: Floats
    readout_mean: Floats | None
    readout_covariance: Floats | None
    choice_probability: Floats | None
    status: str
    doubts: tuple[Doubt, ...]

    @classmethod
    def of(cls, reads: Sequence[Counts], read_ms: Sequence[float], stationary: Prediction) -> "FromRest":
        """Collect the counts of all reads, and add the readout. The status and the doubts are those of `stationary`."""
        count, variance = np.array([one.mean for one in reads]), np.array([one.variance for one in reads])
        mean = covariance = probability = None
        if (readout := stationary.model.linear_readout) is not None:
            mean = count @ readout.weights.T + np.outer(read_ms, readout.offset / stationary.model.window_ms)
            covariance = np.array([one.readout_covariance for one in reads])
            if readout.kind == "choice":
                probability = np.array(list(map(quick_choice_probabilities, mean, covariance)))
        return cls(count, variance, mean, covariance, probability, stationary.status, stationary.doubts)


def as_if_stationary(predictions: Sequence[Prediction], read_ms: Sequence[float]) -> FromRest:
    """Predict a trial from rest as if the network were in its stationary state throughout.

    Each read has a prediction, whose moments are scaled from its window to the time of that read.
    """
    reads = []
    for one, time_ms in zip(predictions, read_ms, strict=True):
        windows = time_ms / one.model.window_ms
        covariance = None if one.readout_covariance is None else one.readout_covariance * windows
        reads.append(Counts(one.rate_hz * time_ms / 1000, one.count_variance * windows, covariance))
    return FromRest.of(reads, read_ms, predictions[-1])
