"""Brunel's network at (g, eta) = (5, 2), with all 12,500 neurons: Brian2's rate against the prediction.

python scripts/benchmark_brunel.py    (2 minutes; Linux)

The targets are a rate within 3%, and under 4 GB for this process and its two workers together. The negative
control is the prediction for a threshold 2 mV too high, which must miss the rate.
"""

import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from spikemoments.mnn import predict
from spikemoments.sim import load_model, simulate_spikes
from spikemoments.validation.statistics.estimators import standard_error, t_quantile

TOLERANCE, MOST_GB, TRIALS, TRIAL_MS = 0.03, 4.0, 4, 1000


def watch_memory(peak):
    """Proportional set sizes count the pages that a forked trial shares with its parent once."""
    while True:
        try:
            family = [psutil.Process(), *psutil.Process().children(recursive=True)]
            peak[0] = max(peak[0], sum(one.memory_full_info().pss for one in family) / 1e9)
        except psutil.Error:  # one of them has just ended
            continue
        time.sleep(0.2)


def main():
    peak = [0.0]
    threading.Thread(target=watch_memory, args=(peak,), daemon=True).start()
    model = load_model(Path(__file__).parents[1] / "examples/brunel.toml")
    start = time.process_time()
    predicted = {"response": predict(model)}
    print(f"response: {time.process_time() - start:.0f} CPU seconds, peak {peak[0]:.2f} GB", flush=True)
    one = replace(model, measured_neurons=[0])
    predicted["rule rate"] = predict(one, recurrent_noise="rate")
    wrong = replace(one, neuron=replace(model.neuron, v_threshold_mv=22))
    predicted["control"] = predict(wrong, recurrent_noise="rate")

    trials = simulate_spikes(model, duration_ms=TRIAL_MS, trials=TRIALS, workers=2)
    rates = np.array([1000 * len(trial.neuron) / model.n_neurons / TRIAL_MS for trial in trials])
    doubt = t_quantile(TRIALS, 0.025) * standard_error(rates)
    print(f"Brian2: {rates.mean():.2f} +/- {doubt:.2f} Hz (95%); peak of all processes {peak[0]:.2f} GB")
    met = peak[0] < MOST_GB
    for name, prediction in predicted.items():
        rate = prediction.rate_hz.mean()
        error, margin = abs(rates.mean() / rate - 1), doubt / rate
        met &= error - margin > TOLERANCE if name == "control" else error + margin < TOLERANCE
        print(f"{name}: {rate:.2f} Hz, {prediction.status}; Brian2 is {error:.1%} from it")
    print("targets met" if met else "TARGETS MISSED")
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
