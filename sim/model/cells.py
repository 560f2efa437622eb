"""The kinds of neuron."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .. import checks
from ..checks import Floats, Indices, PerNeuron
from ..errors import InputError
from .part import Part

MEMBRANE = ("tau_m_ms", "v_rest_mv", "v_threshold_mv", "v_reset_mv", "t_ref_ms")
"""The fields that the dynamics depend on. The capacitance only converts units."""


@dataclass(frozen=True, kw_only=True, eq=False)
class LIF(Part):
    """A leaky integrate-and-fire neuron. Each field is a number, or one value a neuron.

    It fires at `v_threshold_mv`, and is held at `v_reset_mv` for `t_ref_ms`. The capacitance `c_m_pf` is needed
    only for weights in pA.
    """

    tau_m_ms: PerNeuron = 20.0
    v_rest_mv: PerNeuron = 0.0
    v_threshold_mv: PerNeuron = 20.0
    v_reset_mv: PerNeuron = 0.0
    t_ref_ms: PerNeuron = 5.0
    c_m_pf: PerNeuron | None = None

    def __post_init__(self) -> None:
        for name, value in self._values().items():
            if name in MEMBRANE or value is not None:
                self._set(name, checks.per_neuron(f"neuron.{name}", value))
        lengths = {name: len(value) for name, value in self._values().items() if isinstance(value, np.ndarray)}
        if len(set(lengths.values())) > 1:
            listed = ", ".join(f"neuron.{name} has {length}" for name, length in lengths.items())
            raise InputError(f"the neuron's lists must be equally long, but {listed}")
        checks.require("neuron.tau_m_ms", self.tau_m_ms, self.tau_m_ms > 0, "above 0")
        checks.require("neuron.t_ref_ms", self.t_ref_ms, self.t_ref_ms >= 0, "0 or more")
        if self.c_m_pf is not None:
            checks.require("neuron.c_m_pf", self.c_m_pf, self.c_m_pf > 0, "above 0")
        if not (below := np.less(self.v_reset_mv, self.v_threshold_mv)).all():
            threshold = np.broadcast_to(self.v_threshold_mv, below.shape).flat[np.argmin(below)]
            checks.require("neuron.v_reset_mv", self.v_reset_mv, below, f"below v_threshold_mv ({threshold:g})")

    @cached_property
    def _table(self) -> Floats:
        """A row for each of MEMBRANE; one column, or one a neuron."""
        return np.array(np.broadcast_arrays(*(getattr(self, name) for name in MEMBRANE))).reshape(5, -1)

    def _of(self, neurons: Indices | slice) -> "LIF":
        """The parameters of some of the neurons."""
        return LIF(**{name: value[neurons] if np.ndim(value) else value for name, value in self._values().items()})
