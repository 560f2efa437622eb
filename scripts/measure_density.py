"""Measure the figures of docs/accuracy/ that `study decision` does not give.

python scripts/measure_density.py signals [SEED]      a population under a step, a ramp and a sinusoid (1 core-minute)
python scripts/measure_density.py plasticity [SEED]   stationary rates with plastic and NMDA synapses (3 core-minutes)
python scripts/measure_density.py variant [SEED]      Wang's network with other sizes and weights (8 core-minutes)
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import spikemoments as sm
from spikemoments.mnn.prediction import predict_quietly
from spikemoments.validation.progress import Progress
from spikemoments.validation.studies.wang import study, trials
from spikemoments.validation.studies.wang.network import wang_network

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
BIN_MS, N_TRIALS = 2.0, 2000
NOISES = {"5 mV": (0.75, 5, 0.4), "1 mV": (1.05, 1, 0.25)}
"""The mean, Brunel's sigma, and the size of the cue."""
COURSES = {"step": None, "ramp": "ramp", "20 Hz": {"sine_hz": 20}}


def psth_of(prediction, edges_ms):
    """The rate in each bin, from the share of each of the theory's steps that lies in it."""
    times_ms, rate_hz = prediction.course_ms, prediction.course_rate_hz[0].mean(axis=1)
    step_ms = times_ms[1] - times_ms[0]
    ends_ms = np.append(times_ms[0] - step_ms / 2, times_ms + step_ms / 2)
    return np.diff(np.interp(edges_ms, ends_ms, np.append(0, np.cumsum(rate_hz)) * step_ms)) / BIN_MS


def signals(seed):
    """The control is `density` with the cue 5 ms late and a fifth weaker."""
    print("| Noise | Cue | density: PSTH / variance | response | control | sampling noise |")
    base, edges_ms = sm.load_model(EXAMPLES / "sinusoid.toml"), np.arange(0, 251, BIN_MS)
    base = base.with_values({"measure.window_ms": 25, "protocol.read_ms": list(range(50, 251, 25))})
    for noise, (mean, sigma_mv, size) in NOISES.items():
        for name, course in COURSES.items():
            cue = sm.Cue(start_ms=50, stop_ms=250, mean=size, course=course)
            inputs = sm.Input(mean=mean, std=sigma_mv / np.sqrt(20))
            model = replace(base, input=inputs, protocol=replace(base.protocol, cues=[cue]))
            late = replace(model, protocol=replace(model.protocol, cues=[replace(cue, start_ms=55, mean=0.8 * size)]))
            spikes = sm.simulate_spikes(model, trials=N_TRIALS, seed=seed)
            counts = sum(np.histogram(one.time_ms, edges_ms)[0] for one in spikes)
            psth = counts * 1000 / (BIN_MS * N_TRIALS * model.n_neurons)
            summed = [one.counts_before(model.protocol.read_ms, model.window_ms).sum(axis=1) for one in spikes]
            variance, cells = np.var(summed, axis=0, ddof=1), [noise, name]
            for one in (predict_quietly(model, "density"), predict_quietly(model, "response"), predict_quietly(late)):
                missed = np.sqrt(np.mean((psth_of(one, edges_ms) - psth) ** 2)) / psth.mean()
                of_variance = np.sqrt(np.mean((one.population_variance[0, :, 0] - variance) ** 2)) / variance.mean()
                cells.append(f"{missed:.1%} / {of_variance:.1%}")
            print(f"| {' | '.join(cells)} | {counts.mean() ** -0.5:.1%} / {(2 / N_TRIALS) ** 0.5:.1%} |", flush=True)


def with_rule(model, scale=1.0, **rule):
    projections = [
        replace(one, **{"in_degree": None, "probability": None, one.unit: scale * one.weight} | rule)
        for one in model.projections
    ]
    return replace(model, projections=projections)


def sparse_nmda():
    """Wang's neurons and receptors, without his pools, in sparse wiring."""
    wang = wang_network()
    weights = {"E": (0.3, 0.99, 7.8), "I": (0.24, 0.78, 6.0)}
    return sm.Model(
        populations={"E": sm.Population(size=800), "I": replace(wang.populations["I"], size=200)},
        neuron=wang.neuron,
        input=wang.input,
        receptors=wang.receptors,
        projections=[
            sm.Projection(
                source=source, target=target, receptor=receptor, weight_ns=weight, probability=0.1, delay_ms=1
            )
            for target, own in weights.items()
            for source, receptor, weight in zip("EEI", ("ampa", "nmda", "gaba"), own, strict=True)
        ],
    )


def plasticity(seed):
    """The control has static synapses of the first spike's strength, or no magnesium."""
    print("| Network | Theory | Brian2 (Hz) | Rate | CV | Fano factor | The control's rate |")
    sparse = replace(sm.load_model(EXAMPLES / "depressing.toml"), seed=seed)
    networks = {
        "plastic, fixed in-degree": sparse,
        "plastic, random in-degree": with_rule(sparse, probability=0.1),
        "plastic, all to all": with_rule(sparse, 0.1, probability=1),
        "NMDA, sparse": replace(sparse_nmda(), seed=seed),
    }
    for name, model in networks.items():
        static = [
            replace(one, weight_mv=one.weight * one.short_term.u, short_term=None) if one.short_term else one
            for one in model.projections
        ]
        unblocked = {key: replace(one, magnesium_mm=None) for key, one in model.receptors.items()}
        measured, predicted = sm.simulate(model, seed=seed, duration_s=80), predict_quietly(model, own_wiring=True)
        control = predict_quietly(replace(model, projections=static, receptors=unblocked), "replay")
        cells = [name, predicted.theory, " / ".join(f"{one.rate_hz:.2f}" for one in measured.populations.values())]
        for one, key in ((predicted, "rate_hz"), (predicted, "cv"), (predicted, "fano_factor"), (control, "rate_hz")):
            errors = (one.populations[part][key] / own[key] - 1 for part, own in measured.populations.items())
            cells.append(" / ".join(f"{error:+.1%}" for error in errors))
        print(f"| {' | '.join(cells)} |", flush=True)


def variant(seed):
    model = wang_network(sizes=(160, 680, 300), potentiation=1.62)
    measured = trials.simulated(model, 300, seed, None, Progress(False))
    print(study.errors_of(study.sampled(model, 1536, seed), measured, model))


if __name__ == "__main__":
    jobs = {"signals": signals, "plasticity": plasticity, "variant": variant}
    jobs[sys.argv[1]](int(sys.argv[2]) if len(sys.argv) > 2 else 1)
