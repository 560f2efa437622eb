"""A classifier's trial that stops early, at a threshold which the theory chose."""

import json

import numpy as np
import pytest

import spikemoments as sm

MODEL = sm.Model(
    sources={"input": sm.Source(size=2, rate_hz=100)},
    populations={"E": sm.Population(size=16)},
    projections=[sm.Projection(source="input", target="E", weight_mv=0.5 * np.repeat(np.eye(2), 8, axis=0))],
    input=sm.Input(mean=1.0, std=2.5),
    readout=sm.Readout(weights=np.repeat(np.eye(2), 8, axis=1) * np.linspace(0.9, 1.1, 16)[np.r_[0:16:2, 1:16:2]]),
    window_ms=200,
)
LABELS = np.arange(16) % 2
STIMULI = 300 + np.linspace(400, 1600, 16)[:, None] * np.eye(2)[LABELS]


@pytest.mark.slow
def test_it_saves_spikes_at_the_forecast_loss_and_beats_a_fixed_time(command, tmp_path):
    sm.save_model(MODEL, "net.toml")
    np.savetxt("x.csv", STIMULI, delimiter=",")
    np.savetxt("y.csv", LABELS)
    arguments = ["--stimuli", "x.csv", "--labels", "y.csv", "--loss", 0.01, "--trials", 200, "--json"]
    status, output, _ = command("stop-early", "net.toml", *arguments)
    found = json.loads(output)
    early = {name: one["value"] for name, one in found["early"].items()}
    assert status == 0
    assert early["accuracy"] == pytest.approx(found["forecast"]["accuracy"], abs=0.015)
    assert early["time_ms"] == pytest.approx(found["forecast"]["time_ms"], rel=0.1)
    assert early["times_fewer_spikes"] > 2
    assert early["n_spikes"] < found["fixed_time"]["n_spikes"]
    assert found["control"]["loss"]["value"] > early["loss"] + 0.01
    assert (tmp_path / "spikemoments-results/figures/stopping.png").exists()


@pytest.mark.parametrize(
    ("stimuli", "labels", "options", "words"),
    [
        (STIMULI[:4], LABELS[:4], {}, "8 or more"),
        (STIMULI, None, {}, "needs labels"),
        (STIMULI, LABELS, {"loss": 5}, "loss"),
    ],
)
def test_bad_input_is_refused(stimuli, labels, options, words):
    with pytest.raises(sm.InputError, match=words):
        sm.stop_early(MODEL, stimuli, labels, **options)
