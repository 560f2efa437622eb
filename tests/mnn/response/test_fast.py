"""The fast method of `response` against the exact one."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hard_networks import TARGETS, errors_of, networks
from random_models import network

from spikemoments.mnn import predict
from spikemoments.mnn.prediction import predict_quietly
from spikemoments.mnn.response import methods
from spikemoments.mnn.response import solver as response
from spikemoments.mnn.response.interpolation import Error
from spikemoments.mnn.response.inverses import Inverses
from spikemoments.sim import gaussian_weights, save_model
from spikemoments.validation import load_result

NETWORKS = networks(100, seed=1)
NEVER = Error(np.inf, np.inf)


def missed(model):
    errors = errors_of(predict(model), predict(model, exact=True))
    return [name for name, error in errors.items() if error > TARGETS[name]]


@pytest.mark.parametrize("name", NETWORKS)
def test_it_is_near_the_exact_method_and_knows_its_error(name):
    fast, exact = predict(NETWORKS[name]), predict(NETWORKS[name], exact=True)
    assert (fast.status, fast.trusted) == ("ok", exact.trusted)
    assert fast.spectral_radius == pytest.approx(exact.spectral_radius, rel=0.02, abs=1e-3)
    assert exact.numerical_error is None
    for kind, error in errors_of(fast, exact).items():
        assert error <= TARGETS[kind]
        assert error <= 3 * fast.numerical_error[kind] + TARGETS[kind] / 4
    np.testing.assert_allclose(fast.population_variance, exact.population_variance, rtol=0.02)


def test_without_its_inversions_it_would_be_too_far_off(monkeypatch):
    monkeypatch.setattr(methods.Fast, "refines", lambda *_: False)
    assert missed(NETWORKS["small clusters"])


@pytest.mark.parametrize("seed", [231, 254], ids=["large jumps at high rates", "smooth drive"])
def test_takes_the_exact_methods_grid_where_the_nodes_matter(monkeypatch, seed):
    model = network(np.random.default_rng([seed, 5]), 1.6, sizes=(100, 120, 160))
    assert not missed(model)
    monkeypatch.setattr(methods, "_MOST_GRID_ERROR", NEVER)
    assert missed(model)


def test_a_random_network_takes_few_inversions(make, monkeypatch):
    model, inverted, invert = make(gaussian_weights(n_neurons=200, coupling_mv=6.5), tau_ms=5), [], Inverses._inverted
    monkeypatch.setattr(Inverses, "_inverted", lambda *arguments: inverted.append(1) or invert(*arguments))
    predict(model)
    n_fast = len(inverted)
    predict(model, exact=True)
    assert 0 < n_fast <= 6
    assert len(inverted) - n_fast > 60


def test_gives_the_same_numbers_each_time():
    first = predict(NETWORKS["random, jumps"])
    predict(NETWORKS["ring"])
    second = predict(replace(NETWORKS["random, jumps"]))
    np.testing.assert_array_equal(first.rate_hz, second.rate_hz)
    np.testing.assert_array_equal(first.count_covariance, second.count_covariance)


@pytest.mark.parametrize(
    ("weights", "settings", "status"),
    [
        (np.full((100, 100), -1.5), {"mean": 4, "std": 3, "tau_ms": 2, "delay_ms": 0.2}, "ok"),
        (np.full((100, 100), -1.5), {"mean": 4, "std": 3, "tau_ms": 2, "delay_ms": 5}, "unstable"),
        (np.full((100, 100), 0.5), {"t_ref_ms": 0}, "unconverged"),
        (100, {"correlation": 0.1}, "ok"),
        (np.ones((100, 100)), {"mean": -20, "std": 0.1}, "ok"),
    ],
    ids=["inhibition", "oscillation", "runaway", "unconnected", "silent"],
)
def test_both_find_the_same_status(make, weights, settings, status):
    fast, exact = (predict_quietly(make(weights, **settings), "response", exact=one) for one in (False, True))
    assert fast.status == exact.status == status
    if status == "ok":
        np.testing.assert_allclose(fast.rate_hz, exact.rate_hz, rtol=2e-3, atol=1e-9)
        np.testing.assert_allclose(fast.count_variance, exact.count_variance, rtol=5e-3, atol=1e-9)


def test_the_command_shows_and_stores_the_error(command, tmp_path):
    save_model(NETWORKS["random, currents"], tmp_path / "model.toml")
    assert "numerical error" in command("predict", "model.toml")[1]
    shown = json.loads(command("predict", "model.toml", "--json", "--out", "out")[1])["numerical_error"]
    assert set(shown) == set(TARGETS)
    assert load_result(tmp_path / "out").numerical_error == shown
    assert json.loads(command("predict", "model.toml", "--json", "--exact")[1])["numerical_error"] is None


def test_a_pass_that_throws_the_rates_into_saturation_is_not_believed(monkeypatch):
    model = network(np.random.default_rng(1120), 1.6, sizes=(100, 120, 160))
    exact = predict_quietly(model, "response", exact=True).rate_hz
    np.testing.assert_allclose(predict_quietly(model, "response").rate_hz, exact)
    monkeypatch.setattr(response, "_LARGE_CORRECTION", np.inf)
    assert predict_quietly(model, "response").rate_hz.mean() > 10 * exact.mean()
