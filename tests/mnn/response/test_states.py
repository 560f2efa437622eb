"""The search for other stable states."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from spikemoments.mnn import predict
from spikemoments.sim import Input, Readout, gaussian_weights
from spikemoments.validation.studies.races import race


def winners(result, n_pools):
    return sorted(result.stable_states_hz.reshape(-1, n_pools, len(result.rate_hz) // n_pools).mean(-1).argmax(1))


@pytest.mark.parametrize("theory", ["response", "classic", "variance"])
def test_the_tie_of_a_winner_take_all_network_is_left(make, theory):
    result = predict(make(np.kron([[0.5, -1.5], [-1.5, 0.5]], np.ones((20, 20))), 1.5, tau_ms=10), theory)
    assert (result.status, result.trusted) == ("ok", False)
    assert winners(result, 2) == [0, 1]
    np.testing.assert_array_equal(result.stable_states_hz[0], result.rate_hz)


@pytest.mark.parametrize("n_pools", [3, 5])
@pytest.mark.parametrize("lead", [0, 0.02])
def test_every_pool_is_found_without_a_readout_or_populations(make, n_pools, lead):
    weights = np.kron(np.eye(n_pools) - 1, np.full((12, 12), 4.0))
    result = predict(make(weights, 1.6 + lead * (np.arange(12 * n_pools) < 12), 1.5, tau_ms=20))
    assert winners(result, n_pools) == list(range(n_pools))


def test_a_large_sparse_network_is_searched_too(make):
    weights = sparse.csr_array(np.kron(np.eye(2) - 1, np.random.default_rng(0).random((600, 600)) < 0.1) * 0.8)
    model = replace(make(weights, np.repeat([1.62, 1.6], 600), 1.5, tau_ms=20), measured_neurons=[0, 600])
    assert winners(predict(model, "variance"), 2) == [0, 1]


def test_an_angle_has_no_spread_either():
    model = replace(race([0.0]), protocol=None, input=Input(mean=1.6, std=1.5))
    result = predict(replace(model, readout=Readout(weights=model.readout.weights, kind="angle")))
    assert np.isnan([result.angle_rad, result.angle_sd_rad, *result.angle_interval_rad]).all()
    assert np.isfinite(result.readout_mean).all()


@pytest.mark.parametrize("coupling_mv", [6, 22])
def test_a_network_with_one_state_lists_none(make, coupling_mv):
    weights = gaussian_weights(n_neurons=60, coupling_mv=coupling_mv, seed=0)
    result = predict(make(weights, tau_ms=20, readout=np.eye(2, 60)))
    assert result.stable_states_hz is None
    assert 0.5 <= result.confidence <= 1
