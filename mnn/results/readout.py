"""A readout's fields of a Prediction, from the moments of the counts."""

from typing import Any

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Circuit, LinearReadout
from . import angles
from .confidence import choice_probabilities, wins


def _angle_fields(spread: angles.AngleSpread) -> dict[str, Any]:
    return {"angle_rad": spread.mean, "angle_sd_rad": spread.sd, "angle_interval_rad": spread.interval}


def readout_fields(circuit: Circuit, rate_hz: Floats, count_covariance: Floats) -> dict[str, Any]:
    """The readout's statistics, from the covariances of all neurons."""
    if circuit.readout is None:
        return {}
    weights = circuit.readout.weights
    return gaussian_readout(circuit, rate_hz, weights @ count_covariance @ weights.T)


def gaussian_readout(circuit: Circuit, rate_hz: Floats, covariance: Floats) -> dict[str, Any]:
    """The readout's statistics from its own covariance, if it is taken as Gaussian."""
    if circuit.readout is None:
        return {}
    return moment_readout(circuit.readout, circuit.readout.of(rate_hz * circuit.window_ms / 1000), covariance)


def moment_readout(readout: LinearReadout, mean: Floats, covariance: Floats) -> dict[str, Any]:
    """Return the readout's statistics from its own mean and covariance, taking it as Gaussian."""
    fields = {"readout_mean": mean, "readout_covariance": covariance}
    if readout.kind == "angle":
        return fields | _angle_fields(angles.spread_of_gaussian(mean, covariance))
    probability = [choice_probabilities(mean[at], covariance[at]) for at in np.ndindex(mean.shape[:-1])]
    return fields | {"choice_probability": np.reshape(probability, mean.shape)}


def sampled_readout(readout: LinearReadout, values: Floats) -> dict[str, Any]:
    """The choices or the angle of sampled `values[..., row, path]`."""
    if readout.kind == "angle":
        return _angle_fields(angles.spread_of_samples(angles.angle_of(values)))
    return {"choice_probability": wins(values.swapaxes(-1, -2)).mean(axis=-2)}


def without_confidence(fields: dict[str, Any]) -> dict[str, Any]:
    """Return the fields with the choice probabilities and the angle set to NaN, for a network with several states.

    The state that a trial reaches decides its choice or angle. The readout's moments stay, as those of one state.
    """
    names = ("choice_probability", "angle_rad", "angle_sd_rad", "angle_interval_rad")
    return fields | {name: np.nan * fields[name] for name in names if name in fields}
