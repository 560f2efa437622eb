"""Results as earlier releases stored them. Never write a sample again: each stands for the results on users' disks.

Beside each `arrays.npz`, `result.json` is what the release that wrote it printed for it.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from spikemoments.sim import load_model
from spikemoments.validation import load_result
from spikemoments.validation.storage.json_form import to_json
from spikemoments.validation.storage.result_file import load
from spikemoments.validation.studies.catalogue import STUDIES
from spikemoments.validation.studies.pages import PAGES

HERE = Path(__file__).parent
SAMPLES = sorted(path.parent.relative_to(HERE).as_posix() for path in HERE.rglob("arrays.npz"))


def lost(old, new, place="result"):
    """The places of the keys and values that `new` does not keep. It may add keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        missing = [f"{place}.{key}" for key in old if key not in new]
        return missing + [one for key in old if key in new for one in lost(old[key], new[key], f"{place}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [one for k, pair in enumerate(zip(old, new, strict=True)) for one in lost(*pair, f"{place}[{k}]")]
    return [] if old == new else [place]


def test_a_loss_is_noticed():
    old = {"a": [{"b": 1, "c": None}], "d": [1, 2]}
    assert lost(old, {"a": [{"b": 1, "c": None, "new": 0}], "d": [1, 2]}) == []
    assert lost(old, {"a": [{"b": 2}], "d": [1]}) == ["result.a[0].c", "result.a[0].b", "result.d"]


def test_every_study_and_training_has_a_sample():
    names = {load_result(HERE / sample).name for sample in SAMPLES if sample.startswith("studies")}
    assert names == set(PAGES) >= set(STUDIES)


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_sample_opens_with_the_same_json(sample):
    saved = load(HERE / sample)
    stored = json.loads((HERE / sample / "result.json").read_text())
    assert lost(stored, json.loads(to_json(saved.result, saved.versions))) == []


@pytest.mark.slow
@pytest.mark.parametrize("sample", SAMPLES)
def test_a_sample_draws_its_report_and_is_stored_again_whole(command, tmp_path, sample):
    status, output, _ = command("report", HERE / sample, "--out", "again", "--json")
    assert status == 0
    assert "<img" in (tmp_path / "again/report.html").read_text()
    saved = load(tmp_path / "again")
    assert json.loads(to_json(saved.result, saved.versions)) == json.loads(output)


@pytest.mark.parametrize(
    ("sample", "model"), [("result_v1", "model_v1"), ("result_v2", "model_v2"), ("study_v1", "study_v1")]
)
def test_a_sample_keeps_its_model(sample, model):
    assert load_result(HERE / sample).model == load_model(HERE / model / "model.toml")


@pytest.mark.parametrize("sample", ["measurement_v1", "spike_statistics_v1"])
def test_an_old_result_has_the_population_values_that_follow_from_it(sample):
    result = load_result(HERE / sample)
    found, window_ms = result.populations["all"], result.layout.window_ms
    count = result.rate_hz.sum(axis=-1) * window_ms / 1000
    np.testing.assert_allclose(found["rate_sd_hz"], result.rate_hz.std(axis=-1))
    np.testing.assert_allclose(found["fano_factor"], np.einsum("...ii", result.count_covariance) / count)
    np.testing.assert_allclose(found["population_fano_factor"], result.count_covariance.sum(axis=(-2, -1)) / count)
    assert found["rate_hz_se"] is None


def test_an_old_result_with_a_subset_has_no_summed_count():
    result = load_result(HERE / "result_v2")
    for side in (result.predicted, result.measured):
        assert side.count_covariance.shape == (2, 2)
        assert side.populations["all"]["population_fano_factor"] is None
    predicted, measured = (side.populations["all"]["fano_factor"] for side in (result.predicted, result.measured))
    assert measured == pytest.approx(predicted, rel=0.1)


def test_the_keys_that_an_import_writes_are_read():
    model = load_model(HERE / "model_v4_imported/model.toml")
    assert model.neuron.runs_while_refractory
    assert model.projections[0].connections[0, 1] == 2
    assert model.projections[0].delay_ms[2, 0] == 3
