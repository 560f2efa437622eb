"""Measure the accuracy figures of docs/accuracy/ against Brian2.

python scripts/measure_accuracy.py networks    weak and strong coupling, at two windows (about 12 minutes);
                                                   further words pick networks by name
python scripts/measure_accuracy.py circuits    the same for populations, receptors and sources (about 10 minutes)
python scripts/measure_accuracy.py filtered    neurons whose only noise is Poisson drive through a receptor (2 min)
python scripts/measure_accuracy.py neurons     the simulator's bias on single neurons (1 minute)
python scripts/measure_accuracy.py coverage    of the 95% intervals (1 minute)
"""

import sys
from dataclasses import replace
from functools import partial

import numpy as np

from spikemoments.mnn import moment_activation, predict
from spikemoments.mnn.results.activity import correlation_of
from spikemoments.sim import (
    LIF,
    Input,
    Model,
    Poisson,
    Population,
    Projection,
    Readout,
    Receptor,
    Source,
    Synapses,
    gaussian_weights,
    sparse_ei_weights,
)
from spikemoments.sim.fast.simulator import Simulator
from spikemoments.validation import Tolerances, simulate, validate
from spikemoments.validation.compare.comparison import Comparison
from spikemoments.validation.compare.sampling import Interim, Run
from spikemoments.validation.statistics.sample import CountSample

TRIALS, TRIAL_MS = 512, 10_000


def network(seed, weights, radius, *, tau_ms=0, delay_ms=0, mean=1.0, std=2.0, correlation=0.0, unlike=False):
    """`weights`, scaled until K has `radius`; for weak coupling, cut off at 15% of the gap."""
    rng, n = np.random.default_rng(seed), len(weights)
    neuron = LIF()
    if unlike:
        neuron = LIF(
            tau_m_ms=rng.uniform(15, 25, n),
            v_threshold_mv=rng.uniform(18, 22, n),
            v_reset_mv=rng.uniform(-2, 2, n),
            t_ref_ms=rng.uniform(2, 5, n),
        )
        mean, std = mean * rng.uniform(0.85, 1.25, n), std * rng.uniform(0.8, 1.2, n)
    largest = 0.15 * np.min(neuron.v_threshold_mv - neuron.v_reset_mv) if radius <= 0.25 else np.inf
    scale = radius / 0.03 / np.abs(np.linalg.eigvals(weights)).max()
    for _ in range(5):
        synapses = Synapses(weights=np.clip(scale * weights, -largest, largest), tau_ms=tau_ms, delay_ms=delay_ms)
        model = Model(neuron=neuron, synapses=synapses, input=Input(mean=mean, std=std, correlation=correlation))
        prediction = predict(model)
        scale *= radius / prediction.spectral_radius
    return with_even_choices(model, prediction, rng)


def with_even_choices(model, prediction, rng):
    """Three choices that are about equally likely, which is where probabilities are most sensitive."""
    readout, rate = rng.normal(size=(3, model.n_neurons)), prediction.rate_hz
    return replace(model, readout=Readout(weights=readout - np.outer(readout @ rate, rate) / (rate @ rate)))


def networks():
    def gaussian(n, seed):
        return gaussian_weights(n_neurons=n, coupling_mv=1, seed=seed)

    ei = sparse_ei_weights(n_neurons=150, excitatory_mv=1, inhibitory_mv=-5, connection_probability=0.2, seed=104)
    yield "40, jumps, delay", network(101, gaussian(40, 101), 0.22, delay_ms=1, std=2.5)
    yield "60, 3 ms, shared noise", network(102, gaussian(60, 102), 0.24, tau_ms=3, correlation=0.15, mean=0.9)
    yield "80, jumps, unlike, shared noise", network(103, gaussian(80, 103), 0.21, correlation=0.05, unlike=True)
    yield "150, sparse E/I, 5 ms, delay", network(104, ei.toarray(), 0.15, tau_ms=5, delay_ms=2, mean=1.2)
    yield "200, 10 ms, unlike, delay", network(105, gaussian(200, 105), 0.245, tau_ms=10, delay_ms=3, unlike=True)
    yield "50, 5 ms, regular firing", network(106, gaussian(50, 106), 0.11, tau_ms=5, mean=1.6, std=1.0)
    yield "50, jumps, regular firing", network(107, gaussian(50, 107), 0.2, mean=1.5, std=1.2)
    yield "100, jumps", network(108, gaussian(100, 108), 0.5, std=2.5)
    yield "200, jumps, delay", network(109, gaussian(200, 109), 0.5, delay_ms=1.5, mean=1.2, std=3.0)
    yield (
        "100, 5 ms, unlike, shared noise",
        network(110, gaussian(100, 110), 0.5, tau_ms=5, correlation=0.1, unlike=True),
    )
    yield "120, 10 ms, delay", network(111, gaussian(120, 111), 0.5, tau_ms=10, delay_ms=2, mean=1.2)


def circuit(seed, radius, populations, receptors, projections, **parts):
    """The weights between neurons are scaled until K has `radius`. Those from sources stay as they are given."""

    def scaled(projection, scale):
        if projection.source not in populations:
            return projection
        return replace(projection, weight_mv=scale * projection.weight_mv, weight_sd=scale * projection.weight_sd)

    scale = 1.0
    for _ in range(6):
        model = Model(
            populations=populations,
            receptors={name: Receptor(tau_ms=tau, rise_ms=rise) for name, (tau, rise) in receptors.items()},
            projections=[scaled(projection, scale) for projection in projections],
            seed=seed,
            **parts,
        )
        prediction = predict(model, recurrent_noise="rate")
        scale *= radius / prediction.spectral_radius
    return with_even_choices(model, predict(model), np.random.default_rng(seed))


def circuits():
    def project(source, target, receptor, weight_mv, **rule):
        return Projection(source=source, target=target, receptor=receptor, weight_mv=weight_mv, **rule)

    def population(size, mean, std, **neuron):
        return Population(size=size, input={"mean": mean, "std": std}, neuron=neuron)

    both = ["E", "I"]
    yield (
        "100, two receptors",
        circuit(
            201,
            0.22,
            {"E": population(80, 1.05, 2.0), "I": population(20, 1.9, 2.5, tau_m_ms=10, t_ref_ms=2)},
            {"ampa": (2, 0), "gaba": (9, 0)},
            [
                project("E", both, "ampa", 0.5, probability=0.2, delay_ms=1.5),
                project("I", both, "gaba", -2.0, probability=0.3, delay_ms=0.8),
            ],
        ),
    )
    yield (
        "90, three receptors that rise",
        circuit(
            202,
            0.24,
            {"E": population(70, 0.95, 2.2), "I": population(20, 1.1, 2.2, v_reset_mv=5)},
            {"ampa": (3, 0.5), "nmda": (60, 4), "gaba": (5, 5)},
            [
                project("E", both, "ampa", 0.4, in_degree=12, delay_ms=1),
                project("E", both, "nmda", 0.5, in_degree=8, delay_ms=1),
                project("I", both, "gaba", -1.8, in_degree=6, delay_ms=2),
            ],
        ),
    )
    yield (
        "120, jumps and a current, spread",
        circuit(
            203,
            0.2,
            {"E": population(96, 1.1, 2.0), "I": population(24, 1.2, 2.4)},
            {"gaba": (6, 1)},
            [
                project("E", both, None, 0.5, n_synapses=900, weight_sd=0.15, delay_ms=3, delay_sd_ms=1.5),
                project("I", both, "gaba", -2.2, probability=0.3, weight_sd=0.5, delay_ms=6, delay_sd_ms=3),
            ],
        ),
    )
    yield (
        "60, two shared sources",
        circuit(
            204,
            0.15,
            {"E": population(45, 0.6, 1.8), "I": population(15, 0.8, 2.0)},
            {"fast": (1.5, 0), "slow": (8, 0)},
            [
                project("thalamus", both, "fast", 1.0, in_degree=20, delay_ms=2),
                project("gate", "E", None, -1.0, probability=0.5),
                project("E", both, "fast", 0.6, probability=0.25, delay_ms=1),
                project("I", both, "slow", -1.5, probability=0.4, delay_ms=1),
            ],
            sources={"thalamus": Source(size=50, rate_hz=30), "gate": Source(size=10, rate_hz=20)},
        ),
    )
    layers = {"L4": population(40, 0.5, 2.0), "L2/3": population(40, 1.0, 1.8), "PV": population(20, 1.0, 2.5)}
    yield (
        "100, all of these, shared noise",
        circuit(
            205,
            0.245,
            layers,
            {"ampa": (2, 0.4), "nmda": (40, 2), "gaba": (7, 0)},
            [
                project("lgn", "L4", "ampa", 1.2, probability=0.4, delay_ms=4, delay_sd_ms=2),
                project("L4", ["L2/3", "PV"], "ampa", 0.7, in_degree=10, delay_ms=2, delay_sd_ms=1),
                project("L2/3", ["L2/3", "PV"], "nmda", 0.6, probability=0.25, weight_sd=0.2, delay_ms=2),
                project("PV", list(layers), "gaba", -1.5, probability=0.4, delay_ms=1, delay_sd_ms=0.5),
            ],
            sources={"lgn": Source(size=40, rate_hz=np.linspace(5, 55, 40))},
            input=Input(correlation=0.04),
        ),
    )


def measure_networks(named_models, *words):
    print("| Network | Radius | Theory | Rates | Variances | Explained | Choices |\n" + "|---" * 7 + "|")
    for name, model in named_models:
        if words and not any(word in name for word in words):
            continue
        with Simulator(model.circuit, seed=1) as simulator:
            counts = np.array([trial.spikes.counts(50) for trial in simulator.run(range(TRIALS), TRIAL_MS)])
        by_window = {50: counts, 500: counts.reshape(TRIALS, -1, 10, model.n_neurons).sum(axis=2)}
        plain = "rate" if all(pathway.receptor.jumps for pathway in model.circuit.pathways) else "variance"
        for theory, rule in (("response", None), ("response", plain), ("classic", None)):
            rows = []
            for window_ms, windows in by_window.items():
                prediction = predict(replace(model, window_ms=window_ms), theory, recurrent_noise=rule)
                run = Run(backend="", seed=0, dt_ms=0, burn_in_ms=0, trials=TRIALS, duration_s=TRIALS * TRIAL_MS / 1000)
                interim = Interim(windows[:, None], [CountSample(windows, window_ms)], run, None)
                comparison = Comparison(prediction.model, interim, Tolerances())
                checks = comparison.checks(prediction)
                explained = checks["correlation"].details["explained"]
                rows.append((100 * checks["variance"].value, 100 * explained, checks["choice"].value))
            cells = [f"{a:{form}} / {b:{form}}" for a, b, form in zip(*rows, (".1f", ".1f", ".3f"), strict=True)]
            first = (name, f"{prediction.spectral_radius:.2f}") if (theory, rule) == ("response", None) else ("", "")
            label = f"rule `{rule}`" if rule else f"`{theory}`"
            print("|", " | ".join([*first, label, f"{100 * checks['rate'].value:.2f}", *cells]), "|", flush=True)


def measure_filtered():
    """The mean voltage and Brunel's sigma are in mV. Inputs that give under 2 Hz are left out."""
    mu, sigma = (one.ravel() for one in np.meshgrid([15, 18, 21, 26], [3.5, 7]))
    copies, weight_mv = 16, 0.2
    rate_hz = np.repeat(1000 * sigma**2 / 20 / (2 * weight_mv**2), copies)
    drives = [Poisson(rate_hz=rate_hz, weight_mv=sign * weight_mv, receptor="current") for sign in (1, -1)]
    print("| `tau_ms` | Inputs | Rates | Variances | Rates by rule `rate` |\n" + "|---" * 5 + "|")
    for tau_ms in (0.5, 2, 5, 10, 30):
        model = Model(
            populations={"all": Population(size=len(rate_hz))},
            receptors={"current": Receptor(tau_ms=tau_ms)},
            neuron=LIF(v_reset_mv=10, t_ref_ms=2),
            input=Input(mean=np.repeat(mu / 20, copies), poisson=drives),
        )
        results = simulate(model, seed=1, duration_s=640), predict(model), predict(model, recurrent_noise="rate")
        (rate, variance), (ours, our_variance), (white, _) = (
            [values.reshape(-1, copies).mean(axis=1) for values in (one.rate_hz, one.count_variance)] for one in results
        )
        errors = (100 * abs(ratio - 1)[rate > 2] for ratio in (ours / rate, our_variance / variance, white / rate))
        cells = [f"{np.median(error):.1f} / {error.max():.1f}" for error in errors]
        print("|", " | ".join([f"{tau_ms:g}", str(np.count_nonzero(rate > 2)), *cells]), "|", flush=True)


def measure_neurons():
    mean, std = (one.ravel() for one in np.meshgrid([-1, 0, 0.5, 0.8, 1, 1.2, 2, 3, 5], [0.3, 0.6, 1, 2, 3, 5, 10]))
    theory = moment_activation(mean, std)
    kept, copies = theory.rate > 0.005, 8
    drive = Input(mean=np.tile(mean[kept], copies), std=np.tile(std[kept], copies))
    model = Model(synapses=Synapses(weights=np.zeros((copies * kept.sum(),) * 2)), input=drive)
    measured = simulate(model, seed=1, duration_s=10_240)
    bias = measured.rate_hz.reshape(copies, -1).mean(axis=0) / (1000 * theory.rate[kept]) - 1
    se = np.sqrt((measured.rate_hz_se**2).reshape(copies, -1).sum(axis=0)) / copies / (1000 * theory.rate[kept])
    worst = np.argmax(abs(bias))
    print(
        f"{kept.sum()} inputs at step {measured.run.dt_ms} ms: mean bias {bias.mean():+.3%}; largest {bias[worst]:+.3%}"
    )
    print(f"(SE {se[worst]:.3%}) at mean {mean[kept][worst]}, std {std[kept][worst]}")


def measure_coverage():
    weights = gaussian_weights(n_neurons=40, coupling_mv=6, seed=1)
    base = Model(synapses=Synapses(weights=weights, tau_ms=5), input=Input(mean=1.1, std=1.5, correlation=0.05))
    for window_ms in (50, 500):
        model, upper = replace(base, window_ms=window_ms), np.triu_indices(40, 1)
        predicted = predict(model)
        runs = [validate(model, predicted, seed=seed, duration_s=160).measured for seed in range(100)]
        # The truth is the mean of all runs, so each run is a hundredth of it.
        rate, covariance = (
            np.mean([getattr(run, key) for run in runs], axis=0) for key in ("rate_hz", "count_covariance")
        )
        for name, truth, intervals in (
            ("rates", rate, [run.rate_hz_ci for run in runs]),
            ("variances", covariance.diagonal(), [run.count_covariance_ci.diagonal().T for run in runs]),
            ("correlations", correlation_of(covariance)[upper], [run.correlation_ci[upper] for run in runs]),
        ):
            low, high = np.moveaxis(intervals, -1, 0)
            print(f"{window_ms} ms, {name}: {np.mean((low <= truth) & (truth <= high)):.1%} of {low.size:,} intervals")


if __name__ == "__main__":
    {
        "networks": partial(measure_networks, networks()),
        "circuits": partial(measure_networks, circuits()),
        "filtered": measure_filtered,
        "neurons": measure_neurons,
        "coverage": measure_coverage,
    }[sys.argv[1]](*sys.argv[2:])
