"""A source as a Brian2 group.

A Brian2 unit fires at most once per step, so one train may be the sum of several successive units.
"""

import math

import numpy as np

from .. import checks
from ..errors import InputError
from ..model import Circuit
from .cues import CueWriter
from .group_parts import GroupParts
from .listing import block, dictionary, quoted

_MOST_SPIKES_A_STEP = 0.02
"""The highest probability with which a Poisson unit may fire in one step.

A unit fires at most once per step, which lowers the variance of its count by this share.
"""


def step_for_one_unit_ms(circuit: Circuit, source: str) -> float:
    """Return the longest step at which one Brian2 unit can carry a whole train, as a synapse with a state needs."""
    if (given := circuit.given_spikes.get(source)) is None:
        return _MOST_SPIKES_A_STEP / max(_highest_rate(circuit, source), 1e-300)
    order = np.lexsort((given.time_ms, given.neuron))
    return float(np.diff(given.time_ms[order])[np.diff(given.neuron[order]) == 0].min(initial=np.inf)) / 2


def _highest_rate(circuit: Circuit, source: str) -> float:
    units = circuit.sources[source]
    return float(circuit.highest_source_rate[units.start - circuit.n_neurons : units.stop - circuit.n_neurons].max())


def write_source(
    parts: GroupParts, circuit: Circuit, source: str, cues: CueWriter, step_ms: float, n_synapses: int
) -> tuple[str, int]:
    """Write a source's group. Return its Python variable, and the number of Brian2 units that make up each train."""
    listing, units = parts.listing, circuit.sources[source]
    size, given = units.stop - units.start, circuit.given_spikes.get(source)
    if given is None:
        copies = max(math.ceil(_highest_rate(circuit, source) * step_ms / _MOST_SPIKES_A_STEP - 1e-9), 1)
    else:
        order = np.lexsort((given.time_ms, given.neuron))
        train, time_ms = given.neuron[order].astype(np.int32), given.time_ms[order]
        place = time_ms + train * (time_ms.max(initial=0) + 4 * step_ms)
        copies = int((np.searchsorted(place, place + 1.5 * step_ms) - np.arange(len(place))).max(initial=1))
    if copies * max(n_synapses, size) > checks.MAX_SYNAPSES:
        cause = "spikes follow each other closely"
        if given is None:
            cause = f"rate_hz is up to {1000 * _highest_rate(circuit, source):g}"
        raise InputError(
            f"sources.{source}.{cause}, so Brian2 needs {copies:,} units "
            f"for each train, with {copies * n_synapses:,} synapses in all, but the limit is {checks.MAX_SYNAPSES:,}"
        )
    listing.section(f"The source {quoted(source)}")
    if copies > 1:
        listing.add(f"# A unit fires at most once a step, so each train is the sum of {copies} units in a row.")
    name, n_units = parts.name, str(copies * size)
    if given is not None:
        indices = listing.array(f"{name}.indices", copies * train + np.arange(len(train), dtype=np.int32) % copies)
        times = (
            f"{'time_zero' if circuit.protocol else 'burn_in_ms * ms'} + {listing.array(f'{name}.times', time_ms)} * ms"
        )
        return listing.create(name, "SpikeGeneratorGroup", n_units, indices, times), copies
    rates_hz = np.repeat(1000 * circuit.source_rate[units.start - circuit.n_neurons :][:size], copies)
    if not (added := [cue for cue, _ in cues.add_to(parts, units, copies)]):
        rates = listing.quantity(f"{name}.rates", rates_hz / copies, "Hz")
        return listing.create(name, "PoissonGroup", n_units, f"rates={rates}"), copies
    parts.add_constant("rate", rates_hz, "Hz")
    threshold = f"rand() < ({' + '.join(['rate', *added])}) * dt{f' / {copies}' if copies > 1 else ''}"
    arguments = block(parts.equations), f"threshold={quoted(threshold)}", f"namespace={dictionary(parts.namespace)}"
    parts.write_assignments(group := listing.create(name, "NeuronGroup", n_units, *arguments))
    return group, copies
