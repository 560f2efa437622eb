"""Trial tables as experiments write them."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spikemoments.sim import InputError
from spikemoments.validation import score

HERE = Path(__file__).with_name("trials")


@pytest.fixture
def scored(command):
    def run(name, *flags):
        status, output, errors = command("score", HERE / name, "--json", "--resamples=0", *flags)
        return json.loads(output) if status == 0 else " ".join(errors.split())

    return run


def values(name, **options):
    result = score(HERE / name, resamples=0, **options)
    return {key: measure.value for key, measure in result.overall.measures.items()} | {"n": result.overall.n_trials}


def test_a_graded_stimulus_asks_for_its_boundary_and_the_advice_works(scored):
    (flag,) = re.findall(r"--boundary=\S+(?=,)", scored("graded.csv"))
    assert flag == "--boundary=4"
    assert isinstance(scored("graded.csv", flag), dict)
    found = values("graded.csv", boundary=4)
    assert (found["accuracy"], found["auroc2"]) == pytest.approx((0.900, 0.8744), abs=5e-5)
    assert found["d_prime"] > 2


def test_with_outcomes_a_boundary_gives_d_prime_for_responses_of_any_kind():
    trials = {"stimulus": [-2, -1, 1, 2] * 10, "response": [*"LLRR"] * 9 + [*"RRLL"], "confidence": [1, 2] * 20}
    with pytest.raises(InputError, match="add a column `correct`"):
        score(trials, boundary=0, resamples=0)
    trials["correct"] = [1] * 36 + [0] * 4
    assert score(trials, resamples=0)["d_prime"].value is None
    assert score(trials, boundary=0, resamples=0)["d_prime"].value > 2


def test_timeouts_are_named_with_the_flag_that_drops_them(scored):
    (advice,) = (text for text in scored("timeouts.csv")["warnings"] if "--missing" in text)
    assert shlex.split(advice.rpartition(" with ")[2]) == ["--missing=TIMEOUT"]
    found = values("timeouts.csv", missing="TIMEOUT")
    assert (found["n"], found["d_prime"], found["meta_d"]) == pytest.approx((396, 1.746, 1.742), abs=6e-4)


def test_a_numeric_code_counts_in_every_column_in_which_it_cannot_be_real():
    clean = {"stimulus": [0, 1] * 4, "response": [0, 1] * 3 + [1, 0], "correct": [1] * 6 + [0] * 2, "conf": [1, 2] * 4}
    for name, column in clean.items():
        assert score(clean | {name: [99, *column[1:]]}, missing=99, resamples=0).n_dropped == 1, name
    assert score(clean, missing=0, resamples=0).n_dropped == 0
    assert score({"error": [999, 2, -7, 30], "conf": [1, 2, 3, 4]}, missing=999, resamples=0).n_dropped == 1
    assert "may be real" in score({"error": [9, 2, -7], "conf": [1, 2, 3]}, missing=9, resamples=0).warnings[0]


def test_numeric_answers_are_right_if_they_match_exactly(scored):
    assert "--task choice" in scored("numeric_answers.csv", "--stimulus=truth", "--response=answer")
    found = values("numeric_answers.csv", columns={"stimulus": "truth", "response": "answer"}, task="choice")
    assert (found["accuracy"], found["auroc2"]) == pytest.approx((0.655, 0.8017), abs=5e-5)


def test_two_by_flags_group_by_both(scored):
    groups = scored("timeouts.csv", "--by=Stimulus", "--by=Accuracy")["groups"]
    assert sorted(group["name"] for group in groups) == ["0 / 0", "0 / 1", "1 / 0", "1 / 1"]
    assert sum(group["n_trials"] for group in groups) == 400


def test_a_table_of_counts_stands_for_its_trials():
    found = values("counts.csv")
    assert [found[name] for name in ("n", "accuracy", "auroc2", "d_prime")] == pytest.approx(
        [800, 0.776, 0.713, 1.514], abs=6e-4
    )


@given(st.integers(0, 1000), st.sampled_from(["n", "count", "Freq"]))
def test_a_cross_tabulation_scores_as_its_trials_do(seed, name):
    trials = pd.DataFrame(np.random.default_rng(seed).integers([0, 0, 1], [2, 2, 5], (200, 3)))
    trials.columns = ["stimulus", "response", "confidence"]
    counted, whole = (score(one, resamples=0).overall for one in (trials.value_counts().reset_index(name=name), trials))
    assert counted.n_trials == 200
    assert counted.measures["auroc2"].value == pytest.approx(whole.measures["auroc2"].value)


def test_a_column_that_may_count_trials_is_refused_with_remedies_that_work(refusal, answer):
    table = pd.read_csv(HERE / "counts.csv")
    pd.concat([table, table]).to_csv("twice.csv", index=False)
    message = refusal("score", "twice.csv")
    for flag, n_trials in (("--count=n", 1600), ("--ignore=n", 24)):
        assert flag in message
        assert answer("score", "twice.csv", flag, "--resamples=0")["n_trials"] == n_trials


def test_a_joint_scale_is_refused_until_it_is_folded(refusal, answer):
    assert "give --fold" in refusal("score", HERE / "joint_scale.csv")
    found = values("joint_scale.csv", fold=True)
    assert (found["auroc2"], found["meta_d"]) == (pytest.approx(0.699, abs=6e-4), pytest.approx(1.42, abs=0.006))
    assert values("joint_scale.csv", fold=False)["auroc2"] == pytest.approx(0.506, abs=6e-4)
    for flag in ("--fold", "--no-fold"):
        assert answer("score", HERE / "joint_scale.csv", flag, "--resamples=0")["n_trials"] == found["n"]


def test_a_key_press_is_not_taken_for_a_reported_angle(refusal):
    assert "name the right column with --response" in refusal("score", HERE / "two_responses.csv", "--period", 360)
    found = values("two_responses.csv", period=360, columns={"response": "reported_angle"})
    assert found["mean_abs_error"] == pytest.approx(18.54, abs=0.006)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_accents_that_come_after_megabytes_of_plain_letters_are_kept(tmp_path, encoding):
    rows = "plain,1,1\nplain,0,2\n" * 150_000 + "".join(f"{name},1,2\n{name},0,1\n" for name in "\u00e9\u00fc")
    (tmp_path / "a.csv").write_text("subject,correct,confidence\n" + rows, encoding)
    result = score(tmp_path / "a.csv", by=["subject"], resamples=0)
    assert {group.name.split()[-1] for group in result.groups} == {"plain", "\u00e9", "\u00fc"}
