"""Feedforward networks, layer by layer, and their counts from rest."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from spikemoments.mnn import moment_activation, predict
from spikemoments.mnn.classifiers.network import Layer, classifier_model
from spikemoments.mnn.inputs.connectivity import Connectivity
from spikemoments.mnn.neurons.onset import counts_from_rest
from spikemoments.mnn.neurons.spectra import WorkingPoint
from spikemoments.mnn.prediction import predict_quietly
from spikemoments.mnn.registry import theory_named
from spikemoments.mnn.response import solver as response
from spikemoments.mnn.results.confidence import choice_probabilities, quick_choice_probabilities
from spikemoments.sim import LIF, Input


def network(seed, sizes=(12, 10, 8, 6), weight_mv=1.0, std=2.0, tau_ms=0):
    rng = np.random.default_rng(seed)
    layers = [Layer(rng.normal(0, weight_mv, (n, n_in)), rng.uniform(0.8, 2, n), std) for n_in, n in pairwise(sizes)]
    return classifier_model(layers, rng.normal(size=(3, sizes[-1])), None, neuron=LIF(), tau_ms=tau_ms)


def test_the_layers_are_found_in_any_order_and_not_in_a_loop(make):
    chain = np.zeros((4, 4))
    chain[0, 2] = chain[3, 0] = chain[3, 2] = 1
    assert [one.tolist() for one in Connectivity(make(chain).circuit).layers] == [[1, 2], [0], [3]]
    for back in ((2, 3), (1, 1)):
        looped = chain.copy()
        looped[back] = 1
        assert Connectivity(make(looped).circuit).layers is None


def with_spread_delays(model):
    return replace(model, projections=tuple(replace(one, delay_ms=2.0, delay_sd_ms=1.0) for one in model.projections))


@pytest.mark.parametrize(
    "vary",
    [
        lambda model: model,
        with_spread_delays,
        lambda model: replace(model, input=Input(mean=1, std=2, correlation=0.1)),
    ],
)
def test_layer_by_layer_gives_what_the_whole_network_does(monkeypatch, vary):
    """With jumps, the two differ only in their grids and in when they stop."""
    model = vary(network(0))
    by_layers = predict(model)
    monkeypatch.setattr(response, "is_deep", lambda *_: False)
    whole = predict(model)
    np.testing.assert_allclose(by_layers.rate_hz, whole.rate_hz, atol=2e-3 * whole.rate_hz.max())
    np.testing.assert_allclose(by_layers.count_variance, whole.count_variance, rtol=0.01)
    assert abs(predict(model, recurrent_noise="rate").rate_hz - whole.rate_hz).max() > 6e-3 * whole.rate_hz.max()


@pytest.mark.parametrize("seed", range(6))
def test_it_converges_under_any_weights_and_is_not_trusted_there(seed):
    model = network(seed, weight_mv=9.0, std=0.0, tau_ms=2 * (seed % 2))
    found = predict_quietly(model, "response")
    assert found.status == "ok"
    assert not found.trusted
    assert np.isfinite(found.readout_covariance).all()
    assert np.linalg.eigvalsh(theory_named("response").from_rest(model, [3, 100]).readout_covariance).min() > -1e-9


def onset(mean, noise, time_ms, neuron):
    return counts_from_rest(WorkingPoint(mean, noise, neuron), time_ms, [lambda omega: np.exp(-3j * omega)], 3.0)


@pytest.mark.parametrize("neuron", [LIF(), LIF(v_reset_mv=10, t_ref_ms=0), LIF(v_rest_mv=8)])
def test_the_onsets_slopes_and_delay_are_those_of_its_count(neuron):
    rng = np.random.default_rng(0)
    mean, noise = rng.uniform(0.5, 3, 30), rng.uniform(1, 9, 30)
    found = onset(mean, noise, 40.0, neuron)
    for slope, step in ((found.by_mean, np.array([0.01, 0])), (found.by_noise, np.array([0, 0.01]))):
        above, below = (onset(mean + one[0], noise + one[1], 40.0, neuron).spikes for one in (step, -step))
        np.testing.assert_allclose(slope, (above - below) / 0.02, rtol=0.01, atol=2e-3)
    np.testing.assert_allclose(found.delivered[0], onset(mean, noise, 37.0, neuron).spikes, atol=2e-3)


def test_after_a_long_time_the_onset_is_forgotten():
    mean, noise = np.array([0.6, 1.0, 3.0]), np.array([4.0, 4.0, 2.0])
    found, stationary = onset(mean, noise, 1e5, LIF()), moment_activation(mean, np.sqrt(noise))
    np.testing.assert_allclose([found.spikes, found.variance, found.by_mean], 1e5 * np.array(stationary), rtol=0.005)


def test_a_neuron_without_noise_counts_in_steps():
    """It first fires after 20 ln 2 = 13.9 ms, and then every 18.9 ms."""
    counts = [onset(np.array([2.0]), np.zeros(1), time_ms, LIF()).spikes[0] for time_ms in (8.0, 23.0, 42.0)]
    np.testing.assert_allclose(counts, [0, 1, 2], atol=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_quick_choice_probabilities(seed):
    rng = np.random.default_rng(seed)
    root, mean = rng.normal(size=(6, 6)), rng.normal(size=6)
    ahead = [mean + lead * np.eye(6)[0] for lead in (0, 15, 25, 30)]
    quick = np.array([quick_choice_probabilities(one, root @ root.T) for one in ahead])
    np.testing.assert_allclose(quick, [choice_probabilities(one, root @ root.T) for one in ahead], atol=0.005)
    assert (np.diff(quick[:, 1:].sum(axis=1)) < 0).all()
