import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import ndtr

from spikemoments.sim import InputError
from spikemoments.validation.scoring import score
from spikemoments.validation.scoring.meta_d import FAULTS, fit_meta_d, rating_counts

SPARSE = [12, 6, 3, 1, 2, 0, 0, 0], [0, 0, 1, 2, 2, 4, 6, 9]


def as_trials(counts):
    n = len(counts[0]) // 2
    stimulus, cell = np.divmod(np.repeat(np.arange(4 * n), np.ravel(counts)), 2 * n)
    return {
        "stimulus": stimulus,
        "response": 1 * (cell >= n),
        "confidence": np.where(cell >= n, cell - n + 1, n - cell),
    }


def rating_probabilities(meta_d, relative_criterion, below, above):
    """[stimulus, response, rating from the left], given stimulus and response."""
    edges = meta_d * relative_criterion + np.concatenate([[-np.inf], -below[::-1], [0], above, [np.inf]])
    mass = np.diff(ndtr(edges - np.array([[-0.5], [0.5]]) * meta_d)).reshape(2, 2, -1)
    return mass / mass.sum(axis=-1, keepdims=True)


def simulated(rng, n, d_prime, meta_d, criterion):
    said_s2 = ndtr(np.array([-0.5, 0.5]) * d_prime - criterion)
    given_response = rating_probabilities(
        meta_d, criterion / d_prime, np.array([0.4, 0.9, 1.5]), np.array([0.3, 1, 1.4])
    )
    return rng.multinomial(n, (given_response * np.stack([1 - said_s2, said_s2], 1)[..., None]).reshape(2, -1))


def test_metadpys_published_table():
    fit = fit_meta_d([52, 32, 35, 37, 26, 12, 4, 2], [2, 5, 15, 22, 33, 38, 40, 45])
    assert (fit.d_prime, fit.meta_d) == pytest.approx((1.535, 1.634), abs=5e-4)


def test_counts_and_trials_are_both_padded_once():
    assert fit_meta_d(*SPARSE).meta_d == pytest.approx(3.3436, abs=5e-5)
    assert score(as_trials(SPARSE), resamples=0)["meta_d"].value == pytest.approx(3.3436, abs=5e-5)


def test_the_number_of_ratings_comes_from_the_data():
    counts = [40, 35, 30, 25, 20, 15, 12, 9, 6, 4, 3, 1]
    scores = score(as_trials([counts, counts[::-1]]), resamples=0)
    assert (scores["m_ratio"].value, scores.overall.n_ratings) == (pytest.approx(0.9356, abs=5e-5), 6)


@pytest.mark.parametrize(
    "truth", [(1.5, 1.5, 0), (1, 0.4, 0.5), (2, 3, -0.4), (1.2, 0, 0.2), (1, -0.6, 0), (-1, -1, 0.3)]
)
def test_known_observers_are_recovered(truth):
    fit = fit_meta_d(*simulated(np.random.default_rng(1), 500_000, *truth))
    assert (fit.d_prime, fit.meta_d, fit.criterion) == pytest.approx(truth, abs=0.02)


def test_an_ideal_observer_has_an_m_ratio_of_one_and_shuffled_confidence_none(choices):
    trials = choices(50_000)
    shuffled = trials | {"confidence": np.random.default_rng(0).permutation(trials["confidence"])}
    assert score(trials, resamples=0)["m_ratio"].value == pytest.approx(1, abs=0.04)
    assert score(shuffled, resamples=0)["m_ratio"].value == pytest.approx(0, abs=0.04)


@pytest.mark.parametrize("seed", range(8))
def test_a_general_optimiser_finds_the_same_maximum(seed):
    rng = np.random.default_rng(seed)
    counts = simulated(rng, rng.integers(20, 200), rng.uniform(0.8, 2.5), rng.uniform(0, 2.5), rng.uniform(-0.6, 0.6))
    fit = fit_meta_d(*counts)

    def cost(x):
        p = rating_probabilities(x[0], fit.criterion / fit.d_prime, *np.exp(x[1:]).reshape(2, 3).cumsum(axis=1))
        return -((counts + 1 / 8).ravel() * np.log(np.maximum(p.ravel(), 1e-300))).sum()

    assert fit.meta_d == pytest.approx(minimize(cost, [1, *[-1] * 6]).x[0], abs=1e-3)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.integers(1, 5).flatmap(lambda n: st.lists(st.integers(0, 10_000), min_size=4 * n, max_size=4 * n)))
def test_any_table_gives_a_value_or_a_reason_and_naming_the_stimuli_changes_nothing(cells):
    table = np.reshape(cells, (2, -1))
    fit, mirrored = fit_meta_d(*table), fit_meta_d(*table[::-1, ::-1])
    assert np.isnan(fit.meta_d) == bool(FAULTS[fit.fault])
    assert mirrored.meta_d == pytest.approx(fit.meta_d, abs=1e-5, nan_ok=True)


def test_a_batch_equals_its_tables_and_a_bad_table_spoils_only_itself():
    rng = np.random.default_rng(2)
    tables = np.array([simulated(rng, 60, 1.5, 1, 0.2) for _ in range(200)])
    tables[3] = 5
    batch = fit_meta_d(tables[:, 0], tables[:, 1])
    assert np.flatnonzero(batch.fault).tolist() == [3]
    assert batch.meta_d[:8] == pytest.approx([fit_meta_d(*one).meta_d for one in tables[:8]], nan_ok=True)


@pytest.mark.parametrize(
    ("s1", "s2", "reason"),
    [
        ([4, 2, 1, 3], [8, 4, 4, 4], "d' is 0"),
        ([4, 2, 0, 0], [9, 9, 0, 0], "d' is 0"),
        ([4, 2, 0, 0], [0, 0, 2, 4], "no errors"),
        ([0, 0, 2, 4], [4, 2, 0, 0], "no correct trials"),
        ([4, 0, 0, 1], [1, 0, 0, 4], "one confidence level"),
        ([4, 2, 1, 1], [0, 0, 0, 0], "one of the two stimuli"),
    ],
)
def test_undefined_fits_say_why(s1, s2, reason):
    fit = fit_meta_d(s1, s2)
    assert np.isnan(fit.meta_d)
    assert reason in FAULTS[fit.fault]


def test_bad_counts_are_refused():
    with pytest.raises(InputError, match="twice the number"):
        fit_meta_d([1, 2, 3], [3, 2, 1])
    with pytest.raises(InputError, match=r"counts_s2\[0\] is -1"):
        fit_meta_d([1, 2], [-1, 2])
    with pytest.raises(InputError, match=r"rating\[1\] is 2"):
        rating_counts([0, 1], [0, 1], [1, 2], 2)
