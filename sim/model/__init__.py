"""The one description of a network, which the theories and the simulator both take.

    dV = (-(V - v_rest) / tau_m + mean + I) dt + std dW

A neuron fires at threshold and is held at reset for `t_ref`. A spike of neuron j delivers
`weights[i, j]` mV to neuron i after the delay: at once, or through the decaying current I.
An event of a Poisson source always makes the voltage jump.
"""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .. import checks
from ..checks import Floats, Indices, PerNeuron
from ..errors import InputError

_MOST_CHOICES = 64
_MOST_SOURCES = 16
_HIGHEST_RATE_HZ = 1e7
_LARGEST_MADE_DENSE = 1000
"""Up to this size the dense theories, which approximate less, take at most half a minute."""
_USUAL_SUBSET = 50
_MOST_SUBSET_VALUES = 5_000_000
"""Rows times neurons: the sparse theory holds a few dozen vectors for each chosen neuron and readout row."""
_ROUNDING = 1e-6
"""How far a correlation matrix that went through a text file may be from a valid one."""


class _Part:
    """Equality by value, for frozen dataclasses that hold arrays."""

    def _values(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}  # type: ignore[arg-type]

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return all(_same(value, getattr(other, name)) for name, value in self._values().items())

    def __hash__(self) -> int:
        return hash(tuple(getattr(value, "shape", value) for value in self._values().values()))


def _same(first: Any, second: Any) -> bool:
    if first is None or isinstance(first, _Part | str | tuple):
        return first == second
    if sparse.issparse(first) and sparse.issparse(second):
        return first.shape == second.shape and (first is second or not (first != second).nnz)
    return np.shape(first) == np.shape(second) and np.array_equal(_dense(first), _dense(second))


def _dense(matrix: Any) -> Any:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@dataclass(frozen=True, kw_only=True, eq=False)
class LIF(_Part):
    """A leaky integrate-and-fire neuron. Each field is a number, or one value a neuron."""

    tau_m_ms: PerNeuron = 20.0
    v_rest_mv: PerNeuron = 0.0
    v_threshold_mv: PerNeuron = 20.0
    v_reset_mv: PerNeuron = 0.0
    t_ref_ms: PerNeuron = 5.0

    def __post_init__(self) -> None:
        for name, value in self._values().items():
            self._set(name, checks.per_neuron(f"neuron.{name}", value))
        lengths = {name: len(value) for name, value in self._values().items() if np.ndim(value)}
        if len(set(lengths.values())) > 1:
            listed = ", ".join(f"neuron.{name} has {length}" for name, length in lengths.items())
            raise InputError(f"the neuron's lists must be equally long, but {listed}")
        checks.require("neuron.tau_m_ms", self.tau_m_ms, self.tau_m_ms > 0, "above 0")
        checks.require("neuron.t_ref_ms", self.t_ref_ms, self.t_ref_ms >= 0, "0 or more")
        below = np.less(self.v_reset_mv, self.v_threshold_mv)
        threshold = np.broadcast_to(self.v_threshold_mv, below.shape).flat[np.argmin(below)]
        checks.require("neuron.v_reset_mv", self.v_reset_mv, below, f"below v_threshold_mv ({threshold:g})")

    @cached_property
    def _table(self) -> Floats:
        """Rows tau_m, rest, threshold, reset and t_ref; one column, or one a neuron."""
        return np.array(np.broadcast_arrays(*self._values().values())).reshape(5, -1)


@dataclass(frozen=True, kw_only=True, eq=False)
class Synapses(_Part):
    """`weights[post, pre]` in mV a spike, dense or SciPy sparse. With `tau_ms` 0 the voltage jumps."""

    weights: Any
    tau_ms: float = 0.0
    delay_ms: float = 0.0

    def __post_init__(self) -> None:
        key, weights = "synapses.weights", self.weights
        if not sparse.issparse(weights):
            weights = checks.real_array(key, weights)
        if weights.ndim != 2 or weights.shape[0] != weights.shape[1] or weights.shape[0] == 0:
            raise InputError(f"{key} has shape {weights.shape}, but must be square: [post, pre]")
        if sparse.issparse(weights):
            self._set("weights", checks.frozen_sparse(key, weights))
        else:
            checks.require_size(f"{key}, which is not sparse,", len(weights))
            self._set("weights", checks.frozen_array(key, weights))
        self._set("tau_ms", checks.non_negative("synapses.tau_ms", self.tau_ms))
        self._set("delay_ms", checks.non_negative("synapses.delay_ms", self.delay_ms))

    @property
    def n_synapses(self) -> int:
        return self.weights.nnz if sparse.issparse(self.weights) else int(np.count_nonzero(self.weights))

    def dense_weights(self) -> Floats:
        checks.require_size("synapses.weights, as a dense matrix,", self.weights.shape[0])
        return _dense(self.weights)


@dataclass(frozen=True, kw_only=True, eq=False)
class Poisson(_Part):
    """Random events at `rate_hz`, each a voltage jump of `weight_mv`. Each is a number, or one value a neuron.

    Every neuron has events of its own. For n inputs that each fire at r, the rate is n r.
    """

    rate_hz: PerNeuron
    weight_mv: PerNeuron

    def __post_init__(self) -> None:
        for name, value in self._values().items():
            self._set(name, checks.per_neuron(name, value))
        allowed = (self.rate_hz >= 0) & (self.rate_hz <= _HIGHEST_RATE_HZ)
        checks.require("rate_hz", self.rate_hz, allowed, f"from 0 to {_HIGHEST_RATE_HZ:,.0f}")


@dataclass(frozen=True, kw_only=True, eq=False)
class Input(_Part):
    """White-noise drive: `mean` in mV/ms and `std` in mV/sqrt(ms), each a number or one value a neuron.

    `correlation` is that of the noise of two neurons: one number for all pairs, or a matrix.
    The `poisson` sources come on top, and are independent between neurons.
    """

    mean: PerNeuron
    std: PerNeuron
    correlation: float | Floats = 0.0
    poisson: tuple[Poisson, ...] = ()

    def __post_init__(self) -> None:
        self._set("mean", checks.per_neuron("input.mean", self.mean))
        self._set("std", checks.per_neuron("input.std", self.std))
        checks.require("input.std", self.std, self.std >= 0, "0 or more")
        self._set("correlation", _checked_correlation(self.correlation))
        sources = [self.poisson] if isinstance(self.poisson, Poisson) else self.poisson
        if not isinstance(sources, list | tuple) or not all(isinstance(source, Poisson) for source in sources):
            raise InputError("input.poisson must be a Poisson object, or a list of them")
        if len(sources) > _MOST_SOURCES:
            raise InputError(f"input.poisson has {len(sources)} sources, but the limit is {_MOST_SOURCES}")
        self._set("poisson", tuple(sources))


def _checked_correlation(value: Any) -> float | Floats:
    key = "input.correlation"
    matrix = checks.frozen_array(key, value)
    if matrix.ndim == 0:
        checks.require(key, matrix, abs(matrix) <= 1, "between -1 and 1")
        return float(matrix)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{key} has shape {matrix.shape}, but must be a number or a square matrix")
    checks.require_size(key, len(matrix))
    unit = np.eye(len(matrix))
    checks.require(key, matrix, abs(matrix - 1) * unit <= _ROUNDING, "1 on the diagonal")
    checks.require(key, matrix, abs(matrix) <= 1 + _ROUNDING, "between -1 and 1")
    checks.require(key, matrix, abs(matrix - matrix.T) <= _ROUNDING, "the same as across the diagonal")
    try:
        np.linalg.cholesky(matrix + _ROUNDING * np.sqrt(len(matrix)) * unit)
    except np.linalg.LinAlgError:
        raise InputError(
            f"{key} has a negative eigenvalue, so no noise can have these correlations; "
            "it must be positive semidefinite"
        ) from None
    return matrix


@dataclass(frozen=True, kw_only=True, eq=False)
class Readout(_Part):
    """`weights[row, neuron]`, applied to the spike counts.

    Of `kind` "choice", the largest row wins. Of `kind` "angle", the two rows are a cosine and a sine.
    """

    weights: Floats
    kind: str = "choice"

    def __post_init__(self) -> None:
        checks.require_known("readout.kind", self.kind, ("choice", "angle"))
        weights: Any = self.weights
        if not sparse.issparse(weights) or weights.shape[0] <= _MOST_CHOICES:
            weights = checks.frozen_array("readout.weights", _dense(weights))
        most, rows = _MOST_CHOICES, f"one row a choice (2 to {_MOST_CHOICES}; for yes or no, add a row of zeros)"
        if self.kind == "angle":
            most, rows = 2, "two rows, for cosine and sine,"
        if weights.ndim != 2 or not 2 <= weights.shape[0] <= most:
            raise InputError(f"readout.weights has shape {weights.shape}, but needs {rows} and one column a neuron")
        self._set("weights", weights)


class LinearReadout(NamedTuple):
    """A readout as numbers: `weights[row, neuron]` over all neurons, and the bias that a window adds to each row."""

    kind: str
    weights: Floats
    offset: Floats

    def of(self, counts: Any) -> Floats:
        """`[..., row]`, from `counts[..., neuron]`."""
        return counts @ self.weights.T + self.offset


@dataclass(frozen=True, kw_only=True, eq=False)
class Cue(_Part):
    """Extra `mean` input from `start_ms` to `stop_ms`: a number, one value a neuron, or one such row a condition."""

    start_ms: float
    stop_ms: float
    mean: PerNeuron

    def __post_init__(self) -> None:
        self._set("start_ms", checks.non_negative("start_ms", self.start_ms))
        self._set("stop_ms", checks.number("stop_ms", self.stop_ms))
        checks.require("stop_ms", self.stop_ms, self.stop_ms > self.start_ms, f"after start_ms ({self.start_ms:g})")
        mean = checks.frozen_array("mean", self.mean)
        if mean.ndim > 2 or mean.size == 0:
            raise InputError(f"mean has shape {mean.shape}, but must be a number, a row, or one row a condition")
        self._set("mean", mean if mean.ndim else float(mean))


@dataclass(frozen=True, kw_only=True, eq=False)
class Protocol(_Part):
    """A trial in time. The neurons fire on their own until the synapses start, `settle_ms` before time 0.

    Counts are read in windows that end at each of `read_ms`. A delay is the time between a cue and a read.
    """

    read_ms: Floats
    cues: tuple[Cue, ...] = ()
    settle_ms: float = 0.0

    def __post_init__(self) -> None:
        self._set("settle_ms", checks.non_negative("protocol.settle_ms", self.settle_ms))
        reads = np.atleast_1d(checks.frozen_array("protocol.read_ms", self.read_ms))
        if reads.ndim > 1 or not reads.size:
            raise InputError("protocol.read_ms must be a time, or a list of times")
        checks.require("protocol.read_ms", reads, (reads > 0) & (reads <= 1e5), "above 0, and at most 100,000")
        self._set("read_ms", reads)
        if not isinstance(self.cues, list | tuple) or not all(isinstance(cue, Cue) for cue in self.cues):
            raise InputError("protocol.cues must be a list of cues")
        self._set("cues", tuple(self.cues))
        for k, cue in enumerate(self.cues):
            key, start, free = f"protocol.cues[{k}]", cue.start_ms, self.cues[k - 1].stop_ms if k else 0.0
            checks.require(f"{key}.start_ms", start, start >= free, f"{free:g} or later: cues may not overlap")
            checks.require(f"{key}.start_ms", start, start < reads.max(), f"before the last read ({reads.max():g})")
            if (rows := len(np.atleast_2d(cue.mean))) not in (1, self.n_conditions):
                raise InputError(f"{key}.mean has {rows} rows, but another cue has {self.n_conditions} conditions")

    @property
    def n_conditions(self) -> int:
        return max((len(np.atleast_2d(cue.mean)) for cue in self.cues), default=1)


@dataclass(frozen=True, kw_only=True, eq=False)
class Model(_Part):
    """A network, its input, and the window in which its spikes are counted.

    >>> pair = Model(synapses=Synapses(weights=[[0, 0], [2, 0]]), input=Input(mean=1.0, std=2.0))
    >>> pair.n_neurons
    2
    """

    synapses: Synapses
    input: Input
    neuron: LIF = field(default_factory=LIF)
    readout: Readout | None = None
    window_ms: float = 500.0
    protocol: Protocol | None = None
    """Without one, the input is constant and the network is taken in its stationary state."""
    measured_neurons: Indices | None = None
    """The neurons, in rising order, whose covariances are wanted. By default all; past 4,000 neurons, 50."""

    def __post_init__(self) -> None:
        kinds = {"synapses": Synapses, "input": Input, "neuron": LIF, "readout": Readout, "protocol": Protocol}
        parts: dict[str, Any] = {}
        for name, kind in kinds.items():
            if isinstance(part := getattr(self, name), kind):
                cues = enumerate(part.cues) if isinstance(part, Protocol) else None
                parts |= {name: part} if cues is None else {f"protocol.cues[{k}]": cue for k, cue in cues}
            elif part is not None or name not in ("readout", "protocol"):
                raise InputError(f"{name} must be a {kind.__name__} object, but is a {type(part).__name__}")
        parts |= {f"input.poisson[{k}]": source for k, source in enumerate(self.input.poisson)}
        for name, part in parts.items():
            for key, value in part._values().items():
                if isinstance(value, np.ndarray) and np.shape(value)[-1] != self.n_neurons:
                    raise InputError(
                        f"{name}.{key} has values for {np.shape(value)[-1]} neurons, "
                        f"but synapses.weights has {self.n_neurons}"
                    )
        window_ms = checks.number("measure.window_ms", self.window_ms)
        checks.require("measure.window_ms", window_ms, 0.1 <= window_ms <= 1e5, "from 0.1 to 100,000")
        self._set("window_ms", window_ms)
        if self.protocol is not None:
            reads = self.protocol.read_ms
            rule = f"a window ({window_ms:g} ms) or more after time 0 and after the read before: reads may not overlap"
            checks.require("protocol.read_ms", reads, np.diff(reads, prepend=0) >= window_ms * (1 - 1e-9), rule)
        if isinstance(self.input.correlation, float) and self.n_neurons > 1:
            lowest = -1 / (self.n_neurons - 1)
            rule = f"at least {lowest:.3g}: no noise of {self.n_neurons} neurons is less correlated in every pair"
            checks.require("input.correlation", self.input.correlation, self.input.correlation >= lowest, rule)
        if self.measured_neurons is not None:
            self._set("measured_neurons", _checked_neurons(self.measured_neurons, self.n_neurons))
        if self.n_neurons > checks.MAX_NEURONS:
            self._check_large()
        if self.stays_sparse:
            rows = len(self.covariance_neurons) + (0 if self.readout is None else len(self.readout.weights))
            if rows > (most := _MOST_SUBSET_VALUES // self.n_neurons):
                raise InputError(
                    f"measure.neurons{'' if self.readout is None else ' and the readout'} ask for the covariances of "
                    f"{rows:,} counts, but in a sparse network of {self.n_neurons:,} neurons the limit is {most:,}"
                )

    def _check_large(self) -> None:
        large = f"in a network of more than {checks.MAX_NEURONS:,} neurons"
        if self.protocol is not None:
            raise InputError(f"a protocol is not possible {large}, and synapses.weights has {self.n_neurons:,}")
        checks.require("input.correlation", self.input.correlation, self.input.correlation >= 0, f"0 or more {large}")

    @property
    def has_subset(self) -> bool:
        """Whether covariances are given for `covariance_neurons` alone, with the variances of all beside them."""
        return self.measured_neurons is not None or self.n_neurons > checks.MAX_NEURONS

    @property
    def covariance_neurons(self) -> Indices:
        """The neuron of each row of a result's `count_covariance`."""
        if self.measured_neurons is not None:
            return self.measured_neurons
        n = self.n_neurons
        return np.arange(_USUAL_SUBSET) * n // _USUAL_SUBSET if self.has_subset else np.arange(n)

    def neurons_of(self, n_columns: int) -> Indices:
        """The neuron of each column of counts, which cover either all neurons or `covariance_neurons`."""
        if n_columns not in (self.n_neurons, len(self.covariance_neurons)):
            subset = f", and measure.neurons names {len(self.covariance_neurons):,}" if self.has_subset else ""
            raise InputError(f"the counts are of {n_columns:,} neurons, but the model has {self.n_neurons:,}{subset}")
        return np.arange(n_columns) if n_columns == self.n_neurons else self.covariance_neurons

    @property
    def stays_sparse(self) -> bool:
        """Whether nothing may make an N x N matrix of this model."""
        correlation = self.input.correlation
        possible = sparse.issparse(self.synapses.weights) and isinstance(correlation, float) and correlation >= 0
        return possible and self.has_subset and self.protocol is None and self.n_neurons > _LARGEST_MADE_DENSE

    @property
    def n_neurons(self) -> int:
        return self.synapses.weights.shape[0]

    @property
    def population_slices(self) -> dict[str, slice]:
        """The neurons of each population, by name and in order."""
        return {"all": slice(0, self.n_neurons)}

    @cached_property
    def linear_readout(self) -> "LinearReadout | None":
        """The readout, over all neurons and for the model's window."""
        if self.readout is None:
            return None
        return LinearReadout(self.readout.kind, self.readout.weights, np.zeros(len(self.readout.weights)))

    def readout_of(self, kind: str) -> Floats | None:
        """The readout's weights, if there is one of that kind."""
        return self.readout.weights if self.readout is not None and self.readout.kind == kind else None

    def required_protocol(self) -> Protocol:
        """The protocol, for code that follows it under white noise."""
        if self.protocol is None:
            raise InputError("the model has no protocol")
        if self.input.poisson:
            raise InputError(
                "the theories in time do not take input.poisson; add its rate x weight to input.mean, "
                "and its rate x weight^2 to the square of input.std"
            )
        return self.protocol

    def statistics_shape(self) -> tuple[int, ...]:
        """The leading axes of every statistic: none, or with a protocol (condition, read).

        Refuses a model whose covariance matrices would be too many to hold.
        """
        shape = () if self.protocol is None else (self.protocol.n_conditions, len(self.protocol.read_ms))
        if shape and (size := int(np.prod(shape)) * self.n_neurons**2) > checks.MAX_NEURONS**2:
            raise InputError(
                f"protocol.cues and protocol.read_ms ask for {size:,} covariances (conditions x reads x neurons^2), "
                f"but the limit is {checks.MAX_NEURONS**2:,}"
            )
        return shape

    def each(self, value: PerNeuron) -> Floats:
        """`value` as a new array with one entry a neuron."""
        return np.full(self.n_neurons, value, dtype=np.float64)

    def poisson_sources(self) -> tuple[Floats, Floats]:
        """The events per ms, and their weights, each `[source, neuron]`."""
        table = np.reshape(
            [(self.each(one.rate_hz / 1000), self.each(one.weight_mv)) for one in self.input.poisson],
            (-1, 2, self.n_neurons),
        )
        return table[:, 0], table[:, 1]

    def input_correlation(self) -> Floats:
        """The N x N correlation matrix of the input noise."""
        checks.require_size("input.correlation, as a matrix,", self.n_neurons)
        matrix = np.full((self.n_neurons, self.n_neurons), self.input.correlation, dtype=np.float64)
        np.fill_diagonal(matrix, 1.0)
        return matrix


def _checked_neurons(value: Any, n_neurons: int) -> Indices:
    key = "measure.neurons"
    numbers = checks.frozen_array(key, value)
    if numbers.ndim != 1 or not numbers.size:
        raise InputError(f"{key} must be a list of neurons, such as [0, 1, 7], or a range such as {{ stop = 50 }}")
    within = (numbers >= 0) & (numbers < n_neurons) & (numbers % 1 == 0)
    checks.require(key, numbers, within, f"a whole number from 0 to {n_neurons - 1}")
    checks.require(key, numbers, np.diff(numbers, prepend=-1) > 0, "above the one before: list them in rising order")
    neurons = numbers.astype(np.int64)
    neurons.flags.writeable = False
    return neurons


def require_model(value: object) -> None:
    if not isinstance(value, Model):
        raise InputError(f"model must be a Model object, but is a {type(value).__name__}; load_model reads a file")
