"""Check the meta-d' fit against metadpy's, time both, and score a million trials from a file.

Needs `pip install metadpy arviz`, and Linux or macOS. Exits 1 if a target is missed.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from spikemoments.validation.scoring.meta_d import fit_meta_d, rating_counts

TABLES, TRIALS = 50, 1_000_000
MOST_DIFFERENCE, LEAST_SPEED_UP, MOST_BYTES = 0.01, 20, 1e9


def random_table(rng: np.random.Generator) -> Any:
    """A biased observer whose confidence sees its evidence through extra noise."""
    n, n_ratings = int(rng.integers(100, 2000)), int(rng.integers(2, 7))
    stimulus = rng.integers(2, size=n)
    evidence = rng.normal((stimulus - 0.5) * rng.uniform(0.7, 2.5) + rng.uniform(-0.4, 0.4))
    strength = np.abs(evidence) + rng.normal(0, rng.uniform(0, 1), n)
    rating = np.digitize(strength, np.quantile(strength, np.sort(rng.uniform(0.1, 0.9, n_ratings - 1))))
    return rating_counts(stimulus, evidence > 0, rating, n_ratings)


def timed(fit: Callable[[Any], float], tables: list[Any]) -> tuple[Any, float]:
    fit(tables[0])  # metadpy compiles on its first call
    start = time.perf_counter()
    values = [fit(table) for table in tables]
    return np.array(values), (time.perf_counter() - start) / len(tables)


def compare_with_metadpy() -> bool:
    rng = np.random.default_rng(0)
    tables = [random_table(rng) for _ in range(TABLES)]
    with warnings.catch_warnings(action="ignore"):
        from metadpy.mle import fit_metad

        def peer(table: Any) -> float:
            cells = table.shape[1]
            return fit_metad(*(table + 1 / cells), nRatings=cells // 2, nCriteria=cells - 1)["meta_d"]

        theirs, their_s = timed(peer, tables)
    ours, our_s = timed(lambda table: fit_meta_d(*table).meta_d, tables)
    difference, speed_up = np.abs(ours - theirs).max(), their_s / our_s
    print(f"meta-d' on {TABLES} tables: largest difference from metadpy {difference:.1e} (target {MOST_DIFFERENCE})")
    print(f"one fit: {our_s * 1e3:.2f} ms, metadpy {their_s * 1e3:.0f} ms: {speed_up:.0f}x (target {LEAST_SPEED_UP}x)")
    return bool(difference <= MOST_DIFFERENCE and speed_up >= LEAST_SPEED_UP)


def write_trials(folder: Path) -> None:
    rng = np.random.default_rng(1)
    person, stimulus = np.arange(TRIALS) // 1000, rng.integers(2, size=TRIALS)
    evidence, sd = rng.normal((stimulus - 0.5) * 1.5), rng.lognormal(2, 0.3, TRIALS)
    choices = {"person": person, "stimulus": stimulus, "response": evidence > 0}
    for name, columns in {
        "ratings": choices | {"confidence": 1 + np.digitize(np.abs(evidence), [0.5, 1, 1.5])},
        "probabilities": choices | {"confidence": expit(1.5 * np.abs(evidence))},
        "continuous": {"error": rng.normal(0, sd), "sd": sd},
    }.items():
        rows = np.column_stack(list(columns.values()))
        np.savetxt(folder / f"{name}.csv", rows, "%.15g", ",", header=",".join(columns), comments="")


def score_file(path: Path, *flags: str) -> bool:
    """The whole command, from start-up to the JSON, with its default bootstrap."""
    command = [sys.executable, "-m", "spikemoments.validation", "score", str(path), "--json", "--quiet", *flags]
    start = time.perf_counter()
    with tempfile.TemporaryFile() as output:
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=output).pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        n_trials = json.load(output)["n_trials"] if status == 0 else 0
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{' '.join([path.stem, *flags])}: {n_trials:,} trials in {seconds:.1f} s, {peak / 1e6:.0f} MB at the peak")
    return n_trials == TRIALS and peak < MOST_BYTES


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # A child's peak memory starts from its parent's, so this process stays small until they have run.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_trials, folder).result()
        met = [score_file(path) for path in sorted(folder.iterdir())]
        met.append(score_file(folder / "ratings.csv", "--by", "person"))
    met.append(compare_with_metadpy())
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
