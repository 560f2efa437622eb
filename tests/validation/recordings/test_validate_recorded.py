"""Theory against spikes that went through a file, with negative controls."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from spikemoments.mnn import predict
from spikemoments.sim import LIF, InputError, load_model, save_spikes, simulate_spikes
from spikemoments.validation import load_result, simulate, validate_recorded

LONG_MS = 6_000_000


@pytest.fixture(scope="module")
def pair(root):
    return load_model(root / "examples/pair.toml")


@pytest.fixture(scope="module")
def long_trial(pair):
    return simulate_spikes(pair, duration_ms=LONG_MS, seed=1, workers=1)[0]


def test_one_long_run_in_nests_files_passes_and_the_classic_theory_does_not(command, root, long_trial, tmp_path):
    for neuron in (0, 1):
        times = long_trial.time_ms[long_trial.neuron == neuron]
        (tmp_path / f"spikes-3-{neuron}.gdf").write_text("".join(f"{neuron + 1}\t{time:.3f}\t\n" for time in times))
    arguments = ("validate", root / "examples/pair.toml", "--spikes", "spikes-3-0.gdf", "spikes-3-1.gdf", "--json")
    status, output, notes = command(*arguments)
    result = json.loads(output)
    assert (status, result["verdict"], result["measured"]["backend"]) == (0, "pass", "recorded")
    assert result["classic_checks"]["correlation"]["verdict"] == "fail"
    assert "incomplete last window" in notes
    assert load_result(tmp_path / "spikemoments-results").verdict == "pass"


def test_a_wrong_theory_and_spikes_of_another_network_fail(pair, long_trial):
    assert validate_recorded(pair, long_trial, "classic").verdict == "fail"
    assert validate_recorded(replace(pair, neuron=LIF(v_threshold_mv=21)), long_trial).checks["rate"].verdict == "fail"
    assert validate_recorded(pair, replace(long_trial, neuron=1 - long_trial.neuron)).verdict == "fail"
    shifted = (long_trial.time_ms + 5000 * long_trial.neuron) % LONG_MS
    checks = validate_recorded(pair, replace(long_trial, time_ms=shifted)).checks
    assert [checks[name].verdict for name in ("rate", "variance", "correlation")] == ["pass", "pass", "fail"]


def test_a_short_recording_is_inconclusive(pair, root):
    result = validate_recorded(pair, root / "examples/pair_spikes.csv", duration_ms=20_000)
    assert result.verdict == "inconclusive"
    assert "20 s of spikes did not decide; record" in result.warnings[-1]


def test_some_of_the_neurons(pair, long_trial):
    table = {"neuron": np.ones(np.sum(long_trial.neuron)), "time_ms": long_trial.time_ms[long_trial.neuron == 1]}
    with pytest.raises(InputError, match="from 0 or from 1; give --first-id"):
        validate_recorded(pair, table)
    result = validate_recorded(pair, table, predict(pair), first_id=0)
    assert (result.verdict, result.measured.counted_neurons.tolist()) == ("pass", [1])
    assert "If they were silent, give --neurons 0-1" in result.warnings[1]
    assert validate_recorded(pair, table, first_id=1).verdict == "fail"
    assert validate_recorded(pair, table, neurons=[0, 1]).verdict == "fail"


@pytest.mark.parametrize(("recorded", "checked"), [(range(2, 9), [3, 4]), (range(5, 9), [5, 7]), (range(9), range(9))])
def test_more_neurons_than_the_model_measures(make, recorded, checked):
    model = replace(make(9, window_ms=10), measured_neurons=[3, 4])
    table = {"senders": np.tile(recorded, 40) + 1, "time_ms": np.arange(40 * len(recorded))}
    measured = validate_recorded(model, table, "variance").measured
    assert (measured.counted_neurons.tolist(), measured.count_covariance.shape) == (list(checked), (2, 2))


@pytest.mark.slow
def test_enough_trials_of_a_protocol_pass(root):
    model = load_model(root / "examples/pulses.toml")
    assert validate_recorded(model, simulate_spikes(model, trials=2 * 8192)).verdict == "pass"


def test_a_protocol(root, tmp_path):
    model = load_model(root / "examples/pulses.toml")
    trials = simulate_spikes(model, trials=2 * 211 + 1, workers=1)
    save_spikes(trials, tmp_path / "spikes.npz")
    result = validate_recorded(model, tmp_path / "spikes.npz")
    counts = np.reshape([one.counts_before(model.protocol.read_ms, 100) for one in trials[:-1]], (211, 2, 2, 6))
    np.testing.assert_allclose(result.measured.rate_hz, 10 * counts.mean(axis=0))
    assert "The last 1 trial(s)" in result.warnings[1]
    assert validate_recorded(model, trials[1:]).checks["choice"].verdict == "fail"  # the conditions are swapped

    parts = ({"trial": k, "neuron": one.neuron, "time_ms": one.time_ms + 50} for k, one in enumerate(trials[:128]))
    table = pd.concat(map(pd.DataFrame, parts)).sample(frac=1, random_state=0)
    ours, simulated = validate_recorded(model, table, start_ms=50).measured, simulate(model, duration_s=38.4, workers=1)
    for name in ("rate_hz_ci", "count_covariance_ci", "choice_probability_ci"):
        np.testing.assert_allclose(getattr(ours, name), getattr(simulated, name), atol=1e-9)
    for spikes, options, message in (
        (trials[:3], {}, "two trials of each"),
        (trials, {"start_ms": 10}, "before the protocol's last read"),
        (table[table.trial != 5], {}, "gaps"),
    ):
        with pytest.raises(InputError, match=message):
            validate_recorded(model, spikes, **options)


@pytest.mark.parametrize(
    ("model", "ids", "options", "message"),
    [
        ("pair", (0, 1), ("--workers", 2), "--workers is for a simulation"),
        ("pair", (0, 1), ("--seed", 3), "--seed is for a simulation"),
        ("pair", (0, 1), ("--duration-s", 3), "is --duration-ms"),
        ("pair", (0, 2), (), "neurons 0,2, but .* 0-1"),
        ("pair", (0, 1), ("--first-id", 1), "check the model and --first-id"),
        ("decision", (0, 2), (), "silent or not recorded.*--neurons 0-5"),
        (None, (0, 1), (), "needs one MODEL"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(command, root, tmp_path, model, ids, options, message):
    (tmp_path / "a.csv").write_text("neuron,time_ms\n" + "".join(f"{one},2000\n" for one in ids))
    models = [root / f"examples/{model}.toml"] if model else []
    status, _, error = command("validate", *models, "--spikes", "a.csv", *options)
    assert status == 2
    assert re.search(message, error)
    assert not (tmp_path / "spikemoments-results").exists()


def test_options_of_a_recording_need_one(command, root):
    assert "needs --spikes" in command("validate", root / "examples/pair.toml", "--start-ms", 0)[2]
