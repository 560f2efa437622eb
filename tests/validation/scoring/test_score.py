from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from spikemoments.sim import InputError
from spikemoments.validation.scoring import score, table_frame
from spikemoments.validation.scoring.scales import suspected_codes

SAMAHA = Path(__file__).parents[3] / "../shared/data/samaha_2017_exp2.csv"


def values(trials, **settings):
    return {key: one.value for key, one in score(trials, resamples=0, **settings).overall.measures.items()}


@pytest.mark.skipif(not SAMAHA.exists(), reason="the data of Samaha and Postle (2017) are not distributed with this")
def test_people_in_an_orientation_memory_task():
    members = score(SAMAHA, by="Subj_idx", resamples=0).json_members()
    assert [group["name"] for group in members["groups"]] == [str(k) for k in range(1, 21)]
    assert np.mean([group["error_uncertainty_r"] for group in members["groups"]]) == pytest.approx(0.308, abs=5e-4)
    assert members["group_mean_se"]["error_uncertainty_r"] == pytest.approx(0.034, abs=5e-4)
    assert members["curves"]["by_confidence"][:, 1] == pytest.approx([31.6, 21.8, 15.3, 13.7], abs=0.05)


def test_one_person_does_not_stop_the_batch(ratings):
    people = {
        "guesses": {"stimulus": [0, 0, 1, 1], "response": [0, 1, 0, 1], "confidence": [1, 2, 3, 4]},
        "perfect": ratings | {"response": ratings["stimulus"]},
        "flat": ratings | {"confidence": 3},
        "lone": {"stimulus": [0], "response": [0], "confidence": [2]},
        "fine": ratings,
    }
    scores = score(pd.concat(pd.DataFrame(one).assign(who=name) for name, one in people.items()), by="who")
    guesses, perfect, flat, lone, fine = scores.groups
    assert (guesses["d_prime"].value, guesses["meta_d"].value) == (0, None)
    assert "d' is 0" in guesses["m_ratio"].reason
    assert perfect["auroc2"].reason == perfect["meta_d"].reason == "there are no errors"
    assert (flat["auroc2"].value, flat["meta_d"].reason) == (0.5, "there is only one confidence level")
    assert (lone["accuracy"].value, lone["accuracy"].ci) == (1, None)
    assert fine.measures == score(ratings).overall.measures
    assert scores.group_mean("meta_d") == (fine["meta_d"].value, None)


def test_ratings_from_zero_and_rows_in_any_order_give_the_same_scores(ratings):
    expected = score(ratings, resamples=100).overall
    assert score(ratings | {"confidence": ratings["confidence"] - 1}, resamples=100).overall == expected
    assert score(pd.DataFrame(ratings).sort_values("stimulus", ascending=False), resamples=100).overall == expected
    two = 1 * (ratings["confidence"] > 2)
    assert values(ratings | {"confidence": two}) == values(ratings | {"confidence": two + 1})


def test_a_missing_value_code_is_named_and_can_be_dropped(ratings):
    coded = {name: np.append(one, [-10] * 5 if name == "confidence" else [1] * 5) for name, one in ratings.items()}
    assert "confidence is -10 in 5 of 405 trials" in score(coded, resamples=0).warnings[0]
    assert values(coded, missing=-10) == values(ratings) != values(coded)
    assert score(coded, missing=["-10.0"], resamples=0).n_dropped == 5
    with pytest.raises(InputError, match=r"row 400 is '-10', but must be from 1 to 4.*--missing=-10"):
        score(coded, confidence_scale=(1, 4))


@pytest.mark.parametrize(
    ("scale", "odd", "found"),
    [
        ([1, 2, 3, 4], [9], [9]),
        ([1, 2, 3, 4], [-99, -10, 99], [-99, -10, 99]),
        ([0, 50, 100], [-1], [-1]),
        ([0.2, 0.9], [-1], [-1]),
        ([1, 2], [4], []),
        ([-3, -2, -1, 0, 1, 2, 3], [], []),
        ([80, 90, 95, 100], [70], []),
    ],
)
def test_only_values_off_the_scale_are_suspected(scale, odd, found):
    assert [code for code, _ in suspected_codes(np.array(scale * 20 + odd, float))] == found


def test_a_numeric_code_does_not_drop_errors_of_that_size():
    assert values({"error": [-10, 2, 7], "confidence": [1, 2, -10]}, missing=-10)["mean_abs_error"] == 6


def test_an_unused_rating_stays_on_the_scale(ratings):
    gap = ratings | {"confidence": np.where(ratings["confidence"] == 2, 1, ratings["confidence"])}
    assert score(gap, resamples=0).overall.n_ratings == 4
    assert score(gap, confidence_scale=(1, 6), resamples=0).overall.n_ratings == 6


def test_percentages_are_calibrated_only_when_declared(choices):
    trials = choices()
    percent = trials | {"confidence": 100 * trials["confidence"]}
    guessed = score(percent, resamples=0)
    assert guessed["ece"].reason == "confidence is not a probability"
    assert "--confidence-scale percent" in guessed.warnings[0]
    assert values(percent, confidence_scale="percent") == pytest.approx(values(trials))


def test_certainty_in_a_wrong_answer_costs_only_the_log_loss():
    scores = score({"correct": [1, 0], "confidence": [0.92, 1.0]})
    assert scores["ece"].value == pytest.approx(0.46)
    assert "infinite" in scores["log_loss"].reason


def test_stimulus_and_response_in_any_labels(ratings):
    stimulus, response = ratings["stimulus"], ratings["response"]
    expected, correct = values(ratings), {"Accuracy": stimulus == response}
    for shown, said in ((["old", "new"], ["OLD ", "New."]), (["+", "-"], ["+", "-"]), ([-1, 1], ["-1.0", "1,0"])):
        assert values(ratings | {"stimulus": np.take(shown, stimulus), "response": np.take(said, response)}) == expected
    for recoded in (response + 1, np.take(["f", "j"], response)):
        assert values(ratings | {"response": recoded} | correct) == expected
        with pytest.raises(InputError, match="use the same labels"):
            score(ratings | {"response": recoded})
    assert values({"stimulus": stimulus, "confidence": ratings["confidence"]} | correct) == expected


def test_doubtful_labels_are_reported():
    trials = {"stimulus": [*"abab"], "response": [*"abba"], "confidence": [4, 3, 2, 1]}
    assert "disagrees" in score(trials | {"correct": [1, 1, 1, 0]}).warnings[0]
    assert "none of the stimuli in 1 of 4" in score(trials | {"response": [*"abbx"]}).warnings[0]
    assert "neither of the responses in 1 of 4" in score(trials | {"stimulus": [*"abax"]}).warnings[0]
    assert score(trials | {"response": [*"abbx"]}, missing="X").n_dropped == 1
    three = score(trials | {"stimulus": [*"abca"], "response": [*"abcb"]})
    assert (three["auroc2"].value, three["d_prime"].reason) == (1, "it needs two stimuli, but there are 3")


def test_uncertainty_is_confidence_reversed(ratings):
    doubt = {"stimulus": ratings["stimulus"], "response": ratings["response"], "entropy": 5 - ratings["confidence"]}
    assert values(doubt, columns={"uncertainty": "Entropy"}) == values(ratings)


def test_a_column_about_the_stimulus_noise_does_not_change_the_task(ratings):
    noted = score(ratings | {"sigma": ratings["stimulus"] + 1}, resamples=0)
    assert noted.overall == score(ratings, resamples=0).overall
    assert "give --sd sigma" in noted.warnings[0]


def test_continuous_reports():
    angles = {"Stimulus": [175, 10, 90], "Response": [5, 12, 60], "SD": [10.0, 2, 30]}
    wrapped = values(angles, period=180)
    assert (wrapped["mean_abs_error"], wrapped["error_uncertainty_r"]) == pytest.approx((14, 1))
    assert (wrapped["coverage_68"], wrapped["coverage_95"], wrapped["auroc2"]) == (0, 1, None)
    assert values(angles)["mean_abs_error"] == pytest.approx(202 / 3)
    assert values(angles | {"Error": [300, 0, 0]})["mean_abs_error"] == 100
    assert "one confidence level" in score({"error": [1, 2], "confidence": [3, 3]})["error_uncertainty_r"].reason
    assert "same size" in score({"error": [1, -1], "confidence": [2, 3]})["error_uncertainty_r"].reason


def test_a_frame_with_nullable_types_and_a_named_index():
    frame = pd.DataFrame(
        {"correct": pd.array([True, False, None, True], "boolean"), "confidence": pd.array([3, 1, 2, None], "Int64")},
        index=pd.CategoricalIndex(["007", "7", "7", "gone"], name="model"),
    )
    scores = score(frame, by="model")
    assert (scores.n_dropped, scores["auroc2"].value, [one.name for one in scores.groups]) == (2, 1, ["007", "7"])


GOOD = {"correct": [1, 0], "confidence": [2, 1]}


@pytest.mark.parametrize(
    ("trials", "settings", "message"),
    [
        ([1, 2], {}, "must be a path, a DataFrame or a dict"),
        (GOOD | {"confidence": [1]}, {}, "column correct has 2, column confidence has 1"),
        (GOOD | {"confidence": 1}, {}, "one value a trial"),
        (GOOD | {"confidence": [[1], [2]]}, {}, "one value a trial"),
        (GOOD | {"correct": [1, 0.5]}, {}, "column correct, row 1 is '0.5'"),
        (GOOD | {"error": ["", "timeout"]}, {}, "--task choice"),
        ({"error": [1, 2], "sd": [1, -2]}, {}, "column sd, row 1 is '-2'"),
        ({"stimulus": np.arange(30), "response": np.arange(30) + 0.5, "confidence": [1] * 30}, {}, "--task continuous"),
        ({"correct": [1] * 2001, "confidence": range(2001)}, {"by": "confidence"}, "2,001 groups"),
        (GOOD, {"by": "corect"}, "did you mean correct"),
        (GOOD, {"columns": {"confidense": "x"}}, "did you mean confidence"),
        (GOOD, {"columns": {"confidence": "confidence", "sd": "confidence"}}, "one of them"),
        (GOOD, {"task": "choice", "period": 180}, "--period does not apply"),
        (GOOD, {"period": 0}, "period is 0"),
        (GOOD, {"resamples": 5}, "resamples is 5"),
        (GOOD, {"seed": -1}, "seed is -1"),
        (GOOD, {"confidence_scale": (4, 1)}, "the lowest rating"),
        (GOOD, {"confidence_scale": "probability"}, "row 0 is '2', but must be from 0 to 1"),
    ],
)
def test_bad_input_is_named(trials, settings, message):
    with pytest.raises(InputError, match=message):
        score(trials, **settings)


def test_too_many_rows_are_refused():
    with pytest.raises(InputError, match="limit is 5,000,000"):
        score(dict.fromkeys(GOOD, range(table_frame.MOST_ROWS + 1)))
