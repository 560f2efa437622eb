"""Choices and reaction times in the decision network of Wang (2002), by the `density` theory and as spikes."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import spikemoments as sm

QUICK = "--quick" in sys.argv
COHERENCES = np.array([0, 25.6] if QUICK else [0, 6.4, 12.8, 25.6])
N_PATHS, N_TRIALS, TRIAL_S = (16, 3, 3) if QUICK else (512, 60, 3)

# Both pools get 40 Hz. The coherence adds to the input of A, and takes as much from that of B.
model = sm.load_model(Path(__file__).parents[1] / "wang2002.toml").with_values(
    {
        "protocol.cues.0.poisson.rate_hz": 40 + 0.4 * COHERENCES[:, None],
        "protocol.cues.1.poisson.rate_hz": 40 - 0.4 * COHERENCES[:, None],
    }
)
theory = sm.predict(model, sm.Density(paths=N_PATHS)).decision
spikes = sm.simulate(model, duration_s=N_TRIALS * len(COHERENCES) * TRIAL_S).decision

figure, axes = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
for panel, key, label in zip(axes, ["probability", "time_ms"], ["A wins", "A's reaction time (ms)"], strict=True):
    predicted, measured, interval = theory[key][:, 0], spikes[key][:, 0], spikes[f"{key}_ci"][:, 0]
    print(f"{label}: predicted {predicted.round(2)}, simulated {measured.round(2)}")
    panel.plot(COHERENCES, predicted, label="density")
    panel.errorbar(COHERENCES, measured, abs(interval.T - measured), fmt="o", label="spikes, with 95% intervals")
    panel.set(xlabel="coherence (%)", ylabel=label)
axes[0].legend(frameon=False)
figure.savefig("wang_decisions.png")
