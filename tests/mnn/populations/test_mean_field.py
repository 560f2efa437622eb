from dataclasses import replace

import numpy as np
import pytest

from spikemoments.mnn import moment_activation, predict
from spikemoments.sim import Input, Model, Poisson, Population, Projection, Receptor, Source, load_model

pytestmark = pytest.mark.filterwarnings("ignore:The asynchronous state is unstable")


@pytest.fixture(scope="module")
def brunel(root):
    model = load_model(root / "examples/brunel_populations.toml")

    def at(g, drive):
        excitatory, inhibitory = model.projections
        return replace(
            model,
            projections=[excitatory, replace(inhibitory, weight_mv=-0.1 * g)],
            input=Input(poisson=[Poisson(rate_hz=10_000 * drive, weight_mv=0.1)]),
        )

    return at


@pytest.mark.parametrize(
    ("g", "drive", "rate_hz", "oscillation_hz"), [(6, 4, 55.8, 190), (5, 2, 38.0, None), (4.5, 0.9, 6.5, 29)]
)
def test_brunels_states_have_his_rates_and_frequencies(brunel, g, drive, rate_hz, oscillation_hz):
    """The figures are the theory's in table 1 of Brunel (2000)."""
    result = predict(brunel(g, drive), "mean-field")
    assert result.populations["E"]["rate_hz"] == pytest.approx(rate_hz, rel=0.01)
    assert result.stable == (oscillation_hz is None)
    if oscillation_hz:
        assert result.oscillation_hz == pytest.approx(oscillation_hz, rel=0.15)
        assert not result.trusted


def test_the_short_form_gives_the_same_from_its_matrix(root, brunel):
    short, named = (predict(one, "mean-field") for one in (load_model(root / "examples/brunel.toml"), brunel(5, 2)))
    assert short.populations["all"]["rate_hz"] == pytest.approx(named.populations["E"]["rate_hz"], rel=1e-3)


def test_unconnected_neurons_have_the_moment_activation():
    model = Model(populations={"A": Population(size=500)}, input=Input(mean=1.1, std=2.0), window_ms=20_000)
    result, expected = predict(model, "mean-field"), moment_activation(1.1, 2.0)
    found = result.populations["A"]
    assert result.trusted
    assert found["rate_hz"] == pytest.approx(1000 * expected.rate, rel=1e-6)
    assert found["fano_factor"] == pytest.approx(expected.variance / expected.rate, rel=0.01)
    assert found["population_fano_factor"] == pytest.approx(found["fano_factor"])
    assert found["rate_sd_hz"] == pytest.approx(0, abs=1e-6)


def test_weak_coupling_and_shared_sources_give_what_response_does():
    model = Model(
        populations={"E": Population(size=160), "I": Population(size=100, neuron={"tau_m_ms": 15})},
        sources={"shared": Source(size=200, rate_hz=20)},
        receptors={"gaba": Receptor(tau_ms=2)},
        projections=[
            Projection(source="E", target=["E", "I"], in_degree=80, weight_mv=0.05, delay_ms=2),
            Projection(source="I", target=["E", "I"], in_degree=50, weight_mv=-0.15, receptor="gaba", delay_ms=1),
            Projection(source="shared", target="E", in_degree=100, weight_mv=0.12),
        ],
        input=Input(mean=1.0, std=2.5),
        window_ms=50,
    )
    field, single = predict(model, "mean-field").populations, predict(model).populations
    for name in "EI":
        for key in ("rate_hz", "cv", "fano_factor", "population_fano_factor"):
            assert field[name][key] == pytest.approx(single[name][key], rel=0.04), (name, key)
    assert field["E"]["population_fano_factor"] > 1.5 * field["E"]["fano_factor"]


def test_the_microcircuit_is_predicted_without_drawing_it(root):
    model = load_model(root / "examples/microcircuit.toml")
    rates = [one["rate_hz"] for one in predict(model, "mean-field").populations.values()]
    assert np.mean(abs(np.divide(rates, [0.903, 2.965, 4.414, 5.876, 7.569, 8.633, 1.105, 7.829]) - 1)) < 0.06
    assert "circuit" not in vars(model)


@pytest.mark.parametrize(
    ("name", "words"), [("cuba", "not white"), ("coba", "not white"), ("strong_coupling", "Poisson")]
)
def test_it_is_not_trusted_where_it_fails(root, name, words):
    assert any(words in doubt for doubt in predict(load_model(root / f"examples/{name}.toml"), "mean-field").doubts)
