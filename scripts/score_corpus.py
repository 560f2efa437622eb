"""How often a trusted statistic is right, on the corpus of corpus_models.py. docs/trust.md has the figures.

python scripts/score_corpus.py THEORY [--set-aside]    score a theory, or `default`, without simulating
python scripts/score_corpus.py measure                 simulate what corpus.csv lacks (25 core-minutes for all)

A statistic is right if it is within its tolerance, and wrong if it is outside by more than two standard errors of the
spikes. The few between are left out. A mean over all wirings has the allowance that `validate` gives it.
"""

import argparse
import csv
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from corpus_models import N_MODELS, corpus_model, is_set_aside, kind_of

import spikemoments as sm
from spikemoments.mnn.prediction import predict_quietly
from spikemoments.mnn.results.doubts import LEAST_RATE_HZ, LEAST_SD, TOLERANCES

MEASURED = Path(__file__).with_name("corpus.csv")
COLUMNS = [name + suffix for name in TOLERANCES for suffix in ("", "_se")]
SCATTER = {
    "rate_hz": "rate_scatter",
    "rate_sd_hz": "rate_scatter",
    "population_fano_factor": "population_fano_factor_scatter",
}
QUIET_HZ = 0.3
"""A quieter population has too few spikes for anything but its rate."""
MOST_NEURONS = {"response": 1000, "classic": 200, "variance": 200}
"""On larger networks these theories take minutes each."""


def measured():
    """By the index of the model, and then by population."""
    found = {}
    with MEASURED.open(newline="") as file:
        for row in csv.DictReader(file):
            found.setdefault(int(row["model"]), {})[row["population"]] = {key: float(row[key]) for key in COLUMNS}
    return found


def measure():
    for index in sorted(set(range(N_MODELS)) - set(measured())):
        model = corpus_model(index).with_values({"measure.neurons": [0, 1]})
        duration_s = 40 * 2 ** sum(model.n_neurons < size for size in (100, 1000, 4000))
        populations = sm.simulate(model, seed=index, duration_s=duration_s).populations
        with MEASURED.open("a", newline="") as file:
            rows = ([index, name, *(f"{own[key]:.5g}" for key in COLUMNS)] for name, own in populations.items())
            csv.writer(file, lineterminator="\n").writerows(rows)


def judged(theory, index):
    """For each statistic that can be decided: its name, whether it is right, and whether it is trusted."""
    model, found = corpus_model(index), []
    try:
        predicted = predict_quietly(model, theory) if model.n_neurons <= MOST_NEURONS.get(theory, np.inf) else None
    except sm.InputError:
        predicted = None
    for name, spikes in measured()[index].items() if predicted else ():
        own, least = predicted.populations[name], {"rate_hz": LEAST_RATE_HZ, "rate_sd_hz": LEAST_SD * spikes["rate_hz"]}
        for statistic, tolerance in TOLERANCES.items():
            scale = max(spikes[statistic], least.get(statistic, 1e-3))
            if own[statistic] is None or (statistic != "rate_hz" and spikes["rate_hz"] < QUIET_HZ):
                continue
            excess = (
                abs(own[statistic] - spikes[statistic]) / scale - tolerance - 2 * own.get(SCATTER.get(statistic), 0)
            )
            if excess <= 0 or excess > 2 * spikes[f"{statistic}_se"] / scale:
                found.append((statistic, excess <= 0, statistic not in own["doubted"], predicted.trusted, name))
    return found


def shares(is_right, is_trusted):
    wrong, right = np.sum(is_trusted & ~is_right), np.sum(is_trusted & is_right)
    return (
        f"{wrong} of {is_trusted.sum()} ({wrong / max(is_trusted.sum(), 1):.1%}) | "
        f"{right} of {is_right.sum()} ({right / max(is_right.sum(), 1):.0%})"
    )


def score(theory, set_aside, workers):
    indices = [index for index in range(N_MODELS) if is_set_aside(index) == set_aside]
    with ProcessPoolExecutor(workers) as pool:
        by_model = dict(zip(indices, pool.map(partial(judged, theory), indices), strict=True))
    for index, rows in by_model.items():
        if missed := [f"{key} of {name}" for key, is_right, is_trusted, _, name in rows if is_trusted and not is_right]:
            print(f"model {index}, {kind_of(index).__name__}: trusted and wrong in {', '.join(missed)}")
    statistics, is_right, is_trusted, is_all_trusted, _ = map(np.array, zip(*chain(*by_model.values()), strict=True))
    print(f"{sum(map(bool, by_model.values()))} models\n| Rule | Wrong, of the trusted | Trusted, of the right |")
    print(f"| for each statistic | {shares(is_right, is_trusted)} |")
    for statistic in TOLERANCES:
        print(
            f"| {statistic} alone | {shares(is_right[statistics == statistic], is_trusted[statistics == statistic])} |"
        )
    print(f"| baseline: one mark for the whole prediction | {shares(is_right, is_all_trusted)} |")
    print(f"| baseline: trust everything | {shares(is_right, np.ones_like(is_right))} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("theory")
    parser.add_argument("--set-aside", action="store_true", help="score the third on which no rule was chosen")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    if options.theory == "measure":
        measure()
    else:
        score(None if options.theory == "default" else options.theory, options.set_aside, options.workers)
