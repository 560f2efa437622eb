"""One import, and results that print, plot and convert themselves."""

import pickle
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spikemoments as sm
from spikemoments.sim.statistics import STATISTICS

STORED = Path(__file__).with_name("stored_formats")


@pytest.fixture(scope="module")
def model(root):
    return sm.load_model(root / "examples/populations.toml")


def test_one_import_gives_every_public_name():
    assert set(sm.__all__) == {*sm.sim.__all__, *sm.mnn.__all__, *sm.validation.__all__}
    assert all(hasattr(sm, name) for name in sm.__all__)
    assert sm.__version__ == version("spikemoments")


@pytest.mark.parametrize("folder", sorted(path.parent.name for path in STORED.glob("*/arrays.npz")))
def test_every_kind_of_result_shows_itself(folder):
    result = sm.load_result(STORED / folder)
    assert 100 < len(repr(result)) < 8000
    assert "\x1b" not in repr(result)
    assert "<table>" in result._repr_html_()
    assert len(result.summary())
    assert result.to_xarray().data_vars
    assert result.plot().axes
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def test_it_prints_what_the_command_does(command, root, model):
    assert repr(sm.predict(model)) == command("predict", root / "examples/populations.toml")[1].strip("\n")


def test_a_statistic_has_one_name_on_both_sides_and_its_axes_and_unit_in_xarray(root):
    pair = sm.load_model(root / "examples/pair.toml").with_values({"measure.pair": [0, 1]})
    result = sm.validate(pair, duration_s=100)
    for name in (*STATISTICS, "fano_factor", "choice", "confidence"):
        assert np.shape(getattr(result.predicted, name)) == np.shape(getattr(result.measured, name))
    data = result.to_xarray()
    assert (data.rate_hz.dims, data.rate_hz.units, data.frequency_hz.units) == (("source", "neuron"), "Hz", "Hz")
    np.testing.assert_array_equal(data.correlation.sel(source="response"), result.predicted.correlation)
    np.testing.assert_array_equal(data["pair.spectrum_hz"].sel(source="measured"), result.measured.pair.spectrum_hz)
    np.testing.assert_array_equal(data.frequency_hz, result.predicted.pair.frequency_hz)
    assert result.summary().verdict.to_dict() == {name: check.verdict for name, check in result.checks.items()}
    with pytest.raises(sm.InputError, match=r"unknown figure spikes; choose from agreement, .*raster"):
        result.plot("spikes")


def test_a_protocol_has_its_conditions_and_reads_as_axes(root):
    prediction = sm.predict(sm.load_model(root / "examples/pulses.toml"))
    data, reads = prediction.to_xarray(), prediction.model.protocol.read_ms
    np.testing.assert_array_equal(data.rate_hz.sel(condition=1, read_ms=reads[0]), prediction.rate_hz[1, 0])
    assert prediction.summary().index.names == ["population", "condition", "read_ms"]


def test_a_populations_statistics_are_keys_and_attributes(model):
    prediction = sm.predict(model)
    assert prediction.populations["I"].cv == prediction.populations["I"]["cv"] == prediction.summary().cv["I"]
    with pytest.raises(AttributeError, match="there are rate_hz"):
        _ = prediction.populations["I"].rate


def test_a_doubt_is_a_sentence_with_a_code_that_survives_storage(make, tmp_path):
    prediction = sm.predict(make(2, mean=-5))
    sm.save_result(prediction, tmp_path)
    for one in (prediction, sm.load_result(tmp_path), pickle.loads(pickle.dumps(prediction))):
        assert (one.doubts[0].code, one.doubts[0].limit) == ("silent", 0.01)
        assert one.doubts[0].startswith("The network is silent")


@given(st.floats(5, 30), st.floats(0.5, 2))
def test_with_values_changes_its_keys_and_nothing_else(model, tau_m_ms, mean):
    changed = model.with_values({"populations.I.neuron.tau_m_ms": tau_m_ms, "INPUT.mean": mean})
    assert (changed.populations["I"].neuron["tau_m_ms"], changed.input.mean) == (tau_m_ms, mean)
    before = {"populations.I.neuron": dict(model.populations["I"].neuron), "input.mean": model.input.mean}
    assert changed.with_values(before) == model


@pytest.mark.parametrize("name", ["pair", "random", "decision", "pulses", "coba", "adex", "sparse_ei"])
def test_with_no_values_a_model_is_the_same(root, name):
    assert (model := sm.load_model(root / f"examples/{name}.toml")).with_values({}) == model


def test_with_values_reaches_into_lists_matrices_and_generators(root, model):
    assert model.with_values({"projections.1.delay_ms": 3}).projections[1].delay_ms == 3
    pair, random = (sm.load_model(root / f"examples/{name}.toml") for name in ("pair", "random"))
    assert pair.with_values({"synapses.weights.0.1": 2}).synapses.weights.tolist() == [[0, 2], [3, 0]]
    coupling_mv = random.synapses.generator["coupling_mv"]
    doubled = random.with_values({"synapses.weights.coupling_mv": 2 * coupling_mv})
    np.testing.assert_allclose(doubled.synapses.weights, 2 * random.synapses.weights)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"neuron.tau_m": 10}, "did you mean neuron.tau_m_ms"),
        ({"projections.99.delay_ms": 1}, "has no part 99"),
        ({"populations.X.size": 1}, "X"),
        ({"input.std": -1}, "input.std is -1"),
        ([("input.std", 1)], "a dictionary of dotted keys"),
    ],
)
def test_with_values_names_what_is_wrong(model, values, cause):
    with pytest.raises(sm.InputError, match=cause):
        model.with_values(values)


def test_a_sweep_from_a_dictionary_resumes_and_equals_single_predictions(model, tmp_path):
    plan = {"model": model, "theory": "variance", "grid": {"input.mean": np.linspace(1, 1.2, 2)}}
    first, again = (sm.sweep(plan, folder=tmp_path, workers=1) for _ in range(2))
    assert (first.n_reused, again.n_reused) == (0, 2)
    single = sm.predict(model.with_values({"input.mean": 1.2}), "variance")
    assert again.summary()["populations.I.rate_hz"].iloc[-1] == pytest.approx(single.populations["I"].rate_hz)
