"""A linear readout of the spike counts."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .. import checks
from ..checks import Floats
from ..errors import InputError
from .part import Part, dense

MOST_CHOICES = 1000


@dataclass(frozen=True, kw_only=True, eq=False)
class Readout(Part):
    """`weights[row, neuron] @ counts + bias_per_ms * window`, over the neurons of `population`, or by default all.

    Of `kind` "choice", the largest row wins. Of `kind` "angle", the two rows are a cosine and a sine.
    """

    weights: Floats
    kind: str = "choice"
    population: str | None = None
    bias_per_ms: Floats | None = None

    def __post_init__(self) -> None:
        checks.require_known("readout.kind", self.kind, ("choice", "angle"))
        weights: Any = self.weights
        if not sparse.issparse(weights) or weights.shape[0] <= MOST_CHOICES:
            weights = checks.frozen_array("readout.weights", dense(weights))
        most, rows = MOST_CHOICES, f"one row a choice (2 to {MOST_CHOICES:,}; for yes or no, add a row of zeros)"
        if self.kind == "angle":
            most, rows = 2, "two rows, for cosine and sine,"
        if weights.ndim != 2 or not 2 <= weights.shape[0] <= most:
            raise InputError(f"readout.weights has shape {weights.shape}, but needs {rows} and one column a neuron")
        self._set("weights", weights)
        if self.population is not None:
            checks.require_name("readout.population", self.population)
        if self.bias_per_ms is not None:
            self._set("bias_per_ms", bias := checks.frozen_array("readout.bias_per_ms", self.bias_per_ms))
            if bias.shape != (len(weights),):
                raise InputError(
                    f"readout.bias_per_ms has shape {bias.shape}, but needs {len(weights)} values, one a row"
                )

    def _over_all(self, neurons: slice, n_neurons: int, window_ms: float) -> "LinearReadout":
        weights = np.pad(self.weights, ((0, 0), (neurons.start, n_neurons - neurons.stop)))
        offset = np.zeros(len(weights)) if self.bias_per_ms is None else self.bias_per_ms * window_ms
        return LinearReadout(self.kind, weights, offset)


class LinearReadout(NamedTuple):
    """A readout as numbers: `weights[row, neuron]` over all neurons, and the bias that a window adds to each row."""

    kind: str
    weights: Floats
    offset: Floats

    def of(self, counts: Any) -> Floats:
        """`[..., row]`, from `counts[..., neuron]`."""
        return counts @ self.weights.T + self.offset
