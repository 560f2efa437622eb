"""Circuit -> the Python source of a plain Brian2 network. `to_brian2` runs it, and `export_brian2` saves it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..burn_in import default_burn_in_ms
from ..checks import Floats
from ..components.receptors import Kernel
from ..errors import InputError
from ..model import Circuit
from ..synapses import Bundle, bundles_of
from ..white_noise import NoiseFactors, noise_factors
from . import frame
from .groups import SHARED_NOISE, Current, PopulationWriter
from .listing import Listing, block, dictionary, number, quoted
from .names import receptor_identifiers

_BRIANS_STEP_MS = 0.1
_SHORTEST_NONLINEAR_MS = 0.25
"""How short a conductance or the upswing of a spike is taken to make the membrane's time constant."""
_STEPS_IN_NOISY_TAU_M = 400
"""Euler steps raise the voltage's variance by dt / (2 tau_m), and a low rate about five times as much."""
_STEPS_OF_NOISE_IN_GAP = 3
"""The correction of the threshold needs the noise of one step to be small beside the distance from reset."""
_SHORTEST_NOISY_STEP_MS = 0.001
_SHORTEST_RUN_MS, _LONGEST_RUN_MS, _NEURON_MS = 500, 4000, 4_000_000
"""By default the script runs for 4,000 neuron-seconds, which measure a rate of 10 Hz within about 0.5%."""
_MOST_SPIKES_A_STEP = 0.02
"""A unit of a PoissonGroup fires at most once a step, which lowers the variance of its count by this share."""


class SourceCode(NamedTuple):
    definitions: str
    """The settings, and the function `build_network`. They need `frame.IMPORTS`, and the `arrays` by that name."""
    arrays: dict[str, NDArray[np.number]]
    step_ms: float
    """The longest step that is advisable."""


class _Block(NamedTuple):
    """The synapses of a bundle from one population or source onto one population, each numbered from 0."""

    bundle: Bundle
    source: str
    target: str
    pre: NDArray[np.int32]
    post: NDArray[np.int32]
    weight_mv: Floats
    delay: Floats


def source_code(circuit: Circuit) -> SourceCode:
    bundles = bundles_of(circuit)
    writer = _NetworkWriter(circuit, [one for bundle in bundles for one in _blocks(circuit, bundle)])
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
    jumps = any(len(bundle.post) and bundle.kernel.jumps for bundle in bundles)
    parts = [settings, frame.JUMP_DELAY if jumps else "", frame.BUILD, writer.listing.body()]
    return SourceCode("".join(parts), writer.listing.arrays, writer.step_ms)


def _blocks(circuit: Circuit, bundle: Bundle) -> Iterator[_Block]:
    senders, offset = (circuit.sources, circuit.n_neurons) if bundle.from_sources else (circuit.populations, 0)
    pre = bundle.pre
    for source, units in senders.items():
        start, stop = bundle.first[units.start - offset], bundle.first[units.stop - offset]
        post = bundle.post[start:stop]
        for target, neurons in circuit.populations.items():
            if len(own := start + np.flatnonzero((post >= neurons.start) & (post < neurons.stop))):
                ends = pre[own] - (units.start - offset), bundle.post[own] - neurons.start
                delay = bundle.delay[own] if bundle.spread else bundle.delay
                yield _Block(bundle, source, target, *ends, bundle.weight_mv[own], delay)


class _NetworkWriter:
    def __init__(self, circuit: Circuit, blocks: list[_Block]) -> None:
        self._circuit, self._blocks, self.listing = circuit, blocks, Listing()
        self._names = self.listing.names.for_groups([*circuit.populations, *circuit.sources])
        self._variables: dict[str, str] = {}
        self._copies: dict[str, int] = {}
        reached = [(one.target, one.bundle.receptor_name, one.bundle.kernel) for one in blocks]
        for population, neurons in circuit.populations.items():
            drives = [drive for drive in circuit.drives if drive.rate[neurons].any()]
            reached += [(population, drive.receptor_name, Kernel.of(drive.receptor)) for drive in drives]
        words = receptor_identifiers(name for _, name, _ in reached if name is not None)
        self._currents: dict[str, dict[str, Current]] = {population: {} for population in circuit.populations}
        for population, name, kernel in reached:
            if name is not None:
                self._currents[population][name] = Current(words[name], kernel)
        times = [kernel.shortest_ms for *_, kernel in reached if not kernel.jumps]
        if any(kernel.conducts for *_, kernel in reached) or (circuit.adex is not None and circuit.adex.is_exponential):
            times.append(_SHORTEST_NONLINEAR_MS)
        self.step_ms = _round_step_ms(min([float(np.min(circuit.neuron.tau_m_ms)), *times]) / 5)

    def write(self) -> dict[str, str]:
        """Returns the name of each population's monitor."""
        circuit, listing, monitors = self._circuit, self.listing, {}
        if circuit.protocol is not None:
            listing.add("time_zero = (burn_in_ms + SETTLE_MS) * ms")
        noise = noise_factors(circuit.correlation)
        for population, neurons in circuit.populations.items():
            listing.section(f"The population {quoted(population)}")
            name = self._names[population]
            group = PopulationWriter(listing, circuit, neurons, name, self._currents[population]).write(noise)
            self._variables[population], monitors[population] = group, listing.names.new(f"{name}_spikes")
            listing.create(monitors[population], "SpikeMonitor", group)
        self._write_shared_noise(noise)
        for source, units in circuit.sources.items():
            self._write_source(
                source, circuit.source_rate[units.start - circuit.n_neurons : units.stop - circuit.n_neurons]
            )
        for synapses in self._blocks:
            self._write_synapses(synapses)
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
            self._connect(synapses, name, pre, post)
            listing.add(f"{synapses}.loading = {listing.quantity(f'{name}.loading', loadings[pre, post])}")

    def _write_source(self, source: str, rate: Floats) -> None:
        listing, name = self.listing, self._names[source]
        self._copies[source] = copies = max(math.ceil(rate.max() * self.step_ms / _MOST_SPIKES_A_STEP - 1e-9), 1)
        n_synapses = copies * sum(len(one.pre) for one in self._blocks if one.source == source)
        if max(n_synapses, copies * len(rate)) > checks.MAX_SYNAPSES:
            raise InputError(
                f"sources.{source}.rate_hz is up to {1000 * rate.max():g}, so Brian2 needs {copies:,} Poisson units "
                f"for each train, with {n_synapses:,} synapses in all, but the limit is {checks.MAX_SYNAPSES:,}"
            )
        listing.section(f"The source {quoted(source)}")
        if copies > 1:
            listing.add(f"# A unit fires at most once a step, so each train is the sum of {copies} units in a row.")
        rates = listing.quantity(f"{name}.rates", np.repeat(1000 * rate / copies, copies), "Hz")
        self._variables[source] = listing.create(name, "PoissonGroup", str(copies * len(rate)), f"rates={rates}")

    def _write_synapses(self, one: _Block) -> None:
        listing, kernel, receptor = self.listing, one.bundle.kernel, one.bundle.receptor_name
        current = Current("", kernel) if receptor is None else self._currents[one.target][receptor]
        name = f"{self._names[one.source]}_to_{self._names[one.target]}"
        name = listing.names.new(name if receptor is None else f"{name}_{current.word}", "_pre")
        how = "as jumps of the voltage" if receptor is None else f"through the receptor {quoted(receptor)}"
        listing.section(f"From {quoted(one.source)} to {quoted(one.target)}, {how}")
        voltage, namespace = "w", current.constants
        if self._circuit.protocol is not None and not one.bundle.from_sources:
            voltage, namespace["t_coupled"] = "int(t >= t_coupled) * w", "burn_in_ms * ms"
        copies = self._copies.get(one.source, 1)
        delay = listing.quantity(f"{name}.delay", np.repeat(one.delay, copies), "ms")
        if kernel.jumps:
            delay = f"jump_delay({delay})"
        arguments = [
            self._variables[one.source],
            self._variables[one.target],
            quoted(f"w : {'1' if kernel.conducts else 'volt'}"),
        ]
        arguments.append(f"on_pre={quoted(kernel.on_spike(current.word, voltage, '_post'))}")
        if not one.bundle.spread:
            arguments.append(f"delay={delay}")
        synapses = listing.create(name, "Synapses", *arguments, f"namespace={dictionary(namespace)}")
        pre = (copies * one.pre[:, None] + np.arange(copies)).ravel().astype(np.int32)
        self._connect(synapses, name, pre, np.repeat(one.post, copies))
        weights = listing.quantity(f"{name}.w", np.repeat(one.weight_mv, copies), current.weight_unit)
        listing.add(f"{synapses}.w = {weights}")
        if one.bundle.spread:
            listing.add(f"{synapses}.delay = {delay}")
        if kernel.jumps:
            listing.add(f'{synapses}.pre.when = "before_thresholds"')

    def _connect(self, synapses: str, name: str, pre: NDArray[np.int32], post: NDArray[np.int32]) -> None:
        ends = (f"{key}={self.listing.array(f'{name}.{key}', values)}" for key, values in (("i", pre), ("j", post)))
        self.listing.call(f"{synapses}.connect", *ends)


def _duration_ms(n_neurons: int) -> float:
    return float(np.clip(round(_NEURON_MS / n_neurons, -2), _SHORTEST_RUN_MS, _LONGEST_RUN_MS))


def _step_for_noise_ms(circuit: Circuit) -> float:
    """The step at which the rates of the neurons that have white noise are right within about 1%."""
    neuron, noisy = circuit.neuron, circuit.std > 0
    gap = circuit.each(neuron.v_threshold_mv - neuron.v_reset_mv)[noisy]
    by_leak = circuit.each(neuron.tau_m_ms)[noisy] / _STEPS_IN_NOISY_TAU_M
    by_gap = (gap / (_STEPS_OF_NOISE_IN_GAP * circuit.std[noisy])) ** 2
    return _round_step_ms(max(np.minimum(by_leak, by_gap).min(initial=np.inf), _SHORTEST_NOISY_STEP_MS))


def _round_step_ms(longest_ms: float) -> float:
    """Brian2's usual step, or if that is too long, the longest round number that is not."""
    most = min(longest_ms, _BRIANS_STEP_MS) * (1 + 1e-9)
    decade = 10.0 ** math.floor(math.log10(most))
    return next(factor * decade for factor in (5, 2, 1) if factor * decade <= most)
