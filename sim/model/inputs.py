"""What drives a network from outside: white noise, Poisson events of each neuron's own, and shared Poisson sources."""

from collections.abc import Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np

from .. import checks
from ..checks import Floats, PerNeuron
from ..errors import InputError
from .part import Part, part_from
from .receptors import require_conductance, weight_key

_MOST_DRIVES = 16
_HIGHEST_RATE_HZ = 1e7
HIGHEST_SOURCE_RATE_HZ = 1e5
"""The limit on the rate of a source's train. Each spike is delivered on its own, so the cost grows with the rate."""
_ROUNDING = 1e-6
"""How far a correlation matrix that went through a text file may be from a valid one."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Poisson(Part):
    """Random events at `rate_hz`. Every neuron has events of its own: for n inputs that fire at r, the rate is n r.

    An event passes through the `receptor` of that name, and without one the voltage jumps. Its size is one of
    `weight_mv`, `psp_mv`, `weight_pa` and `weight_ns`, as in a `Projection`. Rate and size are each a number, or one
    value per neuron. In a cue the rate may also have one row for each condition.
    """

    rate_hz: PerNeuron
    weight_mv: PerNeuron | None = None
    psp_mv: PerNeuron | None = None
    weight_pa: PerNeuron | None = None
    weight_ns: PerNeuron | None = None
    receptor: str | None = None

    def __post_init__(self) -> None:
        self._set("rate_hz", checks.per_condition("rate_hz", self.rate_hz))
        self._set(key := weight_key(self), checks.per_neuron(key, getattr(self, key)))
        _require_rate(self.rate_hz, _HIGHEST_RATE_HZ)
        if self.weight_ns is not None:
            require_conductance(self.weight_ns)
        if self.receptor is not None:
            checks.require_name("receptor", self.receptor)


@dataclass(frozen=True, kw_only=True, eq=False)
class SpikeTimes(Part):
    """Given spikes: the train `neuron[k]`, counted from 0, fires at `time_ms[k]`, counted from a trial's time 0."""

    neuron: Floats
    time_ms: Floats

    def __post_init__(self) -> None:
        for name in ("neuron", "time_ms"):
            self._set(name, values := checks.frozen_array(name, getattr(self, name)))
            if values.ndim != 1:
                raise InputError(f"{name} must be a list with one entry for each spike")
            checks.require(name, values, values >= 0, "0 or more")
        checks.require("neuron", self.neuron, self.neuron % 1 == 0, "a whole number")
        if len(self.neuron) != len(self.time_ms):
            raise InputError(f"neuron has {len(self.neuron):,} entries, but time_ms has {len(self.time_ms):,}")


@dataclass(frozen=True, kw_only=True, eq=False)
class Source(Part):
    """`size` spike trains, which all their targets share.

    Attributes:
        size: The number of trains.
        rate_hz: The rate of independent Poisson trains: a number, or one value per train.
        spikes: In place of `rate_hz`, spikes that are the same in every trial: the path of a spike file, a `Spikes`
            object, or a dictionary of the lists `neuron` and `time_ms`.
    """

    size: int
    rate_hz: PerNeuron | None = None
    spikes: Any = None

    def __post_init__(self) -> None:
        self._set("size", checks.whole_number("size", self.size, 1))
        if self.spikes is not None:
            self._check_spikes()
            return
        if self.rate_hz is None:
            raise InputError("rate_hz is missing; spikes may stand in its place")
        self._set("rate_hz", rate_hz := checks.per_neuron("rate_hz", self.rate_hz))
        _require_rate(rate_hz, HIGHEST_SOURCE_RATE_HZ)
        if np.ndim(rate_hz) and np.size(rate_hz) != self.size:
            raise InputError(f"rate_hz has {np.size(rate_hz)} values, but size is {self.size}")

    def _check_spikes(self) -> None:
        if self.rate_hz is not None:
            raise InputError("spikes stands in place of rate_hz, but both are given")
        if isinstance(given := self.spikes, Mapping | SpikeTimes):
            spikes = part_from(SpikeTimes, "spikes", given)
        else:  # The readers of other programs' spikes in turn depend on the model.
            with checks.prefixed("spikes: "):
                spikes = resolve_name("spikemoments.validation.recordings.as_source:spike_times")(given, self.size)
        checks.require("spikes.neuron", spikes.neuron, spikes.neuron < self.size, f"below size ({self.size})")
        self._set("spikes", spikes)

    @property
    def poisson_rate(self) -> PerNeuron:
        """The rate of the trains in spikes per ms. It is 0 if the spikes are given."""
        return 0.0 if self.rate_hz is None else self.rate_hz / 1000


def _require_rate(rate_hz: PerNeuron, highest: float) -> None:
    checks.require("rate_hz", rate_hz, (rate_hz >= 0) & (rate_hz <= highest), f"from 0 to {highest:,.0f}")


@dataclass(frozen=True, kw_only=True, eq=False)
class Input(Part):
    """White-noise drive: `mean` in mV/ms and `std` in mV/sqrt(ms), each a number or one value per neuron.

    `correlation` is that of the noise of two neurons: one number for all pairs, or a matrix.
    With `noise_tau_ms` the noise is coloured: it has that correlation time, and the same power at frequency 0.
    The `poisson` drives are added to the noise, and are independent between neurons.
    """

    mean: PerNeuron = 0.0
    std: PerNeuron = 0.0
    correlation: float | Floats = 0.0
    poisson: tuple[Poisson, ...] = ()
    noise_tau_ms: float = 0.0

    def __post_init__(self) -> None:
        self._set("mean", checks.per_neuron("input.mean", self.mean))
        self._set("std", checks.per_neuron("input.std", self.std))
        checks.require("input.std", self.std, self.std >= 0, "0 or more")
        self._set("correlation", checked_correlation(self.correlation))
        drives = [self.poisson] if isinstance(self.poisson, Poisson) else self.poisson
        if not isinstance(drives, list | tuple) or not all(isinstance(drive, Poisson) for drive in drives):
            raise InputError("input.poisson must be a Poisson object, or a list of them")
        if len(drives) > _MOST_DRIVES:
            raise InputError(f"input.poisson has {len(drives)} drives, but the limit is {_MOST_DRIVES}")
        for k, drive in enumerate(drives):
            checks.per_neuron(f"input.poisson[{k}].rate_hz", drive.rate_hz)
        self._set("poisson", tuple(drives))
        self._set("noise_tau_ms", checks.non_negative("input.noise_tau_ms", self.noise_tau_ms))


def checked_correlation(value: Any) -> float | Floats:
    if isinstance(value, float) and abs(value) <= 1:
        return float(value)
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
