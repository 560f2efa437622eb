"""The kinds of synapse, and the units in which a weight may be given."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import checks
from ..checks import Floats, PerNeuron
from ..errors import InputError
from .cells import LIF
from .features import Feature
from .part import Part

WEIGHT_KEYS = ("weight_mv", "psp_mv", "weight_pa", "weight_ns")
BLOCK_PER_MV, BLOCK_MM = 0.062, 3.57
"""The constants of the magnesium block."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Receptor(Part):
    """The time course of a synaptic current, which decays with `tau_ms`. With `tau_ms` 0 the voltage jumps.

    With `rise_ms` above 0 the current is a difference of exponentials, or an alpha function if `rise_ms` equals
    `tau_ms`. With `reversal_mv` the time course is that of a conductance, which draws the voltage towards that value.

    An NMDA receptor has two more keys. With `saturation_per_ms`, each sender has a gate s, with
    `ds/dt = -s / tau + saturation x (1 - s)`. A spike adds 1 to x, which decays with `rise_ms`, and a weight is the
    conductance or current at s = 1. With `magnesium_mm`, the conductance is divided by
    `1 + magnesium exp(-0.062 V / mV) / 3.57` (Jahr and Stevens 1990).
    """

    tau_ms: float = 0.0
    rise_ms: float = 0.0
    reversal_mv: float | None = None
    saturation_per_ms: float | None = None
    magnesium_mm: float | None = None

    def __post_init__(self) -> None:
        self._set("tau_ms", checks.non_negative("tau_ms", self.tau_ms))
        self._set("rise_ms", checks.non_negative("rise_ms", self.rise_ms))
        checks.require("rise_ms", self.rise_ms, self.rise_ms <= self.tau_ms, f"at most tau_ms ({self.tau_ms:g})")
        if self.reversal_mv is not None:
            self._set("reversal_mv", checks.number("reversal_mv", self.reversal_mv))
            checks.require("tau_ms", self.tau_ms, self.tau_ms > 0, "above 0, since reversal_mv makes a conductance")
        if self.saturation_per_ms is not None:
            self._set("saturation_per_ms", checks.positive("saturation_per_ms", self.saturation_per_ms))
            if not self.rise_ms:
                raise InputError("saturation_per_ms needs rise_ms above 0, the time for which a spike opens the gate")
        if self.magnesium_mm is not None:
            self._set("magnesium_mm", checks.non_negative("magnesium_mm", self.magnesium_mm))
            if self.reversal_mv is None:
                raise InputError("magnesium_mm blocks a conductance, so it needs reversal_mv")

    @property
    def features(self) -> list[Feature]:
        """The features that a theory must support to handle this receptor."""
        has = {
            Feature.CONDUCTANCES: self.reversal_mv is not None,
            Feature.SATURATION: self.saturates,
            Feature.MAGNESIUM_BLOCK: self.magnesium_mm,
        }
        return [feature for feature, is_there in has.items() if is_there]

    def block_at(self, voltage_mv: PerNeuron) -> Floats:
        """Return the magnesium block at this voltage. The conductance is divided by 1 plus the result."""
        return (self.magnesium_mm or 0.0) / BLOCK_MM * np.exp(-BLOCK_PER_MV * np.asarray(voltage_mv))

    @property
    def saturates(self) -> bool:
        return self.saturation_per_ms is not None

    @property
    def jumps(self) -> bool:
        return self.tau_ms == 0


JUMP = Receptor()


def weight_key(part: Part) -> str:
    """Return the key among WEIGHT_KEYS under which a projection or a Poisson drive gives its weight."""
    given = [key for key in WEIGHT_KEYS if getattr(part, key) is not None]
    if not given:
        raise InputError("weight_mv is missing; psp_mv, weight_pa or weight_ns may stand in its place")
    if len(given) > 1:
        raise InputError(f"{' and '.join(given)} are given together, but a weight has one key")
    return given[0]


def require_conductance(weight_ns: Any) -> None:
    lowest = weight_ns if np.ndim(weight_ns) == 0 else weight_ns.min()
    checks.require("weight_ns", lowest, lowest >= 0, "0 or more: the reversal potential makes a conductance inhibit")


def receptor_named(name: str | None, receptors: Mapping[str, Receptor], key: str) -> Receptor:
    if name is None:
        return JUMP
    checks.require_defined(key, name, "receptor", receptors)
    return receptors[name]


def mv_per_unit(unit: str, receptor: Receptor, neuron: LIF, prefix: str) -> PerNeuron:
    """Return the total voltage in mV that a spike delivers to each neuron, for a weight of 1 under the key `unit`.

    For a conductance, the result is per mV of driving force (the reversal potential minus the voltage). For a
    saturating receptor, it is for a rise of the sender's gate by 1.
    """
    if unit == "weight_ns" and receptor.reversal_mv is None:
        raise InputError(f"{prefix}weight_ns is the peak of a conductance, so it needs a receptor with reversal_mv")
    if unit != "weight_ns" and receptor.reversal_mv is not None:
        raise InputError(f"{prefix}{unit} is given, but its receptor is a conductance, which takes weight_ns")
    if unit == "weight_pa" and receptor.jumps:
        raise InputError(f"{prefix}weight_pa is the peak of a current, so it needs a receptor with tau_ms above 0")
    if receptor.saturates and unit in ("weight_mv", "psp_mv"):
        raise InputError(f"{prefix}{unit} is given, but its receptor saturates; give weight_pa, the current at s = 1")
    if unit == "weight_mv" or receptor.jumps:
        return 1.0
    stages = [receptor.tau_ms] if receptor.saturates or not receptor.rise_ms else [receptor.tau_ms, receptor.rise_ms]
    if unit == "psp_mv":
        tau_m, kind = np.unique(neuron.tau_m_ms, return_inverse=True)
        return 1 / (tau_m * _peak([*stages, tau_m]))[kind.reshape(np.shape(neuron.tau_m_ms))]
    if neuron.c_m_pf is None:
        raise InputError(f"{prefix}{unit} needs the capacitance of the neurons that receive it: give neuron.c_m_pf")
    return 1 / (neuron.c_m_pf * _peak(stages)[0])


def _peak(time_constants: list[Any]) -> Floats:
    """The peak of the impulse response of one to three low-pass filters in a row, each of area 1."""
    rates = np.sort([1 / np.atleast_1d(one) for one in np.broadcast_arrays(*time_constants)], axis=0)
    if len(rates) == 1:
        return rates[0]
    # The response has one peak, which comes after the shortest time constant and before the sum of all.
    early, late = 0.5 / rates[-1], (1 / rates).sum(axis=0)
    for _ in range(60):
        third = (late / early) ** (1 / 3)
        rising = _convolution(rates, early * third) < _convolution(rates, late / third)
        early, late = np.where(rising, early * third, early), np.where(rising, late, late / third)
    return rates.prod(axis=0) * _convolution(rates, early)


def _convolution(rates: Floats, time: Floats) -> Floats:
    """The convolution of two or three decaying exponentials with rising `rates`, which may be equal."""
    gap = np.maximum(rates[-1] - rates[0], 1e-300)
    if len(rates) == 2:
        return -np.exp(-rates[0] * time) * np.expm1(-gap * time) / gap
    apart = (_convolution(rates[:2], time) - _convolution(rates[1:], time)) / gap
    return np.where(gap > 1e-6 * rates[0], apart, time**2 / 2 * np.exp(-rates.mean(axis=0) * time))
