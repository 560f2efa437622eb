"""The process in which Brian2 is imported, so that it changes nothing in the caller's.

python -m spikemoments.sim.fast.worker STRUCTURE FOLDER   writes Brian2's C++ project
python -m spikemoments.sim.fast.worker STRUCTURE          runs the trials on standard input, in NumPy
"""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace

import brian2
import numpy as np
from scipy.special import log_ndtr, ndtr

from ..checks import Floats
from . import equations, wire
from .cues import Cues
from .plan import LARGEST_EXPONENTIAL, Arrays, Structure
from .poisson import PoissonInput
from .sources import Sources


def write_project(structure: Structure, folder: str) -> None:
    brian2.set_device("cpp_standalone", build_on_run=False)
    device = brian2.get_device()
    functions = {name: equations.declare(name) for name in equations.FUNCTIONS}
    for name, function in functions.items():
        function.implementations.add_implementation("cpp", code=f"using spm::{name};")
    device.insert_code("before_start", "spm::read_network(); spm::read_poisson();")
    # The program makes room for a delay of each synapse when it loads several.
    network, neurons, synapses, monitor = equations.build(structure, functions, one_delay=[True] * structure.n_channels)

    def span(owner: brian2.Group, name: str) -> str:
        """C++ for the address and length of a Brian2 array."""
        variable = owner.variables[name]
        array = device.get_array_name(variable, access_data=False)
        return f"{array}.data(), {array}.size()" if variable.dynamic else f"{array}, {variable.size}"

    for name in ["step", *structure.parameters]:
        device.insert_code("main", f'spm::load("{name}", {span(neurons, name)});')
    for k, group in enumerate(synapses):
        weights, delays = (
            device.get_array_name(variable, access_data=False)
            for variable in (group.variables["weight"], group.pre.variables["delay"])
        )
        device.insert_code("main", f"spm::load_synapses({k}, {weights}, {delays});")
    device.insert_code("main", f'spm::fork_for_each_trial(); spm::load("v", {span(neurons, "v")});')
    network.run(2e9 * brian2.second, namespace={})  # start_step ends the run after the trial's steps
    for name, source in {
        "neuron": span(monitor, "i"),
        "time": span(monitor, "spike_time"),
        "v": span(neurons, "v"),
        "n_steps": span(brian2.defaultclock, "timestep"),
    }.items():
        device.insert_code("main", f'spm::write("{name}", {source});')
    device.insert_code("main", "spm::finish();")
    device.build(directory=folder, compile=False, run=False)


class _Inputs:
    """The cues and random draws of trials that run side by side. Each trial has a generator of its own."""

    _STEPS_AT_ONCE = 32

    def __init__(self, network: Arrays, trials: Sequence[Arrays]) -> None:
        self._private = network["private"]
        self._loadings = network["loadings"].reshape(-1, len(network["drive"]))
        self._first_coupled, self._cues = trials[0]["first_coupled"][0], Cues(len(network["drive"]), trials)
        self._generators = [np.random.default_rng(trial["seed"].astype(np.int64)) for trial in trials]
        self.sources = Sources(network, trials, self._generators)
        self.poisson = PoissonInput(network, self._generators, self.sources, self._cues)

    def _draw_block(self, generator: np.random.Generator) -> Floats:
        shape = (self._STEPS_AT_ONCE, 4)
        n_factors, n_neurons = self._loadings.shape
        shared = generator.standard_normal((*shape, n_factors)) @ self._loadings
        return self._private * generator.standard_normal((*shape, n_neurons)) + shared

    def start_step(self, steps: Floats) -> float:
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
    """Run equally long trials as unconnected copies, since NumPy's cost is mostly per step."""
    brian2.prefs.codegen.target = "numpy"
    n, copies = structure.n_neurons, len(trials)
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
    objects = equations.build(replace(structure, n_neurons=n * copies), functions, one_delay=one_delay)
    objects.neurons.step = network["step"][0]
    for name in structure.parameters:
        setattr(objects.neurons, name, np.tile(network[name], copies))
    objects.neurons.v = np.concatenate([trial["v"] for trial in trials])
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
        write_project(structure, sys.argv[2])
    else:
        network, *trials = wire.decode(sys.stdin.buffer.read())
        for result in run_numpy(structure, network, trials):
            sys.stdout.buffer.write(wire.encode(result))


if __name__ == "__main__":
    main()
