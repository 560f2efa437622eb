import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from spikemoments.mnn import predict
from spikemoments.sim import InputError
from spikemoments.sim.io import archive
from spikemoments.validation import Study, load_result, save_result
from spikemoments.validation.storage import result_file
from spikemoments.validation.storage.result_file import Saved, save


def stored(result, folder):
    save(Saved(result, {}), folder)
    with np.load(folder / "arrays.npz") as arrays:
        return json.loads(arrays["description"].tobytes()), dict(arrays)


def test_sparse_weights_are_stored_as_csr(make, tmp_path):
    prediction = predict(make(sparse.csr_array(np.eye(5, k=1))))
    description, arrays = stored(prediction, tmp_path)
    assert description["format_version"] == 4
    assert [name for name, one in arrays.items() if one.shape == (5, 5)] == ["count_covariance"]
    assert load_result(tmp_path).model == prediction.model


def test_a_measured_statistic_is_an_array_of_its_own_name(root, tmp_path):
    measured = load_result(root / "tests/stored_formats/measurement_v1")
    np.testing.assert_array_equal(stored(measured, tmp_path)[1]["correlation_ci"], measured.correlation_ci)


def test_a_models_names_give_safe_and_distinct_arrays(make, tmp_path, monkeypatch):
    names = ["L2/3", "L2_3", "../L2", "L2_3.npy", "L2_3~2"]

    def document_of(_, store):
        tables = {name: [{"size": k, "mean": store(name, np.full(2, k))}] for k, name in enumerate(names)}
        return {"populations": tables}

    monkeypatch.setattr(result_file, "document_of", document_of)
    monkeypatch.setattr(result_file, "model_from", lambda document, _: document)
    _, arrays = stored(Study(name="ring", settings={}, findings={}, model=make(2)), tmp_path)
    assert not any("/" in name for name in arrays)
    found = load_result(tmp_path).model["populations"]
    assert [(name, one["size"], *one["mean"]) for name, (one,) in found.items()] == [
        (name, k, k, k) for k, name in enumerate(names)
    ]


@pytest.mark.parametrize(
    ("version", "result", "words"),
    [
        (5, None, "has format 5, but this release reads up to 4; upgrade it"),
        ("3", None, "must be a whole number"),
        (3, {"$Unknown": {}}, "arrays.npz is damaged"),
        (3, {"$Run": {"colour": 1}}, "arrays.npz is damaged"),
        (3, {"$array": "absent"}, "arrays.npz is damaged"),
        (3, {"$Tolerances": {"rate": 7}}, "is not a spikemoments result: tolerance.rate is 7"),
    ],
)
def test_a_file_that_cannot_be_read_exits_2(command, tmp_path, version, result, words):
    (tmp_path / "arrays.npz").write_bytes(archive.pack_described(version, {"versions": {}, "result": result}, {}))
    status, _, errors = command("report", ".")
    assert status == 2
    assert words in errors


def test_a_cut_off_file_exits_2(command, root, tmp_path):
    (tmp_path / "arrays.npz").write_bytes((root / "tests/stored_formats/result_v1/arrays.npz").read_bytes()[:2000])
    status, _, errors = command("report", ".")
    assert status == 2
    assert "arrays.npz is damaged" in errors


def test_what_has_no_page_is_refused_before_anything_is_written(root, tmp_path):
    with pytest.raises(TypeError, match="a dict is not a result"):
        save_result({}, tmp_path)
    with pytest.raises(InputError, match="unknown study other"):
        save_result(replace(load_result(root / "tests/stored_formats/study_v1"), name="other"), tmp_path)
    assert not list(tmp_path.iterdir())
