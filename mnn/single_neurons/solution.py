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
        """Build the moments from the `covariance` of the sums in `outputs_of(circuit)`.

        `variance` has the count variance of each neuron, and `summed` that of each population's summed count.
        """
        n = len(np.asarray(circuit.subset))
        return cls(covariance[:n, :n], None if circuit.readout is None else covariance[n:, n:], variance, summed)


class Solution(NamedTuple):
    """A stationary state that a theory has found, with its second moments and its status."""

    connectivity: Connectivity
    feedback: Feedback
    point: FixedPoint
    moments: SecondMoments
    converged: bool
    residual: float
    stable: bool
    doubts: tuple[Doubt, ...] = ()
    uncorrected: Feedback | None = None
    """The feedback without the corrections that hold only in this state, or None if `feedback` has none."""
    correction: float = 0.0
    """The RMS change that the corrections for coloured input made to the rates, over their mean."""
    equivalents: "Correction | None" = None
    """The last of the corrections for coloured input, which gives each neuron's equivalent neuron."""
    numerical_error: dict[str, float] | None = None
    reduced: "Reduced | None" = None
    radius: float | None = None
    """The spectral radius of the effective connectivity diag(gain) W, if the solver found it on the way."""
    is_only_state: bool = False
    """True if it is known that there is no other fixed point."""


class Reduced(NamedTuple):
    """A small circuit with one neuron of each class, whose solution was expanded to that of the whole network."""

    circuit: Circuit
    solution: Any
    classes: Indices
    connectivity: Connectivity
    """The connectivity of the whole network, valid only for vectors that are constant within each class."""
    eigenvalues: Any
    """The outermost eigenvalues of diag(gain) W."""


def outputs_of(circuit: Circuit) -> Floats:
    """Return the weights `[output, neuron]` of the sums of counts whose covariances are wanted.

    There is a row for each neuron of the measured subset, followed by the readout's rows.
    """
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
