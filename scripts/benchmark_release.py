"""Predicting and simulating the examples of release b13e34f, beside that release (about 12 minutes).

    python scripts/benchmark_release.py [NAME ...]

The target is at most 10% more time. The two take turns, and each time is the best of all its turns, after a first
call that compiles. Loading the model is included, since the wiring may be drawn then or later.
"""

import json
import sys
import tempfile
import time

from releases import ROOT, run_python, unpack

RELEASE, MOST, TURNS = "b13e34f", 1.10, 3
SIMULATED_S = {"pair": 500, "decision": 30, "random": 20, "sparse_ei": 20, "pulses": 200, "brunel": 1}


def time_here(name):
    from spikemoments.mnn import predict
    from spikemoments.sim import load_model, simulate_spikes

    path, seconds = ROOT / f"examples/{name}.toml", SIMULATED_S[name]
    length = {"trials": int(seconds / 0.3)} if name == "pulses" else {"duration_ms": 1000 * seconds}
    jobs = {
        "predict": lambda: predict(load_model(path)),
        "simulate": lambda: simulate_spikes(load_model(path), workers=1, **length),
    }
    best = {}
    for job, call in jobs.items():
        times = []
        while not times or (sum(times) < 4 and len(times) < 50):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
        best[job] = min(times)
    print(json.dumps(best))


def main(names):
    met = True
    print(f"| Example | Job | {RELEASE} (s) | Now (s) | Ratio |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        unpack(RELEASE, folder)
        for name in names:
            turns = [
                [json.loads(run_python([__file__, "--here", name], side)) for side in (folder, None)]
                for _ in range(TURNS)
            ]
            for job in ("predict", "simulate"):
                before, now = (min(turn[side][job] for turn in turns) for side in (0, 1))
                met &= now <= MOST * before
                print(f"| {name} | {job} | {before:.3g} | {now:.3g} | {now / before:.2f} |", flush=True)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(time_here(sys.argv[2]) if sys.argv[1:2] == ["--here"] else main(sys.argv[1:] or SIMULATED_S))
