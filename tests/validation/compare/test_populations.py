from dataclasses import replace

import numpy as np
import pytest

from spikemoments.mnn import predict
from spikemoments.sim import load_model, simulate_spikes
from spikemoments.validation import measure, simulate, validate, validate_recorded


def plainly(counts, window_ms):
    """The statistics of one population, from `counts[window, neuron]`. Different blocks share no counting noise."""
    blocks = counts.reshape(20, -1, counts.shape[1]).mean(axis=1) * 1000 / window_ms
    blocks -= blocks.mean(axis=1, keepdims=True)
    products = blocks @ blocks.T / counts.shape[1]
    rates, summed = counts.mean(axis=0) * 1000 / window_ms, counts.sum(axis=1)
    return {
        "rate_hz": rates.mean(),
        "rate_sd_hz": np.sqrt(max(np.mean(products[~np.eye(len(blocks), dtype=bool)]), 0)),
        "fano_factor": counts.var(axis=0, ddof=1).mean() / counts.mean(),
        "population_fano_factor": summed.var(ddof=1) / summed.mean(),
    }


def values(found, *more):
    return {name: found[name] for name in ("rate_hz", "rate_sd_hz", "fano_factor", "population_fano_factor", *more)}


@pytest.fixture(scope="module")
def model(root):
    return replace(load_model(root / "examples/decision.toml"), window_ms=100)


@pytest.fixture(scope="module")
def spikes(model):
    return simulate_spikes(model, duration_ms=20_000, workers=1)[0]


@pytest.mark.parametrize("subset", [None, [0, 4]])
def test_each_population_has_the_statistics_of_its_own_counts(model, spikes, populations, subset):
    measured = validate_recorded(replace(model, measured_neurons=subset), spikes).measured
    assert list(measured.populations) == list(populations)
    for name, part in populations.items():
        assert values(measured.populations[name]) == pytest.approx(plainly(spikes.counts(100)[:, part], 100))


def test_a_recording_without_a_model_is_one_population(spikes):
    (name, found), *others = measure(spikes, 100).populations.items()
    assert (name, others) == ("all", [])
    assert values(found) == pytest.approx(plainly(spikes.counts(100), 100))


def test_a_partial_recording_gives_what_its_neurons_can(model, spikes, populations):
    result = validate_recorded(replace(model), spikes, neurons=[1, 2, 3, 4])
    part, whole, absent = result.measured.populations.values()
    assert values(part) == pytest.approx(plainly(spikes.counts(100)[:, 1:3], 100) | {"population_fano_factor": None})
    assert values(whole) == pytest.approx(plainly(spikes.counts(100)[:, 3:5], 100))
    assert set(absent.values()) == {None}
    assert "neurons 1-2 of L2/3.E and 3-4 of _<b>" in result.warnings[0]


def test_the_sides_agree(make, populations):
    model = make(6, [1, 1.2, 1.4, 0.9, 1.5, 1], correlation=0.1, window_ms=100)
    result = validate(model, duration_s=2560, workers=1)
    for name in populations:
        assert values(result.measured.populations[name], "cv") == pytest.approx(
            values(result.predicted.populations[name], "cv"), rel=0.04
        )
    shared = result.measured.populations["L2/3.E"]
    assert shared["population_fano_factor_ci"][0] > shared["fano_factor_ci"][1]


def test_a_protocol_adds_its_axes(root, populations):
    model = load_model(root / "examples/pulses.toml")
    for result in (predict(model), simulate(model, duration_s=6, workers=1)):
        for name, found in (item for item in result.populations["_<b>"].items() if item[0] != "doubted"):
            assert (
                found is None
                if name.startswith("cv")
                else found.shape == ((2, 2, 2) if name.endswith("_ci") else (2, 2))
            )
        np.testing.assert_allclose(result.populations["_<b>"]["rate_hz"], result.rate_hz[..., 3:5].mean(axis=-1))


def test_a_silent_population_is_named(make, populations):
    measured = simulate(make(6, [1, 1, -9, -9, -9, 1], window_ms=100), duration_s=6.4, workers=1)
    assert "from neuron 2 of L2/3.E and neurons 3, 4 of _<b>," in measured.warnings[0]
    silent = measured.populations["_<b>"]
    assert silent["rate_hz"] == silent["rate_sd_hz"] == 0 < silent["rate_hz_ci"][1]
    assert np.isnan([silent["fano_factor"], silent["population_fano_factor"]]).all()
