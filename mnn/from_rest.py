"""What a theory expects of a trial that starts at rest, and whose spikes are counted from 0 to each read."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..sim.checks import Floats
from ..sim.model import Model
from .choice import chosen_theory
from .dynamics.feedforward_onset import Counts, counts_until
from .inputs.connectivity import Connectivity
from .numerics.threads import blas_threads_for
from .prediction import predict_quietly
from .results.confidence import quick_choice_probabilities
from .results.prediction import PartialPrediction, Prediction
from .results.trust import assessed
from .stationary.layered import Layered
from .stationary.methods import Exact
from .stationary.solution import Request
from .stationary.solver import fields_of

_LOWEST_CV = 0.3
"""Of the spectra from which the stand-ins are found. The counts themselves keep their regularity."""
_NO_ONSET = (
    "Only a dense feedforward network is followed from rest. This is taken as stationary: early reads may be far off."
)


class FromRest(NamedTuple):
    """The arrays have the reads on a first axis. What the model's readout does not give is None."""

    count_mean: Floats
    count_variance: Floats
    readout_mean: Floats | None
    readout_covariance: Floats | None
    choice_probability: Floats | None
    status: str
    doubts: tuple[str, ...]


def predict_from_rest(model: Model, theory: str, read_ms: Sequence[float]) -> FromRest:
    """`response` follows the onset of a feedforward network. Otherwise the stationary state stands for the trial."""
    chosen_theory(model, theory)  # refuses what the theory cannot take
    circuit, connectivity = model.circuit, Connectivity(model.circuit)
    prediction: PartialPrediction
    if theory != "response":
        stationary = prediction = predict_quietly(model, theory)
        reads, doubts = [_scaled(stationary, time_ms) for time_ms in read_ms], prediction.doubts
    elif connectivity.layers is None:
        windows = [predict_quietly(replace(model, window_ms=time_ms), theory) for time_ms in read_ms]
        reads, prediction = [_scaled(one, one.model.window_ms) for one in windows], windows[-1]
        doubts = (*prediction.doubts, _NO_ONSET)
    else:
        with blas_threads_for(model.n_neurons):
            layered = Layered(Exact(circuit, connectivity), _LOWEST_CV)
            solution = layered.passes.solution(*layered.corrected(), stable=True)
            reads = [counts_until(circuit, solution, time_ms) for time_ms in read_ms]
            request = Request(theory, "spectrum", only="rates")
            fields, findings = fields_of(circuit, request, circuit.each(0.0), solution)
            prediction = assessed(PartialPrediction(model=model, theory=theory, warnings=(), **fields), findings)
        doubts = prediction.doubts

    count, variance = np.array([one.mean for one in reads]), np.array([one.variance for one in reads])
    mean = covariance = probability = None
    if (readout := circuit.readout) is not None:
        mean = count @ readout.weights.T + np.outer(read_ms, readout.offset / model.window_ms)
        covariance = np.array([one.readout_covariance for one in reads])
        if readout.kind == "choice":
            probability = np.array(list(map(quick_choice_probabilities, mean, covariance)))
    return FromRest(count, variance, mean, covariance, probability, prediction.status, doubts)


def _scaled(prediction: Prediction, time_ms: float) -> Counts:
    windows, covariance = time_ms / prediction.model.window_ms, prediction.readout_covariance
    count = prediction.rate_hz * time_ms / 1000
    return Counts(count, prediction.count_variance * windows, None if covariance is None else covariance * windows)
