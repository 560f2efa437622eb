from itertools import permutations

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import stats

from spikemoments.sim import InputError
from spikemoments.validation.scoring.calibration import brier, ece, log_loss, probability_bin
from spikemoments.validation.scoring.continuous import (
    coverage,
    error_uncertainty_r,
    error_uncertainty_rank_r,
    r_ceiling,
    wrap,
)
from spikemoments.validation.scoring.discrimination import aurc, auroc2, risk_coverage, type2_roc

seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)


def trials(most=30):
    row = st.tuples(st.integers(0, 1), st.integers(0, 20).map(lambda k: k / 20), st.integers(1, 3))
    return st.lists(row, min_size=2, max_size=most).map(lambda rows: np.array(rows, float).T)


def test_auroc_counts_a_tie_as_half():
    assert auroc2([True, True, True, False, False], [0.9, 0.8, 0.6, 0.7, 0.6]) == 0.75


def test_confidence_of_exactly_one_is_in_the_last_bin():
    assert ece([1, 0], [0.92, 1.0]) == pytest.approx(0.46)


@pytest.mark.parametrize("edges", [np.arange(11) / 10, np.arange(11) * 0.1, np.float32(np.arange(11) / 10)])
def test_a_value_on_an_edge_is_in_the_bin_below(edges):
    assert probability_bin(edges.astype(float)).tolist() == [0, *range(10)]


def test_brier_and_log_loss():
    assert brier([1, 0], [0.8, 0.5]) == pytest.approx(0.145)
    assert log_loss([1, 0, 1], [0.8, 0.5, 1]) == pytest.approx(-np.log(0.4) / 3)
    assert log_loss([1, 0], [0.8, 1]) == np.inf


@seeded
@given(trials())
def test_auroc_is_the_share_of_pairs_won_and_the_area_under_the_curve(columns):
    correct, confidence, _ = columns
    assume(0 < correct.mean() < 1)
    pairs = np.sign(confidence[correct == 1, None] - confidence[correct == 0])
    wrong, right = type2_roc(correct, confidence)
    assert auroc2(correct, np.exp(confidence)) == pytest.approx((1 + pairs.mean()) / 2)
    assert np.trapezoid(right, wrong) == pytest.approx((1 + pairs.mean()) / 2)


@seeded
@given(trials(most=5))
def test_area_under_risk_averages_every_order_of_tied_trials(columns):
    loss, _, confidence = columns
    orders = [list(one) for one in permutations(range(len(loss))) if (np.diff(confidence[list(one)]) <= 0).all()]
    areas = [(loss[order].cumsum() / np.arange(1, len(loss) + 1)).mean() for order in orders]
    assert aurc(loss, confidence) == pytest.approx(np.mean(areas))


def test_risk_is_that_of_the_surest_trials():
    curve = risk_coverage([1, 0, 0, 1], [1, 3, 2, 2])
    assert curve.coverage.tolist() == [0.25, 0.75, 1]
    assert curve.risk.tolist() == [0, 1 / 3, 0.5]


@seeded
@given(trials())
def test_weights_count_as_repeated_trials(columns):
    first, second, weights = columns
    batch = np.stack([weights, np.append(weights[0], weights[1:] - 1)])
    for measure in (auroc2, aurc, brier, ece, log_loss, error_uncertainty_r, error_uncertainty_rank_r, coverage):
        expected = [measure(first.repeat(row), second.repeat(row)) for row in batch.astype(int)]
        assert measure(first, second, batch) == pytest.approx(expected, nan_ok=True, abs=1e-12), measure


@seeded
@given(trials(), st.sampled_from([1e-9, 1, 1e9]))
def test_correlations_match_scipy_in_any_unit(columns, unit):
    sign, size, doubt = columns
    assume(np.ptp(size) > 0 and np.ptp(doubt) > 0)
    error = (2 * sign - 1) * size * unit
    assert error_uncertainty_r(error, doubt + 1e6) == pytest.approx(stats.pearsonr(size, doubt)[0], abs=1e-8)
    assert error_uncertainty_rank_r(error, doubt) == pytest.approx(stats.spearmanr(size, doubt)[0], abs=1e-12)


@pytest.mark.parametrize("n", [3, 7, 100_000])
def test_a_constant_has_no_correlation_whatever_the_rounding(n):
    assert np.isnan(error_uncertainty_r(np.arange(n), np.full(n, 0.1)))
    assert np.isnan(error_uncertainty_rank_r(np.arange(n), np.full(n, 0.1)))


def test_an_exact_sd_reaches_the_ceiling_and_covers_and_a_wrong_one_does_not():
    rng = np.random.default_rng(0)
    sd = rng.gamma(1 / 0.3**2, size=100_000)
    error = rng.normal(0, sd)
    assert r_ceiling(sd) == pytest.approx(0.36, abs=0.005)
    assert error_uncertainty_r(error, sd) == pytest.approx(r_ceiling(sd), abs=0.01)
    assert coverage(error, sd, level=0.68) == pytest.approx(0.68, abs=0.005)
    assert coverage(error, sd / 2) == pytest.approx(0.673, abs=0.005)
    assert error_uncertainty_r(error, rng.permutation(sd)) == pytest.approx(0, abs=0.01)


def test_angles_wrap_the_short_way():
    assert wrap(np.array([170.0, -100, 20, 545]), 180).tolist() == [-10, 80, 20, 5]


@pytest.mark.parametrize(
    ("measure", "first", "second", "message"),
    [
        (auroc2, [1, 2], [1, 2], r"correct\[1\] is 2"),
        (auroc2, [1, 0], [1, np.nan], r"confidence\[1\] is nan"),
        (auroc2, [1, 0], [1], "correct has 2, confidence has 1"),
        (auroc2, [], [], "one value a trial"),
        (brier, [1, 0], [0.5, 80], r"confidence\[1\] is 80"),
        (coverage, [1, 0], [1, -1], r"sd\[1\] is -1"),
    ],
)
def test_nonsense_is_refused(measure, first, second, message):
    with pytest.raises(InputError, match=message):
        measure(first, second)
