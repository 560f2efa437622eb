"""When a trial's spikes reach a bound, and what a readout with a bound refuses."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spikemoments as sm
from spikemoments.sim.decisions import decision_statistics
from spikemoments.sim.model.readout import Bound, LinearReadout
from spikemoments.sim.reaction_times import reaction_times


def trial(neurons, times_ms, n_neurons=2):
    return sm.Spikes(
        neuron=np.array(neurons, int), time_ms=np.array(times_ms, float), n_neurons=n_neurons, duration_ms=100
    )


def racing(weights, level, window_ms=None, start_ms=0.0, bias=(0, 0)):
    bound = Bound(level, window_ms, start_ms, 100.0, np.array(bias, float))
    return LinearReadout("choice", np.array(weights, float), np.zeros(2), bound)


@given(st.integers(0, 10_000), st.sampled_from([None, 7.0, 30.0]), st.sampled_from([0.0, 20.0]), st.booleans())
def test_the_crossing_is_that_of_a_search_through_every_moment(seed, window_ms, start_ms, has_bias):
    """Times are whole, so spikes often coincide. The bias is such that it also crosses on the grid of the search."""
    rng = np.random.default_rng(seed)
    spikes = trial(rng.integers(4, size=40), np.sort(rng.integers(100, size=40)), 4)
    readout = racing(
        rng.integers(-1, 3, (2, 4)), rng.integers(1, 12), window_ms, start_ms, has_bias * np.array([0.125, -0.25])
    )
    expected = np.full(2, np.nan)
    for time_ms in np.arange(start_ms, 100):
        counted = (spikes.time_ms >= start_ms) if window_ms is None else (spikes.time_ms > time_ms - window_ms)
        total = readout.weights[:, spikes.neuron[counted & (spikes.time_ms <= time_ms)]].sum(axis=1)
        before = readout.weights[:, spikes.neuron[counted & (spikes.time_ms < time_ms)]].sum(axis=1)
        drift = readout.bound.bias_per_ms * (window_ms or time_ms - start_ms)
        by_bias = (before + drift >= readout.bound.level) & (window_ms is None)
        if (reached := by_bias if by_bias.any() else total + drift >= readout.bound.level).any():
            expected[reached] = time_ms - start_ms
            break
    found = reaction_times(spikes, readout)
    if not (np.isnan(expected).all() and np.fmax.reduce(found) + start_ms > 99.99):
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_mean_count_reaches_its_bound_whatever_the_rounding():
    readout = racing(np.repeat(np.eye(2), 10, axis=1) / 10, 1.0)
    assert reaction_times(trial(range(10), range(10), 20), readout)[0] == 9


def test_rows_that_reach_the_bound_together_share_the_trial():
    readout = racing(np.eye(2), 1)
    trials = [trial([0, 1], [5, 5]), trial([0], [9]), trial([], []), trial([1, 0], [1, 2])]
    found = decision_statistics(np.array([[reaction_times(one, readout)] for one in trials]), readout.bound)
    np.testing.assert_allclose(found["probability"], [[0.375, 0.375]])
    np.testing.assert_allclose(found["undecided"], [0.25])
    np.testing.assert_allclose(found["time_ms"], [[(0.5 * 5 + 9) / 1.5, (0.5 * 5 + 1) / 1.5]])
    np.testing.assert_allclose(found["cumulative"][..., -1], found["probability"])


def test_a_model_with_a_bound_is_saved_whole(root, tmp_path):
    model = sm.load_model(root / "examples/bound.toml").with_values({"readout.bound_start_ms": 20})
    sm.save_model(model, tmp_path / "again.toml")
    assert sm.load_model(tmp_path / "again.toml") == model != model.with_values({"readout.bound": 5})
    np.testing.assert_array_equal(model.linear_readout.weights, np.repeat(np.eye(2), 10, axis=1) / 10)


@pytest.mark.parametrize(
    ("readout", "protocol", "words"),
    [
        ("bound = 5", False, "readout.bound needs a protocol"),
        ("bound_hz = 5\nbound_window_ms = 50", False, "readout.bound_hz needs a protocol"),
        ("bound = 5\nbound_hz = 5\nbound_window_ms = 50", True, "two bounds"),
        ("bound_hz = 5", True, "bound_window_ms"),
        ("bound = 0", True, "readout.bound"),
        ("bound_start_ms = 5", True, "needs a bound"),
        ("bound = 5\nbound_start_ms = 500", True, "before the last read"),
        ("weights = [[1, 0], [0, 1]]", True, "both are given"),
        ('kind = "angle"', True, "an angle needs readout.weights"),
    ],
)
def test_a_readout_that_cannot_race_is_refused(command, tmp_path, readout, protocol, words):
    text = f'populations = {{ A.size = 1, B.size = 1 }}\n[readout]\npopulations = ["A", "B"]\n{readout}\n'
    (tmp_path / "net.toml").write_text(text + "[protocol]\nread_ms = 500\n" * protocol)
    status, _, errors = command("predict", "net.toml")
    assert status == 2
    assert words in errors


@pytest.mark.parametrize(
    ("names", "words"), [(["A", "C"], "unknown population"), (["A", "A"], "twice"), ("A", "two or more")]
)
def test_the_populations_of_a_readout_are_checked(names, words):
    with pytest.raises(sm.InputError, match=words):
        sm.Model(populations=dict.fromkeys("AB", sm.Population(size=1)), readout=sm.Readout(populations=names))
