import numpy as np
import pytest

from spikemoments.sim import InputError
from spikemoments.validation.scoring import distinct, score
from spikemoments.validation.scoring.calibration import brier
from spikemoments.validation.scoring.continuous import error_uncertainty_r
from spikemoments.validation.scoring.discrimination import auroc2
from spikemoments.validation.statistics.bootstrap import bootstrap, bootstrap_difference


def test_the_interval_of_a_mean_is_the_textbook_one():
    values = np.random.default_rng(0).normal(size=400)
    result = bootstrap(np.mean, values, resamples=4000)
    assert result.value == values.mean()
    assert result.ci == pytest.approx(values.mean() + np.array([-1.96, 1.96]) * values.std() / 20, abs=0.006)


def test_the_seed_fixes_the_interval(ratings):
    first, again, other = (bootstrap(np.mean, np.sqrt(np.arange(50)), seed=k, resamples=50) for k in (1, 1, 2))
    assert first == again != other
    first, again, other = (score(ratings, seed=k, resamples=100).overall for k in (1, 1, 2))
    assert first == again != other


def test_pairing_shows_a_difference_that_separate_intervals_hide():
    correct = np.random.default_rng(0).random(500) < 0.7
    worse, better = (correct, np.full(500, 0.5)), (correct, np.full(500, 0.5) + 0.001 * correct)
    loose = (correct, np.full(500, 0.9)), (correct, np.full(500, 0.895))
    assert bootstrap(brier, *loose[0]).ci[0] < bootstrap(brier, *loose[1]).value
    assert bootstrap_difference(brier, *loose).ci[0] > 0
    assert bootstrap_difference(brier, better, worse, resamples=100).ci[1] < 0
    assert bootstrap_difference(brier, loose[0], loose[0], resamples=100) == (0, (0, 0))


def test_a_statistic_that_is_often_undefined_has_no_interval():
    trials = {"correct": [0] + [1] * 30, "confidence": np.arange(31)}
    assert np.isnan(bootstrap(auroc2, *trials.values(), resamples=100).ci).all()
    members = score(trials).json_members()
    assert (members["auroc2"], members["auroc2_ci"]) == (1, None)
    assert "10% of the resamples" in members["reasons"]["auroc2_ci"]


def test_unpaired_arrays_are_refused():
    with pytest.raises(InputError, match="array 1 has 3, array 2 has 2"):
        bootstrap(auroc2, [1, 0, 1], [1, 2])


def test_merged_trials_give_the_plain_bootstraps_interval(ratings):
    plain = bootstrap(auroc2, ratings["stimulus"] == ratings["response"], ratings["confidence"], resamples=2000)
    assert score(ratings, resamples=2000)["auroc2"].ci == pytest.approx(plain.ci, abs=0.006)


def test_thinned_trials_give_the_plain_bootstraps_interval(monkeypatch):
    monkeypatch.setattr(distinct, "MOST_DISTINCT", 1000)
    rng = np.random.default_rng(0)
    sd = rng.lognormal(0, 0.3, 5000)
    error = rng.normal(0, sd)
    thinned = score({"error": error, "sd": sd})["error_uncertainty_r"]
    plain = bootstrap(error_uncertainty_r, error, sd)
    assert thinned.value == pytest.approx(plain.value)
    assert thinned.ci == pytest.approx(plain.ci, abs=0.005)


def test_thinning_keeps_rare_errors_and_the_total_weight():
    correct = 1.0 * (np.arange(50_000) % 5000 > 0)
    few = distinct.thin(distinct.merge(correct, np.arange(50_000.0)), correct == 0)
    assert len(few.counts) <= distinct.MOST_DISTINCT
    assert few.counts[few.outcome == 0].tolist() == [1] * 10
    assert few.counts.sum() == pytest.approx(50_000)


def test_intervals_hold_the_truth_about_as_often_as_they_say(choices):
    trials = choices(60 * 300) | {"run": np.arange(60 * 300) // 300}
    groups = score(trials, by="run", resamples=200).groups
    for key, truth in (("meta_d", 1.5), ("d_prime", 1.5), ("accuracy", 0.7734)):
        ends = np.array([group[key].ci for group in groups])
        assert ((ends[:, 0] < truth) & (truth < ends[:, 1])).mean() > 0.85
        assert np.diff(ends).mean() == pytest.approx(3.92 * np.std([one[key].value for one in groups]), rel=0.25)
