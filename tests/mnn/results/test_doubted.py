"""Trust for each statistic and each population."""

import json
from dataclasses import replace

import numpy as np
import pytest
import score_corpus
from corpus_models import KINDS, N_MODELS, corpus_model, is_set_aside

import spikemoments as sm
from spikemoments.validation.report.sweep_view import View

TWO = sm.Model(
    populations={"A": sm.Population(size=2), "B": sm.Population(size=2)},
    input=sm.Input(mean=1.0, std=2.0),
    readout=sm.Readout(weights=np.repeat(np.eye(2), 2, axis=1)),
)


@pytest.fixture(scope="module")
def trusted():
    return sm.predict(TWO)


def lists(prediction):
    return prediction.doubted, *(own["doubted"] for own in prediction.populations.values())


def test_a_trusted_prediction_has_empty_lists(trusted):
    assert (trusted.trusted, lists(trusted)) == (True, ([], [], []))


def test_a_doubt_marks_what_it_concerns_and_is_stored(trusted, tmp_path):
    doubts = [
        sm.Doubt("x", "One.", statistics=["cv"], populations=["B"]),
        sm.Doubt("y", "Two.", statistics=["correlation"]),
    ]
    doubted = trusted.with_remarks(doubts)
    assert (doubted.trusted, lists(doubted)) == (False, (["correlation"], [], ["cv"]))
    assert "Not trusted in correlation; cv of B: One." in repr(doubted)
    sm.save_result(doubted, tmp_path)
    written = json.loads((tmp_path / "result.json").read_text())
    assert (written["doubted"], written["populations"]["B"]["doubted"]) == (["correlation"], ["cv"])
    assert lists(sm.load_result(tmp_path)) == lists(doubted)


@pytest.mark.parametrize("change", [{"stable": False}, {"doubts": ("A plain sentence.",)}])
def test_a_doubt_about_the_whole_solution_lists_every_statistic(trusted, change):
    of_network, first, second = lists(replace(trusted, **change))
    assert first == second == ["rate_hz", "rate_sd_hz", "cv", "fano_factor", "population_fano_factor"]
    assert {"correlation", "choice_probability"} <= set(of_network)


def test_a_doubt_about_what_was_not_calculated_is_left_out():
    rates = sm.predict(TWO, only="rates").with_remarks([sm.Doubt("x", "One.", statistics=["correlation"])])
    assert (rates.trusted, rates.doubts) == (True, ())


def test_a_sweep_marks_only_the_statistic_that_is_doubted(root):
    model = sm.load_model(root / "tests/cases/theories/brunel_alpha.toml")
    result = sm.sweep(
        {"model": model, "theory": "mean-field", "grid": {"projections.1.psp_mv": [-0.5, -0.52]}}, workers=1
    )
    doubted = View(result, ["rate_hz", "populations.E.rate_hz", "populations.E.cv"]).doubted
    assert {name: bool(marks.any()) for name, marks in doubted.items()} == {
        "rate_hz": False,
        "populations.E.rate_hz": False,
        "populations.E.cv": True,
    }


def test_the_corpus_has_the_spikes_of_every_model():
    measured = score_corpus.measured()
    assert (sorted(measured), sum(map(is_set_aside, measured))) == (list(range(N_MODELS)), N_MODELS / 3)
    for index in range(2 * len(KINDS)):
        assert list(measured[index]) == list(corpus_model(index).populations)


def test_trusted_statistics_of_mean_field_are_right_where_trusting_all_is_not():
    rows = [row for index in range(90) if not is_set_aside(index) for row in score_corpus.judged("mean-field", index)]
    is_right, is_trusted = np.array([row[1:3] for row in rows]).T
    assert np.mean(~is_right[is_trusted]) < 0.05 < 0.2 < np.mean(~is_right)
    assert np.mean(is_trusted[is_right]) > 0.6
