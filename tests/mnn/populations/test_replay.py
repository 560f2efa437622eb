from dataclasses import replace

import numba
import numpy as np
import pytest

from spikemoments.mnn import moment_activation, predict
from spikemoments.mnn.replay import kernels
from spikemoments.mnn.replay.inputs import Pool
from spikemoments.mnn.replay.solver import Effort, ReplaySolver
from spikemoments.sim import Input, Model, Population, Projection, load_model

BRIEF = Effort(n_blocks=2, n_settling=0, n_kept=4)


def brief_state(model, seed=0):
    replay = ReplaySolver(model.ensemble, seed)
    return replay.averaged(replay.run(model.start_rate_hz / 1000, BRIEF))[0]


def test_a_replayed_train_keeps_its_intervals_and_its_weight():
    rows, totals = np.zeros((3, 1000), np.float32), np.empty(3)
    pool, weights = Pool.of(np.array([10, 13, 900]), np.array([3])), np.full(kernels.CHOICES, 0.5)
    kernels.add_trains(rows, np.array([1, 0, 40]), np.array([2.0, 1, 1]), weights, *pool, 7, totals)
    assert totals.tolist() == rows.sum(axis=1).tolist() == [3, 0, 60]
    slots = np.flatnonzero(rows[0])
    assert sorted(np.diff(slots, append=slots[0] + 1000)) == [3, 110, 887]


def test_under_white_noise_it_gives_the_moment_activation():
    """The sampling noise is 0.2% in the rate, and 1.5% in the spectrum."""
    means = np.linspace(0.9, 1.3, 640)
    state = brief_state(Model(populations={"A": Population(size=640)}, input=Input(mean=means, std=2.0)))
    expected = moment_activation(means, 2.0)
    assert state.rate[0] == pytest.approx(expected.rate.mean(), rel=0.01)
    assert np.sqrt(state.rate_variance[0]) == pytest.approx(expected.rate.std(), rel=0.03)
    assert state.power[0, :8].mean() == pytest.approx(expected.variance.mean(), rel=0.06)


def test_a_seed_gives_the_same_numbers_on_any_number_of_threads():
    model = Model(populations={"A": Population(size=100)}, input=Input(mean=1.0, std=2.0))
    first, threads = brief_state(model), numba.get_num_threads()
    numba.set_num_threads(1)
    try:
        again, other = brief_state(model), brief_state(model, seed=1)
    finally:
        numba.set_num_threads(threads)
    assert first.rate == again.rate != other.rate


def test_without_a_start_rate_coba_stays_silent(root):
    assert not brief_state(replace(load_model(root / "examples/coba.toml"), start_rate_hz=0)).rate.any()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected"), [("coba", (19.3, 21.2, 1.82, 3.39)), ("adex", (2.07, 1.44, 0.83, 0.758))]
)
def test_it_gives_the_benchmarks_figures(root, name, expected):
    """They are of another simulator, averaged over wirings, and the limits are the targets plus twice our error."""
    result = predict(load_model(root / f"examples/{name}.toml"))
    assert (result.theory, result.status, result.rate_hz) == ("replay", "ok", None)
    found = result.populations["E"]
    limits = {"rate_hz": 0.03, "rate_sd_hz": 0.07, "cv": 0.03, "fano_factor": 0.05}
    for (key, limit), value in zip(limits.items(), expected, strict=True):
        assert 0 < found[f"{key}_se"] < 0.03 * value
        assert abs(found[key] - value) < limit * value + 2 * found[f"{key}_se"], key
    assert any("summed count" in doubt for doubt in result.doubts)


def test_a_silent_population_leaves_the_others_as_they_are():
    model = Model(
        populations={"firing": Population(size=200), "silent": Population(size=200, input={"mean": -3})},
        projections=[Projection(source="silent", target="firing", probability=0.1, weight_mv=1.0)],
        input=Input(mean=1.0, std=2.0),
    )
    assert brief_state(model).rate.tolist() == [pytest.approx(moment_activation(1.0, 2.0).rate, rel=0.01), 0]
