"""Brunel's (2000) phase diagram: the rate of the asynchronous state, and where that state turns into an oscillation."""

import sys

import matplotlib.pyplot as plt
from matplotlib.colors import LogNorm

import spikemoments as sm

N_LEVELS = 3 if "--quick" in sys.argv else 21

model = sm.Model(
    neuron=sm.LIF(tau_m_ms=20, v_threshold_mv=20, v_reset_mv=10, t_ref_ms=2),
    populations={"E": sm.Population(size=10_000), "I": sm.Population(size=2500)},
    projections=[
        sm.Projection(source="E", target=["E", "I"], in_degree=1000, weight_mv=0.1, delay_ms=1.5),
        sm.Projection(source="I", target=["E", "I"], in_degree=250, weight_mv=-0.5, delay_ms=1.5),
    ],
    input=sm.Input(poisson=[sm.Poisson(rate_hz=20_000, weight_mv=0.1)]),
)

# g is inhibition over excitation. A drive of 1 brings the mean voltage just to threshold.
grid = {"g": {"from": 3, "to": 8, "count": N_LEVELS}, "drive": {"from": 0.85, "to": 4.05, "count": N_LEVELS}}
derived = {"projections.1.weight_mv": "-0.1 * g", "input.poisson.0.rate_hz": "10000 * drive"}
sweep = sm.sweep({"model": model, "theory": "mean-field", "grid": grid, "derived": derived})
found = sweep.dataset().squeeze(drop=True)
print(f"The asynchronous state is stable at {float(found.stable.mean()):.0%} of the points.")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
found.rate_hz.where(found.stable == 1).plot(x="g", ax=left, norm=LogNorm(), cbar_kwargs={"label": "rate (Hz)"})
found.oscillation_hz.where(found.stable == 0).plot(
    x="g", ax=right, cmap="magma", cbar_kwargs={"label": "frequency (Hz)"}
)
left.set_title("stable and asynchronous")
right.set_title("oscillating")
figure.savefig("brunel_phases.png")
