"""The predicted spectra and cross-correlogram of a weakly coupled pair, against its spikes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from spikemoments.mnn import predict
from spikemoments.sim import Input, Model, Synapses
from spikemoments.sim.axes import LAGS_MS
from spikemoments.validation import simulate

KEYS = ("cross_correlogram_hz2", "spectrum_hz", "cross_spectrum_hz")
PAIR = Model(
    synapses=Synapses(weights=[[0, 0], [1.0, 0]], tau_ms=4, delay_ms=3),
    input=Input(mean=[1.2, 1.0], std=2.0),
    measured_pair=(0, 1),
)


def covered(predicted, measured, key):
    low, high = np.moveaxis(measured[f"{key}_ci"], -1, 0)
    return np.mean((low <= predicted[key]) & (predicted[key] <= high))


@pytest.mark.slow
def test_the_prediction_lies_within_the_error_bars_and_that_of_the_reversed_pair_does_not():
    """Of 95% intervals, at least 85% must cover."""
    predicted, measured = predict(PAIR).pair, simulate(PAIR, duration_s=10_000, seed=1).pair
    for key in KEYS:
        assert covered(predicted, measured, key) >= 0.85, key
    assert 3 < LAGS_MS[predicted["cross_correlogram_hz2"].argmax()] < 12
    reversed_pair = predict(replace(PAIR, measured_pair=(1, 0))).pair
    np.testing.assert_allclose(reversed_pair[KEYS[0]], predicted[KEYS[0]][::-1], atol=1e-3)
    assert all(covered(reversed_pair, measured, key) < 0.85 for key in KEYS)


def test_the_sparse_theory_gives_the_same_pair():
    n = 1200
    large = Model(
        synapses=Synapses(weights=sparse.csr_array(([1.0], ([1], [0])), shape=(n, n)), tau_ms=4, delay_ms=3),
        input=Input(mean=np.where(np.arange(n) == 0, 1.2, 1.0), std=2.0),
        measured_pair=(0, 1),
        measured_neurons=[0, 1],
    )
    found, expected = predict(large).pair, predict(PAIR).pair
    for key in KEYS:
        np.testing.assert_allclose(found[key], expected[key], atol=0.02 * abs(expected[key]).max())


@pytest.mark.parametrize("theory", ["classic", "variance"])
def test_the_other_theories_say_that_they_have_none(theory):
    result = predict(PAIR, theory)
    assert result.pair is None
    assert any("need the response theory" in note for note in result.warnings)
