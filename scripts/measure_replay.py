"""Measure the figures of docs/accuracy/populations.md that `study benchmarks` does not give.

python scripts/measure_replay.py summed [SEED]   summed counts in three networks that shaped nothing (5 core-minutes)
python scripts/measure_replay.py given [SEED]    structured weights, against Brian2 on the same ones (3 core-minutes)

The baseline is `mean-field`. For given weights, the control is `replay` on the same rows, dealt to the wrong neurons.
"""

import sys
from dataclasses import replace

import numpy as np
import structured_networks

import spikemoments as sm
from spikemoments.mnn.prediction import predict_quietly
from spikemoments.sim.axes import SUMMED_WINDOW
from spikemoments.validation.compare.population_checks import explained_rates
from spikemoments.validation.studies.benchmarks.networks import coba, cuba

N_WIRINGS = 24
UNSEEN = {
    "currents, delays of 1.5 ms": cuba(0).with_values(
        {"neuron.tau_m_ms": 15, "projections.0.weight_mv": 0.3, "projections.1.weight_mv": -3.0}
        | {f"projections.{k}.{key}": value for k in (0, 1) for key, value in [("probability", 0.03), ("delay_ms", 1.5)]}
    ),
    "weaker conductances, with a current": coba(0).with_values(
        {"projections.0.weight_ns": 3, "projections.1.weight_ns": 40, "input.mean": 0.6, "start_rate_hz": 0}
    ),
    "jumps, with white noise": cuba(0).with_values(
        {"receptors.excitatory.tau_ms": 0, "receptors.inhibitory.tau_ms": 0, "input.std": 0.5}
        | {"projections.0.weight_mv": 0.25, "projections.1.weight_mv": -1.75}
        | {f"projections.{k}.delay_ms": 1.0 for k in (0, 1)}
    ),
}


def stacked(result, key):
    return np.array([one[key] for one in result.populations.values()])


def in_percent(predicted, measured):
    return " / ".join(f"{error:+.1%}" for error in predicted / measured - 1)


def summed(seed):
    print("| Network | Margin | Brian2, E / I | replay | mean-field | The spectrum's peak, E / I |")
    for name, model in UNSEEN.items():
        wirings = (replace(model, seed=100 * seed + k, measured_neurons=[0, 1]) for k in range(N_WIRINGS))
        runs = [sm.simulate(wiring, seed=k, duration_s=10) for k, wiring in enumerate(wirings)]
        fanos = np.array([stacked(one, "population_fano_factor_by_window")[:, SUMMED_WINDOW] for one in runs])
        peaks = np.mean([stacked(one, "population_spectrum_hz") for one in runs], axis=0).max(axis=1)
        replay, baseline = (predict_quietly(model, theory, seed=seed) for theory in ("replay", "mean-field"))
        errors = (fanos.std(axis=0, ddof=1) / np.sqrt(N_WIRINGS)).tolist()
        cells = [name, f"{replay.stability_margin:.2f}"]
        cells.append(" / ".join(f"{mean:.3g} +- {se:.2g}" for mean, se in zip(fanos.mean(axis=0), errors, strict=True)))
        for one in (replay, baseline):
            cells.append(
                in_percent(stacked(one, "population_fano_factor_by_window")[:, SUMMED_WINDOW], fanos.mean(axis=0))
            )
        print(
            "|",
            " | ".join(cells),
            "|",
            in_percent(stacked(replay, "population_spectrum_hz").max(axis=1), peaks),
            "|",
            flush=True,
        )


def given(seed):
    keys = "rate_hz", "rate_sd_hz", "cv", "fano_factor"
    print("| Network | Theory | Rate | SD of the rates | CV | Fano factor | Explained | Doubts |")
    for name in ("balanced", "hubs", "ring", "clusters"):
        model = getattr(structured_networks, name)(seed)
        measured = sm.simulate(replace(model, measured_neurons=[0, 1]), seed=seed, duration_s=40)
        excitation, inhibition = model.projections
        rows = np.random.default_rng(seed).permutation(model.n_neurons)
        shuffled = replace(
            model, projections=[excitation, replace(inhibition, **{inhibition.unit: inhibition.weight[rows]})]
        )
        rivals = {"replay": (model, "replay"), "mean-field": (model, "mean-field"), "control": (shuffled, "replay")}
        for label, (solved, theory) in list(rivals.items())[: 1 if name == "clusters" else None]:
            predicted = predict_quietly(solved, theory, seed=seed)
            errors = (in_percent(stacked(predicted, key), stacked(measured, key)) for key in keys)
            explained, codes = explained_rates(predicted, measured), {one.code for one in predicted.doubts}
            print(f"| {name} | {label} | {' | '.join(errors)} | {explained or np.nan:.1%} | {codes} |", flush=True)


if __name__ == "__main__":
    {"summed": summed, "given": given}[sys.argv[1]](int(sys.argv[2]) if sys.argv[2:] else 1)
