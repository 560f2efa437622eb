"""What each stationary theory returns."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...sim.checks import Floats, Indices
from ...sim.model import Circuit
from ..inputs.connectivity import Connectivity
from ..results.doubts import Doubt
from .fixed_point import Feedback, FixedPoint

if TYPE_CHECKING:
    from ..response.network import Correction


class SecondMoments(NamedTuple):
    """The second moments of the counts in the window, as in a Prediction. What was not asked for may be None."""

    count_covariance: Floats | None = None
    readout_covariance: Floats | None = None
    count_variance: Floats | None = None
    population_variance: Floats | None = None
    pair: dict[str, Any] | None = None

    @classmethod
    def of_all(cls, circuit: Circuit, covariance: Floats) -> "SecondMoments":
        """The moments that follow from the covariances of all neurons."""
        if circuit.readout is None:
            return cls(covariance)
        return cls(covariance, circuit.readout.weights @ covariance @ circuit.readout.weights.T)

    @classmethod
    def of_outputs(cls, circuit: Circuit, covariance: Floats, variance: Floats, summed: Floats) -> "SecondMoments":
        """The moments that follow from the covariance of `outputs_of` the circuit, and the variances of the
        neurons and the populations.
        """
        n = len(np.asarray(circuit.subset))
        return cls(covariance[:n, :n], None if circuit.readout is None else covariance[n:, n:], variance, summed)


class Solution(NamedTuple):
    connectivity: Connectivity
    feedback: Feedback
    point: FixedPoint
    moments: SecondMoments
    converged: bool
    residual: float
    stable: bool
    doubts: tuple[Doubt, ...] = ()
    uncorrected: Feedback | None = None
    """The feedback without what belongs to this state alone, if `feedback` has any of that."""
    correction: float = 0.0
    """The RMS change that the corrections for coloured input made to the rates, over their mean."""
    equivalents: "Correction | None" = None
    """The last of those corrections."""
    numerical_error: dict[str, float] | None = None
    reduced: "Reduced | None" = None
    radius: float | None = None
    """The spectral radius of K, if it was found on the way."""
    is_only_state: bool = False
    """True if it is known that there is no other fixed point."""


class Reduced(NamedTuple):
    """The circuit of one neuron of each class, from whose solution that of the whole came."""

    circuit: Circuit
    solution: Any
    classes: Indices
    connectivity: Connectivity
    """That of the whole, for vectors with one value in each class."""
    eigenvalues: Any
    """The outer ones of diag(gain) W."""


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
    """The second moments of counts that are not correlated."""
    if not is_sparse:
        return SecondMoments.of_all(circuit, np.diag(variance))
    outputs = outputs_of(circuit)
    return SecondMoments.of_outputs(
        circuit, (outputs * variance) @ outputs.T, variance, population_sums(circuit) @ variance
    )
