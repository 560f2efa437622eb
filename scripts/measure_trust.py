"""Measure the figures of docs/trust.md and docs/accuracy/decisions.md.

python scripts/measure_trust.py models FILE    `trusted` against `validate`, on 59 random protocols (15 core-minutes);
                                                   FILE keeps each verdict, so that the same command resumes
python scripts/measure_trust.py races          choice probabilities of 16 random races (6 core-minutes)
python scripts/measure_trust.py accuracy       which of the networks of docs/accuracy/single-neurons.md are trusted
"""

import json
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import replace
from itertools import chain, product
from pathlib import Path
from unittest.mock import patch

import numpy as np
from measure_accuracy import circuits, networks
from random_models import random_model, random_race

from spikemoments.mnn.prediction import predict_quietly
from spikemoments.mnn.response.in_time import course as time_course
from spikemoments.validation import simulate, validate

SEEDS = [seed for seed in range(30_000, 30_160) if seed % 20 == 0 or seed % 3 == 0]
"""These have a protocol. The rule was developed on seeds below 21,000."""
BUDGET_TRIALS = 6144
RACE_SEEDS, RACE_TRIALS = range(100, 104), 4096


def judged(seed):
    model = random_model(seed)
    protocol = model.protocol
    budget_s = BUDGET_TRIALS * protocol.n_conditions * protocol.read_ms[-1] / 1000
    result = validate(model, "response", seed=seed, max_duration_s=budget_s, workers=1)
    return {
        "seed": seed,
        "verdict": result.verdict,
        "failed": [name for name, check in result.checks.items() if check.verdict == "fail"],
        "doubts": result.predicted.doubts,
        "any_note": bool(result.predicted.warnings),
    }


def measure_models(path):
    path = Path(path)
    rows = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    with ProcessPoolExecutor() as pool, path.open("a") as file:
        waiting = sorted(set(SEEDS) - {row["seed"] for row in rows})
        for done in as_completed([pool.submit(judged, seed) for seed in waiting]):
            rows.append(done.result())
            print(json.dumps(rows[-1]), file=file, flush=True)
    print("| Rule | Doubted, of those that fail | Trusted, of those that pass | of the undecided |")
    for rule in ("doubts", "any_note"):
        cells = []
        for verdict in ("fail", "pass", "inconclusive"):
            doubted = [bool(row[rule]) for row in rows if row["verdict"] == verdict]
            right = sum(doubted) if verdict == "fail" else len(doubted) - sum(doubted)
            cells.append(f"{right} of {len(doubted)} ({right / max(len(doubted), 1):.0%})")
        print("|", " | ".join([rule, *cells]), "|")


def raced(settings):
    """The first pool's advantages are set by the theory, to give it about 0.45 to 0.95."""
    seed, n_pools, self_exciting = settings

    def drawn(advantages):
        return random_race(np.random.default_rng([seed, n_pools, self_exciting]), advantages, n_pools, self_exciting)

    ladder = 0.02 * 2.0 ** np.arange(6)
    with patch("spikemoments.mnn.response.in_time.sampled_paths._MOST_BATCHES", 1):
        chances = predict_quietly(drawn(ladder), "response").choice_probability[:, 0, 0]
    model = drawn(np.interp([0.45 if n_pools > 2 else 0.58, 0.75, 0.93], chances, ladder))
    measured = simulate(model, seed=seed, duration_s=RACE_TRIALS * 3 * model.protocol.read_ms[-1] / 1000, workers=1)
    sampled = predict_quietly(model, "response")
    with patch.object(time_course, "has_one_state", return_value=True):
        linearised = predict_quietly(model, "response")
    errors = [abs(one.choice_probability - measured.choice_probability).max() for one in (sampled, linearised)]
    return measured.choice_probability[:, 0, 0], *errors


def measure_races():
    print("| Pools | Self-excitation | Brian2's probabilities | Largest error | Linearised |\n" + "|---" * 5 + "|")
    with ProcessPoolExecutor() as pool:
        for n_pools, self_exciting in product((2, 3), (False, True)):
            found = pool.map(raced, [(seed, n_pools, self_exciting) for seed in RACE_SEEDS])
            chances, sampled, linearised = zip(*found, strict=True)
            span = f"{np.min(chances):.2f} to {np.max(chances):.2f}"
            cells = [
                str(n_pools),
                "yes" if self_exciting else "no",
                span,
                f"{max(sampled):.3f}",
                f"{max(linearised):.2f}",
            ]
            print("|", " | ".join(cells), "|", flush=True)


def measure_accuracy_networks():
    for name, model in chain(networks(), circuits()):
        results = [predict_quietly(replace(model, window_ms=window_ms), "response") for window_ms in (50, 500)]
        print(f"{name}, radius {results[0].spectral_radius:.2f}:", *(one.doubts or "trusted" for one in results))


if __name__ == "__main__":
    {"models": measure_models, "races": measure_races, "accuracy": measure_accuracy_networks}[sys.argv[1]](
        *sys.argv[2:]
    )
