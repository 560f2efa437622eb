"""One neuron of each class against the whole sparse network."""

import numpy as np
import pytest
from scipy import sparse

from spikemoments.mnn import predict
from spikemoments.mnn.response import solver as response
from spikemoments.sim import Input, Model, Population, Projection, Receptor, Source, Synapses, sparse_ei_weights

N = 1200
CHOSEN = range(0, N, 100)


@pytest.fixture
def solved(monkeypatch):
    """A prediction, and whether it came from the classes."""
    found, by_classes = [], response._by_classes
    monkeypatch.setattr(response, "_by_classes", lambda *arguments: found.append(by_classes(*arguments)) or found[-1])
    return lambda model, **options: (predict(model, **options), found[-1] is not None)


def plain(weights, mean=1.0):
    synapses = Synapses(weights=sparse.csr_array(weights), delay_ms=1)
    return Model(synapses=synapses, input=Input(mean=mean, std=2), window_ms=50, measured_neurons=CHOSEN)


def ei(excitatory_mv, probability):
    return sparse_ei_weights(
        n_neurons=N, connection_probability=probability, excitatory_mv=excitatory_mv, inhibitory_mv=-5 * excitatory_mv
    )


def populations():
    def to_all(source, weight_mv, **more):
        return Projection(source=source, target=["E", "I"], in_degree=40, weight_mv=weight_mv, **more)

    return Model(
        populations={"E": Population(size=900), "I": Population(size=300, neuron={"tau_m_ms": 15})},
        sources={"thalamus": Source(size=400, rate_hz=20)},
        receptors={"ampa": Receptor(tau_ms=2)},
        projections=[to_all("E", 0.2, receptor="ampa"), to_all("I", -0.3, delay_ms=1), to_all("thalamus", 0.3)],
        input=Input(mean=1.0, std=2.0),
        window_ms=50,
        measured_neurons=CHOSEN,
    )


@pytest.mark.parametrize("build", [lambda: plain(ei(0.2, 0.1)), populations], ids=["E/I", "populations and sources"])
def test_classes_stand_for_the_whole(solved, build):
    (reduced, was_reduced), whole = solved(build()), predict(build(), exact=True)
    assert was_reduced
    error = np.sqrt(np.mean((reduced.rate_hz - whole.rate_hz) ** 2)) / whole.rate_hz.mean()
    assert error < min(2e-3, 2 * reduced.numerical_error["rates"])
    np.testing.assert_allclose(reduced.count_variance, whole.count_variance, rtol=0.02)
    np.testing.assert_allclose(reduced.population_variance, whole.population_variance, rtol=0.02)
    assert reduced.spectral_radius == pytest.approx(whole.spectral_radius, rel=0.1)
    assert reduced.warnings == whole.warnings


def ring():
    distance = abs((np.subtract.outer(np.arange(N), np.arange(N)) + N // 2) % N - N // 2)
    return plain(-0.3 * ((distance > 0) & (distance <= 20)))


def clusters():
    return plain(0.15 * (np.kron(np.eye(N // 40), np.ones((40, 40))) - np.eye(N)))


def layers():
    return plain(0.3 * np.kron(np.roll(np.eye(N // 20), 1, axis=0), np.ones((20, 20))), mean=0.8)


@pytest.mark.parametrize(
    "build",
    [ring, clusters, layers, lambda: plain(ei(0.6, 0.05)), lambda: plain(ei(0.2, 0.1), np.linspace(0.9, 1.1, N))],
    ids=["ring", "clusters", "layers", "strong echoes", "unequal drive"],
)
def test_wiring_that_is_not_random_and_unequal_neurons_are_solved_whole(solved, build):
    assert not solved(build(), only="rates")[1]
