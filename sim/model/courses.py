"""How a cue's value changes in time. Times are counted from the cue's start."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import checks
from ..checks import Floats
from ..errors import InputError
from .part import Part, part_from

RAMP = "ramp"


@dataclass(frozen=True, kw_only=True, eq=False)
class Sine(Part):
    """The factor `offset + sin(2 pi f t)`. An `offset` of 1 keeps a rate from being cut off at 0."""

    sine_hz: float
    offset: float = 0.0

    def __post_init__(self) -> None:
        self._set("sine_hz", frequency := checks.positive("sine_hz", self.sine_hz))
        checks.require("sine_hz", frequency, frequency <= 1000, "at most 1,000")
        self._set("offset", checks.number("offset", self.offset))

    @property
    def extremes(self) -> tuple[float, float]:
        return self.offset - 1, self.offset + 1

    @property
    def shortest_ms(self) -> float:
        """The time in which the factor can change by about 1."""
        return 1000 / (2 * np.pi * self.sine_hz)

    def integral(self, time_ms: Floats) -> Floats:
        return self.offset * time_ms + self.shortest_ms * (1 - np.cos(time_ms / self.shortest_ms))


@dataclass(frozen=True, kw_only=True, eq=False)
class Table(Part):
    """A factor that is interpolated linearly between the `factors` at `times_ms`, and is constant outside them.

    With `hold` there is no interpolation: each factor holds until the next time.
    """

    times_ms: Floats
    factors: Floats
    hold: bool = False

    def __post_init__(self) -> None:
        for name in ("times_ms", "factors"):
            self._set(name, values := checks.frozen_array(name, getattr(self, name)))
            if values.ndim != 1 or not values.size:
                raise InputError(f"{name} must be a list of numbers")
        if len(self.times_ms) != len(self.factors):
            raise InputError(f"times_ms has {len(self.times_ms):,} entries, but factors has {len(self.factors):,}")
        checks.require("times_ms", self.times_ms, self.times_ms >= 0, "0 or more: they count from the cue's start")
        is_rising = np.diff(self.times_ms, prepend=-1) > 0
        checks.require("times_ms", self.times_ms, is_rising, "after the one before: the times must rise")
        self._set("hold", checks.flag("hold", self.hold))

    @property
    def extremes(self) -> tuple[float, float]:
        return float(self.factors.min()), float(self.factors.max())

    @property
    def shortest_ms(self) -> float:
        """The time in which the factor, at its steepest, changes by its own largest size. It is 0 if it jumps."""
        steepest = np.max(abs(np.diff(self.factors)) / np.diff(self.times_ms), initial=0.0)
        return np.inf if not steepest else 0.0 if self.hold else float(abs(self.factors).max() / steepest)

    def integral(self, time_ms: Floats) -> Floats:
        times_ms, factors = np.append(0.0, self.times_ms), np.append(self.factors[0], self.factors)
        lengths = np.diff(times_ms)
        slopes = np.append(np.diff(factors) * (not self.hold) / np.where(lengths > 0, lengths, 1), 0.0)
        areas = np.append(0.0, np.cumsum(lengths * (factors[:-1] + slopes[:-1] * lengths / 2)))
        piece = np.searchsorted(times_ms, time_ms, side="right") - 1
        since_ms = time_ms - times_ms[piece]
        return areas[piece] + since_ms * (factors[piece] + slopes[piece] * since_ms / 2)


Course = Sine | Table
CONSTANT = Table(times_ms=np.zeros(1), factors=np.ones(1))


def checked_course(value: Any) -> Course | str:
    """Return a user's `course` as a `Sine`, a `Table` or RAMP. A list of (time, factor) pairs stands for a `Table`."""
    if isinstance(value, Sine | Table):
        return value
    if isinstance(value, str) and value.lower() == RAMP:
        return RAMP
    if isinstance(value, Mapping):
        is_sine = any(str(key).lower().startswith(("sin", "offset")) for key in value)
        return part_from(Sine, "course", value) if is_sine else part_from(Table, "course", value)
    if not isinstance(value, str) and (pairs := checks.frozen_array("course", value)).shape[1:] == (2,):
        return part_from(Table, "course", {"times_ms": pairs[:, 0], "factors": pairs[:, 1]})
    raise InputError(
        f'course is {value!r:.60}, but must be "ramp", {{ sine_hz = 10 }} or {{ times_ms = [0, 50], factors = [0, 1] }}'
    )
