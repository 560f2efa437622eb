"""The curves against evidence and time that `score` draws, and the share of ties."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

import spikemoments as sm
from spikemoments.validation.scoring.discrimination import ties


@pytest.fixture(scope="module")
def table():
    """An ideal observer of a stimulus in normal noise, who is slower the nearer it looks to 0."""
    rng = np.random.default_rng(0)
    shown = rng.choice([-1.5, -0.5, 0.5, 1.5], 8000)
    seen = shown + rng.standard_normal(len(shown))
    columns = {"correct": 1 * (seen * shown > 0), "confidence": ndtr(abs(seen)).round(3), "Coherence": shown}
    return pd.DataFrame(columns | {"RT (s)": (1 / (1 + abs(seen))).round(3)})


def test_an_ideal_observer_shows_the_signatures_of_confidence(table):
    curves = sm.score(table, resamples=0).curves
    np.testing.assert_allclose(curves["psychometric"][:, 1], ndtr([-1.5, -0.5, 0.5, 1.5]), atol=0.03)
    assert np.diff(curves["confidence_correct"][:, 1]) > 0 > np.diff(curves["confidence_error"][:, 1])
    assert (curves["accuracy_high"][:, 1] > curves["accuracy_low"][:, 1]).all()
    assert (curves["chronometric_error"][:, 1] > curves["chronometric_correct"][:, 1]).all()
    assert curves["times_correct"][-1, 1] + curves["times_error"][-1, 1] == pytest.approx(1, abs=0.01)


def test_a_file_with_decimal_commas_draws_the_same(table, command, tmp_path):
    table.to_csv(tmp_path / "trials.csv", sep=";", decimal=",", index=False)
    assert command("score", "trials.csv", "--resamples", 0, "--out", "out")[0] == 0
    np.testing.assert_equal(sm.load_result("out").curves, sm.score(table, resamples=0).curves)
    assert (tmp_path / "out/figures/behaviour.png").exists()


def test_a_missing_time_costs_no_trial_its_scores(table):
    gaps = table.assign(**{"RT (s)": table["RT (s)"].mask(table.index % 2 == 0, -99).mask(table.index % 3 == 0)})
    scores = sm.score(gaps, resamples=0, missing=-99)
    assert (scores.n_dropped, scores["auroc2"]) == (0, sm.score(table, resamples=0)["auroc2"])
    assert scores.curves["times_correct"][0, 0] > 0


def test_a_column_of_words_is_left_out_unless_it_is_named(table):
    worded = table.assign(Coherence=np.where(abs(table.Coherence) > 1, "high", "low"))
    assert "Nothing is drawn from Coherence" in sm.score(worded, resamples=0).warnings[0]
    with pytest.raises(sm.InputError, match="column Coherence"):
        sm.score(worded, columns={"evidence": "Coherence"})


def test_a_graded_stimulus_is_the_evidence_and_zero_takes_the_response():
    graded = {"stimulus": [9, 9, 11, 13], "response": [0, 1, 1, 1], "confidence": [2, 1, 2, 3]}
    assert sm.score(graded, boundary=10, resamples=0).curves["psychometric"][:, :2].tolist() == [
        [-1, 0.5],
        [1, 1],
        [3, 1],
    ]
    with_zero = {
        "stimulus": list("LRLR"),
        "response": list("LRRR"),
        "evidence": [-1, 1, 0, 0],
        "confidence": [1, 2, 1, 2],
    }
    assert sm.score(with_zero, resamples=0).curves["psychometric"][:, 1].tolist() == [0, 1, 1]


def test_choices_and_times_are_drawn_without_a_confidence(table):
    scores = sm.score(table.drop(columns="confidence"), resamples=0)
    assert (scores["accuracy"].value, scores["auroc2"].reason) == (table.correct.mean(), "there is no confidence")
    assert [one.get_title() for one in scores.plot().axes] == [
        "psychometric curve",
        "chronometric curve",
        "reaction times",
    ]


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 3)), min_size=1, max_size=30))
def test_ties_are_counted_over_the_pairs_of_a_correct_and_a_wrong_trial(trials):
    pairs = [sure == other for right, sure in trials if right for is_right, other in trials if not is_right]
    np.testing.assert_allclose(ties(*zip(*trials, strict=True)), np.mean(pairs) if pairs else np.nan)
