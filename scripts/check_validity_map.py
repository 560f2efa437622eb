"""Count the hits and false alarms of `predict`'s warning, on networks that are not on the validity map.

python scripts/check_validity_map.py        about 5 minutes on one core
"""

from collections import Counter

import numpy as np

from spikemoments.mnn import moment_activation
from spikemoments.mnn.results.validity import known_failures
from spikemoments.mnn.stationary.stability import spectral_radius
from spikemoments.sim import LIF, Input, Model, Synapses, gaussian_weights, sparse_ei_weights
from spikemoments.validation.studies.validity.study import try_theories

N_NETWORKS, MAX_DURATION_S = 30, 1280


def network(seed):
    """Other sizes, neurons and wirings than the map's, with settings that fall between its points."""
    rng = np.random.default_rng([seed, 1])
    n = int(rng.choice([30, 100]))
    neuron = LIF(tau_m_ms=rng.uniform(12, 25, n), v_reset_mv=rng.uniform(0, 8), t_ref_ms=rng.uniform(2, 5))
    mean, std = rng.uniform(0.95, 1.3) * 20 / neuron.tau_m_ms, rng.uniform(0.8, 4)
    if seed % 2:
        shape = {"inhibitory_mv": -rng.uniform(3.5, 6), "connection_probability": 0.3}
        weights = sparse_ei_weights(n_neurons=n, excitatory_mv=1, seed=seed, **shape).toarray()
    else:
        weights = gaussian_weights(n_neurons=n, coupling_mv=1, mean_mv=rng.uniform(-1, 1), seed=seed)
    weights *= rng.uniform(0.05, 1) / spectral_radius(moment_activation(mean, std, neuron).gain[:, None] * weights)
    return Model(
        neuron=neuron,
        synapses=Synapses(weights=weights, tau_ms=rng.choice([0, rng.uniform(2.5, 15)])),
        input=Input(mean=mean, std=std, correlation=rng.choice([0, rng.uniform(0, 0.4)])),
    )


def main():
    counts = Counter()
    for seed in range(1, N_NETWORKS + 1):
        tried = try_theories(network(seed), seed, MAX_DURATION_S)
        for (theory, window_ms), cell in tried.cells.items():
            if cell.prediction.status == "ok":
                counts[theory, tried.verdict(theory, window_ms), any(known_failures(cell.prediction))] += 1
    print("| Theory | Warned, of those that fail | that pass | that are inconclusive |\n|---|---|---|---|")
    for theory in dict.fromkeys(key[0] for key in counts):
        shares = (
            f"{counts[theory, verdict, True]} of {counts[theory, verdict, True] + counts[theory, verdict, False]}"
            for verdict in ("fail", "pass", "inconclusive")
        )
        print(f"| `{theory}` |", " | ".join(shares), "|")


if __name__ == "__main__":
    main()
