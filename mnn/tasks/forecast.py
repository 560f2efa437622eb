"""What a theory expects of each trial, were it run as spikes: its readout, its answer, and a confidence."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.model import Model
from ..classic import in_time as classic_course
from ..classic.theory import Classic
from ..numerics.threads import blas_threads_for, map_in_order
from ..registry import theory_named
from ..response.in_time.langevin import Langevin
from ..response.theory import Response
from ..results.angles import angle_of, wrap
from .network import TaskNetwork, equally_long
from .trials import TOLERANCE_RAD, Trials

_STEP_MS = 10.0
"""A tenth of the synapses' time constant."""
_GAUSSIAN_DRAWS = 512


class Forecast(NamedTuple):
    """What a theory expects of each trial. `mean[trial, 2]` and `covariance[trial, 2, 2]` are the readout's moments."""

    mean: Floats
    covariance: Floats
    usual_rad: Floats
    """The usual answer: the centre of the largest cluster, of radius 36 degrees, among the sampled answers."""
    confidence: Floats
    """The chance of an answer within 36 degrees of the usual one. It does not depend on which answer is right."""
    accuracy: Floats
    """The chance of the right answer."""
    spread_rad: Floats
    """The RMS distance of the answers from the usual one. It ranks the trials whose confidence rounds to 1, too."""


def usual_answer(angles: Floats) -> tuple[float, float]:
    """The centre of the largest cluster of sampled answers, and the share of them that it holds."""
    near = np.cos(angles[:64, None] - angles) > np.cos(TOLERANCE_RAD)
    centre = float(np.angle(np.exp(1j * angles[near[near.sum(axis=1).argmax()]]).sum()))
    return centre, float(np.mean(abs(wrap(angles - centre)) < TOLERANCE_RAD))


def _sampled(langevin: Langevin, readout: Floats, n_paths: int, seed: int, condition: int) -> tuple[Floats, ...]:
    """Return the mean, the covariance and the samples `[2, path]` of one trial's readout, from sampled paths.

    Near a tie the paths split between two answers, which no linearisation can show.
    """
    readouts = langevin.run(condition, readout, n_paths, seed).outputs[0]
    return readouts.mean(axis=1), np.cov(readouts), readouts


def _gaussian(model: Model, readout: Floats, correlated: bool, draws: Floats, condition: int) -> tuple[Floats, ...]:
    timeline = classic_course.timeline_of(model.circuit)
    spikes, counts, _ = classic_course.follow(timeline, condition, correlated)
    mean, covariance = readout @ (timeline.in_read[0] @ spikes), readout @ counts[0] @ readout.T
    values, vectors = np.linalg.eigh(covariance)
    return mean, covariance, mean[:, None] + vectors * np.sqrt(np.maximum(values, 0)) @ draws


def forecast(
    network: TaskNetwork, trials: Trials, theory: str = "response", *, n_paths: int = 64, seed: int = 0
) -> Forecast:
    """Predict each trial's readout, usual answer, confidence and accuracy, without simulating spikes.

    `response` samples `n_paths` paths of each trial. In `classic` and `variance` the readout is Gaussian.
    """
    n, readout, rng = network.model.n_neurons, network.readout, np.random.default_rng(seed)
    found = Forecast(np.empty((len(trials), 2)), np.empty((len(trials), 2, 2)), *np.empty((4, len(trials))))
    if not isinstance(chosen_theory := theory_named(theory), Classic | Response):
        raise InputError(f"the {theory} theory cannot follow a task's trials")
    draws = rng.standard_normal((2, _GAUSSIAN_DRAWS))
    with blas_threads_for(n):
        for chosen in equally_long(trials):
            model = network.model_for(trials[chosen])
            if not isinstance(chosen_theory, Classic):
                follow = partial(
                    _sampled, Langevin(model.circuit, _STEP_MS), readout, n_paths, int(rng.integers(2**31))
                )
            else:
                follow = partial(_gaussian, model, readout, chosen_theory.is_correlated, draws)
            for k, (mean, covariance, readouts) in zip(chosen, map_in_order(follow, len(chosen), n), strict=True):
                angles = angle_of(readouts)
                found.mean[k], found.covariance[k] = mean, covariance
                found.usual_rad[k], found.confidence[k] = usual_answer(angles)
                found.spread_rad[k] = np.sqrt(np.mean(wrap(angles - found.usual_rad[k]) ** 2))
                found.accuracy[k] = trials[[k]].correct(angles).mean()
    return found
