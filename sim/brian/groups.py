"""A population as a NeuronGroup, whose equations are composed of its membrane's and those of its receptors."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..burn_in import OPENING_MS
from ..checks import Floats
from ..components.membranes import TERMS
from ..components.receptors import Kernel
from ..model import Circuit
from ..model.cells import AdEx
from ..white_noise import NoiseFactors
from .listing import Listing, block, dictionary, number, quoted

_DIMENSIONS = {
    "": "1",
    "ms": "second",
    "Hz": "hertz",
    "mV": "volt",
    "mV / ms": "volt/second",
    "mV / ms**0.5": "volt/second**0.5",
}
_EQUATION_WIDTH = 80
_MEAN_OVERSHOOT = 0.5826
"""A Gaussian random walk passes a distant level by this many SDs of one step, on average: -zeta(1/2) / sqrt(2 pi)."""
SHARED_NOISE = "shared_noise"
"""The variable of a population to which the shared noise factors are summed."""


class Current(NamedTuple):
    """A receptor, with the word that the names of its variables end in."""

    word: str
    kernel: Kernel

    @property
    def constants(self) -> dict[str, str]:
        return {name: f"{number(time)} * ms" for name, time in self.kernel.constants_ms(self.word).items()}

    @property
    def weight_unit(self) -> str:
        """A conductance's weight is the integral of g / c_m, which is a plain number."""
        return "" if self.kernel.conducts else "mV"


class PopulationWriter:
    """Writes one population. `currents` has the receptors that reach it, by name."""

    def __init__(
        self, listing: Listing, circuit: Circuit, neurons: slice, name: str, currents: Mapping[str, Current]
    ) -> None:
        self._listing, self._circuit, self._neurons, self._name, self._currents = (
            listing,
            circuit,
            neurons,
            name,
            currents,
        )
        self._size = neurons.stop - neurons.start
        self._terms = ["(v_rest - v) / tau_m"]
        self._equations: list[str] = []
        self._namespace: dict[str, str] = {}
        self._per_neuron: dict[str, str] = {}

    def write(self, noise: NoiseFactors) -> str:
        """Returns the group's variable."""
        self._add_membrane()
        self._add_currents()
        reset = self._add_further_terms()
        self._add_cues()
        noisy = self._add_noise(noise)
        level, hold = self._add_step_correction() if noisy else ("v_threshold", "t_ref")
        threshold = self._threshold(level)
        drives = self._drives()
        group = self._listing.create(
            self._name,
            "NeuronGroup",
            str(self._size),
            block([*self._membrane_equation(), *self._equations]),
            f"threshold={quoted(threshold)}",
            f"reset={quoted(reset)}",
            f"refractory={quoted(hold)}",
            # Brian2's "exact" gives NaN where two time constants are equal.
            'method="euler"' if noisy else 'method="rk2"',
            f"namespace={dictionary(self._namespace)}",
        )
        for name, values in self._per_neuron.items():
            self._listing.add(f"{group}.{name} = {values}")
        self._listing.add(f'{group}.v = "v_reset + rand() * (v_threshold - v_reset)"')
        for when, statements in drives.items():
            self._listing.call(f"{group}.run_regularly", block(statements), f"when={quoted(when)}")
        return group

    def _membrane_equation(self) -> list[str]:
        lines = [f"dv/dt = {self._terms[0]}"]
        for term in self._terms[1:]:
            if len(lines[-1]) + len(term) > _EQUATION_WIDTH:
                lines.append("       ")
            lines[-1] += f" - {term[1:]}" if term.startswith("-") else f" + {term}"
        return [*lines[:-1], f"{lines[-1]} : volt (unless refractory)"]

    def _constant(self, name: str, of_all: float | Floats, unit: str) -> None:
        """A number of the group's namespace if its neurons share it, and otherwise a variable."""
        values = self._circuit.each(of_all)[self._neurons]
        code = self._listing.quantity(f"{self._name}.{name}", values, unit)
        if np.ptp(values):
            self._equations.append(f"{name} : {_DIMENSIONS[unit]} (constant)")
            self._per_neuron[name] = code
        else:
            self._namespace[name] = code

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
        self._equations[:0] = [line for one in self._currents.values() for line in one.kernel.equations(one.word)]
        for current in self._currents.values():
            self._namespace |= current.constants
            if (reversal_mv := current.kernel.reversal_mv) is not None:
                self._namespace[f"E_{current.word}"] = f"{number(reversal_mv)} * mV"

    def _add_further_terms(self) -> str:
        """Returns the reset."""
        reset = "v = v_reset"
        if (adex := self._circuit.adex) is None:
            return reset
        for feature in AdEx(*(self._circuit.each(values)[self._neurons] for values in adex)).features:
            for name, (values, unit) in TERMS[feature].plain_constants(adex).items():
                self._constant(name, values, unit)
            code = TERMS[feature].plain_code
            self._terms.append(code.term)
            self._equations[:0] = [code.equation] if code.equation else []
            reset += code.reset
        return reset

    def _add_step_correction(self) -> tuple[str, str]:
        """Returns the voltage at which a neuron under white noise fires, and the time for which it is held."""
        self._namespace["step_correction"] = "int(step_correction)"
        self._equations.append(f"threshold_shift = step_correction * {_MEAN_OVERSHOOT} * sigma * sqrt(dt) : volt")
        return "v_threshold - threshold_shift", "t_ref + step_correction * dt"

    def _threshold(self, level: str) -> str:
        """With a start rate, the neurons are also made to fire at random at first."""
        if not self._circuit.start_rate:
            return f"v >= {level}"
        self._namespace |= {
            "t_start": f"{number(OPENING_MS)} * ms",
            "start_rate": f"{number(1000 * self._circuit.start_rate)} * Hz",
        }
        return f"v >= {level} or rand() < start_rate * dt * (1 - t / t_start)"

    def _add_cues(self) -> None:
        """Each cue is a TimedArray with three rows as long as the cue: before it, during it and after it."""
        if (protocol := self._circuit.protocol) is None:
            return
        for k, cue in enumerate(protocol.cues):
            means = np.broadcast_to(cue.mean, (protocol.n_conditions, self._circuit.n_neurons))[:, self._neurons]
            if means.any():
                length = cue.stop_ms - cue.start_ms
                rows = f"np.outer([0, 1, 0], {self._listing.array(f'{self._name}.cue_{k}', means)}[condition])"
                self._namespace[f"cue_{k}"] = f"TimedArray({rows} * mV / ms, dt={number(length)} * ms)"
                self._namespace[f"t_cue_{k}"] = f"time_zero + ({number(cue.start_ms)} - {number(length)}) * ms"
                self._terms.append(f"cue_{k}(t - t_cue_{k}, i)")

    def _add_noise(self, noise: NoiseFactors) -> bool:
        """Returns whether there is any."""
        if not self._circuit.std[self._neurons].any():
            return False
        self._constant("sigma", self._circuit.std, "mV / ms**0.5")
        if not noise.loadings[:, self._neurons].any():
            self._terms.append("sigma * xi")
            return True
        self._constant("private_share", noise.private, "")
        self._terms.append(f"sigma * private_share * xi + sigma * {SHARED_NOISE}")
        self._equations.append(f"{SHARED_NOISE} : second**-0.5")
        return True

    def _drives(self) -> dict[str, list[str]]:
        """The statements by their place in Brian2's schedule. Unlike PoissonInput, they count exactly at any rate."""
        statements: dict[str, list[str]] = {}
        for k, drive in enumerate(one for one in self._circuit.drives if one.rate[self._neurons].any()):
            self._constant(f"drive_rate_{k}", 1000 * drive.rate, "Hz")
            kernel = Kernel.of(drive.receptor)
            self._constant(f"drive_weight_{k}", drive.weight_mv, Current("", kernel).weight_unit)
            voltage = f"poisson(drive_rate_{k} * dt) * drive_weight_{k}"
            word = "" if drive.receptor_name is None else self._currents[drive.receptor_name].word
            when = "before_thresholds" if kernel.jumps else "start"
            statements.setdefault(when, []).append(kernel.on_spike(word, voltage))
        return statements
