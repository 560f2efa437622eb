"""The kinds of neuron."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .. import checks
from ..checks import Floats, Indices, PerNeuron
from ..errors import InputError
from .features import Feature
from .part import Part

MEMBRANE = ("tau_m_ms", "v_rest_mv", "v_threshold_mv", "v_reset_mv", "t_ref_ms")
"""The fields of a leaky membrane. The capacitance only converts units."""


@dataclass(frozen=True, kw_only=True, eq=False)
class LIF(Part):
    """A leaky integrate-and-fire neuron. Each field is a number, or one value per neuron.

    It fires at `v_threshold_mv`, and is held at `v_reset_mv` for `t_ref_ms`. The capacitance `c_m_pf` is needed
    only for values in pA or nS.

    With `delta_t_mv` and `v_t_mv` the neuron is exponential, and `v_threshold_mv` is its cut-off. `a_ns`, `b_pa` and
    `tau_w_ms` add the adaptation of Brette and Gerstner (2005): `tau_w dw/dt = a (V - v_rest) - w`, a spike adds b to
    w, and `-w / c_m` enters dV/dt.

    Attributes:
        tau_m_ms: The membrane's time constant.
        v_rest_mv: The resting potential.
        v_threshold_mv: The threshold, or an exponential neuron's cut-off.
        v_reset_mv: The voltage after a spike.
        t_ref_ms: The refractory time.
        c_m_pf: The capacitance.
        delta_t_mv: The slope factor of the exponential term.
        v_t_mv: The voltage at which the exponential term takes over.
        a_ns: The subthreshold adaptation.
        b_pa: The adaptation current that a spike adds.
        tau_w_ms: The time constant of adaptation.
        runs_while_refractory: If true, the voltage is not held: it follows its input, but the neuron cannot fire until
            `t_ref_ms` is over. That is what a Brian2 equation without `(unless refractory)` does. It is one flag for
            all the neurons.
    """

    tau_m_ms: PerNeuron = 20.0
    v_rest_mv: PerNeuron = 0.0
    v_threshold_mv: PerNeuron = 20.0
    v_reset_mv: PerNeuron = 0.0
    t_ref_ms: PerNeuron = 5.0
    c_m_pf: PerNeuron | None = None
    delta_t_mv: PerNeuron | None = None
    v_t_mv: PerNeuron | None = None
    a_ns: PerNeuron | None = None
    b_pa: PerNeuron | None = None
    tau_w_ms: PerNeuron | None = None
    runs_while_refractory: bool | None = None

    def __post_init__(self) -> None:
        for name, value in self._values().items():
            if name in MEMBRANE or value is not None:
                self._set(name, checked_field(name, value))
        lengths = {name: len(value) for name, value in self._values().items() if isinstance(value, np.ndarray)}
        if len(set(lengths.values())) > 1:
            listed = ", ".join(f"neuron.{name} has {length}" for name, length in lengths.items())
            raise InputError(f"the neuron's lists must be equally long, but {listed}")
        checks.require("neuron.tau_m_ms", self.tau_m_ms, self.tau_m_ms > 0, "above 0")
        checks.require("neuron.t_ref_ms", self.t_ref_ms, self.t_ref_ms >= 0, "0 or more")
        for name in ("c_m_pf", "tau_w_ms"):
            if (value := getattr(self, name)) is not None:
                checks.require(f"neuron.{name}", value, value > 0, "above 0")
        if self.delta_t_mv is not None:
            checks.require("neuron.delta_t_mv", self.delta_t_mv, self.delta_t_mv >= 0, "0 or more")
        if not (below := np.less(self.v_reset_mv, self.v_threshold_mv)).all():
            threshold = np.broadcast_to(self.v_threshold_mv, below.shape).flat[np.argmin(below)]
            checks.require("neuron.v_reset_mv", self.v_reset_mv, below, f"below v_threshold_mv ({threshold:g})")

    @cached_property
    def _table(self) -> Floats:
        """The membrane parameters, with a row for each field in MEMBRANE, and one column or a column per neuron."""
        return np.array(np.broadcast_arrays(*(getattr(self, name) for name in MEMBRANE))).reshape(5, -1)

    def _of(self, neurons: Indices | slice) -> "LIF":
        """The parameters of some of the neurons."""
        return LIF(**{name: value[neurons] if np.ndim(value) else value for name, value in self._values().items()})


def checked_field(name: str, value: Any) -> PerNeuron:
    """Check one field of `LIF` by itself, before it is compared with the others, and return its value."""
    return (checks.flag if name == "runs_while_refractory" else checks.per_neuron)(f"neuron.{name}", value)


class AdEx(NamedTuple):
    """What a neuron has beyond a leaky membrane. `a` (per ms) and `b` (mV/ms) are divided by the capacitance."""

    delta_t_mv: PerNeuron
    """The slope factor of the exponential term. It is 0 where the neuron is not exponential."""
    v_t_mv: PerNeuron
    a: PerNeuron
    b: PerNeuron
    tau_w_ms: PerNeuron
    runs_on: PerNeuron
    """1 where the voltage is not held during a refractory time, and otherwise 0."""

    @classmethod
    def of(cls, neuron: LIF) -> "AdEx":
        """Return these parameters for `neuron`. Refuse a field that is given without the others that it needs."""
        runs_on = bool(neuron.runs_while_refractory and np.any(neuron.t_ref_ms))
        return cls(*_spike_onset(neuron), *_adaptation(neuron), float(runs_on))

    @property
    def is_exponential(self) -> bool:
        return bool(np.any(self.delta_t_mv))

    @property
    def adapts(self) -> bool:
        return bool(np.any(self.a) or np.any(self.b))

    @property
    def features(self) -> list[Feature]:
        has = {
            Feature.EXPONENTIAL_NEURONS: self.is_exponential,
            Feature.ADAPTATION: self.adapts,
            Feature.RUNNING_VOLTAGE: np.any(self.runs_on),
        }
        return [feature for feature, is_there in has.items() if is_there]


def _spike_onset(neuron: LIF) -> tuple[PerNeuron, PerNeuron]:
    """Return the checked `delta_t_mv` and `v_t_mv`. For leaky neurons they are 0 and the threshold."""
    if neuron.delta_t_mv is None and neuron.v_t_mv is not None:
        raise InputError(
            "neuron.v_t_mv needs delta_t_mv; the threshold of a neuron that is not exponential is v_threshold_mv"
        )
    if neuron.delta_t_mv is not None and neuron.v_t_mv is not None:
        _require_one_threshold(neuron.v_t_mv, neuron.v_threshold_mv, neuron.delta_t_mv)
    if neuron.delta_t_mv is None or not np.any(neuron.delta_t_mv):
        return 0.0, neuron.v_threshold_mv
    if neuron.v_t_mv is None:
        raise InputError("neuron.delta_t_mv needs v_t_mv, the voltage at which the exponential takes over")
    below = np.less(neuron.v_t_mv, neuron.v_threshold_mv) | np.equal(neuron.delta_t_mv, 0)
    checks.require("neuron.v_t_mv", neuron.v_t_mv, below, "below v_threshold_mv, which is the cut-off of the spike")
    return neuron.delta_t_mv, neuron.v_t_mv


def _require_one_threshold(v_t_mv: PerNeuron, v_threshold_mv: PerNeuron, delta_t_mv: PerNeuron) -> None:
    """Refuse a `v_t_mv` below the threshold where the slope factor is 0, since it is unclear where the neuron fires.

    As the slope factor goes to 0, the neuron comes to fire at `v_t_mv`, and NEST's neuron fires there at exactly 0.
    Ours would fire at `v_threshold_mv`.
    """
    if (differs := np.equal(delta_t_mv, 0) & np.less(v_t_mv, v_threshold_mv)).any():
        raise InputError(
            f"{checks.describe('neuron.v_t_mv', v_t_mv, differs)}, but with delta_t_mv = 0 the neuron is not "
            "exponential and would fire at v_threshold_mv; give v_threshold_mv that value, as NEST does with V_th"
        )


def _adaptation(neuron: LIF) -> tuple[PerNeuron, PerNeuron, PerNeuron]:
    """Return the adaptation's `a` (per ms), `b` (mV/ms) and `tau_w_ms`, with `a` and `b` divided by the capacitance."""
    a_ns, b_pa = (0.0 if value is None else value for value in (neuron.a_ns, neuron.b_pa))
    if not (np.any(a_ns) or np.any(b_pa)):
        return 0.0, 0.0, neuron.tau_m_ms
    if neuron.tau_w_ms is None or neuron.c_m_pf is None:
        missing = "tau_w_ms" if neuron.tau_w_ms is None else "c_m_pf"
        raise InputError(f"neuron.{'a_ns' if np.any(a_ns) else 'b_pa'} is adaptation, which needs {missing}")
    return a_ns / neuron.c_m_pf, b_pa / neuron.c_m_pf, neuron.tau_w_ms
