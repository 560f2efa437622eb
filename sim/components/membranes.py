"""The terms that a neuron may have beyond a leaky membrane, with their code for the fast simulator and plain Brian2."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from ..checks import PerNeuron
from ..model import Circuit, Feature
from ..model.cells import AdEx


class TermCode(NamedTuple):
    """A term's part of the fast integrator's step, in ms and mV above rest."""

    constants: tuple[str, ...]
    variable: str = ""
    opening: str = ""
    """A statement that comes before all others of the step."""
    drive: str = ""
    """What the term adds to dv/dt at the start of the step."""
    update: str = ""
    midpoint: str = ""
    """Statements that may add to `total_drive` once the step's leak is known."""
    reset: str = ""
    may_fire: str = ""
    """A condition without which the neuron does not fire."""


class PlainCode(NamedTuple):
    """A term's part of the plain model, with units."""

    term: str = ""
    """What the term adds to dv/dt."""
    equation: str = ""
    """The equation of the term's own variable. In it, {white_noise} stands for the neuron's white noise."""
    reset: str = ""


class MembraneTerm(ABC):
    """A term of the membrane equation. A neuron has the term if its parameters have the `feature`."""

    feature: ClassVar[Feature]
    step_code: ClassVar[TermCode]
    plain_code: ClassVar[PlainCode]

    @staticmethod
    @abstractmethod
    def step_constants(circuit: Circuit, dt_ms: float) -> dict[str, PerNeuron]:
        """The values of the constants of `step_code`."""

    @staticmethod
    @abstractmethod
    def plain_constants(circuit: Circuit) -> dict[str, tuple[PerNeuron, str]]:
        """The values of the constants of `plain_code`, each with its unit."""


def _adex_of(circuit: Circuit) -> AdEx:
    assert circuit.adex is not None
    return circuit.adex


class SpikeOnset(MembraneTerm):
    """The upswing of an exponential neuron. The fast integrator evaluates it at the middle of the step."""

    feature = Feature.EXPONENTIAL_NEURONS
    step_code = TermCode(
        ("delta_t", "v_t", "steepness"),
        midpoint="""
upswing = leak_rate * delta_t * vector_exp(clip((v_start - v_t) * steepness, -30, 30))
halfway = clip(v_start * (1 - leak) + 0.5 * free * (total_drive + upswing), -inf, v_threshold)
total_drive += leak_rate * delta_t * vector_exp(clip((halfway - v_t) * steepness, -30, 30))
""",
    )
    plain_code = PlainCode("delta_t / tau_m * exp((clip(v, -inf * mV, v_threshold) - v_t) / delta_t)")

    @staticmethod
    def step_constants(circuit: Circuit, dt_ms: float) -> dict[str, PerNeuron]:
        adex, v_rest_mv = _adex_of(circuit), circuit.neuron.v_rest_mv
        steepness = 1 / np.where(np.greater(adex.delta_t_mv, 0), adex.delta_t_mv, np.inf)
        return {"delta_t": adex.delta_t_mv, "steepness": steepness, "v_t": adex.v_t_mv - v_rest_mv}

    @staticmethod
    def plain_constants(circuit: Circuit) -> dict[str, tuple[PerNeuron, str]]:
        """Return the constants. Leaky neurons get a tiny slope factor and a huge `v_t`, so their term vanishes."""
        adex = _adex_of(circuit)
        v_t_mv = np.where(np.equal(adex.delta_t_mv, 0), 1e9, adex.v_t_mv)
        return {"delta_t": (np.maximum(adex.delta_t_mv, 1e-9), "mV"), "v_t": (v_t_mv, "mV")}


class Adaptation(MembraneTerm):
    """The adaptation current of Brette and Gerstner (2005), divided by the capacitance."""

    feature = Feature.ADAPTATION
    step_code = TermCode(
        ("adaptation_a", "adaptation_b", "adaptation_share"),
        variable="adaptation : 1",
        drive=" + -adaptation",
        update="adaptation += (adaptation_a * v_start - adaptation) * adaptation_share",
        reset="adaptation += adaptation_b\n",
    )
    plain_code = PlainCode(
        "-adaptation",
        "dadaptation/dt = (a * (clip(v, -inf * mV, v_threshold) - v_rest) - adaptation) / tau_w : volt/second",
        "; adaptation += b",
    )

    @staticmethod
    def step_constants(circuit: Circuit, dt_ms: float) -> dict[str, PerNeuron]:
        adex = _adex_of(circuit)
        return {"adaptation_a": adex.a, "adaptation_b": adex.b, "adaptation_share": -np.expm1(-dt_ms / adex.tau_w_ms)}

    @staticmethod
    def plain_constants(circuit: Circuit) -> dict[str, tuple[PerNeuron, str]]:
        adex = _adex_of(circuit)
        return {"a": (1000 * adex.a, "Hz"), "b": (adex.b, "mV / ms"), "tau_w": (adex.tau_w_ms, "ms")}


class RunningVoltage(MembraneTerm):
    """A voltage that is not held during the refractory time, which then only prevents spikes.

    The plain model needs no code here: it leaves `(unless refractory)` out of the membrane equation.
    """

    feature = Feature.RUNNING_VOLTAGE
    step_code = TermCode(
        ("t_barred",),
        variable="barred : 1",
        update="barred -= step",
        reset="""
waited = clip(since_crossing + barred, 0, inf) * int(t_barred > 0)
spike_time += waited
hold += waited
barred = t_barred - since_crossing + waited
""",
        may_fire="barred <= 0 or t_barred == 0",
    )
    plain_code = PlainCode()

    @staticmethod
    def step_constants(circuit: Circuit, dt_ms: float) -> dict[str, PerNeuron]:
        runs_on, t_ref_ms = _adex_of(circuit).runs_on, circuit.neuron.t_ref_ms
        return {"t_barred": runs_on * t_ref_ms, "t_ref": (1 - runs_on) * t_ref_ms}

    @staticmethod
    def plain_constants(circuit: Circuit) -> dict[str, tuple[PerNeuron, str]]:
        return {}


class ColouredNoise(MembraneTerm):
    """White noise through a low-pass filter. In the fast integrator, `colour` holds the mV still in the filter."""

    feature = Feature.COLOURED_NOISE
    step_code = TermCode(
        ("colour_kick", "colour_released"),
        variable="colour : 1",
        opening="colour += colour_kick * step_noise()",
        drive=" + colour * colour_released * (1 / step)",
        update="colour = colour * (1 - colour_released)",
    )
    plain_code = PlainCode("noise", "dnoise/dt = ({white_noise} - noise) / noise_tau : volt/second")

    @staticmethod
    def step_constants(circuit: Circuit, dt_ms: float) -> dict[str, PerNeuron]:
        released = -np.expm1(-dt_ms / np.maximum(circuit.noise_tau_ms, 1e-9))
        return {"colour_kick": (circuit.std - circuit.white_std) * np.sqrt(dt_ms), "colour_released": released}

    @staticmethod
    def plain_constants(circuit: Circuit) -> dict[str, tuple[PerNeuron, str]]:
        return {"noise_tau": (circuit.noise_tau_ms, "ms")}


TERMS = {kind.feature: kind for kind in MembraneTerm.__subclasses__()}
