"""Wiring rules, spreads and the units of weights, against what they promise."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from spikemoments.sim import LIF, Model, Population, Projection, Receptor, Source


def pathway(n=200, seed=0, source="a", neuron=None, receptor=None, **projection):
    model = Model(
        populations={"a": Population(size=n)},
        sources={"x": Source(size=7, rate_hz=1)} if source == "x" else {},
        neuron=neuron or LIF(),
        receptors={"r": receptor or Receptor()},
        projections=[Projection(source=source, target="a", receptor="r", **projection)],
        seed=seed,
    )
    return model.circuit.pathways[0]


@given(st.integers(1, 30), st.floats(0, 1), st.integers(0, 1000))
def test_an_in_degree_is_exact_with_no_repeat_and_no_self_connection(n, share, seed):
    in_degree = round(share * (n - 1))
    weights = pathway(n, seed, in_degree=in_degree, weight_mv=1).weights.toarray()
    assert set(weights.ravel()) <= {0, 1}
    assert (weights.sum(axis=1) == in_degree).all()
    assert not weights.diagonal().any()


@pytest.mark.parametrize(
    "rule", [{"probability": 0.2}, {"in_degree": 40}, {"in_degree": 150}, {"n_synapses": 8000}], ids=str
)
def test_every_source_is_as_likely(rule):
    weights = pathway(weight_mv=1, **rule).weights.toarray()
    share = weights.sum() / (200 * 199)
    variance = weights.sum() / 200 * (1 if "n_synapses" in rule else 1 - share)
    assert 0.001 < stats.chi2.cdf(200 * weights.sum(axis=0).var() / variance, 199) < 0.999


@pytest.mark.parametrize("probability", [0, 1e-300, 0.05, 0.9, 1])
def test_a_probability(probability):
    weights = pathway(probability=probability, weight_mv=1).weights.toarray()
    n_pairs = 200 * 199
    assert weights.sum() == pytest.approx(
        probability * n_pairs, abs=4 * np.sqrt(n_pairs * probability * (1 - probability)) + 1e-9
    )
    assert weights.max() <= 1
    assert not weights.diagonal().any()


def test_a_source_may_reach_every_neuron():
    assert (pathway(7, source="x", probability=1, weight_mv=1).weights.toarray()[:, 7:] == 1).all()


def test_a_total_number_is_drawn_with_replacement():
    weights = pathway(10, n_synapses=500, weight_mv=1).weights.toarray()
    assert weights.sum() == 500
    assert weights.diagonal().any()


@pytest.mark.parametrize("sign", [1, -1])
def test_spreads_are_normal_without_the_wrong_sign(sign):
    drawn = pathway(in_degree=50, weight_mv=sign * 0.5, weight_sd=0.5, delay_ms=1, delay_sd_ms=2)
    for values, centre, sd in ((sign * drawn.spread.weight_mv, 0.5, 0.5), (drawn.spread.delay_ms, 1, 2)):
        assert stats.kstest(values, stats.truncnorm(-centre / sd, np.inf, centre, sd).cdf).pvalue > 0.001
        assert stats.kstest(values, stats.foldnorm(centre / sd, scale=sd).cdf).pvalue < 0.001
    assert abs(np.corrcoef(drawn.spread.weight_mv, drawn.spread.delay_ms)[0, 1]) < 0.04
    plain = pathway(in_degree=50, weight_mv=3).weights
    np.testing.assert_array_equal(drawn.weights.indices, plain.indices)
    assert (pathway(seed=1, in_degree=50, weight_mv=3).weights != plain).nnz


@pytest.mark.parametrize(("tau", "rise"), [(5, 0), (20, 0), (8, 1), (3, 3), (20, 20), (20, 19.99999), (100, 20)])
def test_a_psp_and_a_current_have_the_peaks_that_were_asked(tau, rise):
    times, neuron = np.linspace(0, 200, 40_001), LIF(tau_m_ms=[20, 7], c_m_pf=[250, 100])
    current = np.polymul([tau, 1], [rise, 1]) if rise else [tau, 1]

    def delivered(**weight):
        return pathway(
            2, neuron=neuron, receptor=Receptor(tau_ms=tau, rise_ms=rise), in_degree=1, **weight
        ).weights.data

    peak_current = signal.impulse(([1], current), T=times)[1].max()
    np.testing.assert_allclose(delivered(weight_pa=30) * peak_current * neuron.c_m_pf, 30, rtol=1e-5)
    peaks = [signal.impulse(([tau_m], np.polymul(current, [tau_m, 1])), T=times)[1].max() for tau_m in neuron.tau_m_ms]
    np.testing.assert_allclose(delivered(psp_mv=-0.2) * peaks, -0.2, rtol=1e-5)
