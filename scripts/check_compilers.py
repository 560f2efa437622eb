"""Build the fast simulator with each of several compilers, by default g++ and clang++, and time it.

Exits 1 unless each makes the tuned build, and gives the rate that the theory does within 1%.
"""

import os
import resource
import sys
import tempfile
import warnings

from spikemoments.mnn import predict
from spikemoments.sim import Input, Model, Population, simulate_spikes

MODEL = Model(populations={"E": Population(size=1000)}, input=Input(mean=1, std=2))
DURATION_MS = 20_000
TOLERANCE = 0.01


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def is_right(compiler, expected_hz):
    with tempfile.TemporaryDirectory() as cache, warnings.catch_warnings(record=True, action="always") as caught:
        os.environ |= {"CXX": compiler, "SPIKEMOMENTS_CACHE": cache}
        simulate_spikes(MODEL, duration_ms=1, workers=1)
        before = cpu_seconds()
        (spikes,) = simulate_spikes(MODEL, duration_ms=DURATION_MS, workers=1)
        seconds = cpu_seconds() - before
    is_tuned = not any("tuned build" in str(one.message) for one in caught)
    rate_hz = 1000 * len(spikes.neuron) / spikes.n_neurons / DURATION_MS
    build = "tuned" if is_tuned else "NOT tuned"
    print(f"{compiler}: {build}, {seconds:.2f} CPU s, {rate_hz:.2f} Hz for a predicted {expected_hz:.2f}")
    return is_tuned and abs(rate_hz / expected_hz - 1) < TOLERANCE


if __name__ == "__main__":
    expected = float(predict(MODEL).rate_hz.mean())
    results = [is_right(compiler, expected) for compiler in sys.argv[1:] or ("g++", "clang++")]
    sys.exit(not all(results))
