"""A linear readout of the spike counts, and the bound at which it decides."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .. import checks
from ..checks import Floats
from ..errors import InputError
from .part import Part, dense
from .populations import require_lengths
from .protocol import Protocol

MOST_CHOICES = 1000
MOST_RACING = 32
"""The most rows that a readout with a bound may have, since each is followed through every step of every trial."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Readout(Part):
    """A linear readout of the spike counts: `weights[row, neuron] @ counts + bias_per_ms * window`.

    The counts are those of `population`, or by default of all neurons. If `kind` is "choice", the largest row wins. If
    it is "angle", the two rows are a cosine and a sine. With a bound the rows also race, from `bound_start_ms` to the
    protocol's last read, and the first to reach the bound decides.

    Attributes:
        populations: In place of `weights`, names of populations. Each gets a row, which is its mean count per neuron.
        bound: The running total, counted from `bound_start_ms`, at which a row wins.
        bound_hz: In place of `bound`, the rate over the last `bound_window_ms` at which a row wins.
        bound_start_ms: The race and the reaction time count from here. By default it is 0.
    """

    weights: Floats | Any = None
    kind: str = "choice"
    population: str | None = None
    bias_per_ms: Floats | None = None
    populations: tuple[str, ...] | None = None
    bound: float | None = None
    bound_hz: float | None = None
    bound_window_ms: float | None = None
    bound_start_ms: float | None = None

    def __post_init__(self) -> None:
        checks.require_known("readout.kind", self.kind, ("choice", "angle"))
        if self.populations is None:
            self._check_weights()
        else:
            self._check_populations()
        if self.bias_per_ms is not None:
            self._set("bias_per_ms", bias := checks.frozen_array("readout.bias_per_ms", self.bias_per_ms))
            if bias.shape != (self.n_rows,):
                raise InputError(
                    f"readout.bias_per_ms has shape {bias.shape}, but needs {self.n_rows} values, one a row"
                )
        self._check_bound()

    @property
    def n_rows(self) -> int:
        return len(self.weights if self.populations is None else self.populations)

    def _check_weights(self) -> None:
        if (weights := self.weights) is None:
            raise InputError("readout.weights is missing; readout.populations may stand in its place")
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

    def _check_populations(self) -> None:
        for key in (key for key in ("weights", "population") if getattr(self, key) is not None):
            raise InputError(f"readout.populations stands in place of readout.{key}, but both are given")
        if self.kind != "choice":
            raise InputError("readout.populations are choices, so an angle needs readout.weights")
        if not isinstance(names := self.populations, list | tuple) or len(names) < 2:
            raise InputError('readout.populations must be a list of two or more populations, such as ["A", "B"]')
        for name in names:
            checks.require_name("a name in readout.populations", name)
            if names.count(name) > 1:
                raise InputError(f"readout.populations has {name} twice")
        self._set("populations", tuple(names))

    def _check_bound(self) -> None:
        for key in (key for key in ("bound", "bound_hz", "bound_window_ms") if getattr(self, key) is not None):
            self._set(key, checks.positive(f"readout.{key}", getattr(self, key)))
        if self.bound is not None and self.bound_hz is not None:
            raise InputError("readout.bound and readout.bound_hz are two bounds, but a readout has one")
        if (self.bound_hz is None) != (self.bound_window_ms is None):
            raise InputError(
                "readout.bound_hz is a rate over the last readout.bound_window_ms, so give both or neither"
            )
        if self.bound_start_ms is not None:
            self._set("bound_start_ms", checks.non_negative("readout.bound_start_ms", self.bound_start_ms))
        if self.bound is None and self.bound_hz is None:
            if self.bound_start_ms is not None:
                raise InputError("readout.bound_start_ms needs a bound: give readout.bound or readout.bound_hz")
        elif self.kind != "choice":
            raise InputError("a bound decides between choices, so it does not apply to a readout of kind angle")
        elif self.n_rows > MOST_RACING:
            raise InputError(f"the readout has {self.n_rows:,} rows, but with a bound the limit is {MOST_RACING}")

    def _require_fit(self, populations: Mapping[str, slice], whose: str, protocol: Protocol | None) -> None:
        """Refuse a readout that does not suit its model. `whose` says in a message where the neurons are given."""
        n_neurons = max(part.stop for part in populations.values())
        for name in self.populations or ():
            checks.require_defined("a name in readout.populations", name, "population", populations)
        if (own := self.population) is not None:
            checks.require_defined("readout.population", own, "population", populations)
            n_neurons, whose = populations[own].stop - populations[own].start, f"the population {own} has"
        require_lengths("readout", {"weights": self.weights}, n_neurons, whose)
        if self.bound is None and self.bound_hz is None:
            return
        if protocol is None:
            raise InputError(
                f"readout.{'bound' if self.bound else 'bound_hz'} needs a protocol, whose last read ends the race; "
                "give protocol.read_ms"
            )
        start_ms, end_ms = self.bound_start_ms or 0.0, protocol.read_ms[-1]
        checks.require("readout.bound_start_ms", start_ms, start_ms < end_ms, f"before the last read ({end_ms:g})")

    def _over_all(
        self, populations: Mapping[str, slice], window_ms: float, protocol: Protocol | None
    ) -> "LinearReadout":
        weights = np.zeros((self.n_rows, max(part.stop for part in populations.values())))
        if self.populations is None:
            weights[:, slice(None) if self.population is None else populations[self.population]] = self.weights
        for row, name in enumerate(self.populations or ()):
            weights[row, populations[name]] = 1 / (populations[name].stop - populations[name].start)
        bias_per_ms = np.zeros(self.n_rows) if self.bias_per_ms is None else self.bias_per_ms
        level, bound = self.bound or (self.bound_hz or 0.0) * (self.bound_window_ms or 0.0) / 1000, None
        if level and protocol is not None:
            ends_ms = self.bound_start_ms or 0.0, float(protocol.read_ms[-1])
            bound = Bound(level, self.bound_window_ms, *ends_ms, bias_per_ms)
        return LinearReadout(self.kind, weights, bias_per_ms * window_ms, bound)


class Bound(NamedTuple):
    """A decision bound. A row wins when its weighted count, plus its bias over the counted time, reaches `level`."""

    level: float
    window_ms: float | None
    """The length of the sliding window that is counted, which leaves out any spikes before time 0.

    If it is None, all spikes since `start_ms` count.
    """
    start_ms: float
    end_ms: float
    bias_per_ms: Floats


class LinearReadout(NamedTuple):
    """A readout as numbers: `weights[row, neuron]` over all neurons, and the bias that a window adds to each row."""

    kind: str
    weights: Floats
    offset: Floats
    bound: Bound | None = None

    def of(self, counts: Any) -> Floats:
        """Return the readout's values `[..., row]` for `counts[..., neuron]`."""
        return counts @ self.weights.T + self.offset
