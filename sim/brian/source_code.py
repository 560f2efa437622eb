"""Writes a circuit as the source of a plain Brian2 network. `to_brian2` runs it, and `export_brian2` saves it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..burn_in import default_burn_in_ms
from ..components.receptors import Kernel
from ..errors import InputError
from ..model import Circuit
from ..model.courses import Table
from ..synapses import bundles_of
from ..white_noise import NoiseFactors, noise_factors
from . import frame
from .cues import CueWriter
from .group_parts import GroupParts
from .groups import SHARED_NOISE, Current, PopulationWriter
from .listing import Listing, block, dictionary, number, quoted
from .names import receptor_identifiers
from .sources import step_for_one_unit_ms, write_source
from .synapses import Block, SynapseWriter, blocks_of, connect

_BRIANS_STEP_MS = 0.1
_SHORTEST_NONLINEAR_MS = 0.25
"""The effective membrane time constant that is assumed under a conductance or in the upswing of a spike."""
_STEPS_IN_NOISY_TAU_M = 400
"""The fewest steps per membrane time constant under white noise.

Euler steps raise the voltage's variance by the share dt / (2 tau_m), and a low rate by about five times that share.
"""
_STEPS_OF_NOISE_IN_GAP = 3
"""The distance from reset to threshold must be at least this many SDs of one step's noise.

The correction of the threshold holds only if that noise is small beside the distance.
"""
_SHORTEST_NOISY_STEP_MS = 0.001
_SHORTEST_RUN_MS, _LONGEST_RUN_MS, _NEURON_MS = 500, 4000, 4_000_000
"""By default the script runs for 4,000 neuron-seconds, which measure a rate of 10 Hz within about 0.5%."""


class SourceCode(NamedTuple):
    definitions: str
    """The code of the settings and of `build_network`. It needs `frame.IMPORTS`, and `arrays` under that name."""
    arrays: dict[str, NDArray[np.number]]
    step_ms: float
    """The longest step that is advisable."""


def source_code(circuit: Circuit) -> SourceCode:
    bundles = bundles_of(circuit)
    writer = _NetworkWriter(circuit, [one for bundle in bundles for one in blocks_of(circuit, bundle)])
    monitors = writer.write()
    protocol = circuit.protocol
    settings = frame.SETTINGS.format(
        step_ms=number(min(writer.step_ms, _step_for_noise_ms(circuit))),
        burn_in_ms=number(default_burn_in_ms(circuit, bundles)),
        settle_ms=number(protocol.settle_ms if protocol else 0),
        duration_ms=number(protocol.read_ms[-1] if protocol else _duration_ms(circuit.n_neurons)),
        n_conditions=protocol.n_conditions if protocol else 1,
        monitors=dictionary({population: quoted(name) for population, name in monitors.items()}),
    )
    jumps = any(bundle.has_synapses and bundle.kernel.jumps for bundle in bundles)
    tables = any(one.cue.course is not None and isinstance(one.cue.time_course, Table) for one in circuit.signals)
    parts = [settings, frame.JUMP_DELAY * jumps, frame.SAMPLED_COURSE * tables, frame.BUILD, writer.listing.body()]
    return SourceCode("".join(parts), writer.listing.arrays, writer.step_ms)


class _NetworkWriter:
    def __init__(self, circuit: Circuit, blocks: list[Block]) -> None:
        self._circuit, self._blocks, self.listing = circuit, blocks, Listing()
        self._names = self.listing.names.for_groups([*circuit.populations, *circuit.sources])
        self._variables: dict[str, str] = {}
        reached = [(one.target, one.bundle.receptor_name, one.bundle.kernel) for one in blocks]
        for population, neurons in circuit.populations.items():
            drives = [
                drive for drive in circuit.all_drives if drive.rate[neurons].any() or drive.weight_mv[neurons].any()
            ]
            reached += [(population, drive.receptor_name, Kernel.of(drive.receptor)) for drive in drives]
        words = receptor_identifiers(name for _, name, _ in reached if name is not None)
        saturating = {one.bundle.receptor_name for one in blocks if one.bundle.release.is_gradual}
        self._currents: dict[str, dict[str, Current]] = {population: {} for population in circuit.populations}
        for population, name, kernel in reached:
            if name is not None:
                self._currents[population][name] = Current(words[name], kernel, name in saturating)
        self.step_ms = _step_ms(circuit, blocks, [kernel for *_, kernel in reached])

    def write(self) -> dict[str, str]:
        """Write the whole network into the listing, and return the name of each population's spike monitor."""
        circuit, listing, monitors, copies = self._circuit, self.listing, {}, {}
        if circuit.protocol is not None:
            listing.add("time_zero = (burn_in_ms + SETTLE_MS) * ms")
        noise, cues = noise_factors(circuit.correlation), CueWriter(listing, circuit)
        parts = {group: GroupParts(listing, name) for group, name in self._names.items()}
        synapses = SynapseWriter(listing, circuit, self._blocks, parts, self._currents)
        for population, neurons in circuit.populations.items():
            listing.section(f"The population {quoted(population)}")
            group = PopulationWriter(parts[population], circuit, neurons, self._currents[population]).write(noise, cues)
            self._variables[population] = group
            monitors[population] = listing.names.new(f"{self._names[population]}_spikes")
            listing.create(monitors[population], "SpikeMonitor", group)
        self._write_shared_noise(noise)
        for source in circuit.sources:
            n_synapses = sum(len(one.pre) for one in self._blocks if one.source == source)
            written = write_source(parts[source], circuit, source, cues, self.step_ms, n_synapses)
            self._variables[source], copies[source] = written
        synapses.write(self._variables, copies)
        return monitors

    def _write_shared_noise(self, noise: NoiseFactors) -> None:
        listing = self.listing
        sharing = {
            population: noise.loadings[:, neurons]
            for population, neurons in self._circuit.populations.items()
            if self._circuit.std[neurons].any() and noise.loadings[:, neurons].any()
        }
        if not sharing:
            return
        listing.section("White noise that neurons share: each takes a weighted sum of independent factors")
        size = str(len(noise.loadings))
        factors = listing.create(listing.names.new("noise"), "NeuronGroup", size, quoted("z : second**-0.5"))
        listing.call(f"{factors}.run_regularly", quoted("z = randn() / sqrt(dt)"))
        model = block(["loading : 1 (constant)", f"{SHARED_NOISE}_post = loading * z_pre : second**-0.5 (summed)"])
        for population, loadings in sharing.items():
            name = listing.names.new(f"noise_to_{self._names[population]}")
            synapses = listing.create(name, "Synapses", factors, self._variables[population], model)
            pre, post = (indices.astype(np.int32) for indices in np.nonzero(loadings))
            connect(listing, synapses, name, pre, post)
            listing.add(f"{synapses}.loading = {listing.quantity(f'{name}.loading', loadings[pre, post])}")


def _step_ms(circuit: Circuit, blocks: list[Block], kernels: list[Kernel]) -> float:
    """The longest step that resolves every time constant."""
    times = [float(np.min(circuit.neuron.tau_m_ms)), *(kernel.shortest_ms for kernel in kernels if not kernel.jumps)]
    if any(kernel.conducts for kernel in kernels) or (circuit.adex is not None and circuit.adex.is_exponential):
        times.append(_SHORTEST_NONLINEAR_MS)
    times += [one.bundle.release.shortest_ms for one in blocks]
    times += [one.cue.time_course.shortest_ms or np.inf for one in circuit.signals]
    # Euler steps raise the variance of coloured noise by half a step over its time constant.
    times.append(circuit.shortest_noise_tau_ms / 20)
    steps_ms = [min(times) / 5]
    for source in {one.source for one in blocks if one.bundle.from_sources and one.bundle.release.has_state}:
        steps_ms.append(step_for_one_unit_ms(circuit, source))
        if steps_ms[-1] < _SHORTEST_NOISY_STEP_MS / 10:
            raise InputError(
                f"sources.{source} has spikes too close together for a plastic or saturating synapse in Brian2"
            )
    return _round_step_ms(min(steps_ms))


def _duration_ms(n_neurons: int) -> float:
    return float(np.clip(round(_NEURON_MS / n_neurons, -2), _SHORTEST_RUN_MS, _LONGEST_RUN_MS))


def _step_for_noise_ms(circuit: Circuit) -> float:
    """The step at which the rates of the neurons that have white noise are right within about 1%."""
    neuron, noisy = circuit.neuron, circuit.white_std > 0
    gap = circuit.each(neuron.v_threshold_mv - neuron.v_reset_mv)[noisy]
    by_leak = circuit.each(neuron.tau_m_ms)[noisy] / _STEPS_IN_NOISY_TAU_M
    by_gap = (gap / (_STEPS_OF_NOISE_IN_GAP * circuit.std[noisy])) ** 2
    return _round_step_ms(max(np.minimum(by_leak, by_gap).min(initial=np.inf), _SHORTEST_NOISY_STEP_MS))


def _round_step_ms(longest_ms: float) -> float:
    """Return the longest step of 1, 2 or 5 times a power of ten that exceeds neither `longest_ms` nor 0.1 ms."""
    most = min(longest_ms, _BRIANS_STEP_MS) * (1 + 1e-9)
    decade = 10.0 ** math.floor(math.log10(most))
    return next(factor * decade for factor in (5, 2, 1) if factor * decade <= most)
