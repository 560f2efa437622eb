import json
import subprocess
import sys
import warnings

import neo
import numpy as np
import pytest
import quantities as pq
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from spikemoments.sim import InputError, Spikes
from spikemoments.sim.model import LinearReadout
from spikemoments.validation import load_result, measure
from spikemoments.validation.pages import page_of
from spikemoments.validation.statistics.grouping import uneven_groups
from spikemoments.validation.statistics.sample import CountSample


def poisson(duration_ms, n_neurons=5, seed=0, start_ms=0):
    """20 Hz a neuron, on a grid of 0.1 ms."""
    rng = np.random.default_rng(seed)
    n = int(duration_ms - start_ms) // 50 * n_neurons
    slot = rng.choice(int(10 * (duration_ms - start_ms)) * n_neurons, n, replace=False)
    return {"neuron": slot % n_neurons, "time_ms": (slot // n_neurons + 10 * start_ms) / 10}


def told(result, *words):
    return any(all(word in note for word in words) for note in result.warnings)


def test_nests_brunel_example(command, root):
    if not (path := root.parent / "shared/data/nest_brunel.gdf").exists():
        pytest.skip("NEST's example file is absent")
    status, output, _ = command("measure", path, "--window-ms", 100, "--duration-ms", 1000, "--json")
    result = json.loads(output)
    assert (status, result["n_spikes"], result["n_neurons"]) == (0, 1441, 50)
    assert np.mean(result["rate_hz"]) == pytest.approx(28.82)
    assert np.mean(result["fano_factor"]) == pytest.approx(0.103772, abs=5e-7)
    assert np.array(result["count_covariance"])[np.triu_indices(50, 1)].mean() == pytest.approx(0.008916, abs=5e-7)


@pytest.mark.parametrize(("start_s", "window_ms"), [(0, 100), (0.4, 30), (0.4, 2.5)])
def test_elephant_agrees_on_counts_covariances_and_correlations(start_s, window_ms):
    from elephant.conversion import BinnedSpikeTrain
    from elephant.spike_train_correlation import correlation_coefficient, covariance

    rng = np.random.default_rng(1)
    shared = rng.choice(100_000, 600, replace=False)  # on a grid of 0.1 ms, so that some lie on edges
    steps = [np.union1d(shared[rng.random(600) < 0.15 * k], rng.integers(100_000, size=200)) for k in range(6)]
    ends = {"t_start": start_s * pq.s, "t_stop": (start_s + 10.01) * pq.s}
    trains = [neo.SpikeTrain(start_s + one / 10_000, units="s", **ends) for one in steps]
    with warnings.catch_warnings(action="ignore"):
        binned = BinnedSpikeTrain(trains, bin_size=window_ms * pq.ms)
        counts, expected = binned.to_array(), (covariance(binned), correlation_coefficient(binned))
    columns = {"i": np.repeat(range(6), list(map(len, steps))), "t": np.concatenate(steps)}
    own = Spikes(neuron=columns["i"], time_ms=columns["t"] / 10, n_neurons=6, duration_ms=10_010)
    np.testing.assert_array_equal(own.counts(window_ms).T, counts)
    for result in (measure(trains, window_ms), measure(columns, window_ms, step_ms=0.1, duration_ms=10_010)):
        assert result.n_windows == counts.shape[1]
        np.testing.assert_allclose(result.rate_hz * result.duration_s, counts.sum(axis=1), rtol=1e-12)
        np.testing.assert_allclose((result.count_covariance, result.correlation), expected, atol=1e-10)
    assert not np.allclose(measure(trains, window_ms, start_ms=0.1).count_covariance, expected[0], atol=1e-10)


def test_neo_trials_keep_their_units_starts_and_rounding():
    def segment(start_s):
        ends = {"t_start": start_s * pq.s, "t_stop": (start_s + 0.3) * pq.s}
        times = np.float32([start_s + 0.1, start_s + 0.2, start_s + 0.25])
        result = neo.Segment()
        result.spiketrains = [neo.SpikeTrain(times, units="s", **ends), neo.SpikeTrain([] * pq.ms, **ends)]
        return result

    block = neo.Block()
    block.segments.extend([segment(0.6), segment(7.3)])
    for source in (block, [list(one.spiketrains) for one in block.segments]):
        result = measure(source, 100)
        assert (result.trials, result.rate_hz.tolist(), result.count_variance[0]) == (2, [10, 0], pytest.approx(0.8))
    with pytest.raises(InputError, match="share no time"):
        measure([one.spiketrains[0] for one in block.segments], 100)


BRIAN2 = """
import sys
from spikemoments.validation import measure
assert "brian2" not in sys.modules and "neo" not in sys.modules
import brian2 as b
b.prefs.codegen.target = "numpy"
monitor = b.SpikeMonitor(group := b.SpikeGeneratorGroup(3, [0, 0, 0, 1], [0, 2, 7, 3] * b.ms))
b.run(8 * b.ms)
result = measure(monitor, 1)
print([result.rate_hz.tolist(), result.n_windows, float(result.count_covariance[0, 1])])
"""


def test_a_brian2_monitor():
    output = subprocess.run([sys.executable, "-c", BRIAN2], check=True, capture_output=True).stdout
    assert json.loads(output) == [[375, 125, 0], 8, pytest.approx(-3 / 56)]


def test_a_silent_neuron_is_named_and_summaries_stay_finite(command, tmp_path):
    (tmp_path / "a.csv").write_text("neuron,time_ms\n4,10\n4,20\n4,210\n")
    arguments = ("measure", "a.csv", "--window-ms", 100, "--duration-ms", 400, "--neurons", "4-5")
    result = json.loads(command(*arguments, "--json")[1])
    np.testing.assert_allclose(result["count_covariance"], [[11 / 12, 0], [0, 0]])
    assert result["correlation"][0][1] is None
    output = command(*arguments)[1]
    assert "No spike came from neuron 5" in output
    assert "nan" not in output


def test_ids_with_gaps():
    dense, sparse = (measure({"i": ids, "t_ms": [1, 2, 3]}, 1) for ids in ([1, 2, 4], [1, 2, 10_001]))
    assert (dense.neuron_id.tolist(), sparse.neuron_id.tolist()) == ([1, 2, 3, 4], [1, 2, 10_001])
    assert told(dense, "--neurons")
    assert told(sparse, "1-2,10001", "--neurons")


def test_the_user_is_told_what_is_left_out():
    spikes = poisson(20_050)
    late = np.count_nonzero(spikes["time_ms"] >= 20_000)
    assert measure(spikes, 50, duration_ms=20_050).warnings == ()
    assert told(measure(spikes, 100, duration_ms=20_050), "incomplete last window of 50 ms", f" {late} spike")
    assert told(measure(spikes, 100, duration_ms=20_000), f"{late} spike(s) at or after the end")
    assert told(measure(spikes, 100, duration_ms=30_000), "no spike from", "Check duration")
    unknown = measure(spikes, 100)
    assert unknown.n_windows == 200
    assert told(unknown, "duration is not known", f"{spikes['time_ms'].max():,g} ms")


def test_a_transient_and_a_late_start_are_noticed():
    spikes, burst = poisson(20_000), poisson(100, 40, seed=1)
    spikes = {
        "neuron": np.r_[spikes["neuron"], burst["neuron"] % 5],
        "time_ms": np.r_[spikes["time_ms"], burst["time_ms"]],
    }
    assert told(measure(spikes, 100), "transient")
    later = measure(spikes, 100, start_ms=100, duration_ms=20_000)
    assert (later.n_windows, later.n_spikes) == (199, np.count_nonzero(spikes["time_ms"] >= 100))
    assert not told(later, "transient")
    assert told(measure(poisson(20_000, start_ms=500), 100), "no spike before", "--start-ms")


def test_trials_of_unequal_length_are_not_padded_with_silence():
    result = measure([poisson(2000, seed=1), poisson(10_000, seed=2)], 100, as_trials=True)
    assert told(result, "differ in length")
    assert result.rate_hz.mean() == pytest.approx(20, rel=0.02)
    equal = measure([poisson(2000, seed=seed) for seed in range(20)], 100, as_trials=True)
    assert (equal.n_windows, equal.n_blocks) == (20 * 19, 20)


def test_many_neurons_have_no_matrix_until_some_are_chosen():
    spikes = poisson(1000, 20_000)
    every, some = (measure(spikes, 100, duration_ms=1000, neurons=ids) for ids in (None, range(100, 110)))
    assert (every.n_neurons, every.count_covariance, every.correlation) == (20_000, None, None)
    assert told(every, "at most 1,000 neurons", "--neurons")
    np.testing.assert_allclose(every.count_variance[100:110], some.count_covariance.diagonal())
    np.testing.assert_allclose(every.count_variance_ci[100:110], np.einsum("iik->ik", some.count_covariance_ci))


@given(st.lists(st.integers(1, 30), min_size=1, max_size=90).filter(lambda lengths: sum(lengths) > 1))
def test_values_use_every_window_whatever_the_blocks(lengths):
    counts = np.random.default_rng(sum(lengths)).poisson(3, (sum(lengths), 3))
    sample = CountSample(counts, 100, uneven_groups(lengths, 100))
    np.testing.assert_allclose(sample.rate_hz().value, 10 * counts.mean(axis=0))
    np.testing.assert_allclose(sample.covariance().value, np.cov(counts.T), atol=1e-12)
    np.testing.assert_allclose(sample.variance()[:2], np.einsum("kii->ki", sample.covariance()[:2]), atol=1e-7)
    won = (np.sign(counts[:, 0] - counts[:, 1]).mean() + 1) / 2
    assert sample.choice_probability(LinearReadout("choice", np.eye(3)[:2], np.zeros(2))).value[0] == pytest.approx(won)


def test_equal_trials_have_the_errors_of_a_simulation():
    counts = np.random.default_rng(0).poisson(3, (32, 7, 4))
    ours, theirs = CountSample(counts.reshape(-1, 4), 100, uneven_groups([7] * 32, 100)), CountSample(counts, 100)
    readout = LinearReadout("angle", np.eye(4)[:2], np.zeros(2))
    for name, arguments in {"rate_hz": (), "covariance": (), "correlation": (), "angles": (readout,)}.items():
        for one, other in zip(getattr(ours, name)(*arguments), getattr(theirs, name)(*arguments), strict=True):
            np.testing.assert_allclose(one, other, atol=1e-12)


@pytest.mark.parametrize("lengths", [[2003], [100, 300] * 10])
def test_intervals_cover_when_successive_windows_are_correlated(lengths):
    rng, n = np.random.default_rng(0), 600
    drive = lfilter([0.6], [1, -0.8], rng.normal(size=(sum(lengths) + 50, n)), axis=0)[50:]  # of variance 1
    counts = rng.poisson(30 + 5 * np.clip(drive, -6, 6))
    sample = CountSample(counts, 100, uneven_groups(lengths, 100))
    for (_, _, interval), truth in ((sample.rate_hz(), 300), (sample.variance(), 55)):
        assert 0.92 < np.mean((interval[:, 0] < truth) & (truth < interval[:, 1])) < 0.98
    as_independent = 1.96 * counts.std(axis=0, ddof=1) / np.sqrt(len(counts))
    assert np.mean(abs(counts.mean(axis=0) - 30) < as_independent) < 0.8


@pytest.mark.parametrize(
    ("spikes", "options", "message"),
    [
        (poisson(1000), {"window_ms": 0}, "window_ms is 0"),
        (poisson(1000), {"window_ms": 600}, "1 whole window"),
        (poisson(1000), {"window_ms": 1e-9}, "the limit is 250,000,000"),
        (poisson(1000), {"start_ms": 500, "duration_ms": 400}, "before the end"),
        (poisson(1000), {"neurons": [7, 8]}, "7-8, but the spikes are of neurons 0-4"),
        (poisson(1000), {"neurons": [0.5]}, "whole number"),
        ({"neuron": [0], "time_ms": [1, 2]}, {}, "one value a spike"),
        ({"neuron": [0], "time_ms": [1] * pq.mV}, {}, "must be in ms"),
        (Spikes(neuron=[0], time_ms=[1], n_neurons=1, duration_ms=500), {"duration_ms": 600}, "recorded for 500"),
        (Spikes(neuron=[0], time_ms=[1], n_neurons=1, duration_ms=500), {"time_unit": "s"}, "their own units"),
        (np.zeros((3, 2)), {}, "holds a ndarray, but must be a path"),
        ([], {}, "empty list"),
    ],
)
def test_bad_input_is_named(spikes, options, message):
    with pytest.raises(InputError, match=message):
        measure(spikes, **{"window_ms": 100} | options)


def test_the_command_has_the_keys_of_simulate_and_its_result_is_kept(command, root, tmp_path):
    status, output, _ = command(
        "measure", root / "examples/pair_spikes.csv", "--window-ms", 100, "--json", "--out", "a"
    )
    result = json.loads(output)
    simulated = json.loads(command("simulate", root / "examples/pair.toml", "--duration-s", 1, "--json")[1])
    assert status == 0
    assert result.keys() >= simulated.keys()
    assert load_result(tmp_path / "a").count_covariance.tolist() == result["count_covariance"]
    assert (tmp_path / "a/figures/moments.png").exists()
    stored = load_result(root / "tests/stored_formats/spike_statistics_v1")
    np.testing.assert_allclose(stored.count_covariance, result["count_covariance"])
    assert page_of(stored).title == "Recorded spikes"
    assert command("measure", "absent.gdf", "--window-ms", 100)[0] == 2
    assert "rising ranges" in command("measure", "a.gdf", "--window-ms", 100, "--neurons", "5-1")[2]
