"""The cues of a protocol as numbers, with the neurons or trains that each one reaches."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from .. import checks
from ..checks import Floats
from ..errors import InputError
from .cells import LIF
from .drives import Drive, drive_of
from .inputs import Source
from .populations import Group, require_lengths
from .protocol import Cue, Protocol
from .receptors import Receptor

_MOST_DRAWS = 10_000_000
"""The most random numbers that a cue's noise may need in one trial."""


class Signal(NamedTuple):
    """A cue as numbers. Its value and `noise_sd` are in mV/ms for a mean input, and in spikes per ms for a rate."""

    cue: Cue
    units: slice
    """The neurons that it reaches, or a source's trains, which are numbered after the neurons."""
    rows: Floats
    """The value, `[condition, unit]`. Either axis has length 1 where the value is the same along it."""
    noise_sd: float
    drive: Drive | None
    """The receptor and the weights of a Poisson cue."""

    @property
    def size(self) -> int:
        return self.units.stop - self.units.start

    @property
    def is_mean(self) -> bool:
        return self.cue.mean is not None

    @property
    def is_constant(self) -> bool:
        return self.cue.course is None and self.cue.noise is None

    @property
    def highest(self) -> Floats:
        """For each unit, a value that the cue hardly ever exceeds: its peak plus five SDs of its noise."""
        highest = np.max([factor * self.rows for factor in self.cue.time_course.extremes], axis=(0, 1))
        return np.broadcast_to(highest + 5 * self.noise_sd, self.size)

    def row(self, condition: int) -> Floats:
        """The value for each of its units."""
        return np.broadcast_to(self.rows[condition % len(self.rows)], self.size)

    def over_all(self, n_neurons: int) -> Floats:
        """Return `rows` with a column for each neuron of the network. It is 0 for those that the cue does not reach."""
        rows = np.zeros((len(self.rows), n_neurons))
        rows[:, self.units] = self.rows
        return rows


def signals_of(
    protocol: Protocol | None,
    groups: Mapping[str, Group],
    sources: Mapping[str, Source],
    source_units: Mapping[str, slice],
    receptors: Mapping[str, Receptor],
) -> Iterator[Signal]:
    """Yield a `Signal` for each cue of the protocol. Refuse a cue that does not suit the model."""
    for k, cue in enumerate(() if protocol is None else protocol.cues):
        key, reached, drive = f"protocol.cues[{k}]", list(groups.values()), None
        units, whose = slice(0, reached[-1].neurons.stop), "the model has"
        if cue.source is not None:
            checks.require_defined(f"{key}.source", cue.source, "source", sources)
            if sources[cue.source].spikes is not None:
                raise InputError(f"{key}.source is {cue.source}, which has given spikes and no rate to add to")
            units, whose = source_units[cue.source], f"the source {cue.source} has"
        elif cue.population is not None:
            checks.require_defined(f"{key}.population", cue.population, "population", groups)
            reached, whose = [groups[cue.population]], f"the population {cue.population} has"
            units = reached[0].neurons
        size, scale, rows = units.stop - units.start, 1 if cue.mean is not None else 1e-3, np.atleast_2d(cue.value)
        if np.shape(cue.value)[1:] != (1,):
            require_lengths(key, {cue.value_key: cue.value}, size, whose)
        if cue.poisson is not None:
            require_lengths(f"{key}.poisson", cue.poisson._values() | {"rate_hz": None}, size, whose)
            drive = drive_of(cue.poisson, _membranes(reached), receptors, f"{key}.poisson.")
        if cue.noise is not None and (n_draws := cue.n_draws * (1 if cue.noise.shared else size)) > _MOST_DRAWS:
            raise InputError(f"{key}.noise needs {n_draws:,} numbers in a trial, but the limit is {_MOST_DRAWS:,}")
        yield Signal(cue, units, rows * scale, 0.0 if cue.noise is None else cue.noise.sd * scale, drive)


def _membranes(groups: list[Group]) -> LIF:
    """Return the `tau_m_ms` and `c_m_pf` of all these populations' neurons, which convert a weight to mV."""
    values: dict[str, Any] = {
        key: np.concatenate([np.full(group.size, getattr(group.neuron, key)) for group in groups])
        for key in ("tau_m_ms", "c_m_pf")
        if all(getattr(group.neuron, key) is not None for group in groups)
    }
    return groups[0].neuron if len(groups) == 1 else LIF(**values)
