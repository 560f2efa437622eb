"""Measure ten million spikes from each kind of file, beside pandas reading and counting the same text.

Needs Linux or macOS, and 1.5 GB in the temporary folder. Exits 1 if a command takes 1 GB or miscounts.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spikemoments.sim import Spikes, save_spikes

SPIKES, NEURONS, DURATION_MS, WINDOW_MS, THREADS = 10_000_000, 200, 2_500_000, 100, 4
MOST_BYTES = 1e9

BASELINE = f"""
import json, sys, numpy as np, pandas as pd
table = pd.read_csv(sys.argv[1])
counts = np.bincount((table.time_ms // {WINDOW_MS}).astype(int) * {NEURONS} + table.neuron).reshape(-1, {NEURONS})
print(json.dumps({{"n_spikes": int(counts.sum()), "count_covariance": np.cov(counts.T).tolist()}}))
"""


class Cost(NamedTuple):
    seconds: float
    peak_bytes: float


def write_text(path: Path, header: str, row: str, *columns: np.ndarray) -> None:
    with path.open("w") as file:
        file.write(header)
        for start in range(0, len(columns[0]), 100_000):
            file.writelines(map(row.format, *(column[start : start + 100_000].tolist() for column in columns)))


def write_spikes(folder: Path) -> None:
    rng = np.random.default_rng(0)
    neuron, time_ms = rng.integers(NEURONS, size=SPIKES), np.sort(rng.integers(10 * DURATION_MS, size=SPIKES)) / 10
    write_text(folder / "plain.csv", "neuron,time_ms\n", "{},{:.1f}\n", neuron, time_ms)
    write_text(folder / "savetxt.txt", "# neuron time_s\n", "{:.18e} {:.18e}\n", neuron, time_ms / 1000)
    order, (trial, within_ms) = rng.permutation(SPIKES), np.divmod(time_ms, DURATION_MS / 100)
    columns = (column[order] for column in (trial.astype(int), neuron, within_ms))
    write_text(folder / "trials.csv", "trial,neuron,time_ms\n", "{},{},{:.1f}\n", *columns)
    for thread in range(THREADS):
        own = neuron % THREADS == thread
        write_text(folder / f"nest-{thread}.gdf", "", "{}\t{:.3f}\t\n", neuron[own] + 1, time_ms[own])
    for name, n_neurons in (("own", NEURONS), ("own-1000", 1000), ("own-12500", 12_500)):
        who, duration_ms = rng.integers(n_neurons, size=SPIKES), DURATION_MS * NEURONS / n_neurons
        who, when = (neuron, time_ms) if n_neurons == NEURONS else (who, time_ms * NEURONS / n_neurons)
        save_spikes(
            Spikes(neuron=who, time_ms=when, n_neurons=n_neurons, duration_ms=duration_ms), folder / f"{name}.npz"
        )


def run(output: Path, *arguments: object) -> Cost:
    """A whole process, from its start to its JSON. Time is CPU time."""
    with output.open("w") as file:
        _, status, usage = os.wait4(
            subprocess.Popen([sys.executable, *map(str, arguments)], stdout=file, stderr=subprocess.DEVNULL).pid, 0
        )
    if status:
        sys.exit(f"{output.stem} failed")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # A child's peak memory starts from its parent's, so this process stays small until they have run.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_spikes, folder).result()
        costs = {"pandas": run(folder / "pandas.json", "-c", BASELINE, folder / "plain.csv")}
        cases = dict.fromkeys(("plain.csv", "savetxt.txt", "nest-*.gdf", "own.npz"), DURATION_MS)
        cases |= {"trials.csv": DURATION_MS / 100, "own-1000.npz": 500_000, "own-12500.npz": 40_000}
        for case, duration_ms in cases.items():
            options = ("--window-ms", WINDOW_MS, "--duration-ms", duration_ms, "--json")
            command = ("-m", "spikemoments.validation", "measure", *sorted(folder.glob(case)), *options)
            costs[case] = run(folder / f"{case}.json", *command)
        results = {case: json.loads((folder / f"{case}.json").read_text()) for case in costs}
    met, baseline = True, costs["pandas"]
    for case, cost in costs.items():
        right = results[case]["n_spikes"] == SPIKES
        if not case.startswith("own-"):  # the same spikes as the baseline's
            right &= np.allclose(results[case]["count_covariance"], results["pandas"]["count_covariance"], atol=1e-9)
        print(
            f"{case:14} {cost.seconds:5.1f} s ({cost.seconds / baseline.seconds:.1f}x)  "
            f"{cost.peak_bytes / 1e6:4.0f} MB ({cost.peak_bytes / baseline.peak_bytes:.2f}x)",
            " right" if right else " WRONG",
        )
        met &= right and cost.peak_bytes < MOST_BYTES
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
