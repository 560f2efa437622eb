"""A population as a NeuronGroup, whose equations are composed of its membrane's and those of its receptors."""

from collections.abc import Mapping
from typing import NamedTuple

from ..burn_in import OPENING_MS
from ..checks import Floats
from ..components.membranes import TERMS
from ..components.receptors import Kernel
from ..model import Circuit, Feature
from ..model.drives import Drive
from ..white_noise import MEAN_OVERSHOOT, NoiseFactors
from .cues import CueWriter
from .group_parts import GroupParts
from .listing import block, dictionary, number, quoted

_EQUATION_WIDTH = 80
SHARED_NOISE = "shared_noise"
"""The variable of a population to which the shared noise factors are summed."""


class Current(NamedTuple):
    """A receptor in the plain model. `word` is the suffix of its variables' names."""

    word: str
    kernel: Kernel
    saturates: bool = False
    """Whether the receptor saturates. It then has no differential equation, but sums its senders' weighted gates."""

    @property
    def constants(self) -> dict[str, str]:
        return {name: f"{number(time)} * ms" for name, time in self.kernel.constants_ms(self.word).items()}

    @property
    def weight_unit(self) -> str:
        """The unit of a weight: mV, or none for a conductance, whose weight is the time integral of g / c_m."""
        return "" if self.kernel.conducts else "mV"

    def deliver_regularly(self, parts: GroupParts, voltage: str) -> None:
        """Make the group receive the expression `voltage` through this receptor in every time step."""
        if self.kernel.jumps:  # Brian2's NumPy target needs an array to add to the neurons that are not refractory
            statements = [f"jump = {voltage}", self.kernel.on_spike(self.word, "jump")]
            parts.regular.setdefault("before_thresholds", []).extend(statements)
        else:
            parts.regular.setdefault("start", []).append(self.kernel.on_spike(self.word, voltage))


class PopulationWriter:
    """Writes one population as a NeuronGroup. `currents` has the receptors that reach it, by name.

    `parts` must already hold the variables that the population's synapses need.
    """

    def __init__(self, parts: GroupParts, circuit: Circuit, neurons: slice, currents: Mapping[str, Current]) -> None:
        self._parts, self._circuit, self._neurons, self._currents = parts, circuit, neurons, currents
        self._terms = ["(v_rest - v) / tau_m"]
        self._equations, self._namespace = parts.equations, parts.namespace

    def write(self, noise: NoiseFactors, cues: CueWriter) -> str:
        """Write the group, and return the name of the Python variable that holds it."""
        listing, white_noise = self._parts.listing, self._add_noise(noise)
        self._add_membrane()
        self._add_currents()
        reset = self._add_further_terms(white_noise)
        self._add_cues(cues)
        level, hold = "v_threshold", "t_ref"
        if self._circuit.white_std[self._neurons].any():
            self._terms.append(white_noise)
            level, hold = self._add_step_correction()
        threshold = self._threshold(level)
        self._add_drives()
        group = listing.create(
            self._parts.name,
            "NeuronGroup",
            str(self._neurons.stop - self._neurons.start),
            block([*self._membrane_equation(), *self._equations]),
            f"threshold={quoted(threshold)}",
            f"reset={quoted(reset)}",
            f"refractory={quoted(hold)}",
            # Brian2's "exact" gives NaN where two time constants are equal.
            'method="euler"' if white_noise else 'method="rk2"',
            f"namespace={dictionary(self._namespace)}",
        )
        self._parts.write_assignments(group)
        listing.add(f'{group}.v = "v_reset + rand() * (v_threshold - v_reset)"')
        for when, statements in self._parts.regular.items():
            listing.call(f"{group}.run_regularly", block(statements), f"when={quoted(when)}")
        return group

    def _membrane_equation(self) -> list[str]:
        lines = [f"dv/dt = {self._terms[0]}"]
        for term in self._terms[1:]:
            if len(lines[-1]) + len(term) > _EQUATION_WIDTH:
                lines.append("       ")
            lines[-1] += f" - {term[1:]}" if term.startswith("-") else f" + {term}"
        is_held = Feature.RUNNING_VOLTAGE not in self._circuit.membrane_features(self._neurons)
        return [*lines[:-1], f"{lines[-1]} : volt{' (unless refractory)' * is_held}"]

    def _constant(self, name: str, of_all: float | Floats, unit: str) -> None:
        self._parts.add_constant(name, self._circuit.each(of_all)[self._neurons], unit)

    def _add_membrane(self) -> None:
        neuron = self._circuit.neuron
        self._constant("tau_m", neuron.tau_m_ms, "ms")
        self._constant("v_rest", neuron.v_rest_mv, "mV")
        self._constant("v_threshold", neuron.v_threshold_mv, "mV")
        self._constant("v_reset", neuron.v_reset_mv, "mV")
        self._constant("t_ref", neuron.t_ref_ms, "ms")
        if self._circuit.mean[self._neurons].any():
            self._constant("mu", self._circuit.mean, "mV / ms")
            self._terms.append("mu")

    def _add_currents(self) -> None:
        self._terms += [current.kernel.membrane_term(current.word) for current in self._currents.values()]
        for current in self._currents.values():
            if not current.saturates:
                self._equations[:0] = current.kernel.equations(current.word)
                self._namespace |= current.constants
            if (reversal_mv := current.kernel.reversal_mv) is not None:
                self._namespace[f"E_{current.word}"] = f"{number(reversal_mv)} * mV"

    def _add_further_terms(self, white_noise: str) -> str:
        """Add the terms beyond a leaky membrane, such as adaptation, and return the code of the reset."""
        reset = "v = v_reset"
        for feature in self._circuit.membrane_features(self._neurons):
            for name, (values, unit) in TERMS[feature].plain_constants(self._circuit).items():
                self._constant(name, values, unit)
            code = TERMS[feature].plain_code
            self._terms += [code.term] if code.term else []
            self._equations[:0] = [code.equation.format(white_noise=white_noise)] if code.equation else []
            reset += code.reset
        return reset

    def _add_step_correction(self) -> tuple[str, str]:
        """Correct for the threshold crossings that Euler steps miss under white noise.

        Return the expressions for the lowered threshold and for the lengthened refractory time.
        """
        self._namespace["step_correction"] = "int(step_correction)"
        self._equations.append(f"threshold_shift = step_correction * {MEAN_OVERSHOOT} * sigma * sqrt(dt) : volt")
        return "v_threshold - threshold_shift", "t_ref + step_correction * dt"

    def _threshold(self, level: str) -> str:
        """Return the condition for a spike. With a start rate, the neurons also fire at random at first."""
        if not self._circuit.start_rate:
            return f"v >= {level}"
        self._namespace |= {
            "t_start": f"{number(OPENING_MS)} * ms",
            "start_rate": f"{number(1000 * self._circuit.start_rate)} * Hz",
        }
        return f"v >= {level} or rand() < start_rate * dt * (1 - t / t_start)"

    def _add_cues(self, cues: CueWriter) -> None:
        for name, signal in cues.add_to(self._parts, self._neurons):
            if signal.drive is None:
                self._terms.append(name)
            else:
                weight_mv = self._circuit.each(0.0)
                weight_mv[signal.units] = signal.drive.weight_mv
                rate = f"clip({name}, 0 * Hz, inf * Hz)"
                self._add_events(signal.drive._replace(weight_mv=weight_mv), rate, f"{name}_weight")

    def _add_noise(self, noise: NoiseFactors) -> str:
        """Add the variables of the white noise, and return its expression, which is empty if there is no noise."""
        if not self._circuit.std[self._neurons].any():
            return ""
        self._constant("sigma", self._circuit.std, "mV / ms**0.5")
        if not noise.loadings[:, self._neurons].any():
            return "sigma * xi"
        self._constant("private_share", noise.private, "")
        self._equations.append(f"{SHARED_NOISE} : second**-0.5")
        return f"sigma * private_share * xi + sigma * {SHARED_NOISE}"

    def _add_drives(self) -> None:
        for k, drive in enumerate(one for one in self._circuit.drives if one.rate[self._neurons].any()):
            self._constant(f"drive_rate_{k}", 1000 * drive.rate, "Hz")
            self._add_events(drive, f"drive_rate_{k}", f"drive_weight_{k}")

    def _add_events(self, drive: Drive, rate: str, weight: str) -> None:
        """Add Poisson events to every step. Unlike Brian2's PoissonInput, this gives exact counts at any rate."""
        current = Current("", Kernel.of(drive.receptor))
        if drive.receptor_name is not None:
            current = self._currents[drive.receptor_name]
        self._constant(weight, drive.weight_mv, current.weight_unit)
        current.deliver_regularly(self._parts, f"poisson({rate} * dt) * {weight}")
