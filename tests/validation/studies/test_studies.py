"""The studies at their smallest. The documented figures come from runs that take minutes."""

import json
from dataclasses import replace

import numpy as np
import pytest

from spikemoments.mnn import predict
from spikemoments.mnn.results import angles
from spikemoments.mnn.rings import classic_ring, reservoir
from spikemoments.sim import load_model
from spikemoments.validation import load_result, save_result, score, sweep, validate
from spikemoments.validation.progress import Progress
from spikemoments.validation.studies.emergence import study as emergence
from spikemoments.validation.studies.introspection import study as introspection
from spikemoments.validation.studies.rings import published as published_ring
from spikemoments.validation.studies.rings import training as ring
from spikemoments.validation.studies.rings import working_memory
from spikemoments.validation.studies.settings import Settings

SETTINGS = Settings(seed=900, full=False, workers=None, progress=Progress(False))


def test_train_ring_writes_a_model_that_remembers(command, tmp_path):
    status, output, _ = command("train", "ring", "--seed", 900, "--json", "--out", "a")
    found = json.loads(output)
    assert (status, found["stable"]) == (0, True)
    assert found["largest_drift_rad"] < 0.1
    model = load_model(tmp_path / "a/model.toml")
    np.testing.assert_allclose(angles.wrap(predict(model, "variance").angle_rad - [[1], [4]]), 0, atol=0.05)
    status, _, errors = command("train", "ring", "--seed", 901, "--out", "a")
    assert status == 2
    assert "holds another model" in errors
    assert load_model(tmp_path / "a/model.toml") == model == load_result(tmp_path / "a").model


@pytest.mark.slow
def test_the_published_ring_is_unstable_and_has_few_attractors():
    found = ring.train_ring(seed=900, recipe="published").findings
    assert not found["stable"]
    assert found["settled_radius"] == pytest.approx(7.1, abs=0.3)
    assert 4 <= found["n_attractors"] <= 7


@pytest.mark.parametrize("correlated", [True, False])
@pytest.mark.slow
def test_the_fast_classic_course_follows_the_reference(correlated):
    trained = reservoir.train(reservoir.RECIPES["published"], 900)
    trial, reads = classic_ring.draw_trial(trained, 1.2, 0, 0), [500, 2000]
    fast, slow = (
        classic_ring.run_fast(trained, [trial], reads, correlated),
        classic_ring.run_reference(trained, trial, reads, correlated),
    )
    np.testing.assert_allclose(fast.mean, slow.mean, atol=0.01)
    np.testing.assert_allclose(np.linalg.det(fast.covariance), np.linalg.det(slow.covariance), rtol=0.02)


@pytest.mark.slow
def test_an_angles_checks_fail_for_half_the_noise():
    model = ring.with_cues(reservoir.train(reservoir.RECIPES["holding"], 900), np.array([1.0]), 1.0, [150])
    result = validate(model, predict(replace(model, input=replace(model.input, std=1.5))), duration_s=150)
    assert result.checks["angle_sd"].verdict == result.checks["coverage"].verdict == "fail"


def saved(study, folder):
    assert "<img" in save_result(study, folder).read_text()
    assert load_result(folder).json_members().keys() == json.loads((folder / "result.json").read_text()).keys() - {
        "versions"
    }
    return study.findings


@pytest.mark.slow
def test_working_memory(tmp_path):
    (tmp_path / "conditions.csv").write_text("my,own\n")
    found = saved(working_memory.run(SETTINGS, working_memory.Size(1, 2, 256, 512, (150, 400))), tmp_path)
    assert (tmp_path / "conditions.csv").read_text() == "my,own\n"
    assert (tmp_path / "conditions-1.csv").exists()
    right, *controls = found["predictions"].values()
    assert right["largest_sd_error"] < 0.2  # so few trials leave an SD uncertain by 5%
    assert right["coverage_holds"]
    assert not any(control["sd_holds"] or control["coverage_holds"] for control in controls)
    table = score(tmp_path / "trials.csv", columns={"uncertainty": "response_sd"}, resamples=0)
    assert table["error_uncertainty_r"].value == pytest.approx(found["confidences"]["response_sd"]["r"]["value"])
    assert found["confidences"]["spike_wander"]["within_r"]["ci"][0] > 0.1


@pytest.mark.slow
def test_published_ring(tmp_path):
    found = saved(published_ring.run(SETTINGS, published_ring.Size(2, 64, (500, 900, 1000))), tmp_path)
    assert found["spikes"]["determinant"]["value"] > 0.25
    assert abs(found["spikes"]["shuffled"]["value"]) < 0.25


@pytest.mark.slow
def test_a_sweep_varies_the_published_ring(tmp_path):
    grid = "[grid]\ntest_std = [1, 3]\nn_angles = [6]\ncoupling_mv = [2]\nn_cues = [10]"
    (tmp_path / "ring.toml").write_text(f'study = "published-ring"\n{grid}')
    quiet, noisy = sweep(tmp_path / "ring.toml", workers=1).table()["spike_mean_error_rad"]
    assert 0 < quiet != noisy < np.pi / 2


@pytest.mark.slow
def test_introspection(tmp_path, monkeypatch):
    monkeypatch.delitem(introspection.SUBJECTS, "ring")
    found = saved(introspection.run(SETTINGS, trials=64, n_networks=3), tmp_path)["decision"]
    assert found["spikes"]["privileged_access"]["auroc2"]["own"] > 0.6
    assert found["theory"]["injection"]["answer"]
    assert not found["theory"]["opt_out"]["answer"]


def test_the_ring_as_a_subject():
    subject = introspection.SUBJECTS["ring"](900)
    assert np.all(((confidence := subject.theory_confidence(subject.model)) > 0.55) & (confidence < 0.85))
    pointing = np.stack([np.cos(subject._CUES), np.sin(subject._CUES)], axis=-1)
    assert subject.correct(pointing).all()
    assert not subject.correct(-pointing).any()


@pytest.mark.slow
def test_emergence(tmp_path):
    size = emergence.Size(2, 25.6, pool_sizes=(4, 10, 20), windows_ms=(10, 40, 160), usual_pool=20)
    found = saved(emergence.run(SETTINGS, size), tmp_path)["window_ms"]
    assert np.all(np.diff([mean["value"] for mean in found["auroc2"]["means"]]) > 0)
    assert all(abs(mean["value"] - 0.5) < 0.05 for mean in found["shuffled"]["means"])
