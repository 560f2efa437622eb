"""A population codes which of two stimuli is shown. Its predicted moments give each trial a confidence."""

import sys

import numpy as np

import spikemoments as sm

N_NEURONS, N_TRIALS = (12, 200) if "--quick" in sys.argv else (48, 3000)

# The neurons share noise to differing degrees, and those that share the most are also the best tuned.
rng = np.random.default_rng(1)
sharing = rng.uniform(-0.2, 0.55, N_NEURONS)
correlation = np.outer(sharing, sharing)
np.fill_diagonal(correlation, 1)
tuning = 0.2 * sharing + rng.normal(0, 0.05, N_NEURONS)

model = sm.Model(
    synapses=sm.Synapses(weights=sm.gaussian_weights(n_neurons=N_NEURONS, coupling_mv=4, seed=1), tau_ms=5),
    input=sm.Input(mean=1.2, std=2.0, correlation=correlation),
    window_ms=100,
)
evidence = np.array([-1, -0.6, -0.3, -0.1, 0.1, 0.3, 0.6, 1])
stimuli = {"input.mean": 1.2 + np.outer(evidence, tuning)}

result = sm.decode(model, stimuli, labels=1 * (evidence > 0), evidence=evidence, trials=N_TRIALS)
print(result)
result.plot("confidence").savefig("population_code.png")
