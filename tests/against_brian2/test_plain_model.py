"""The plain Brian2 model against the fast path. Brian2 runs in other processes, as it does for users."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from spikemoments.sim import (
    LIF,
    Cue,
    Input,
    Model,
    Poisson,
    Population,
    Projection,
    Protocol,
    Receptor,
    Source,
    export_brian2,
    load_spikes,
    save_model,
    simulate_spikes,
)

COUPLED = Model(
    populations={
        "E": Population(size=5, input={"poisson": [Poisson(rate_hz=2000, weight_mv=0.2, receptor="ampa")]}),
        "I": Population(size=3, neuron={"tau_m_ms": 10}, input={"mean": 1.3, "correlation": 0.2}),
    },
    sources={"shared": Source(size=4, rate_hz=40)},
    receptors={"ampa": Receptor(tau_ms=3), "gaba": Receptor(tau_ms=6, rise_ms=2)},
    projections=[
        Projection(source="E", target="E", receptor="ampa", in_degree=2, weight_mv=4, delay_ms=3, delay_sd_ms=1),
        Projection(source="E", target="I", in_degree=2, weight_mv=3, delay_ms=2),
        Projection(source="I", target="E", receptor="gaba", in_degree=1, weight_mv=-6, delay_ms=1.2),
        Projection(source="shared", target=["E", "I"], receptor="ampa", in_degree=2, weight_mv=3),
    ],
    input=Input(mean=0.4, std=2.5),
)


def moments(trials):
    counts = np.concatenate([trial.counts(50) for trial in trials])
    return counts.mean(axis=0), np.cov(counts.T)


@pytest.mark.slow
def test_it_converges_to_the_fast_path(tmp_path):
    """Euler's rates are too low by an amount that goes as the root of the step, here by 2.8 from run to run.

    In 600 s the mean rate has a noise of about 0.3%, a variance of 1.3%, and a correlation of 0.009.
    Only the coarsest step moves the covariances by more than that.
    """
    (script, *_), runs = export_brian2(COUPLED, tmp_path), []
    for dt_ms in (1.6, 0.2, 0.025):
        options = [f"--dt-ms={dt_ms}", "--duration-ms=600000", "--target=cpp_standalone", "--spikes=spikes.npz"]
        options.append("--no-step-correction")
        subprocess.run([sys.executable, script, *options], cwd=tmp_path, check=True, capture_output=True)
        runs.append(moments(load_spikes(tmp_path / "spikes.npz")))
    mean, covariance = moments(simulate_spikes(COUPLED, duration_ms=100_000, trials=48))
    coarse, middle, fine = (1 - found.sum() / mean.sum() for found, _ in runs)
    assert coarse > middle > fine > 0
    assert 1.8 < middle / fine < 4.5
    assert abs(fine - (middle - fine) / (np.sqrt(8) - 1)) < 0.01  # the bias that is left at step 0

    def covariance_error(found):
        return np.sqrt(np.mean((found - covariance) ** 2 / np.outer(covariance.diagonal(), covariance.diagonal())))

    assert covariance_error(runs[-1][1]) < 0.02 < covariance_error(runs[0][1])
    rewired = simulate_spikes(replace(COUPLED, seed=1), duration_ms=100_000, trials=6)
    assert covariance_error(moments(rewired)[1]) > 0.05


TIMED = """
import json, sys
import brian2
from spikemoments.sim import load_model, to_brian2
brian2.prefs.codegen.target, brian2.defaultclock.dt = "numpy", 0.05 * brian2.ms
network = to_brian2(load_model(sys.argv[1]), condition=1, burn_in_ms=200)
assert isinstance(network["cued"], brian2.NeuronGroup) and "dv/dt" in str(network["cued"].equations)
network.run(280 * brian2.ms)
print(json.dumps([[t - 200 for t in network[f"{name}_spikes"].t / brian2.ms] for name in sys.argv[2:]]))
"""


@pytest.mark.slow
def test_without_noise_the_spikes_come_at_the_same_times(tmp_path):
    """A cue drives the first neuron, and each further one hears it through another kind of synapse."""
    names = ["cued", "jump", "decay", "alpha"]
    model = Model(
        populations={name: Population(size=1) for name in names},
        receptors={"decay": Receptor(tau_ms=4), "alpha": Receptor(tau_ms=3, rise_ms=3)},
        projections=[
            Projection(source="cued", target=name, receptor=receptor, weight_mv=[[40]], delay_ms=delay)
            for name, receptor, delay in [("jump", None, 7), ("decay", "decay", 2), ("alpha", "alpha", 4)]
        ],
        protocol=Protocol(read_ms=[80], cues=[Cue(start_ms=20, stop_ms=40, mean=[[0, 0, 0, 0], [2, 0, 0, 0]])]),
        window_ms=80,
    )
    save_model(model, tmp_path / "m.toml")
    run = subprocess.run([sys.executable, "-c", TIMED, tmp_path / "m.toml", *names], capture_output=True, check=True)
    fast = simulate_spikes(model, trials=2, dt_ms=0.05)[1]
    assert sorted(fast.neuron) == [0, 1, 2, 3]
    np.testing.assert_allclose(np.ravel(json.loads(run.stdout)), fast.time_ms[np.argsort(fast.neuron)], atol=0.2)


@pytest.mark.slow
def test_plasticity_nmda_pools_and_input_in_time_give_the_same_counts(tmp_path):
    """Each population of 300 shows one of them, and has a noise of about 2% in its count. The sources are given."""
    span, plastic = {"start_ms": 20, "stop_ms": 220}, {"u": 0.3, "tau_rec_ms": 60, "tau_facil_ms": 40}
    cues = [
        Cue(
            **span,
            population="sine",
            mean=[[0], [1]],
            course={"sine_hz": 7.5},
            noise={"sd": 0.5, "every_ms": 20, "shared": False},
        ),
        Cue(**span, population="table", poisson={"rate_hz": 900, "weight_mv": 0.5}, course=[[0, 0], [100, 2]]),
        Cue(**span, source="trains", rate_hz=600, course="ramp"),
    ]
    names = ["sine", "table", "sourced", "plastic", "pooled", "gated", "listed"]
    given = {"neuron": np.arange(100) % 10, "time_ms": 2.4 * np.arange(100)}
    nmda = {"receptor": "nmda", "delay_ms": 1}
    model = Model(
        populations={name: Population(size=300) for name in names},
        neuron=LIF(c_m_pf=200),
        input=Input(mean=0.8, std=1.5, noise_tau_ms=10),
        sources={"trains": Source(size=300, rate_hz=50), "given": Source(size=10, spikes=given)},
        receptors={"nmda": Receptor(tau_ms=50, rise_ms=2, reversal_mv=70, saturation_per_ms=0.5, magnesium_mm=4)},
        projections=[
            Projection(source="trains", target="sourced", weight_mv=2 * np.eye(300)),
            Projection(source="given", target="plastic", in_degree=5, weight_mv=9, short_term=plastic),
            Projection(source="table", target="pooled", probability=1, weight_mv=0.2, short_term=plastic, delay_ms=2),
            Projection(source="gated", target="gated", probability=1, weight_ns=0.02, **nmda),
            Projection(source="given", target="listed", in_degree=3, weight_ns=1.2, **nmda),
        ],
        protocol=Protocol(read_ms=[250], cues=cues),
        window_ms=250,
    )
    script, *_ = export_brian2(model, tmp_path)
    subprocess.run(
        [sys.executable, script, "--condition=1", "--spikes=spikes.npz"], cwd=tmp_path, check=True, capture_output=True
    )
    (plain,) = load_spikes(tmp_path / "spikes.npz")

    def counts(trials):
        return np.mean([np.bincount(one.neuron // 300) for one in trials], axis=0)

    fast = counts(simulate_spikes(model, trials=20)[1::2])
    np.testing.assert_allclose(counts([plain]), fast, rtol=0.08)
    alone = replace(model, sources={}, projections=[], protocol=Protocol(read_ms=[250]))
    assert (counts(simulate_spikes(alone, trials=4)) < 0.8 * fast).all()
