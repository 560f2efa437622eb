"""The fast `response` against the exact one. It exits 1 if a hard network misses a target.

python scripts/measure_fast_method.py hard [N SEED]    the networks of hard_networks.py (default: 200 neurons, seed 0)
python scripts/measure_fast_method.py random           200 random networks, many of them beyond the theory (5 minutes)
"""

import sys
import time
from collections import Counter

import numpy as np
from hard_networks import TARGETS, errors_of, networks
from random_models import network

from spikemoments.mnn.prediction import predict_quietly

RANDOM_SEEDS = range(1000, 1200)
"""The method was developed on seeds below 500."""


def both(model):
    """The fast prediction and the exact one, and how many times faster the first was."""
    start, fast = time.perf_counter(), predict_quietly(model, "response")
    middle, exact = time.perf_counter(), predict_quietly(model, "response", exact=True)
    return fast, exact, (time.perf_counter() - middle) / (middle - start)


def hard(n=200, seed=0):
    models, worst = networks(n, seed), dict.fromkeys(TARGETS, 0.0)
    both(models["random, jumps"])  # loads the kernels
    print("| Network | Times faster |", *(f"{name}: error, estimate |" for name in TARGETS), "\n" + "|---" * 5 + "|")
    for name, model in models.items():
        fast, exact, ratio = both(model)
        errors = errors_of(fast, exact)
        cells = (f"{errors[key]:.3%}, {fast.numerical_error[key]:.3%} |" for key in TARGETS)
        print(f"| {name} | {ratio:.1f} |", *cells, flush=True)
        worst = {key: max(worst[key], errors[key]) for key in TARGETS}
    print("| worst | |", *(f"{worst[key]:.3%} |" for key in TARGETS))
    return int(any(worst[key] > TARGETS[key] for key in TARGETS))


def random():
    counts, excesses = Counter(), {True: [], False: []}
    for seed in RANDOM_SEEDS:
        fast, exact, _ = both(network(np.random.default_rng(seed), 1.6, sizes=(100, 120, 160)))
        counts["another status"] += fast.status != exact.status
        counts["another `trusted`"] += fast.trusted != exact.trusted
        if fast.status == exact.status == "ok" and fast.stable_states_hz is None:
            errors = errors_of(fast, exact)
            excesses[fast.trusted].append(excess := max(error / TARGETS[key] for key, error in errors.items()))
            if excess > 1:
                print(f"seed {seed}: errors {errors}, estimated {fast.numerical_error}; {fast.doubts[:1]}", flush=True)
    print(dict(counts))
    for trusted, found in excesses.items():
        missed = np.count_nonzero(np.array(found) > 1)
        print(f"trusted={trusted}: {missed} of {len(found)} miss a target, the worst {max(found):.1f} times")
    return 0


if __name__ == "__main__":
    sys.exit({"hard": hard, "random": random}[sys.argv[1]](*map(int, sys.argv[2:])))
