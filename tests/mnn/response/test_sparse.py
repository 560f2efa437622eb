"""The theories without an N x N matrix, against the dense ones and against Brunel's (2000) network."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from spikemoments.mnn import predict
from spikemoments.mnn.inputs import connectivity
from spikemoments.mnn.numerics.sparse_products import product
from spikemoments.mnn.prediction import predict_quietly
from spikemoments.mnn.results.activity import correlation_of
from spikemoments.mnn.single_neurons.fixed_point import Feedback, relax
from spikemoments.sim import LIF, Input, InputError, Model, Poisson, Synapses, load_model, sparse_ei_weights

N = 200
RNG = np.random.default_rng(0)
RANDOM = RNG.normal(size=(N, N)) * (RNG.random((N, N)) < 0.1)
DISTANCE = abs((np.subtract.outer(np.arange(N), np.arange(N)) + N // 2) % N - N // 2)


@pytest.fixture
def both(make, monkeypatch):
    """The dense and the sparse prediction for one small model."""

    def predictions(weights, theory="response", rule=None, **settings):
        model = make(sparse.csr_array(weights), window_ms=50, **settings)
        model = replace(model, measured_neurons=range(1, model.n_neurons, 10))
        dense = predict_quietly(model, theory, recurrent_noise=rule)
        with monkeypatch.context() as patch:
            patch.setattr(connectivity, "_LARGEST_MADE_DENSE", 0)
            assert connectivity.solves_sparse(model.circuit)
            return dense, predict_quietly(model, theory, recurrent_noise=rule)

    return predictions


@pytest.mark.parametrize(
    ("weights", "settings"),
    [
        (sparse_ei_weights(n_neurons=N, excitatory_mv=0.5, inhibitory_mv=-3) + sparse.eye_array(N), {"delay_ms": 1}),
        (2 * RANDOM, {"tau_ms": 5, "mean": np.r_[-9, RNG.uniform(0.5, 1.5, N - 1)], "correlation": 0.1}),
        (RANDOM + RANDOM.T + np.eye(N), {"tau_ms": 5, "tau_m_ms": RNG.uniform(15, 25, N)}),
        (-0.8 * (DISTANCE < 20) * (RNG.random((N, N)) < 0.5), {"tau_ms": 3, "mean": 1.4}),
    ],
    ids=["E/I", "unlike, one silent, shared noise", "symmetric", "ring"],
)
def test_the_sparse_theory_agrees_with_the_dense(both, weights, settings):
    dense, result = both(weights, readout=[np.arange(N) < 50, np.cos(np.arange(N))], **settings)
    assert dense.status == result.status == "ok"
    assert result.spectral_radius == pytest.approx(dense.spectral_radius, rel=0.1)
    np.testing.assert_allclose(result.rate_hz, dense.rate_hz, atol=0.005 * dense.rate_hz.mean())
    np.testing.assert_allclose(result.count_variance, dense.count_variance, rtol=0.03, atol=1e-9)
    np.testing.assert_allclose(result.readout_covariance.diagonal(), dense.readout_covariance.diagonal(), rtol=0.02)
    found, expected = (correlation_of(one.count_covariance)[np.triu_indices(20, 1)] for one in (result, dense))
    assert np.linalg.norm(found - expected) < 0.03 * np.linalg.norm(expected)
    assert result.warnings == dense.warnings


def test_the_variance_theory_is_the_same(both):
    dense, result = both(2 * RANDOM, "variance")
    np.testing.assert_allclose(result.count_variance, dense.count_variance, rtol=1e-8)
    np.testing.assert_allclose(result.count_covariance, dense.count_covariance, rtol=1e-8)
    with pytest.raises(InputError, match="classic theory needs the covariances of all pairs"):
        both(RANDOM, "classic")


@pytest.mark.parametrize(
    ("weights", "settings", "status"),
    [
        (np.kron(np.eye(3), np.full((20, 20), -7.5)), {"mean": 4, "std": 3, "tau_ms": 2, "delay_ms": 0.2}, "ok"),
        (np.kron(np.eye(3), np.full((20, 20), -7.5)), {"mean": 4, "std": 3, "tau_ms": 2, "delay_ms": 5}, "unstable"),
        (np.kron([[0.5, -1.5], [-1.5, 0.5]], np.ones((20, 20))), {"mean": 1.5, "tau_ms": 10}, "ok"),
        (np.zeros((20, 20)), {}, "ok"),
        (np.ones((20, 20)), {"mean": -50}, "ok"),
    ],
)
def test_both_find_the_same_status(both, weights, settings, status):
    dense, result = both(weights, rule="none", **settings)
    assert dense.status == result.status == status
    assert np.shape(dense.stable_states_hz) == np.shape(result.stable_states_hz)
    assert np.isfinite(result.count_covariance).all()


def test_a_network_far_from_random_is_named(both):
    """In a chain of small groups, all inputs of a neuron share their own inputs."""
    dense, result = both(np.kron(np.eye(50, k=-1), np.full((4, 4), 8.0)), rule="none", mean=0.3, std=3, tau_ms=5)
    assert any("far from random" in warning for warning in result.warnings)
    np.testing.assert_allclose(result.count_covariance.diagonal(), dense.count_covariance.diagonal(), rtol=0.02)


@given(st.integers(1, 30), st.integers(0, 12), st.integers(1, 4), st.floats(0, 1))
def test_products(n, columns, power, density):
    rng = np.random.default_rng(n)
    matrix, values = (
        sparse.csr_array(rng.normal(size=(n, n)) * (rng.random((n, n)) < density)),
        rng.random((n, columns)),
    )
    np.testing.assert_allclose(product(matrix, power, values), matrix.toarray() ** power @ values, rtol=1e-5, atol=1e-4)


def brunel(g, eta, delay_ms=1.5):
    """Brunel's inputs to each neuron, and so his rates and his population mode, in a fifth of the neurons."""
    weights = sparse_ei_weights(n_neurons=2500, connection_probability=0.5, excitatory_mv=0.1, inhibitory_mv=-0.1 * g)
    return Model(
        neuron=LIF(v_reset_mv=10, t_ref_ms=2),
        synapses=Synapses(weights=weights, delay_ms=delay_ms),
        input=Input(mean=0, std=0, poisson=Poisson(rate_hz=eta * 10_000, weight_mv=0.1)),
        measured_neurons=[0],
    )


@pytest.mark.parametrize(("g", "eta", "rate_hz"), [(5, 2, 37.9497), (4.5, 0.9, 6.5167)])
def test_brunels_rates(g, eta, rate_hz):
    result = predict_quietly(brunel(g, eta), "response", recurrent_noise="rate")
    np.testing.assert_allclose(result.rate_hz, rate_hz, atol=1e-4)
    assert result.status == "ok"


def test_brunels_fast_oscillation():
    with pytest.warns(UserWarning, match="unstable"):
        result = predict(brunel(6, 4), recurrent_noise="rate")
    np.testing.assert_allclose(result.rate_hz, 55.8413, atol=1e-4)
    assert result.status == predict_quietly(result.model, "response").status == "unstable"
    assert predict(brunel(6, 4, delay_ms=0.3), recurrent_noise="rate").status == "ok"  # so the delay is the cause


def test_the_example_is_brunels_whole_network(root):
    model = load_model(root / "examples/brunel.toml")
    assert (model.n_neurons, model.synapses.n_synapses) == (12_500, 12_500 * 1250)
    feedback = Feedback.of(model.circuit, connectivity.Connectivity(model.circuit))
    np.testing.assert_allclose(1000 * relax(feedback, model.each(0.04), 100).state, 37.9497, atol=1e-4)
