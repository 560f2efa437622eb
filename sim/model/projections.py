"""The synapses as a user describes them: projections between populations, or one matrix for a whole network."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .. import checks
from ..checks import Floats, Indices
from ..errors import InputError
from ..orientation import require_rows_are_targets
from ..units import unit_of_key, without_unit
from .part import Part, dense, part_from
from .plasticity import TsodyksMarkram
from .receptors import require_conductance, weight_key
from .wiring import InDegree, Probability, Rule, TotalNumber

_RULES = ("probability", "in_degree", "n_synapses")


def count_entries(matrix: Any) -> int:
    return matrix.nnz if sparse.issparse(matrix) else int(np.count_nonzero(matrix))


def _number_or_matrix(key: str, value: Any) -> Any:
    require_rows_are_targets(key, value)
    array = (checks.frozen_sparse if sparse.issparse(value) else checks.frozen_array)(key, value)
    if array.ndim not in (0, 2):
        raise InputError(f"{key} has shape {array.shape}, but must be a number or a [target, source] matrix")
    return array if array.ndim else float(array)


@dataclass(frozen=True, kw_only=True, eq=False)
class Synapses(Part):
    """The short form, for one population: `weights[post, pre]` in mV per spike, dense or SciPy sparse.

    A spike arrives after `delay_ms`. Its current decays with `tau_ms`, and with `tau_ms` 0 the voltage jumps.
    """

    weights: Any
    tau_ms: float = 0.0
    delay_ms: float = 0.0
    names: tuple[str, ...] | None = field(default=None, compare=False)
    """A name for each neuron, which labels the results."""
    generator: Mapping[str, Any] | None = field(default=None, init=False, repr=False)
    """The rule in a model file that made the weights. A copy made by `replace` has none: its weights may differ."""

    def __post_init__(self) -> None:
        key = "synapses.weights"
        require_rows_are_targets(key, weights := without_unit(key, self.weights))
        if not sparse.issparse(weights):
            weights = checks.real_array(key, weights)
        if weights.ndim != 2 or weights.shape[0] != weights.shape[1] or weights.shape[0] == 0:
            raise InputError(f"{key} has shape {weights.shape}, but must be square: [post, pre]")
        if sparse.issparse(weights):
            self._set("weights", checks.frozen_sparse(key, weights))
        else:
            checks.require_size(f"{key}, which is not sparse,", len(weights))
            self._set("weights", checks.frozen_array(key, weights))
        self._set("names", checks.neuron_names("synapses.names", self.names, weights.shape[0]))
        self._set("tau_ms", checks.non_negative("synapses.tau_ms", self.tau_ms))
        self._set("delay_ms", checks.non_negative("synapses.delay_ms", self.delay_ms))

    @property
    def n_synapses(self) -> int:
        return count_entries(self.weights)

    def dense_weights(self) -> Floats:
        checks.require_size("synapses.weights, as a dense matrix,", self.weights.shape[0])
        return dense(self.weights)


@dataclass(frozen=True, kw_only=True, eq=False)
class Projection(Part):
    """Synapses from the population or source `source` onto the population `target`, or onto each of several.

    They act through the `receptor` of that name, and without one the voltage jumps. The weight has one of four keys:
    `weight_mv`, all the voltage that a spike delivers; `psp_mv`, the peak of the PSP at rest; `weight_pa`, the peak of
    the current; or `weight_ns`, the peak of a conductance. It is either a number, with one of the rules `probability`,
    `in_degree` and `n_synapses`, or a `[target, source]` matrix, dense or SciPy sparse. In place of a rule,
    `connections` is such a matrix with the number of synapses of each pair, by which the one weight is multiplied.

    A spike arrives after `delay_ms`. Where a matrix says who is connected, `delay_ms` may be a matrix too.
    `weight_sd`, in the weight's unit, and `delay_sd_ms` are the SDs of normal spreads. These are cut off at 0, so that
    a weight keeps its sign and no delay is negative.

    With `autapses` a neuron may connect to itself, and with `multapses` a pair may be drawn twice. Both are false by
    default, except under `n_synapses`, where both are true. `short_term` is a `TsodyksMarkram`, or a dictionary of its
    fields.
    """

    source: str
    target: str | tuple[str, ...]
    receptor: str | None = None
    probability: float | None = None
    in_degree: int | None = None
    n_synapses: int | None = None
    weight_mv: Any = None
    psp_mv: Any = None
    weight_pa: Any = None
    weight_ns: Any = None
    weight_sd: float = 0.0
    delay_ms: Any = 0.0
    delay_sd_ms: float = 0.0
    autapses: bool | None = None
    multapses: bool | None = None
    short_term: TsodyksMarkram | None = None
    connections: Any = None

    def __post_init__(self) -> None:
        self._check_names()
        self._set(self.unit, without_unit(self.unit, getattr(self, self.unit)))
        self._set("weight_sd", without_unit("weight_sd", self.weight_sd, unit_of_key(self.unit)))
        for name in ("weight_sd", "delay_sd_ms"):
            self._set(name, checks.non_negative(name, getattr(self, name)))
        if self.probability is not None:
            self._set("probability", checks.share("probability", self.probability))
        for name in ("in_degree", "n_synapses"):
            if (count := getattr(self, name)) is not None:
                self._set(name, checks.count(name, count))
        self._check_weight()
        self._check_delay()
        for name in (name for name in ("autapses", "multapses") if getattr(self, name) is not None):
            self._set(name, checks.flag(name, getattr(self, name)))
            if self.rule is None:
                raise InputError(f"{name} is given, but a matrix already says who is connected")
        if self.short_term is not None:
            self._set("short_term", part_from(TsodyksMarkram, "short_term", self.short_term))

    def _check_names(self) -> None:
        checks.require_name("source", self.source)
        if self.receptor is not None:
            checks.require_name("receptor", self.receptor)
        targets = tuple(self.target) if isinstance(self.target, list | tuple) else (self.target,)
        for name in targets:
            checks.require_name("target", name)
        if not targets or len(set(targets)) < len(targets):
            raise InputError(f"target is {list(targets)}, but must name one or more populations, each once")
        self._set("target", targets if len(targets) > 1 else targets[0])

    def _check_weight(self) -> None:
        key, rules = self.unit, [name for name in (*_RULES, "connections") if getattr(self, name) is not None]
        self._set(key, _number_or_matrix(key, getattr(self, key)))
        weight = getattr(self, key)
        if self.connections is not None:
            self._set("connections", _number_or_matrix("connections", self.connections))
            if not np.ndim(self.connections) or self.connections.min() < 0:
                raise InputError("connections must be a [target, source] matrix of numbers that are 0 or more")
        if key == "weight_ns":
            require_conductance(weight)
        if len(rules) > 1:
            raise InputError(f"{' and '.join(rules)} are given together, but a projection has one rule")
        if rules and np.ndim(weight):
            raise InputError(f"{rules[0]} is given, but {key} is a matrix, which already says who is connected")
        if not rules and not np.ndim(weight):
            raise InputError(
                f"{key} is a number, so it needs probability, in_degree or n_synapses; for all to all, probability = 1"
            )
        if rules and self.weight_sd and not weight:
            raise InputError(
                f"weight_sd is {self.weight_sd:g}, but {key} is 0, and spread weights keep the sign of their mean; "
                "for weights of both signs, give a matrix"
            )

    def _check_delay(self) -> None:
        self._set("delay_ms", delay_ms := _number_or_matrix("delay_ms", without_unit("delay_ms", self.delay_ms)))
        checks.non_negative("delay_ms", delay_ms.min() if self.has_given_delays else delay_ms)
        if self.has_given_delays and (np.shape(self.weight) != delay_ms.shape or self.delay_sd_ms):
            raise InputError(
                f"delay_ms has shape {delay_ms.shape}, so it needs weights or connections of that shape, and no "
                "delay_sd_ms"
            )

    @property
    def has_given_delays(self) -> bool:
        """Whether `delay_ms` is a matrix."""
        return bool(np.ndim(self.delay_ms))

    def delays_of(self, rows: Indices, columns: Indices) -> Floats:
        """The entries of a matrix of delays."""
        return np.asarray(self.delay_ms[rows, columns]) if len(rows) else np.empty(0)

    @property
    def targets(self) -> tuple[str, ...]:
        return (self.target,) if isinstance(self.target, str) else self.target

    @property
    def unit(self) -> str:
        """The key under which the weight is given."""
        return weight_key(self)

    @cached_property
    def weight(self) -> Any:
        """The weight in its given `unit`: a number if a rule draws the synapses, and otherwise a matrix."""
        given = getattr(self, self.unit)
        return given if self.connections is None else given * self.connections

    @property
    def rule(self) -> Rule | None:
        """The rule that draws the synapses, or None if a matrix says who is connected."""
        if self.probability is not None:
            return Probability(self.probability)
        if self.in_degree is not None:
            return InDegree(self.in_degree, bool(self.multapses))
        return None if self.n_synapses is None else TotalNumber(self.n_synapses, self.multapses is not False)

    @property
    def allows_autapses(self) -> bool:
        return self.n_synapses is not None if self.autapses is None else self.autapses
