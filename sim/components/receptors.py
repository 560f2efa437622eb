"""The kinds of receptor. No other file of the simulators reads a receptor's time constants.

A receptor is a chain of low-pass filters, each of area 1, so a weight is the total voltage that a spike delivers.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ..checks import PerNeuron
from ..model import Receptor
from ..model.receptors import BLOCK_MM, BLOCK_PER_MV

_JUMP_STEP_MS = 0.1
_CURRENT_STEPS_MS = (0.05, 0.25)
"""The range of the default step that synaptic currents ask for."""


class Shares(NamedTuple):
    """Where the voltage that a receptor holds goes in one step. A receptor without a rise time has only `released`."""

    released: float
    """The share that goes from the decaying stage to the membrane."""
    handed_on: float = 0.0
    """The share that goes from the rising stage to the decaying one, and is still there at the end of the step."""
    passed_through: float = 0.0
    """The share that goes from the rising stage all the way to the membrane."""


class StepCode(NamedTuple):
    """A receptor's part of the fast integrator's step, with {k} for its channel."""

    variables: tuple[str, ...]
    """The variables that hold the mV on their way to the membrane. Spikes are added to the first."""
    constants: tuple[str, ...]
    """The fields of `Shares` that the code uses."""
    current: str
    """The expression for the mean current over this step, in mV/ms."""
    update: str


UNBLOCKED = f"(1 / (1 + block_{{k}} * vector_exp(clip(-{BLOCK_PER_MV} * v_start, -30, 30))))"
"""The share of a conductance that magnesium leaves open, in the fast integrator's step."""


@dataclass(frozen=True)
class Kernel(ABC):
    """The time course of a receptor, in ms. Each subclass is one kind."""

    jumps: ClassVar[bool] = False
    step_code: ClassVar[StepCode]

    rise: float
    decay: float
    reversal_mv: float | None = None
    """The reversal potential of a conductance."""
    magnesium_mm: float = 0.0

    @staticmethod
    def of(receptor: Receptor) -> "Kernel":
        """Return the receptor's kernel. A saturating one has no rise time here, since its `Release` holds that."""
        rise_ms = 0.0 if receptor.saturates else receptor.rise_ms
        kind = Jump if receptor.jumps else Rising if rise_ms else Decaying
        return kind(rise_ms, receptor.tau_ms, receptor.reversal_mv, receptor.magnesium_mm or 0.0)

    @property
    def conducts(self) -> bool:
        return self.reversal_mv is not None

    @property
    def mean_lag_ms(self) -> float:
        """How long the voltage of a spike takes to reach the membrane, on average."""
        return self.rise + self.decay

    @property
    def shortest_ms(self) -> float:
        """The shortest time constant of a current."""
        return self.rise or self.decay

    @property
    def resolving_step_ms(self) -> float:
        """The longest step that follows a current closely enough for it to be a neuron's only noise."""
        return self.decay / 10

    @property
    def coupling_step_ms(self) -> float:
        """The longest default step for synapses between neurons, whose spikes arrive between two steps."""
        return (
            _JUMP_STEP_MS
            if self.jumps
            else min(max(self.resolving_step_ms, _CURRENT_STEPS_MS[0]), _CURRENT_STEPS_MS[1])
        )

    def shares(self, dt_ms: float) -> Shares:
        """Return how the voltage in the filters moves on in one step of `dt_ms`, from their exact solution."""
        return Shares(-math.expm1(-dt_ms / self.decay))

    def block_at(self, v_rest_mv: PerNeuron) -> PerNeuron:
        """Return the magnesium block at rest. It is `block_{k}` in UNBLOCKED, which measures voltages from rest."""
        return self.magnesium_mm / BLOCK_MM * np.exp(-BLOCK_PER_MV * v_rest_mv)

    def constants_ms(self, name: str) -> dict[str, float]:
        """The time constants that `equations` and `on_spike` use, by their names there."""
        times = {f"tau_rise_{name}": self.rise, f"tau_decay_{name}": self.decay}
        return {key: time for key, time in times.items() if time}

    def variable(self, name: str) -> tuple[str, str]:
        """The name and the unit of a current or a conductance, divided by the capacitance."""
        return (f"g_{name}", "hertz") if self.conducts else (f"I_{name}", "volt/second")

    def membrane_term(self, name: str) -> str:
        """What the receptor adds to dv/dt in the plain model."""
        block = f" / (1 + {self.magnesium_mm:.12g} * exp(-{BLOCK_PER_MV} * v / mV) / {BLOCK_MM})"
        return f"g_{name} * (E_{name} - v){block if self.magnesium_mm else ''}" if self.conducts else f"I_{name}"

    def equations(self, name: str) -> list[str]:
        """The receptor's equations in the plain model."""
        return []

    @abstractmethod
    def on_spike(self, name: str, voltage: str, suffix: str = "") -> str:
        """The plain model's statement that delivers the expression `voltage`. In a synapse the `suffix` is "_post"."""


class Jump(Kernel):
    """The voltage jumps, unless the neuron is refractory."""

    jumps = True
    step_code = StepCode(("pending_{k}",), (), "", "v_start += pending_{k} * int(hold <= 0)\npending_{k} = 0")

    def on_spike(self, name: str, voltage: str, suffix: str = "") -> str:
        return f"v{suffix} += {voltage}"


class Decaying(Kernel):
    """A current or a conductance that begins at once, and decays exponentially."""

    step_code = StepCode(
        ("pending_{k}",),
        ("released",),
        "pending_{k} * released_{k} * (1 / step)",
        "pending_{k} = pending_{k} * (1 - released_{k})",
    )

    def equations(self, name: str) -> list[str]:
        own, unit = self.variable(name)
        return [f"d{own}/dt = -{own} / tau_decay_{name} : {unit}"]

    def on_spike(self, name: str, voltage: str, suffix: str = "") -> str:
        return f"{self.variable(name)[0]}{suffix} += {voltage} / tau_decay_{name}"


class Rising(Kernel):
    """A difference of two exponentials, or an alpha function if their time constants are equal."""

    step_code = StepCode(
        ("rising_{k}", "pending_{k}"),
        Shares._fields,
        "(pending_{k} * released_{k} + rising_{k} * passed_through_{k}) * (1 / step)",
        "pending_{k} = pending_{k} * (1 - released_{k}) + rising_{k} * handed_on_{k}\n"
        "rising_{k} = rising_{k} * (1 - handed_on_{k} - passed_through_{k})",
    )

    @property
    def resolving_step_ms(self) -> float:
        """The longest step that follows the current closely enough.

        A rise that is much shorter than the decay need not be resolved. It only postpones the current, which `shares`
        gets right.
        """
        return min(self.decay / 10, max(self.rise / 2, self.decay / 40))

    def shares(self, dt_ms: float) -> Shares:
        rises_in_step, gap = dt_ms / self.rise, (self.decay - self.rise) / self.decay
        spread_out = -math.expm1(-rises_in_step * gap) / gap if gap else rises_in_step
        handed_on = math.exp(-dt_ms / self.decay) * spread_out
        return Shares(super().shares(dt_ms).released, handed_on, -math.expm1(-rises_in_step) - handed_on)

    def equations(self, name: str) -> list[str]:
        own, unit = self.variable(name)
        return [
            f"d{own}/dt = (x_{name} - {own}) / tau_decay_{name} : {unit}",
            f"dx_{name}/dt = -x_{name} / tau_rise_{name} : {unit}",
        ]

    def on_spike(self, name: str, voltage: str, suffix: str = "") -> str:
        return f"x_{name}{suffix} += {voltage} / tau_rise_{name}"


KERNELS = {kind.__name__: kind for kind in Kernel.__subclasses__()}
