"""Trial tables as experiments write them."""

import json
import re
import shlex
from pathlib import Path

import pytest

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
