"""What a sender's spike releases. Each kind has its numbers for the fast simulator, and its code for the plain one.

The state belongs to the sender, since all its synapses of one kind see the same spikes.
"""

import math
from dataclasses import astuple, dataclass
from typing import ClassVar

from ..model import Pathway


@dataclass(frozen=True)
class Release:
    """Every spike releases the amount 1. The subclasses are the other kinds."""

    code: ClassVar[int] = 0
    """The number of this kind of release in outlets.h and outlets.py."""
    is_gradual: ClassVar[bool] = False
    """Whether a gate opens for a while after each spike. The plain model then sums the gates `s` into the target."""
    start: ClassVar[dict[str, str]] = {}
    """The variables of the plain model that do not start at 0."""

    @staticmethod
    def of(pathway: Pathway) -> "Release":
        if (receptor := pathway.receptor).saturation_per_ms is not None:
            return Saturating(receptor.saturation_per_ms, receptor.rise_ms, receptor.tau_ms)
        if (rule := pathway.short_term) is not None:
            return Plastic(rule.u, rule.tau_rec_ms, rule.tau_facil_ms)
        return Release()

    @property
    def numbers(self) -> tuple[float, ...]:
        """The numbers that describe this release to the fast simulator: its `code`, and then its fields."""
        return self.code, *astuple(self)

    @property
    def has_state(self) -> bool:
        return type(self) is not Release

    @property
    def memory_ms(self) -> float:
        """The slowest time constant of its state."""
        return 0.0

    @property
    def shortest_ms(self) -> float:
        """The shortest time that the plain model's steps must resolve."""
        return math.inf

    def constants(self) -> dict[str, tuple[float, str]]:
        """Return the constants that `equations` and `on_spike` use, each with its unit."""
        return {}

    def equations(self) -> list[str]:
        """The variables of a synapse in the plain model."""
        return []

    def on_spike(self, awake: str) -> list[str]:
        """Return the statements that the plain model runs at a spike, which may set `amount`.

        `awake` is code that is put before each change of the state. It is empty, or a factor with its `*` that is 0 for
        as long as the state must stay at rest.
        """
        return []


@dataclass(frozen=True)
class Plastic(Release):
    """The synapse of Tsodyks and Markram."""

    code = 1
    start: ClassVar[dict[str, str]] = {"x": "1"}

    u: float
    recovery: float
    facilitation: float

    @property
    def memory_ms(self) -> float:
        return max(self.recovery, self.facilitation)

    def constants(self) -> dict[str, tuple[float, str]]:
        times = {"tau_rec": self.recovery, "tau_facil": self.facilitation}
        return {"U": (self.u, "")} | {name: (time, "ms") for name, time in times.items() if time}

    def equations(self) -> list[str]:
        return [
            "dx/dt = (1 - x) / tau_rec : 1 (event-driven)" if self.recovery else "x : 1 (constant)",
            "du/dt = -u / tau_facil : 1 (event-driven)" if self.facilitation else "u : 1 (constant)",
        ]

    def on_spike(self, awake: str) -> list[str]:
        return [
            "amount = (u + U * (1 - u)) * x",
            *([f"x -= {awake}amount"] if self.recovery else []),
            *([f"u += {awake}U * (1 - u)"] if self.facilitation else []),
        ]


@dataclass(frozen=True)
class Saturating(Release):
    """The gate of an NMDA receptor. In each step, the fast simulator delivers the gate's rise to a decaying current."""

    code = 2
    is_gradual = True

    saturation: float
    rise: float
    decay: float

    @property
    def shortest_ms(self) -> float:
        return min(self.rise, 1 / self.saturation)

    def constants(self) -> dict[str, tuple[float, str]]:
        return {"alpha": (1000 * self.saturation, "Hz"), "tau_rise": (self.rise, "ms"), "tau_decay": (self.decay, "ms")}

    def equations(self) -> list[str]:
        return [
            "ds/dt = -s / tau_decay + alpha * x * (1 - s) : 1 (clock-driven)",
            "dx/dt = -x / tau_rise : 1 (clock-driven)",
        ]

    def on_spike(self, awake: str) -> list[str]:
        return [f"x += {awake}1"]
