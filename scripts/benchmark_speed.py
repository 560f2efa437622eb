"""Measure the speed and memory figures of docs/accuracy.md, each as a ratio to a baseline in the same run.

    python scripts/benchmark_speed.py [activation] [simulation] [response] [scaling]

`activation` needs the peer: pip install --no-deps moment-neural-network==0.2.1 erfi_pytorch, and torch.
Run it on an idle machine.
"""

import multiprocessing
import resource
import sys
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from spikemoments.mnn import moment_activation, predict
from spikemoments.sim import Input, Model, Synapses, gaussian_weights, simulate_spikes
from spikemoments.sim.fast.processes import available_cores
from spikemoments.validation import validate


def network(n, tau_ms):
    weights = gaussian_weights(n_neurons=n, coupling_mv=6.5, seed=1)
    return Model(synapses=Synapses(weights=weights, tau_ms=tau_ms), input=Input(mean=1.0, std=2.0))


def seconds(function, number=1, repeat=5):
    function()
    return min(timeit.repeat(function, number=number, repeat=repeat)) / number


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def activation():
    from mnn.mnn_core.mnn_utils import Mnn_Core_Func

    peer, rng = Mnn_Core_Func().fast_forward, np.random.default_rng(0)
    for size, number in ((1_000_000, 1), (200, 100)):
        inputs = rng.uniform(-1, 5, size), rng.uniform(0.3, 10, size)
        for threads in sorted({1, available_cores()}):
            numba.set_num_threads(threads)
            with threadpool_limits(threads):
                theirs = seconds(lambda inputs=inputs: peer(*inputs), number, 7)
                ours = seconds(lambda inputs=inputs: moment_activation(*inputs), number, 70)
            print(
                f"activation, {size:,} inputs, {threads} thread(s) each: {ours / size * 1e9:.1f} ns an input "
                f"against {theirs / size * 1e9:.0f} ns, {theirs / ours:.0f} times faster"
            )


def textbook_trial_seconds(tau_ms):
    import brian2 as b2

    b2.prefs.codegen.target, b2.defaultclock.dt = "cython", 0.1 * b2.ms
    current = f"dI/dt = -I / ({tau_ms} * ms) : 1" if tau_ms else "I = 0 : 1"
    equations = f"dv/dt = (-v / 20 + 1 + I) / ms + 2 * xi / sqrt(ms) : 1 (unless refractory)\n{current}"
    neurons = b2.NeuronGroup(200, equations, threshold="v > 20", reset="v = 0", refractory=5 * b2.ms, method="euler")
    synapses = b2.Synapses(neurons, neurons, "w : 1", on_pre=f"I += w / {tau_ms}" if tau_ms else "v += w")
    synapses.connect()
    synapses.w = network(200, tau_ms).synapses.weights.T.ravel()
    whole = b2.Network(neurons, synapses, b2.SpikeMonitor(neurons))
    return seconds(lambda: whole.run(7500 * b2.ms), repeat=3) / 10


def simulation():
    """Ours includes starting processes and the burn-in. Neither side includes compiling."""
    for tau_ms in (10, 0):
        theirs, model = in_new_process(textbook_trial_seconds, tau_ms), network(200, tau_ms)
        ours = seconds(lambda model=model: simulate_spikes(model, duration_ms=15_000, trials=4, workers=1)) / 80
        print(
            f"750 ms of 200 neurons, tau_ms {tau_ms}, one core: {1000 * ours:.1f} ms against textbook Brian2's "
            f"{1000 * theirs:.0f} ms, {theirs / ours:.1f} times faster"
        )


def response():
    """The error of the pair correlations is known only as an upper bound, so the ratio is a lower bound."""
    for window_ms in (50, 500):
        model = replace(network(200, 5), window_ms=window_ms)
        theory, prediction = seconds(lambda model=model: predict(model), repeat=3), predict(model)
        simulate_spikes(model, duration_ms=1)
        start = time.perf_counter()
        check = validate(model, prediction, duration_s=5120).checks["correlation"]
        spent, details = time.perf_counter() - start, check.details
        noise = details["rms_correlation"] ** 2 * (1 / details["noise_ceiling"] - 1)
        error = details["rms_correlation"] ** 2 * (1 - check.interval[0])
        print(
            f"response, 200 neurons, {window_ms} ms: {theory:.2f} s, RMS correlation error at most {error**0.5:.4f}; "
            f"Brian2 needs {spent * noise / error:.0f} s for that, {spent * noise / error / theory:.0f} times longer"
        )


def time_and_memory(n):
    predict(network(10, 5))
    model, start = network(n, 5), time.perf_counter()
    status = predict(model).status
    return status, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def scaling():
    smallest = None
    for n in (100, 200, 500, 1000, 2000):
        status, spent, gigabytes = in_new_process(time_and_memory, n)
        smallest = smallest or spent
        print(
            f"response, N = {n} ({status}): {spent:.2f} s, {spent / smallest:.0f} times the first; {gigabytes:.2f} GB"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (activation, simulation, response, scaling)}
    for name in sys.argv[1:] or parts:
        parts[name]()
