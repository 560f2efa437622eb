"""The speed targets, each as a ratio to its baseline in the same run. It exits 1 if a target is missed.

    python scripts/benchmark_speed.py                  every row (about 5 minutes)
    python scripts/benchmark_speed.py brunel jumps     some rows; --help lists them
    python scripts/benchmark_speed.py scaling          time and memory against size, beside the simulator's cost
    python scripts/benchmark_speed.py response         how long the simulator needs for the theory's accuracy

Both sides have one thread, and on Linux one core. `activation` needs torch and the peer:
pip install --no-deps moment-neural-network==0.2.1 erfi_pytorch. The rows for NEST need nest-simulator.
Run it on an idle machine.
"""

import argparse
import json
import os
import subprocess
import sys
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
PEERS = {"plain_brian2": "`cpp_standalone`", "nest": "NEST"}


class Row(NamedTuple):
    job: str
    seconds: float
    baseline: str
    baseline_s: float
    result: str
    target: str
    met: bool

    def __str__(self):
        times = f"{self.seconds:.3g} s | {self.baseline}: {self.baseline_s:.3g} s"
        verdict = f"{self.target}: {'met' if self.met else 'MISSED'}" if self.target else "none"
        return f"| {self.job} | {times} | {self.result} | {verdict} |"


def faster(job, seconds, baseline_s, target, baseline):
    ratio, wanted = baseline_s / seconds, f"{target} times" if target else ""
    return Row(job, seconds, baseline, baseline_s, f"{ratio:.1f} times faster", wanted, ratio >= (target or 0))


@cache
def measure(job, *arguments, turn=0):
    """What a function of speed_jobs.py returns. Rows that need the same job share one run of it in each turn."""
    command = [sys.executable, Path(__file__).with_name("speed_jobs.py"), job, *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()[-1])


def largest_dense():
    large, half_s = measure("dense", 4000), measure("dense", 2000)["seconds"]
    ratio, gigabytes = large["seconds"] / half_s, large["gigabytes"]
    result, target = f"{ratio:.1f} times as long, {gigabytes:.2f} GB", "at most 10 times, under 2 GB"
    met = ratio <= 10 and gigabytes < 2
    return Row("`predict`, dense, 4,000 neurons", large["seconds"], "2,000 neurons", half_s, result, target, met)


def brunel():
    rates, everything = measure("brunel", "rates")["seconds"], measure("brunel")["seconds"]
    return faster("The rates alone of Brunel's 12,500 neurons", rates, everything, None, "all statistics")


def stimuli():
    return faster("The rates for 128 stimuli of 200 neurons", **measure("stimuli"), target=4, baseline="one by one")


def activation(size, target):
    found = measure("activation", size)
    job = f"`moment_activation`, {size:,} inputs"
    row = faster(job, found["seconds"], found["baseline_s"], target, "`moment-neural-network`")
    return row._replace(
        result=f"{row.result}, error {found['error']:.0e}",
        target=f"{row.target}, within 1e-9",
        met=row.met and found["error"] <= 1e-9,
    )


def simulator(name, job, peer):
    """The two take turns. They must fire at about the same rate, or they did not do the same work."""
    turns = [[measure(one, name, turn=k) for one in ("simulator", peer)] for k in range(2)]
    ours, theirs = (min(runs, key=lambda run: run["seconds"]) for runs in zip(*turns, strict=True))
    row = faster(f"Simulating {job}, at 0.1 ms", ours["seconds"], theirs["seconds"], 6, PEERS[peer])
    return row._replace(
        result=f"{row.result}, {ours['rate_hz']:.1f} and {theirs['rate_hz']:.1f} Hz",
        met=row.met and abs(ours["rate_hz"] / theirs["rate_hz"] - 1) < 0.1,
    )


def scaling():
    """The last column is how many seconds of spikes the simulator gives in the theory's time, once it has started."""
    print(
        "\n| Dense neurons | `predict` (s) | Peak memory (GB) | Simulator's start (s) | A simulated second (s) ", end=""
    )
    print("| Simulated seconds at the theory's cost |\n" + "|---" * 6 + "|")
    for n in (100, 200, 500, 1000, 2000, 4000):
        theory, spikes = measure("dense", n), measure("simulated_second", n)
        cells = (theory["seconds"], theory["gigabytes"], spikes["start_s"], spikes["seconds"])
        print(f"| {n:,} |", *(f"{one:.3g} |" for one in (*cells, theory["seconds"] / spikes["seconds"])), flush=True)


def response():
    print("\n| Dense neurons | Window (ms) | `predict` (s) | RMS error of correlations, at most ", end="")
    print("| Simulating as accurately (s), at least | Ratio |\n" + "|---" * 6 + "|")
    for n, window_ms in ((100, 50), (200, 50), (200, 500), (500, 50)):
        found = measure("equal_accuracy", n, window_ms)
        cells = f"{found['seconds']:.3g} | {found['error']:.4f} | {found['baseline_s']:.0f}"
        print(f"| {n} | {window_ms} | {cells} | {found['baseline_s'] / found['seconds']:,.0f} |", flush=True)


ROWS = {
    "dense-4000": largest_dense,
    "brunel": brunel,
    "stimuli": stimuli,
    "activation": partial(activation, 1_000_000, 40),
    "jumps": partial(simulator, "jumps", "30 s of 200 neurons with jumps", "plain_brian2"),
    "jumps-nest": partial(simulator, "jumps", "30 s of 200 neurons with jumps", "nest"),
    "cuba": partial(simulator, "cuba", "10 s of CUBA", "plain_brian2"),
    "cuba-nest": partial(simulator, "cuba", "10 s of CUBA", "nest"),
}
TABLES = {"scaling": scaling, "response": response}


def keep_to_one_thread():
    """All that is timed runs in child processes, which inherit this."""
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # a warm start has its bytecode
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def print_rows(names):
    """Whether all met their targets. A row that cannot be measured counts as missed, and the others still run."""
    print("| Job | Now | Baseline | Result | Target |\n" + "|---" * 5 + "|")
    met = True
    for name in names:
        try:
            row = ROWS[name]()
        except subprocess.CalledProcessError:
            print(f"| {name} | | | failed to run | MISSED |", flush=True)
            met = False
        else:
            print(row, flush=True)
            met &= row.met
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join([*ROWS, *TABLES]))
    names = parser.parse_args().names or list(ROWS)
    if unknown := [name for name in names if name not in ROWS | TABLES]:
        parser.error(f"unknown name {unknown[0]}; choose from {', '.join(ROWS | TABLES)}")
    keep_to_one_thread()
    rows = [name for name in names if name in ROWS]
    met = print_rows(rows) if rows else True
    for name in names:
        if name in TABLES:
            TABLES[name]()
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
