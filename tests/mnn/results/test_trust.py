"""`trusted` and its doubts. How often they are right is measured by scripts/measure_trust.py."""

import logging
from dataclasses import replace

import numpy as np
import pytest

from spikemoments.mnn import predict
from spikemoments.mnn.prediction import predict_quietly
from spikemoments.sim import Cue, Protocol, gaussian_weights
from spikemoments.validation import load_result, progress
from spikemoments.validation.studies.races import race

WEIGHTS = gaussian_weights(n_neurons=40, coupling_mv=6, seed=7)


@pytest.mark.parametrize("name", ["pair", "decision", "random", "sparse_ei", "pulses", "populations"])
def test_the_examples_are_trusted(root, command, name):
    _, out, _ = command("predict", root / f"examples/{name}.toml")
    assert out.startswith("Trusted")


@pytest.mark.parametrize(
    ("settings", "options", "words"),
    [
        ({"weights": 3 * WEIGHTS}, {}, "noise that the network makes"),
        ({"weights": np.full((20, 20), 1.2), "mean": 0.45, "tau_ms": 5}, {}, "feeds back on itself"),
        ({"weights": np.full((100, 100), -0.6), "mean": 3, "tau_ms": 5}, {}, "tested only up to 1.4"),
        ({"weights": np.full((20, 20), 0.6), "mean": 0.8, "std": 0.8, "delay_ms": 3}, {}, "may fire in step"),
        ({"weights": 5, "correlation": 0.9}, {}, "not tested there"),
        ({"weights": 2 * WEIGHTS, "tau_ms": 10}, {"recurrent_noise": "rate"}, "as white, but it is not"),
        ({"weights": WEIGHTS}, {"theory": "classic"}, "direct synapse"),
        ({"weights": 2, "window_ms": 20}, {"theory": "classic"}, "window as endless"),
        ({"weights": 2, "correlation": 0.1}, {"theory": "variance"}, "shared input"),
    ],
)
def test_each_doubt_has_its_case(make, settings, options, words):
    result = predict(make(**settings), **options)
    assert not result.trusted
    assert words in " ".join(result.doubts)
    assert result.warnings[: len(result.doubts)] == result.doubts


def test_a_note_is_no_doubt_and_the_published_theory_is_trusted_where_it_holds(make):
    result = predict(make(WEIGHTS, tau_ms=5, correlation=0.35))
    assert result.trusted
    assert result.warnings
    assert predict(make(3, window_ms=2000), "classic").trusted


def test_a_step_is_trusted_once_the_neurons_have_forgotten_it(make):
    def read_at(read_ms):
        protocol = Protocol(read_ms=[read_ms], cues=[Cue(start_ms=0, stop_ms=read_ms, mean=1.0)])
        return replace(make(4, 0.5, 0.7, window_ms=40), protocol=protocol)

    assert not predict(read_at(40), "response").trusted
    assert predict(read_at(600), "response").trusted
    assert "no evidence" in " ".join(predict(read_at(600), "classic").doubts)


def test_a_race_through_fast_synapses_is_doubted():
    result = predict_quietly(race([0.1], size=8, tau_ms=2, inhibition_mv=-45, read_ms=100), "response")
    assert "faster than 4 ms" in " ".join(result.doubts)


def test_a_prediction_stored_without_doubts_is_not_trusted(root):
    stored = load_result(root / "tests/stored_formats/prediction_v1")
    assert (stored.status, stored.trusted) == ("ok", False)


def test_a_long_prediction_shows_its_steps(root, command, monkeypatch):
    assert not command("predict", root / "examples/pair.toml")[2]
    monkeypatch.setattr(progress, "_SECONDS_A_LINE", -1)
    assert "predicting: correcting" in command("predict", root / "examples/pair.toml")[2]
    assert not command("predict", root / "examples/pair.toml", "--quiet")[2]
    assert not logging.getLogger("spikemoments.mnn").handlers
