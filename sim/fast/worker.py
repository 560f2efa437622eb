"""The worker process. Brian2 is imported here, so that it changes nothing in the caller's process.

python -m spikemoments.sim.fast.worker STRUCTURE FILE     writes the C++ source of the program
python -m spikemoments.sim.fast.worker STRUCTURE          runs the trials on standard input, in NumPy
"""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import brian2
import numpy as np
from scipy.special import log_ndtr, ndtr

from ..checks import Floats
from . import equations, wire
from .cpp_source import source_of
from .cues import Cues
from .plan import LARGEST_EXPONENTIAL, Arrays, Structure
from .poisson import PoissonInput
from .sources import Sources


class _Objects(NamedTuple):
    network: brian2.Network
    neurons: brian2.NeuronGroup
    synapses: list[brian2.Synapses]
    """One group of synapses for each channel."""
    monitor: brian2.EventMonitor


def _objects(
    structure: Structure, size: int, functions: Mapping[str, brian2.Function], one_delay: Sequence[bool]
) -> _Objects:
    """Build the connected Brian2 network, with its parameters, weights and delays still to be set.

    `one_delay` says for each channel whether all its synapses share a single delay, which saves memory. Brian2 calls a
    function only to assign its value, so the shared variables `coupled` and `drawn` take the values of `start_step` and
    `draw_external`.
    """
    brian2.defaultclock.dt, code, synapses = brian2.second, equations.code_of(structure), []
    state = f"{code.state}\ncoupled : 1 (shared)\ndrawn : 1 (shared)"
    neurons = brian2.NeuronGroup(size, state, threshold=code.threshold, reset=code.reset, namespace=dict(functions))
    by_place = {
        "start": "drawn = draw_external(t_in_timesteps)" * structure.external,
        "before_groups": code.kicks,
        "groups": f"coupled = start_step(t_in_timesteps)\n{code.step}",
        "after_groups": code.touch,
    }
    for when in filter(by_place.get, by_place):
        neurons.run_regularly(by_place[when], when=when)
    for k, variable in enumerate(code.channels):
        group = brian2.Synapses(
            neurons,
            neurons,
            "weight : 1 (constant)",
            on_pre=f"{variable}_post += weight * coupled_post",
            delay=0 * brian2.second if one_delay[k] else None,
            dtype={"weight": np.float32},
            namespace=dict(functions),
        )
        own = f"range(first_synapse({k}, i), first_synapse({k}, i + 1))"
        group.connect(j=f"synapse_target({k}, synapse) for synapse in {own}", namespace={})
        synapses.append(group)
    monitor = brian2.EventMonitor(neurons, "spike", "spike_time", when="after_resets")
    return _Objects(brian2.Network(neurons, *synapses, monitor), neurons, synapses, monitor)


class _Inputs:
    """The cues and random draws of trials that run side by side. Each trial has a generator of its own."""

    _STEPS_AT_ONCE = 32

    def __init__(self, network: Arrays, trials: Sequence[Arrays]) -> None:
        self._private = network["private"]
        self._loadings = network["loadings"].reshape(-1, len(network["drive"]))
        self._first_coupled, self._cues = trials[0]["first_coupled"][0], Cues(len(network["drive"]), trials)
        self._generators = [np.random.default_rng(trial["seed"].astype(np.int64)) for trial in trials]
        ends = network["lowest_start"], network["highest_start"]
        self.first_voltages = np.concatenate([generator.uniform(*ends) for generator in self._generators])
        self.sources = Sources(network, trials, self._generators)
        self.poisson = PoissonInput(network, self._generators, self.sources, self._cues)

    def _draw_block(self, generator: np.random.Generator) -> Floats:
        shape = (self._STEPS_AT_ONCE, 4)
        n_factors, n_neurons = self._loadings.shape
        shared = generator.standard_normal((*shape, n_factors)) @ self._loadings
        return self._private * generator.standard_normal((*shape, n_neurons)) + shared

    def start_step(self, steps: Floats) -> float:
        """Prepare this step's random numbers and cues. Return 1 if the synapses between neurons are on, and else 0."""
        step = int(np.ravel(steps)[0])
        row = step % self._STEPS_AT_ONCE
        if row == 0:
            self._block = np.concatenate([self._draw_block(one) for one in self._generators], axis=-1)
        self._now = self._block[row]
        self._cue = self._cues.mean(step)
        return float(step + 1 >= self._first_coupled)

    def cue_drive(self, _neurons: Floats) -> Floats:
        return self._cue

    def step_noise(self, _neurons: Floats) -> Floats:
        return self._now[3]

    def crossing_exponential(self, neurons: Floats) -> Floats:
        return -log_ndtr(self._now[0][neurons])

    def crossing_normal(self, draw: int, neurons: Floats) -> Floats:
        return self._now[draw][neurons]

    def crossing_uniform(self, draw: int, neurons: Floats) -> Floats:
        return ndtr(self._now[draw][neurons])


def run_numpy(structure: Structure, network: Arrays, trials: Sequence[Arrays]) -> list[Arrays]:
    """Run equally long trials side by side, as unconnected copies of the network, and return each one's results.

    That is faster than running them in turn, since most of NumPy's cost is per step and not per neuron.
    """
    brian2.prefs.codegen.target = "numpy"
    n, copies = len(network["drive"]), len(trials)
    channels = range(structure.n_channels)
    first_synapse = [
        np.append(0, np.tile(np.diff(network[f"first_synapse_{k}"]), copies)).cumsum().astype(int) for k in channels
    ]
    targets = [(network[f"target_{k}"] + n * np.arange(copies)[:, None]).ravel().astype(int) for k in channels]
    inputs = _Inputs(network, trials)
    python: dict[str, Callable[..., object]] = {
        "start_step": lambda step: inputs.start_step(step),
        "cue_drive": lambda neurons: inputs.cue_drive(neurons),
        "step_noise": lambda neurons: inputs.step_noise(neurons),
        "crossing_bound": lambda _neurons: LARGEST_EXPONENTIAL,
        "crossing_exponential": lambda neurons: inputs.crossing_exponential(neurons),
        "crossing_normal": lambda draw, neurons: inputs.crossing_normal(draw, neurons),
        "crossing_uniform": lambda draw, neurons: inputs.crossing_uniform(draw, neurons),
        "first_synapse": lambda channel, neuron: first_synapse[channel][neuron],
        "synapse_target": lambda channel, synapse: targets[channel][synapse],
        "vector_exp": lambda exponent: np.exp(exponent),
        "draw_external": lambda step: inputs.poisson.draw_external(step),
        "send_spike": lambda neurons, time_ms: inputs.sources.send_spikes(neurons, time_ms),
        "arrivals": lambda channel, _neurons: inputs.poisson.arrivals(channel),
        "poisson_kicks": lambda _neurons, free, _step: inputs.poisson.kicks(free),
        "poisson_touch": lambda _neurons, room, rise, variance: inputs.poisson.touch(room, rise, variance),
    }
    functions = {name: equations.declare(name, python[name]) for name in equations.FUNCTIONS}
    for name, function in functions.items():
        function.implementations.add_implementation("numpy", code=python[name])
    one_delay = [len(network[f"delay_{k}"]) == 1 for k in channels]
    objects = _objects(structure, n * copies, functions, one_delay)
    objects.neurons.step = network["step"][0]
    for name in structure.parameters:
        setattr(objects.neurons, name, np.tile(network[name], copies))
    objects.neurons.v = inputs.first_voltages
    for k, group in enumerate(objects.synapses):
        if len(targets[k]):
            delays = network[f"delay_{k}"]
            group.weight = np.tile(network[f"weight_{k}"], copies)
            group.delay = (delays[0] if one_delay[k] else np.tile(delays, copies)) * brian2.defaultclock.dt
    objects.network.run(trials[0]["n_steps"][0] * brian2.defaultclock.dt, namespace={})
    copy, neuron = np.divmod(objects.monitor.i[:], n)
    return [
        {
            "neuron": neuron[copy == k],
            "time": objects.monitor.spike_time[:][copy == k],
            "v": objects.neurons.v[k * n : (k + 1) * n],
            "n_steps": np.array([brian2.defaultclock.timestep[:]]),
        }
        for k in range(copies)
    ]


def main() -> None:
    # The user's preferences, such as OpenMP or single precision, are meant for their own scripts.
    brian2.prefs.reset_to_defaults()
    # By default Ctrl-C makes Brian2 return normally, with part of the spikes.
    brian2.prefs.core.stop_on_keyboard_interrupt = False
    structure = Structure(**json.loads(sys.argv[1]))
    if len(sys.argv) > 2:
        Path(sys.argv[2]).write_text(source_of(structure))
    else:
        network, run, *trials = wire.decode(sys.stdin.buffer.read())
        for result in run_numpy(structure, network | run, trials):
            sys.stdout.buffer.write(wire.encode(result))


if __name__ == "__main__":
    main()
