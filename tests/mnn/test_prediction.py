import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.stats import multivariate_normal

from spikemoments.mnn import moment_activation, predict
from spikemoments.mnn.prediction import predict_quietly
from spikemoments.mnn.results.confidence import choice_probabilities
from spikemoments.sim import InputError, gaussian_weights


@pytest.mark.parametrize("theory", ["response", "classic", "variance"])
def test_unconnected_neurons_follow_the_activation(make, theory):
    result = predict(make(3, [-5, 1, 1.5], [0.1, 2, 0], window_ms=1e5), theory)
    expected = moment_activation([-5, 1, 1.5], [0.1, 2, 0])
    np.testing.assert_allclose(result.rate_hz, 1000 * expected.rate)
    np.testing.assert_allclose(result.count_covariance, np.diag(1e5 * expected.variance), rtol=1e-3, atol=0.3)
    assert result.status == "ok"


def test_classic_is_the_published_map(make):
    weights = gaussian_weights(n_neurons=12, coupling_mv=10, seed=1)
    model = make(weights, correlation=0.2)
    rate, covariance = np.zeros(12), np.zeros((12, 12))
    for _ in range(200):
        received = weights @ covariance @ weights.T + 4 * (0.2 + 0.8 * np.eye(12))
        rate, variance, gain = moment_activation(1 + weights @ rate, np.sqrt(received.diagonal()))
        covariance = np.outer(gain, gain) * received
        np.fill_diagonal(covariance, variance)
    result = predict(model, "classic")
    np.testing.assert_allclose(result.rate_hz, 1000 * rate, rtol=1e-7)
    np.testing.assert_allclose(result.count_covariance, 500 * covariance, atol=1e-7)
    ablated = predict(model, "variance").count_covariance
    assert np.count_nonzero(ablated) == 12


def test_only_response_sees_a_direct_synapse(make):
    model = make([[0, 0], [0.1, 0]], window_ms=1e5)
    assert predict(model, "classic").count_covariance[0, 1] == 0
    result = predict(model, recurrent_noise="none")
    gain = moment_activation(1 + 0.1 * result.rate_hz[0] / 1000, 2).gain
    assert result.count_covariance[0, 1] == pytest.approx(gain * 0.1 * result.count_covariance[0, 0], rel=1e-3)


@pytest.mark.parametrize(("start", "rate", "other"), [(0, 2.36005, "138.4"), (300, 138.400, "2.36")])
def test_says_which_fixed_point_was_found(make, fast, start, rate, other):
    result = predict(make([[8.0]], 1.1, 2 / 10**0.5, tau_ms=20, **fast), recurrent_noise="none", start_rate_hz=start)
    assert result.rate_hz[0] == pytest.approx(rate, rel=1e-5)
    assert result.stable
    assert f"another stable fixed point, with a mean rate near {other} Hz" in result.warnings[0]


def test_the_middle_fixed_point_is_left_for_a_stable_one(make, fast):
    result = predict(make([[8.0]], 1.1, 2 / 10**0.5, tau_ms=20, **fast), recurrent_noise="none", start_rate_hz=65.1198)
    assert sorted(result.stable_states_hz[:, 0]) == pytest.approx([2.36005, 138.400], rel=1e-5)
    assert "beside the saddle" in result.doubts[0]


@pytest.mark.parametrize(("delay_ms", "stable"), [(0, True), (0.2, True), (5, False), (40, False)])
@pytest.mark.parametrize("copies", [1, 7])
def test_delayed_inhibition_oscillates(make, delay_ms, stable, copies):
    weights = np.kron(np.eye(copies), np.full((10, 10), -15.0))
    result = predict_quietly(make(weights, 4, 3, tau_ms=2, delay_ms=delay_ms), "response", recurrent_noise="none")
    assert result.converged
    assert result.spectral_radius > 2
    assert result.stable == stable


@pytest.mark.parametrize("theory", ["response", "classic", "variance"])
def test_runaway_is_unconverged(make, theory):
    with pytest.warns(UserWarning, match="did not converge"):
        result = predict(make([[0, 40], [40, 0]], t_ref_ms=0), theory)
    assert result.status == "unconverged"
    assert result.residual > 1e-3


@settings(max_examples=40)
@given(
    seed=st.integers(0, 10**6),
    coupling=st.sampled_from([0.01, 5, 30, 200]),
    std=st.sampled_from([0, 1e-4, 0.3, 2, 30]),
    tau_ms=st.sampled_from([0, 0.01, 5, 200]),
    delay_ms=st.sampled_from([0, 2, 60]),
    correlation=st.sampled_from([0, -0.1, 0.3, 1]),
    window_ms=st.sampled_from([0.5, 50, 5000]),
    theory=st.sampled_from(["response", "response", "classic", "variance"]),
)
def test_any_network_gives_finite_numbers(make, seed, coupling, theory, **settings):
    rng = np.random.default_rng(seed)
    weights, mean = rng.normal(0, coupling / 6**0.5, (6, 6)), rng.uniform(-1, 3, 6)
    model = make(weights, mean, readout=rng.normal(size=(2, 6)), t_ref_ms=rng.choice([0, 2, 5]), **settings)
    result = predict_quietly(model, theory)
    assert np.isfinite([*result.rate_hz, *result.count_covariance.ravel(), result.residual]).all()
    assert (result.count_covariance.diagonal() >= 0).all()
    total = 1 if result.stable_states_hz is None else np.nan
    assert result.choice_probability.sum() == pytest.approx(total, nan_ok=True)


def test_order_of_neurons_storage_and_voltage_offset_do_not_matter(make):
    rng = np.random.default_rng(0)
    weights, mean, order = rng.normal(0, 1, (70, 70)), rng.uniform(0.8, 1.4, 70), rng.permutation(70)
    first = predict(make(weights, mean, tau_ms=3, correlation=0.1))
    voltages = {"v_rest_mv": -70, "v_threshold_mv": -50, "v_reset_mv": -70}
    matrix = 0.1 + 0.9 * np.eye(70)
    moved = make(sparse.coo_array(weights[order][:, order]), mean[order], tau_ms=3, correlation=matrix, **voltages)
    np.testing.assert_allclose(
        predict(moved).count_covariance, first.count_covariance[order][:, order], rtol=1e-4, atol=1e-5
    )


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"weights": [[0, 0], [5, 0]]}, "25% of the gap"),
        ({"weights": 2, "correlation": 0.6}, "correlations up to 0.60"),
        ({"weights": [[0, 0], [1, 0]], "mean": 2, "std": 0.1}, "very regularly"),
        ({"weights": 2, "readout": np.eye(2), "window_ms": 20}, "too few for a Gaussian"),
        ({"weights": gaussian_weights(n_neurons=80, coupling_mv=22), "tau_ms": 20}, "coupling is strong"),
    ],
)
def test_names_strained_assumptions(make, settings, words):
    assert any(words in warning for warning in predict(make(**settings)).warnings)
    assert predict(make([[0, 0], [1, 0]])).warnings == ()


def test_refuses_unknown_options(make):
    with pytest.raises(InputError, match="load_model"):
        predict("net.toml")
    with pytest.raises(InputError, match="did you mean classic"):
        predict(make(1), "clasic")
    with pytest.raises(InputError, match="recurrent_noise"):
        predict(make(1), "classic", recurrent_noise="rate")


def test_choice_probabilities():
    rng = np.random.default_rng(0)
    mean, factor = rng.normal(size=4), rng.normal(size=(4, 4))
    contrast = np.eye(4)[1:] - np.eye(4)[0]
    first_wins = multivariate_normal(contrast @ mean, contrast @ factor @ factor.T @ contrast.T, seed=0).cdf(
        np.zeros(3)
    )
    assert choice_probabilities(mean, factor @ factor.T)[0] == pytest.approx(first_wins, abs=1e-3)
    np.testing.assert_allclose(choice_probabilities(np.ones(2), np.ones((2, 2))), [0.5, 0.5])
    np.testing.assert_allclose(choice_probabilities(np.array([0.0, 2, 2]), np.zeros((3, 3))), [0, 0.5, 0.5])
