"""The jobs that benchmark_speed.py times, each in a new process.

python scripts/speed_jobs.py dense 200      prints the job's measurements as JSON
"""

import json
import resource
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from spikemoments.mnn import moment_activation, predict
from spikemoments.sim import Input, Model, Synapses, gaussian_weights, load_model, simulate_spikes

EXAMPLES = Path(__file__).parents[1] / "examples"
BRUNEL = EXAMPLES / "brunel.toml"
STEP_MS = 0.1
SIMULATED_S = {"jumps": 30, "cuba": 10}


def network(n, tau_ms):
    weights = gaussian_weights(n_neurons=n, coupling_mv=6.5, seed=1)
    return Model(synapses=Synapses(weights=weights, tau_ms=tau_ms), input=Input(mean=1.0, std=2.0))


def seconds(call, budget_s=20, most_calls=20):
    """The best of several calls. One that takes longer than the budget is made once."""
    times = []
    while len(times) < most_calls and sum(times) < budget_s:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def time_prediction(model, smaller, **options):
    """The `smaller` model compiles the kernels."""
    predict(smaller, **options)
    _ = model.circuit  # draws the wiring

    def call():
        if (status := predict(model, **options).status) != "ok":
            sys.exit(f"the prediction is {status}")

    return {"seconds": seconds(call), "gigabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9}


def dense(n):
    return time_prediction(network(n, 5), network(min(n, 200), 5))


def brunel(only=None):
    with tempfile.TemporaryDirectory() as folder:
        text = BRUNEL.read_text().replace("n_neurons = 12500", "n_neurons = 4100")
        (path := Path(folder, "smaller.toml")).write_text(text.replace("probability = 0.1", "probability = 0.01"))
        smaller = load_model(path)
    return time_prediction(load_model(BRUNEL), smaller, **{"only": only} if only else {})


def stimuli():
    model, means = network(200, 5), 1.0 + 0.2 * np.random.default_rng(0).standard_normal((128, 200))

    def together():
        return predict(model, only="rates", stimuli={"input.mean": means})

    def one_by_one():
        return [predict(replace(model, input=replace(model.input, mean=row)), only="rates") for row in means]

    rates = [[one.rate_hz for one in way()] for way in (together, one_by_one)]
    np.testing.assert_allclose(*rates, rtol=2e-3, atol=1e-3)
    return {"seconds": seconds(together, 10), "baseline_s": seconds(one_by_one, 10)}


def activation(size):
    """The two take turns, so that a busy moment does not slow one alone."""
    from mnn.mnn_core.mnn_utils import Mnn_Core_Func

    from spikemoments.mnn.neurons.reference import reference_activation
    from spikemoments.sim import LIF

    peer, rng = Mnn_Core_Func().fast_forward, np.random.default_rng(0)
    mean, std = rng.uniform(-1, 5, size), rng.uniform(0.3, 10, size)
    turns = [
        (seconds(lambda: moment_activation(mean, std), 1, 50), seconds(lambda: peer(mean, std), 1, 50))
        for _ in range(5)
    ]
    ours, theirs = np.min(turns, axis=0)
    exact = np.array([reference_activation(mean[k], std[k], LIF()) for k in range(50)]).T
    found = np.array(moment_activation(mean, std))[:, :50]
    error = np.max(abs(found - exact) / np.maximum(exact, 1e-280))  # a lower rate is given as 0
    return {"seconds": ours, "baseline_s": theirs, "error": error}


def simulator(name):
    """Starting the process and the burn-in are included, and compiling is not."""
    model, duration_s = (load_model(EXAMPLES / "cuba.toml") if name == "cuba" else network(200, 0)), SIMULATED_S[name]

    def call():
        return simulate_spikes(model, duration_ms=1000 * duration_s, dt_ms=STEP_MS, workers=1)

    rate_hz = len(call()[0].neuron) / model.n_neurons / duration_s
    return {"seconds": seconds(call, 5, 5), "rate_hz": rate_hz}


def plain_brian2(name):
    """The same network as a textbook would write it. Only the run of the compiled program is timed."""
    import brian2 as b2

    b2.set_device("cpp_standalone", build_on_run=False)
    b2.defaultclock.dt = STEP_MS * b2.ms
    if name == "cuba":
        equations = """dv/dt = (excitation + inhibition - v - 49) / (20 * ms) : 1 (unless refractory)
            dexcitation/dt = -excitation / (5 * ms) : 1
            dinhibition/dt = -inhibition / (10 * ms) : 1"""
        neurons = b2.NeuronGroup(4000, equations, "exact", threshold="v > -50", reset="v = -60", refractory=5 * b2.ms)
        neurons.v = "-60 + 10 * rand()"
        effects = {"excitation += 1.62": neurons[:3200], "inhibition -= 9": neurons[3200:]}
        synapses = [b2.Synapses(senders, neurons, on_pre=effect) for effect, senders in effects.items()]
        for one in synapses:
            one.connect(p=0.02)
    else:
        equations = "dv/dt = (1 - v / 20) / ms + 2 * xi / sqrt(ms) : 1 (unless refractory)"
        neurons = b2.NeuronGroup(200, equations, "euler", threshold="v > 20", reset="v = 0", refractory=5 * b2.ms)
        synapses = [b2.Synapses(neurons, neurons, "w : 1", on_pre="v += w")]
        synapses[0].connect()
        synapses[0].w = network(200, 0).synapses.weights.T.ravel()
    b2.Network(neurons, *synapses, monitor := b2.SpikeMonitor(neurons)).run(SIMULATED_S[name] * b2.second)
    with tempfile.TemporaryDirectory() as folder:
        b2.device.build(directory=folder, run=False, with_output=False)
        taken = seconds(lambda: b2.device.run(folder, with_output=False), 5, 5)
        return {"seconds": taken, "rate_hz": float(monitor.num_spikes / len(neurons) / SIMULATED_S[name])}


def nest(name):
    """The same network, with the shortest delay that NEST allows. Only `Simulate` is timed."""
    import nest

    nest.set(resolution=STEP_MS, local_num_threads=1)
    cell = {"C_m": 1.0, "tau_m": 20.0, "t_ref": 5.0}  # so that a current of 1 pA is 1 mV/ms
    if name == "cuba":
        cell |= {"E_L": -49.0, "V_th": -50.0, "V_reset": -60.0, "tau_syn_ex": 5.0, "tau_syn_in": 10.0}
        neurons = nest.Create("iaf_psc_exp", 4000, cell | {"V_m": nest.random.uniform(-60, -50)})
        for senders, weight in [(neurons[:3200], 1.62 / 20), (neurons[3200:], -9 / 20)]:
            nest.Connect(
                senders, neurons, {"rule": "pairwise_bernoulli", "p": 0.02}, {"weight": weight, "delay": STEP_MS}
            )
    else:
        cell |= {"E_L": 0.0, "V_m": 0.0, "V_th": 20.0, "V_reset": 0.0, "I_e": 1.0}
        neurons = nest.Create("iaf_psc_delta", 200, cell)
        nest.Connect(nest.Create("noise_generator", params={"std": 2 / STEP_MS**0.5, "dt": STEP_MS}), neurons)
        nest.Connect(
            neurons, neurons, "all_to_all", {"weight": np.array(network(200, 0).synapses.weights), "delay": STEP_MS}
        )
    nest.Connect(neurons, recorder := nest.Create("spike_recorder"))
    taken = seconds(lambda: nest.Simulate(1000 * SIMULATED_S[name]), 5, 5)
    return {"seconds": taken, "rate_hz": recorder.n_events / len(neurons) / nest.biological_time * 1000}


def simulated_second(n):
    """At the default step. The difference of two runs leaves out the start and the burn-in."""
    model, long_s = network(n, 5), 20
    simulate_spikes(model, duration_ms=1, workers=1)
    start_s = seconds(lambda: simulate_spikes(model, duration_ms=1, workers=1), most_calls=3)
    whole_s = seconds(lambda: simulate_spikes(model, duration_ms=1000 * long_s, workers=1), most_calls=3)
    return {"seconds": (whole_s - start_s) / long_s, "start_s": start_s}


def equal_accuracy(n, window_ms):
    """How long the simulator needs until its noise in the pair correlations is as small as the theory's error.

    That error is known only as an upper bound, so the time is a lower bound.
    """
    from spikemoments.validation import validate

    model = replace(network(n, 5), window_ms=window_ms)
    prediction = predict(model)
    simulate_spikes(model, duration_ms=1)
    start = time.perf_counter()
    check = validate(model, prediction, duration_s=5120, workers=1).checks["correlation"]
    spent_s, power = time.perf_counter() - start, check.details["rms_correlation"] ** 2
    noise, error = power * (1 / check.details["noise_ceiling"] - 1), power * (1 - check.interval[0])
    return {"seconds": seconds(lambda: predict(model), 5), "error": error**0.5, "baseline_s": spent_s * noise / error}


JOBS = (dense, brunel, stimuli, activation, simulator, plain_brian2, nest, simulated_second, equal_accuracy)

if __name__ == "__main__":
    job = {one.__name__: one for one in JOBS}[sys.argv[1]]
    print(json.dumps(job(*(int(word) if word.isdecimal() else word for word in sys.argv[2:]))))
