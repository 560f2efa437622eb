"""Uncertainties about a remembered angle that see only one trial's spike counts, and the readout's weights."""

import numpy as np

from ....mnn.results.angles import wrap
from ....sim.checks import Floats
from ....sim.spikes import Counts

MEANINGS = {
    "spike_determinant": "determinant of the readout's covariance over the trial's windows so far (the published one)",
    "spike_wander": "RMS distance of the angle from where it was in the earlier windows since the cue",
    "spike_amplitude": "1 / length of the readout in the last window",
    "spike_path_sd": "angular SD that each window's counts imply, were they Poisson, summed along the trial's own path",
}


def window_determinant(readouts: Floats) -> Floats:
    """The determinant of the covariance over the windows of `readouts[..., window, 2]`."""
    centred = readouts - readouts.mean(axis=-2, keepdims=True)
    return np.linalg.det(np.swapaxes(centred, -1, -2) @ centred / (readouts.shape[-2] - 1))


def wander(angle: Floats, cue_windows: int) -> Floats:
    """Return the RMS distance of the last of `angle[..., window]` from the earlier ones.

    The earlier windows are taken from the last window of the cue on.
    """
    return np.sqrt(np.mean(wrap(angle[..., cue_windows - 1 : -1] - angle[..., -1:]) ** 2, axis=-1))


def uncertainties(counts: Counts, readout: Floats, cue_windows: int) -> dict[str, Floats]:
    """Return each uncertainty in `MEANINGS` for each trial. A larger value means less sure.

    `counts[trial, window, neuron]` run from time 0 to the read, and the cue lasts for the first `cue_windows`.
    """
    readouts = counts @ readout.T
    angle, length = np.arctan2(readouts[..., 1], readouts[..., 0]), np.maximum(np.linalg.norm(readouts, axis=-1), 1.0)
    products = counts @ np.array([readout[0] ** 2, readout[0] * readout[1], readout[1] ** 2]).T
    along = np.stack([np.sin(angle) ** 2, -np.sin(2 * angle), np.cos(angle) ** 2], axis=-1)
    return {
        "spike_determinant": window_determinant(readouts),
        "spike_wander": wander(angle, cue_windows),
        "spike_amplitude": 1 / length[:, -1],
        "spike_path_sd": np.sqrt(np.sum(np.vecdot(products, along) / length**2, axis=1)),
    }
