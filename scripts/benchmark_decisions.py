"""What a trial of Wang's network costs in plain Brian2, in our simulator and in `density`, on one thread.

    python scripts/benchmark_decisions.py    (4 minutes)

The plain model is the exported one, in `cpp_standalone` at Brian2's usual step of 0.1 ms and without a burn-in. It has
a hub for each all-to-all projection. No compilation is timed, but the theory's tables are.
"""

import os
import sys
import tempfile
import time
import warnings

os.environ |= {"NUMBA_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

import brian2

import spikemoments as sm
from spikemoments.validation.studies.wang.network import END_MS, wang_network

TARGETS = {"plain over our simulator": 4, "plain over density": 100, "50 plain trials over a whole prediction": 1}


def seconds(job):
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def plain_trial_s(model, folder):
    brian2.set_device("cpp_standalone", directory=folder)
    brian2.defaultclock.dt = 0.1 * brian2.ms
    with warnings.catch_warnings(action="ignore"):  # the export advises a shorter step, which would take longer
        sm.to_brian2(model, condition=2, burn_in_ms=0).run(END_MS * brian2.ms, namespace={})
    return min(seconds(lambda: brian2.device.run(with_output=False))[0] for _ in range(3))


def main():
    model = wang_network()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SPIKEMOMENTS_CACHE"] = os.path.join(folder, "cache")
        plain = plain_trial_s(model, os.path.join(folder, "plain"))
        sm.simulate_spikes(model, workers=1)
        ours = seconds(lambda: sm.simulate_spikes(model, trials=20, workers=1))[0] / 20
        cue = sm.Cue(start_ms=0, stop_ms=10, mean=0.1)
        small = {"input": sm.Input(mean=1, std=2), "protocol": sm.Protocol(read_ms=[10], cues=[cue]), "window_ms": 10}
        sm.predict(sm.Model(populations={"E": sm.Population(size=2)}, **small), "density")  # compiles its kernel
        whole, prediction = seconds(lambda: sm.predict(model))
        again = seconds(lambda: sm.predict(model))[0]
    path = again / (prediction.n_paths * model.protocol.n_conditions)
    print(f"A trial takes {plain:.2f} s in plain Brian2, {ours:.3f} s in ours, and {1000 * path:.1f} ms in density.")
    print(
        f"Five coherences of {prediction.n_paths:,} paths take {whole:.0f} s, and their tables {whole - again:.0f} s."
    )
    ratios = dict(zip(TARGETS, (plain / ours, plain / path, 50 * plain / whole), strict=True))
    for name, ratio in ratios.items():
        print(f"{name}: {ratio:.3g} (target {TARGETS[name]})")
    print(f"our simulator over density: {ours / path:.3g}")
    return 0 if all(ratio >= TARGETS[name] for name, ratio in ratios.items()) else 1


if __name__ == "__main__":
    sys.exit(main())
