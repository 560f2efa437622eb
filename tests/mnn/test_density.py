"""The parts of the `density` theory against exact results, and its choice and its doubts."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

import spikemoments as sm
from spikemoments.mnn.density import tables
from spikemoments.mnn.density.doubts import of_assumptions
from spikemoments.mnn.density.lines import line_of
from spikemoments.mnn.density.network import Network
from spikemoments.mnn.density.neuron_type import NeuronType, NoisePart
from spikemoments.mnn.inputs.releases import release_of
from spikemoments.mnn.registry import theory_for
from spikemoments.mnn.replay.trains import Pool

STEP = sm.Protocol(read_ms=[100, 200], cues=[sm.Cue(start_ms=50, stop_ms=150, mean=0.2)])
ALIKE = sm.Model(populations={"E": sm.Population(size=40)}, input=sm.Input(mean=1, std=2), protocol=STEP, window_ms=100)
NMDA = sm.Receptor(tau_ms=100, rise_ms=2, saturation_per_ms=0.5)


def coupled(**keys):
    return replace(ALIKE, projections=[sm.Projection(source="E", target="E", **keys)])


@pytest.mark.parametrize("seed", range(6))
def test_the_chain_has_the_exact_rate_under_white_noise(seed):
    rng = np.random.default_rng(seed)
    drive, power, t_ref_ms = rng.uniform(-2.5, 6), rng.uniform(0.1, 6), rng.choice([0, 2, 5])
    neuron, inputs = NeuronType(-20, t_ref_ms, (NoisePart(0, power, 1),), (), 0, 0), (drive, 0.05, power, 0)
    chain = tables.chain_at(tables.space_for(neuron, tables.Ranges(inputs, inputs), 1), np.array(inputs), 0.5)
    exact = sm.moment_activation(1 + drive * np.sqrt(power / 40), np.sqrt(power), sm.LIF(t_ref_ms=t_ref_ms)).rate
    assert chain.stationary @ chain.hazard == pytest.approx(exact, rel=0.002)


@pytest.mark.parametrize("seed", range(6))
def test_a_line_keeps_the_area_and_the_mean_lag_of_its_synapse(seed):
    rng = np.random.default_rng(seed)
    decay_ms, delays_ms = rng.choice([0, 2, 30]), rng.uniform(0.5, 6, rng.choice([1, 50]))
    rise_ms = decay_ms * rng.choice([0, 0.3, 1])
    line = line_of(rise_ms, decay_ms, delays_ms, 0.5, 1)
    response = signal.lfilter(line.taps, [1, *np.negative(line.feedback)], np.arange(4000) == line.first_lag)
    assert response.sum() * 0.5 == pytest.approx(1)
    assert np.average(0.5 * np.arange(4000), weights=response) == pytest.approx(
        rise_ms + decay_ms + delays_ms.mean(), abs=0.01
    )


@pytest.mark.parametrize(
    "release", [release_of(NMDA, None), release_of(sm.Receptor(), sm.TsodyksMarkram(u=0.4, tau_rec_ms=200))]
)
def test_poisson_trains_release_what_the_formula_says(release):
    class Clock:
        period_ms, n_slots, slot_ms = 5000.0, 50_000, 0.1

    pool = Pool.poisson(0.03, Clock, np.random.default_rng(0)).through(release, Clock)
    assert pool.over_poisson(release, Clock.period_ms) == pytest.approx(1, abs=0.005)
    (low, _), (mean, response), (high, _) = (release.under_poisson(rate) for rate in (0.0299, 0.03, 0.0301))
    assert mean * response == pytest.approx((0.0301 * high - 0.0299 * low) / 0.0002, rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(("mean", "std"), [(0.7, 2.0), (1.4, 0.4)])
def test_uncoupled_neurons_have_the_moments_of_the_exact_theory(mean, std):
    stationary = replace(ALIKE, input=sm.Input(mean=mean, std=std), protocol=None)
    exact, found = (sm.predict(stationary, theory) for theory in ("response", "density"))
    for key in ("rate_hz", "cv", "fano_factor", "population_fano_factor"):
        assert found.populations["E"][key] == pytest.approx(exact.populations["E"][key], rel=0.015)
    in_time = sm.predict(replace(stationary, protocol=sm.Protocol(read_ms=[100, 233.3])))
    assert (in_time.theory, in_time.trusted, in_time.n_paths) == ("density", True, 0)
    np.testing.assert_allclose(in_time.count_covariance[0, 1], exact.count_covariance, rtol=0.015, atol=1e-9)


@pytest.mark.slow
def test_tables_come_from_the_cache_and_a_damaged_one_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("SPIKEMOMENTS_CACHE", str(tmp_path))
    tables.table_for.cache_clear()
    first = sm.predict(ALIKE)
    next((tmp_path / "density").iterdir()).write_bytes(b"damaged")
    tables.table_for.cache_clear()
    np.testing.assert_array_equal(sm.predict(ALIKE).rate_hz, first.rate_hz)
    tables.table_for.cache_clear()
    monkeypatch.setattr(tables, "_solved", None)
    np.testing.assert_array_equal(sm.predict(ALIKE).rate_hz, first.rate_hz)


@pytest.mark.slow
def test_a_protocol_works_at_any_size_and_is_stored(tmp_path):
    small = sm.predict(ALIKE)
    large = sm.predict(replace(ALIKE, populations={"E": sm.Population(size=5_000_000)}))
    assert large.rate_hz is None
    for key in ("rate_hz", "fano_factor", "population_fano_factor"):
        np.testing.assert_allclose(large.populations["E"][key], small.populations["E"][key])
    for k, one in enumerate((small, large)):
        assert "The trial in time" in sm.save_result(one, tmp_path / str(k)).read_text()
        np.testing.assert_array_equal(sm.load_result(tmp_path / str(k)).population_course_hz, one.population_course_hz)
        assert one.to_xarray()["population_course_hz"].shape == (1, 400, 1)


@pytest.mark.parametrize(
    ("model", "theory"),
    [
        (ALIKE, "density"),
        (coupled(probability=1, weight_mv=0.05), "density"),
        (coupled(in_degree=10, weight_mv=0.05), "density"),
        (coupled(probability=0.2, weight_mv=1.5), "response"),
        (replace(ALIKE, input=sm.Input(mean=np.linspace(1, 2, 40), std=2)), "response"),
        (replace(ALIKE, input=sm.Input(mean=1, std=2, correlation=0.1)), "response"),
        (replace(ALIKE, protocol=None), "response"),
        (
            replace(coupled(probability=1, weight_mv=0.1, short_term={"u": 0.5, "tau_rec_ms": 90}), protocol=None),
            "density",
        ),
        (
            replace(coupled(probability=0.2, weight_mv=3, short_term={"u": 0.5, "tau_rec_ms": 90}), protocol=None),
            "replay",
        ),
    ],
)
def test_it_is_the_default_where_it_suits(model, theory):
    assert theory_for(model).name == theory


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (coupled(weight_mv=np.eye(40)), "its weights are a matrix"),
        (replace(ALIKE, input=sm.Input(mean=np.linspace(1, 2, 40), std=2)), "differ in their parameters"),
        (replace(ALIKE, input=sm.Input(mean=2)), "no noise of their own"),
        (replace(ALIKE, readout=sm.Readout(weights=np.eye(2, 40), bound=5)), "unequally"),
    ],
)
def test_it_refuses_neurons_that_are_not_alike(model, words):
    with pytest.raises(sm.InputError, match=f"{words}.*response can"):
        sm.predict(model, "density")


def test_it_doubts_what_it_leaves_out():
    def codes(model):
        return {doubt.code for doubt in of_assumptions(Network(model), np.array([0.02]))}

    drives = [sm.Poisson(rate_hz=5000, weight_mv=weight, receptor=name) for name, weight in (("a", 0.4), ("b", -0.4))]
    mixed = {"receptors": {"a": sm.Receptor(tau_ms=2), "b": sm.Receptor(tau_ms=10)}, "input": sm.Input(poisson=drives)}
    assert codes(coupled(probability=1, weight_mv=0.05)) == set()
    assert codes(coupled(probability=1, weight_mv=-2)) == {"large_kicks"}
    assert codes(coupled(probability=0.3, weight_mv=-4)) == {"own_noise", "unlike_neurons", "unlike_pairs"}
    assert codes(replace(ALIKE, **mixed)) == {"mixed_noise"}


@pytest.mark.parametrize(("start", "step", "is_doubted"), [(0.9, 0.2, False), (0.3, 1.5, True)])
def test_drawn_spikes_have_the_exact_variance_or_the_transient_is_doubted(start, step, is_doubted):
    """A synapse of almost no weight makes the theory draw the spikes. 4,096 paths leave a noise of 2%."""
    protocol = sm.Protocol(read_ms=[10, 30, 40], cues=[sm.Cue(start_ms=20, stop_ms=40, mean=step)])
    values = {"input": sm.Input(mean=start, std=1), "protocol": protocol, "window_ms": 10}
    exact = sm.predict(replace(ALIKE, **values))
    drawn = sm.predict(replace(coupled(probability=1, weight_mv=1e-5), **values), sm.Density(paths=4096))
    assert exact.trusted
    assert ("sharp_transient" in [one.code for one in drawn.doubts]) == is_doubted
    assert np.allclose(drawn.population_variance, exact.population_variance, rtol=0.2, atol=0.01) != is_doubted
