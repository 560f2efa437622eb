"""What each stationary theory returns."""

from typing import NamedTuple

import numpy as np

from ...sim.checks import Floats
from ...sim.model import Circuit
from ..inputs.connectivity import Connectivity
from .fixed_point import Feedback, FixedPoint


class SecondMoments(NamedTuple):
    """Of the counts in the window. A dense solver gives the covariances of all neurons, from which the rest follows."""

    covariance: Floats
    """From a sparse solver, that of `outputs_of` the circuit."""
    variance: Floats | None = None
    """Of every neuron."""
    population_variance: Floats | None = None
    """Of each population's summed count."""


class Solution(NamedTuple):
    connectivity: Connectivity
    feedback: Feedback
    point: FixedPoint
    moments: SecondMoments
    converged: bool
    residual: float
    stable: bool
    doubts: tuple[str, ...] = ()
    uncorrected: Feedback | None = None
    """The feedback without what belongs to this state alone, if `feedback` has any of that."""
    correction: float = 0.0
    """The RMS change that the corrections for coloured input made to the rates, over their mean."""


def outputs_of(circuit: Circuit) -> Floats:
    """The weights of the counts whose covariances are wanted: a row for each chosen neuron, then the readout's."""
    chosen = np.equal.outer(np.asarray(circuit.subset), np.arange(circuit.n_neurons)).astype(np.float64)
    return chosen if circuit.readout is None else np.vstack([chosen, circuit.readout.weights])


def population_sums(circuit: Circuit) -> Floats:
    """`[population, neuron]`: the weights of each population's summed count."""
    sums = np.zeros((len(circuit.populations), circuit.n_neurons))
    for row, neurons in zip(sums, circuit.populations.values(), strict=True):
        row[neurons] = 1
    return sums


def independent(circuit: Circuit, variance: Floats, is_sparse: bool) -> SecondMoments:
    """Of counts that are not correlated."""
    if not is_sparse:
        return SecondMoments(np.diag(variance))
    outputs = outputs_of(circuit)
    return SecondMoments((outputs * variance) @ outputs.T, variance, population_sums(circuit) @ variance)
