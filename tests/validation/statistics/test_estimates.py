import numpy as np
import pytest

from spikemoments.mnn.results.confidence import wins
from spikemoments.validation.statistics.bounds import rms_bounds
from spikemoments.validation.statistics.sample import CountSample


def test_silent_neuron():
    sample = CountSample(np.array([[[2, 0]], [[0, 0]], [[1, 0]], [[0, 0]]]), 100)
    np.testing.assert_allclose(sample.covariance().value, [[11 / 12, 0], [0, 0]])
    assert np.isnan(sample.correlation().value[0, 1])
    assert np.isfinite([*sample.covariance().ci.ravel(), *sample.rate_hz().ci.ravel()]).all()
    assert sample.rate_hz().ci[1, 1] > 0


def test_moments_are_numpys():
    counts = np.random.default_rng(0).poisson(3, (96, 7, 5))
    sample, flat = CountSample(counts, 250), counts.reshape(-1, 5)
    np.testing.assert_allclose(sample.rate_hz().value, 4 * flat.mean(axis=0))
    np.testing.assert_allclose(sample.covariance().value, np.cov(flat.T))
    np.testing.assert_allclose(sample.correlation().value, np.corrcoef(flat.T))
    pairs = sample.pair_correlations_by_group(np.arange(5)).mean(axis=0)
    np.testing.assert_allclose(pairs, np.corrcoef(flat.T)[np.triu_indices(5, 1)])


def test_ties_are_shared():
    np.testing.assert_array_equal(
        wins(np.array([[1, 2, 2], [0, 0, 0], [0.1 + 0.2, 0.3, 0]])) * 6, [[0, 3, 3], [2, 2, 2], [3, 3, 0]]
    )


@pytest.mark.parametrize(("length", "shared"), [(1, 0), (5, 0), (300, 0), (300, 0.5)])
@pytest.mark.parametrize("size", [0.0, 0.1, 0.4, 3.0])
def test_rms_bounds_keep_their_risk_and_are_not_idle(length, shared, size):
    rng = np.random.default_rng(1)
    truth = rng.normal(1, 1, length)
    truth *= size / np.sqrt(np.mean(truth**2))
    runs = (truth + rng.normal(size=(32, length)) + shared * rng.normal(size=(32, 1)) for _ in range(600))
    _, low, high = np.array([rms_bounds(run, 0.025, 0.025) for run in runs]).T
    assert np.mean(low > size) < 0.045
    assert np.mean(high < size) < 0.045
    assert np.median(high - low) < 0.9


@pytest.mark.parametrize("spread", [0, 1])
def test_the_intervals_of_a_population_cover(spread):
    """Poisson counts with a part that all neurons share. The SD's interval is built to err on the wide side."""
    rng, own = np.random.default_rng(2), 3 + spread * np.linspace(-1, 1, 10)
    truths = {
        "mean_rate_hz": 10 * (own.mean() + 0.5),
        "rate_sd_hz": 10 * own.std(),
        "fano_factor": 1,
        "population_fano_factor": (own.sum() + 100 * 0.5) / (own.sum() + 10 * 0.5),
    }
    samples = [CountSample(rng.poisson(own, (32, 20, 10)) + rng.poisson(0.5, (32, 20, 1)), 100) for _ in range(600)]
    for name, truth in truths.items():
        value, se, interval = map(np.array, zip(*(getattr(one, name)() for one in samples), strict=True))
        covered = np.mean((interval[:, 0] <= truth) & (truth <= interval[:, 1]))
        assert 0.92 <= covered <= (1 if name == "rate_sd_hz" else 0.98)
        if truth:
            assert se.mean() == pytest.approx(value.std(), rel=0.1)
