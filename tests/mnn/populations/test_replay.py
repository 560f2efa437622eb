from dataclasses import replace

import numba
import numpy as np
import pytest

from spikemoments.mnn import moment_activation, predict
from spikemoments.mnn.replay import train_kernels
from spikemoments.mnn.replay.averages import Average
from spikemoments.mnn.replay.estimates import _jackknife_factor
from spikemoments.mnn.replay.random_wiring import RandomWiring
from spikemoments.mnn.replay.solver import ReplaySolver
from spikemoments.mnn.results.doubts import TOLERANCES
from spikemoments.sim import LIF, Input, Model, Population, Projection, load_model


def brief_state(model, seed=0):
    solver = ReplaySolver(RandomWiring(model.ensemble), seed)
    solver.start_from_silence()
    solver.run_pilots()
    records = solver.run(4, 4)
    return Average(solver, records, np.mean([one.rate for one in records], axis=0), model.window_ms).state()


def test_a_replayed_train_keeps_its_intervals_and_its_weight():
    rows, lanes = np.zeros((3, 1000), np.float32), np.repeat([0, 2], [1, 40])
    shifts, weights = np.random.default_rng(0).integers(1000, size=41), np.append(1.0, np.full(40, 0.5))
    train = np.int32([10, 13, 900]), np.array([0, 3]), np.empty((0, 4), np.float32)
    train_kernels.add_trains(rows, (lanes, 0 * lanes, shifts, weights), *train)
    assert rows.sum(axis=1).tolist() == [3, 0, 60]
    slots = np.flatnonzero(rows[0])
    assert sorted(np.diff(slots, append=slots[0] + 1000)) == [3, 110, 887]


@pytest.mark.parametrize("seed", range(3))
def test_the_marks_are_the_sums_over_the_earlier_spikes_of_a_periodic_train(seed):
    slots = np.sort(np.random.default_rng(seed).choice(2000, 30, replace=False)).astype(np.int32)
    marks = np.empty((30, 4), np.float32)
    train_kernels.mark_spikes(slots, np.array([0, 30]), 2000, 40.0, marks)
    since = (slots[:, None] - slots - 1) % 2000 + 1
    expected = [np.ones(30), np.full(30, 0.6), np.exp(-since / 40).sum(axis=1), np.exp(-since / 160).sum(axis=1) / 4]
    np.testing.assert_allclose(marks.T, expected, atol=1e-3)


def test_binned_marks_are_those_of_the_shifted_trains():
    rng = np.random.default_rng(0)
    slots, marks = np.int32(rng.integers(1000, size=20)), rng.random((20, 4), np.float32)
    arrivals = np.array([0, 0, 1]), np.array([0, 1, 1]), rng.integers(1000, size=3), rng.normal(size=3)
    signals, expected = np.zeros((2, 2, 200, 4), np.float32), np.zeros((2, 200, 4))
    train_kernels.add_marks(signals, 1, 1000, arrivals, slots, np.array([0, 10, 20]), marks)
    for lane, train, shift, weight in zip(*arrivals, strict=True):
        own = slice(10 * train, 10 * train + 10)
        np.add.at(expected[lane], (slots[own] + shift) % 1000 // 5, weight * marks[own])
    np.testing.assert_allclose(signals[:, 1], expected, atol=1e-6)
    assert not signals[:, 0].any()


@pytest.mark.parametrize("memory", [0, 0.8])
def test_the_jackknife_has_the_variance_of_the_mean_of_an_autoregression(memory):
    order, groups = np.arange(12), np.arange(12) // 2
    series = np.random.default_rng(0).multivariate_normal(0 * order, memory ** abs(order[:, None] - order), 20_000)
    ses = _jackknife_factor(groups, memory) * np.std([series[:, groups != k].mean(axis=1) for k in range(6)], axis=0)
    assert np.mean(ses**2) == pytest.approx(series.mean(axis=1).var(), rel=0.05)


def test_under_white_noise_it_gives_the_moment_activation():
    """The sampling noise is 0.2% in the rate, and 1.5% in the spectrum."""
    means = np.linspace(0.9, 1.3, 640)
    state = brief_state(Model(populations={"A": Population(size=640)}, input=Input(mean=means, std=2.0)))
    expected = moment_activation(means, 2.0)
    assert state.rate[0] == pytest.approx(expected.rate.mean(), rel=0.01)
    assert np.sqrt(state.rate_variance[0]) == pytest.approx(expected.rate.std(), rel=0.03)
    assert state.power[0, :8].mean() == pytest.approx(expected.variance.mean(), rel=0.06)


@pytest.mark.parametrize(("mean", "std"), [(5, 1.3), (0.3, 4)])
def test_crossings_between_steps_count_under_strong_drift_and_under_strong_noise(mean, std):
    neuron = LIF(v_reset_mv=10, v_rest_mv=-3)
    state = brief_state(Model(populations={"A": Population(size=9)}, input=Input(mean=mean, std=std), neuron=neuron))
    assert state.rate[0] == pytest.approx(moment_activation(mean, std, neuron).rate, rel=0.012)


def test_a_seed_gives_the_same_numbers_on_any_number_of_threads():
    model = Model(
        populations={"A": Population(size=100)},
        projections=[Projection(source="A", target="A", in_degree=5, weight_mv=-0.5, delay_ms=1)],
        input=Input(mean=1.0, std=2.0),
    )
    first, threads = brief_state(model), numba.get_num_threads()
    numba.set_num_threads(1)
    try:
        again, other = brief_state(model), brief_state(model, seed=1)
    finally:
        numba.set_num_threads(threads)
    assert first.rate == again.rate != other.rate


def test_without_a_start_rate_coba_stays_silent(root):
    assert not brief_state(replace(load_model(root / "examples/coba.toml"), start_rate_hz=0)).rate.any()


def test_only_populations_with_the_same_neurons_and_synapses_are_solved_as_one(root):
    cuba = load_model(root / "examples/cuba.toml")
    assert len(RandomWiring(cuba.ensemble).units) == 1
    assert len(RandomWiring(cuba.with_values({"populations.I.neuron.t_ref_ms": 4}).ensemble).units) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected"), [("coba", (19.3, 21.2, 1.82, 3.39)), ("adex", (2.07, 1.44, 0.83, 0.758))]
)
def test_it_gives_the_benchmarks_figures(root, name, expected):
    """They are of another simulator, averaged over wirings, and the limits are the tolerances plus twice our error."""
    result = predict(load_model(root / f"examples/{name}.toml"))
    assert (result.theory, result.status, result.rate_hz) == ("replay", "ok", None)
    found = result.populations["E"]
    limits = {"rate_hz": 0.03, "rate_sd_hz": 0.07, "cv": 0.03, "fano_factor": 0.05}
    for (key, limit), value in zip(limits.items(), expected, strict=True):
        assert 0 < found[f"{key}_se"] < TOLERANCES[key] / 2 * value
        assert abs(found[key] - value) < limit * value + 2 * found[f"{key}_se"], key
        assert key not in found["doubted"]


def test_a_silent_population_leaves_the_others_as_they_are():
    model = Model(
        populations={"firing": Population(size=200), "silent": Population(size=200, input={"mean": -3})},
        projections=[Projection(source="silent", target="firing", probability=0.1, weight_mv=1.0)],
        input=Input(mean=1.0, std=2.0),
    )
    assert brief_state(model).rate.tolist() == [pytest.approx(moment_activation(1.0, 2.0).rate, rel=0.01), 0]
