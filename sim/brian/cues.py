"""The cues of a protocol in the plain model. Each is an expression of the groups that it reaches."""

from collections.abc import Iterator

import numpy as np

from ..model import Circuit
from ..model.courses import Sine
from ..model.signals import Signal
from .group_parts import DIMENSIONS, GroupParts
from .listing import Listing, block, number, quoted


class CueWriter:
    """Adds the cues to the groups that they reach. On creation, it writes the groups that draw the cues' noise."""

    def __init__(self, listing: Listing, circuit: Circuit) -> None:
        self._listing, self._signals = listing, circuit.signals
        self._noises = {k: self._write_noise(k, one) for k, one in enumerate(circuit.signals) if one.cue.noise}

    def _write_noise(self, k: int, signal: Signal) -> str:
        listing, noise = self._listing, signal.cue.noise
        assert noise is not None
        listing.section(f"The noise of cue {k}: a normal number that is drawn again every {number(noise.every_ms)} ms")
        group = listing.create(
            listing.names.new(f"noise_of_cue_{k}"),
            "NeuronGroup",
            str(1 if noise.shared else signal.size),
            block(["z : 1", "next_draw : second"]),
            f"threshold={quoted('t + 1.5 * dt > next_draw')}",
            f"reset={quoted(f'z = randn(); next_draw += {number(noise.every_ms)} * ms')}",
        )
        listing.add(f"{group}.next_draw = time_zero + {number(signal.cue.start_ms)} * ms")
        return group

    def add_to(self, parts: GroupParts, units: slice, copies: int = 1) -> Iterator[tuple[str, Signal]]:
        """Add to `parts` each cue that reaches these `units`, and yield its variable's name and its signal.

        The group holds `copies` successive Brian2 units for each of the `units`.
        """
        for k, signal in enumerate(self._signals):
            if not signal.units.start <= units.start < signal.units.stop:
                continue
            columns = np.repeat(np.arange(units.start, units.stop) - signal.units.start, copies)
            rows = signal.rows[:, columns] if signal.rows.shape[1] > 1 else signal.rows
            if not rows.any() and not signal.noise_sd:
                continue
            name, (unit, scale) = f"cue_{k}", ("mV / ms", 1) if signal.is_mean else ("Hz", 1000)
            self._add_value(parts, f"{name}_value", scale * rows, unit)
            for end, time_ms in (("start", signal.cue.start_ms), ("stop", signal.cue.stop_ms)):
                parts.namespace[f"{name}_{end}"] = f"time_zero + {number(time_ms)} * ms - defaultclock.dt / 4"
            value = f"{name}_value{self._course(parts, name, signal)}"
            if (noise := signal.cue.noise) is not None:
                index = None if noise.shared else self._listing.array(f"{parts.name}.{name}_index", columns)
                parts.link(f"{name}_z", self._noises[k], "z", index)
                value = f"({value} + {number(scale * signal.noise_sd)} * {unit} * {name}_z)"
            parts.equations.append(
                f"{name} = int(t >= {name}_start) * int(t < {name}_stop) * {value} : {DIMENSIONS[unit]}"
            )
            yield name, signal

    def _add_value(self, parts: GroupParts, name: str, rows: np.ndarray, unit: str) -> None:
        is_uniform = not np.ptp(rows, axis=1).any()
        values, key = rows[:, 0] if is_uniform else rows, f"{parts.name}.{name}"
        if len(rows) == 1:
            parts.add_constant(name, np.atleast_1d(values[0]), unit)
        elif is_uniform:
            parts.namespace[name] = f"{self._listing.array(key, values)}[condition] * {unit}"
        else:
            parts.add_variable(name, f"{self._listing.array(key, values)}[condition] * {unit}", unit)

    def _course(self, parts: GroupParts, name: str, signal: Signal) -> str:
        """Return the code that multiplies a cue's value by its time course. It begins with " * ", or is empty."""
        if signal.cue.course is None:
            return ""
        if isinstance(course := signal.cue.time_course, Sine):
            sine = f"sin(2 * pi * {number(course.sine_hz)} * Hz * (t - {name}_start))"
            return f" * ({number(course.offset)} + {sine})" if course.offset else f" * {sine}"
        lists = (self._listing.array(f"{name}.{key}", getattr(course, key)) for key in ("times_ms", "factors"))
        parts.namespace[f"{name}_course"] = f"sampled_course({', '.join(lists)}, hold={course.hold})"
        return f" * {name}_course(t - {name}_start)"
