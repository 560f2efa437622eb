"""The fast `classic` time course of the published ring against the plain Euler reference.

python scripts/benchmark_ring.py speed        one seed of 500 cues, on one thread each (1 minute)
python scripts/benchmark_ring.py agreement    50 whole trials of the reference, over five seeds (4 minutes)
"""

import resource
import sys
import time

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from spikemoments.mnn.numerics.threads import map_in_order
from spikemoments.mnn.results import angles
from spikemoments.mnn.rings import reservoir
from spikemoments.mnn.rings.classic_ring import BATCH, TRIAL_STEPS, draw_trial, run_fast, run_reference

RECIPE = reservoir.RECIPES["published"]


def speed():
    numba.set_num_threads(1)
    ring = reservoir.train(RECIPE, 0)
    trial = draw_trial(ring, RECIPE.radius, 0, 0)
    run_fast(ring, [trial], [501])
    start = time.perf_counter()
    run_reference(ring, trial, [TRIAL_STEPS])
    reference, start = 500 * (time.perf_counter() - start), time.perf_counter()
    for first in range(0, 500, BATCH):
        run_fast(ring, [draw_trial(ring, RECIPE.radius, 0, first + k) for k in range(BATCH)], [TRIAL_STEPS])
    fast, gigabytes = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"one seed: {fast:.1f} s in {gigabytes:.2f} GB, against {reference:.0f} s: {reference / fast:.0f} times faster"
    )


def agreement():
    turned, scaled = [], []
    for seed in range(5):
        ring = reservoir.train(RECIPE, seed)
        trials = [draw_trial(ring, RECIPE.radius, seed, k) for k in range(10)]
        fast = run_fast(ring, trials, [TRIAL_STEPS])
        slow = map_in_order(lambda k, r=ring, t=trials: run_reference(r, t[k], [TRIAL_STEPS]), len(trials), 200)
        mean, covariance = map(np.concatenate, zip(*slow, strict=True))
        turned += list(abs(angles.wrap(np.angle(fast.mean @ [1, 1j]) - np.angle(mean @ [1, 1j]))).ravel())
        scaled += list(abs(np.linalg.det(fast.covariance) / np.linalg.det(covariance) - 1).ravel())
    agree = (np.array(turned) < 0.01) & (np.array(scaled) < 0.02)
    print(f"{agree.sum()} of {len(agree)} agree; at worst {max(turned):.4f} rad, and {max(scaled):.2%} in determinant")


if __name__ == "__main__":
    with threadpool_limits(1):
        {"speed": speed, "agreement": agreement}[sys.argv[1]]()
