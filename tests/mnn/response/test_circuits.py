"""Several pathways, drives and sources: exact limits, and the solvers against each other."""

from dataclasses import replace

import numpy as np
import pytest

from spikemoments.mnn import moment_activation, predict
from spikemoments.mnn.inputs import connectivity
from spikemoments.sim import (
    Input,
    Model,
    Poisson,
    Population,
    Projection,
    Protocol,
    Receptor,
    Source,
    gaussian_weights,
    load_model,
)

WEIGHTS = gaussian_weights(n_neurons=20, coupling_mv=6, seed=3)
NOISE = Input(mean=1.0, std=2.0)


def assert_same(first, second, tolerance):
    np.testing.assert_allclose(first.rate_hz, second.rate_hz, rtol=tolerance)
    scale = second.count_variance.mean()
    np.testing.assert_allclose(first.count_covariance, second.count_covariance, atol=tolerance * scale)


@pytest.mark.parametrize("theory", ["response", "classic", "variance"])
def test_two_receptors_that_are_the_same_act_as_one(make, theory):
    parts = {"up": np.maximum(WEIGHTS, 0), "down": np.minimum(WEIGHTS, 0)}
    split = Model(
        populations={"all": Population(size=20)},
        receptors=dict.fromkeys(parts, Receptor(tau_ms=4)),
        projections=[
            Projection(source="all", target="all", receptor=name, weight_mv=part, delay_ms=2)
            for name, part in parts.items()
        ],
        input=NOISE,
    )
    assert_same(predict(split, theory), predict(make(WEIGHTS, tau_ms=4, delay_ms=2), theory), 1e-4)


@pytest.mark.parametrize("receptor", [None, "current"])
def test_a_source_for_each_neuron_is_a_poisson_drive(receptor):
    base = Model(populations={"all": Population(size=4)}, receptors={"current": Receptor(tau_ms=3)}, input=NOISE)
    driven = replace(base, input=replace(NOISE, poisson=[Poisson(rate_hz=1000, weight_mv=0.4, receptor=receptor)]))
    own, shared = (
        replace(
            base,
            sources={"in": Source(size=4, rate_hz=1000)},
            projections=[Projection(source="in", target="all", receptor=receptor, weight_mv=weights)],
        )
        for weights in (0.4 * np.eye(4), np.outer(np.ones(4), [0.4, 0, 0, 0]))
    )
    assert_same(predict(own), predict(driven), 0.005)
    passed_on = moment_activation(1.4, np.sqrt(4.16)).gain ** 2 * 0.16 * 500
    assert predict(shared).count_covariance[0, 1] == pytest.approx(passed_on, rel=0.05)


def test_the_sparse_theory_agrees_with_the_dense(root, monkeypatch):
    model = replace(load_model(root / "examples/populations.toml"), measured_neurons=range(0, 100, 5))
    dense = predict(model)
    monkeypatch.setattr(connectivity, "_LARGEST_MADE_DENSE", 0)
    assert connectivity.solves_sparse(model.circuit)
    sparse = predict(model)
    np.testing.assert_allclose(sparse.rate_hz, dense.rate_hz, atol=0.005 * dense.rate_hz.mean())
    np.testing.assert_allclose(sparse.count_variance, dense.count_variance, rtol=0.03)
    np.testing.assert_allclose(sparse.population_variance, dense.population_variance, rtol=0.03)
    pairs = np.triu_indices(20, 1)
    error = sparse.count_covariance[pairs] - dense.count_covariance[pairs]
    assert np.linalg.norm(error) < 0.05 * np.linalg.norm(dense.count_covariance[pairs])


@pytest.mark.parametrize("theory", ["response", "classic", "variance"])
def test_a_constant_input_leads_to_the_stationary_prediction(root, theory):
    model = load_model(root / "examples/populations.toml")
    still, timed = predict(model, theory), predict(replace(model, protocol=Protocol(read_ms=[400])), theory)
    np.testing.assert_allclose(timed.rate_hz[0, 0], still.rate_hz, rtol=0.03 if theory == "response" else 1e-4)
    error = np.linalg.norm(timed.count_covariance[0, 0] - still.count_covariance)
    assert error < (0.06 if theory == "response" else 1e-4) * np.linalg.norm(still.count_covariance)
