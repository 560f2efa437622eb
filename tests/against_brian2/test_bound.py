"""Choices and reaction times at a bound, predicted and as spikes."""

import json

import numpy as np
import pytest

import spikemoments as sm
from spikemoments.validation.compare import unfinished
from spikemoments.validation.storage.json_form import plain
from spikemoments.validation.studies.confidence import networks
from spikemoments.validation.studies.confidence.study import errors_at_bound

pytestmark = pytest.mark.slow
CHECKS = ("decision", "reaction_time", "time_distribution")


@pytest.fixture(scope="module")
def model(root):
    return sm.load_model(root / "examples/bound.toml")


@pytest.fixture(scope="module")
def prediction(model):
    return sm.predict(model)


def test_the_reaction_times_pass_and_those_of_a_higher_bound_fail(model, prediction):
    spikes = sm.simulate_spikes(model, trials=1600)
    result = sm.validate_recorded(model, spikes, prediction)
    assert prediction.trusted
    assert [result.checks[name].verdict for name in CHECKS[1:]] == ["pass", "pass"]
    assert result.checks["decision"].verdict != "fail"
    control = sm.validate_recorded(model, spikes, sm.predict(model.with_values({"readout.bound": 9})))
    assert [control.checks[name].verdict for name in CHECKS] == ["fail"] * 3
    assert "choice at the bound" in repr(result)
    assert result.to_xarray()["decision.time_quantiles_ms"].dims == ("source", "condition", "row", "time_quantile")


def test_a_run_that_resumes_keeps_its_reaction_times(model, prediction, tmp_path, monkeypatch):
    whole = sm.validate(model, prediction, max_duration_s=256)
    monkeypatch.setattr(unfinished, "discard", lambda _: None)
    sm.validate(model, prediction, max_duration_s=128, folder=tmp_path)
    resumed = sm.validate(model, prediction, max_duration_s=256, folder=tmp_path)
    assert plain(resumed.measured.decision) == plain(whole.measured.decision)
    other = sm.simulate(model.with_values({"readout.bound": 3}), duration_s=64).decision
    assert (other.time_ms < whole.measured.decision.time_ms).all()


def test_the_commands_give_the_decision_and_draw_it(command, root, tmp_path):
    for name in ("predict", "simulate"):
        status, output, _ = command(name, root / "examples/bound.toml", "--json", "--out", name)
        found = json.loads(output)["decision"]
        assert status == 0
        np.testing.assert_allclose(np.sum(found["probability"], axis=1) + found["undecided"], 1)
        assert np.shape(found["time_quantiles_ms"]) == (2, 2, 5)
        assert (tmp_path / name / "figures/decision.png").exists()
        assert sm.load_result(name).decision.time_ms.tolist() == found["time_ms"]


def test_a_sweep_has_the_choices_and_the_reaction_time(model, tmp_path):
    result = sm.sweep({"model": model, "grid": {"readout.bound": [2.0, 4.0]}}, workers=1)
    table = result.summary()
    assert table.reaction_time_ms[0] < 0.6 * table.reaction_time_ms[1]
    assert 0.5 < table.decision_probability_0[0] < table.decision_probability_0[1]
    assert {"choice_probability_0", "decision_probability_0"} <= {one.get_title() for one in result.plot().axes}


@pytest.mark.parametrize(
    ("circuit", "most_time_error", "most_distance"),
    [(networks.integrator, 0.08, 0.07), (networks.attractor_race, 0.12, 0.12)],
)
def test_a_circuit_decides_as_predicted(circuit, most_time_error, most_distance):
    model = circuit(np.array([0.1]))
    measured = sm.simulate(model, duration_s=6 * model.protocol.read_ms[-1], seed=3).decision
    errors = errors_at_bound(sm.predict(model).decision, measured)
    assert errors["probability"] <= 0.03
    assert errors["mean_time"] <= most_time_error
    assert errors["ks_distance"] <= most_distance
    assert errors_at_bound(sm.predict(model, "classic").decision, measured)["ks_distance"] > most_distance
