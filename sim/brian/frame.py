"""The parts of the Brian2 script that are the same for every model."""

OPENING = '''\
"""A network of integrate-and-fire neurons in Brian2. It needs only Brian2 and NumPy.

    python network.py --help

A weight is all the voltage that one spike delivers, and a current is divided by the capacitance.
So is a conductance, whose weight is the integral of that ratio over time.
A uniform all-to-all projection passes through a hub, which holds the sum over its senders.

White noise can carry the voltage over the threshold and back within one step, so plain Euler steps miss spikes.
The term `threshold_shift` lowers the threshold by as much as makes up for them. Such neurons are
also held for one more step, because Brian2 counts the refractory time from the start of the step of the spike.
`--no-step-correction` switches both off.
"""

import argparse
import tempfile
from pathlib import Path

'''

IMPORTS = """\
import numpy as np
from brian2 import Network, NeuronGroup, PoissonGroup, SpikeGeneratorGroup, SpikeMonitor, Synapses, TimedArray
from brian2 import Hz, defaultclock, linked_var, ms, mV
"""

RUN_IMPORTS = "from brian2 import prefs, seed, set_device\n"

SETTINGS = """
STEP_MS = {step_ms}
BURN_IN_MS = {burn_in_ms}
SETTLE_MS = {settle_ms}  # spikes count from time zero, which comes this long after the burn-in
DURATION_MS = {duration_ms}
N_CONDITIONS = {n_conditions}
# Of each population, in the order in which the neurons are numbered.
MONITORS = {monitors}
"""

LOAD_ARRAYS = '\narrays = np.load(Path(__file__).resolve().with_name("{file}"))\n'

JUMP_DELAY = '''

def jump_delay(delay):
    """Jumps come just before the threshold test, lest they leak away unseen. That takes one step of their delay."""
    return np.maximum(delay - defaultclock.dt, 0 * ms)
'''

SAMPLED_COURSE = '''

def sampled_course(times_ms, factors, hold):
    """A cue's factor in each step since its start: along straight lines, or held from one time to the next."""
    steps_ms = (np.arange(times_ms[-1] * ms / defaultclock.dt + 1) + 0.5) * defaultclock.dt / ms
    held = factors[np.maximum(np.searchsorted(times_ms, steps_ms) - 1, 0)]
    return TimedArray(held if hold else np.interp(steps_ms, times_ms, factors), dt=defaultclock.dt)
'''

BUILD = '''

def build_network(condition=0, burn_in_ms=BURN_IN_MS, step_correction=True):
    """The network, with random voltages between reset and threshold. Set `defaultclock.dt` first."""
'''

NAMES_IN_BUILD = frozenset(
    {"np", "arrays", "condition", "burn_in_ms", "step_correction", "time_zero", "jump_delay", "SETTLE_MS"}
    | {"Hz", "ms", "mV", "Network", "NeuronGroup", "PoissonGroup", "SpikeMonitor", "Synapses", "TimedArray"}
    | {"SpikeGeneratorGroup", "linked_var", "defaultclock", "sampled_course"}
)
"""The names that `build_network` relies on. No variable that is generated in it may hide them."""

MAIN = """

def read_options():
    parser = argparse.ArgumentParser(description="Run the network, and print the rate of each population.")
    add = parser.add_argument
    add("--duration-ms", type=float, default=DURATION_MS, help="from time zero; default %(default)g")
    add("--dt-ms", type=float, default=STEP_MS, help="the time step; default %(default)g")
    add("--burn-in-ms", type=float, default=BURN_IN_MS, help="its spikes are left out; default %(default)g")
    add("--seed", type=int, default=0, help="fixes the noise and the starting voltages; default %(default)d")
    add("--condition", type=int, default=0, choices=range(N_CONDITIONS), metavar="K", help="which cues, from 0")
    add("--no-step-correction", action="store_true", help="take plain Euler steps, whose rates are too low")
    add("--target", default="numpy", choices=["numpy", "cython", "cpp_standalone"], help="the last is the fastest")
    add("--spikes", type=Path, metavar="FILE.npz", help="save the spikes, in a form that spikemoments reads")
    options = parser.parse_args()
    if not 0 < options.dt_ms <= options.duration_ms < np.inf:
        parser.error("--dt-ms must be above 0, and --duration-ms at least as long")
    if not 0 <= options.burn_in_ms < np.inf:
        parser.error("--burn-in-ms must be 0 or more")
    if not 0 <= options.seed < 2**32:
        parser.error("--seed must be from 0 to 4294967295")
    if options.spikes and not (options.spikes.suffix == ".npz" and options.spikes.parent.is_dir()):
        parser.error("--spikes must name a .npz file in a folder that exists")
    return options


def report(network, options):
    neurons, times_ms, n_neurons = [], [], 0
    for population, name in MONITORS.items():
        monitor = network[name]
        time_ms = np.round(monitor.t / ms - options.burn_in_ms - SETTLE_MS, 9)
        kept = (time_ms >= 0) & (time_ms < options.duration_ms)
        print(f"{population}: {1000 * kept.sum() / len(monitor.source) / options.duration_ms:.2f} Hz")
        neurons.append(monitor.i[:][kept] + n_neurons)
        times_ms.append(time_ms[kept])
        n_neurons += len(monitor.source)
    if options.spikes:
        neuron, time_ms = np.concatenate(neurons), np.concatenate(times_ms)
        order = np.argsort(time_ms, kind="stable")
        np.savez(
            options.spikes,
            spike_format_version=1,
            n_neurons=n_neurons,
            n_spikes=[len(order)],
            duration_ms=[options.duration_ms],
            neuron=neuron[order],
            time_ms=time_ms[order],
        )


def main():
    options = read_options()
    prefs.core.stop_on_keyboard_interrupt = False  # or Ctrl-C would report a part of the run as the whole
    with tempfile.TemporaryDirectory() as build_folder:
        if options.target == "cpp_standalone":
            set_device("cpp_standalone", directory=build_folder)
        else:
            prefs.codegen.target = options.target
        defaultclock.dt = options.dt_ms * ms
        seed(options.seed)
        network = build_network(options.condition, options.burn_in_ms, not options.no_step_correction)
        network.run((options.burn_in_ms + SETTLE_MS + options.duration_ms) * ms, namespace={})
        report(network, options)


if __name__ == "__main__":
    main()
"""
