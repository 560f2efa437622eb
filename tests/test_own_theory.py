"""A theory that lives in this one file is predicted, validated, swept and reported like ours."""

import json
from dataclasses import dataclass

import numpy as np
import pytest

import spikemoments as sm
from spikemoments.mnn.registry import THEORIES

MODEL = sm.Model(populations={"E": sm.Population(size=4)}, input=sm.Input(mean=1.0, std=2.0), window_ms=100)


@dataclass(frozen=True, kw_only=True)
class Uncoupled(sm.Theory):
    """It gives each neuron's rate as if the network had no synapses, and nothing else."""

    name = "uncoupled"

    def solve(self, model, outputs):
        circuit = model.circuit
        rate_hz = 1000 * sm.moment_activation(circuit.mean, circuit.std, circuit.neuron).rate
        doubts = [sm.Doubt("coupled", "The synapses are left out.", model.n_synapses, 0)] if model.n_synapses else []
        return sm.Prediction(model=model, theory=self.name, rate_hz=rate_hz).with_remarks(doubts)


@pytest.fixture(autouse=True)
def registered():
    sm.register_theory(Uncoupled)
    yield
    del THEORIES["uncoupled"]


def coupled():
    return MODEL.with_values({"projections": [{"source": "E", "target": "E", "in_degree": 3, "weight_mv": 2}]})


def test_it_predicts_with_its_own_doubts():
    prediction = sm.predict(MODEL, "uncoupled")
    assert prediction.trusted
    assert prediction.populations["E"].rate_hz == pytest.approx(sm.predict(MODEL).rate_hz.mean())
    assert [(doubt.code, doubt.value) for doubt in sm.predict(coupled(), Uncoupled()).doubts] == [("coupled", 12)]


def test_it_is_refused_a_model_that_it_does_not_declare():
    with pytest.raises(sm.InputError, match="uncoupled theory cannot take this model, since it has a protocol"):
        sm.predict(MODEL.with_values({"protocol.read_ms": [100]}), "uncoupled")


def test_it_is_checked_in_what_it_gives_and_reported(command, tmp_path):
    result = sm.validate(MODEL, "uncoupled")
    assert (result.verdict, list(result.checks)) == ("pass", ["rate", "worst_rate"])
    sm.save_model(coupled(), "net.toml")
    status, output, _ = command("validate", "net.toml", "--theory", "uncoupled", "--out", "out")
    assert status == 1
    assert "The uncoupled theory does not hold" in output
    assert "<img" in (tmp_path / "out/report.html").read_text()
    assert json.loads((tmp_path / "out/result.json").read_text())["predicted"]["doubt_codes"] == ["coupled"]
    assert sm.load_result("out").predicted.doubts[0].code == "coupled"


def test_it_is_swept_in_other_processes(tmp_path):
    plan = {"model": MODEL, "theory": ["uncoupled", "response"], "run": "both", "grid": {"input.mean": [0.9, 1.2]}}
    result = sm.sweep(plan | {"simulation": {"duration_s": 320}}, workers=1)
    found = result.to_xarray().squeeze()
    np.testing.assert_allclose(found.rate_hz.sel(source="uncoupled"), found.rate_hz.sel(source="response"))
    assert found.verdict.sel(source="uncoupled").values.tolist() == ["pass", "pass"]
    assert "uncoupled" in sm.save_result(result, tmp_path).read_text()


@pytest.mark.parametrize("name", ["response", "Mine", "simulation"])
def test_a_name_that_is_taken_or_could_not_be_typed_is_refused(name):
    with pytest.raises(sm.InputError, match="cannot be called"):
        sm.register_theory(type("Other", (Uncoupled,), {"name": name}))
