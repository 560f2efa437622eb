import base64
import io
import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from spikemoments.mnn import predict
from spikemoments.sim import load_model
from spikemoments.validation import load_result, save_result
from spikemoments.validation.studies import suite


def strict(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


@pytest.mark.parametrize("chosen", [("single neurons", "decision 0.004", "decision 0.12"), None], ids=["some", "whole"])
@pytest.mark.slow
def test_the_suite_passes_and_its_controls_fail(command, tmp_path, monkeypatch, chosen):
    models = {name: model for name, model in suite.suite_models().items() if chosen is None or name in chosen}
    monkeypatch.setattr(suite, "suite_models", lambda: models)
    if chosen is not None:
        monkeypatch.setattr(suite, "suite_codes", dict)
    status, output, _ = command("validate", "--json")
    result = strict(output)
    assert (status, result["verdict"]) == (0, "pass")
    assert all(case["control_checks"]["rate"]["verdict"] == "fail" for case in result["cases"])
    confidence = [case["predicted"]["confidence"] for case in result["cases"] if case["name"].startswith("decision")]
    assert all(case["predicted"]["trusted"] for case in result["cases"])
    assert [one["control_fails"] for one in result["observers"].values()] == [True] * (chosen is None)
    assert min(confidence) < 0.55
    assert max(confidence) > 0.98
    assert (tmp_path / "spikemoments-results/figures/calibration.png").exists()


@pytest.mark.slow
def test_exit_codes(command, root):
    model = root / "examples/random.toml"
    status, output, _ = command("validate", model)
    assert status == 0
    assert re.search(r"response.*classic", output)
    assert command("validate", model, "--theory", "classic")[0] == 1
    assert command("validate", model, "--duration-s", 2)[0] == 3
    assert (
        command("validate", model, "--tolerance-variance", 0.5, "--tolerance-rate", 0.001, "--theory", "variance")[0]
        == 1
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--seed", "-1"], "seed"),
        (["--workers", "0"], "workers"),
        (["--dt-ms", "nan"], "dt_ms"),
        (["--dt-ms", "1e-9"], "the limit is 1e+09"),
        (["--duration-s", "0.01"], "two windows"),
        (["--tolerance-rate", "3"], "0.03 for 3%"),
        (["--theory", "other"], "unknown theory other"),
        (["--out", "/dev/null/x"], "--out"),
    ],
)
def test_bad_options_exit_2(command, root, arguments, words):
    status, _, errors = command("validate", root / "examples/pair.toml", *arguments)
    assert status == 2
    assert words in errors


def test_a_crash_is_no_verdict(command, root, monkeypatch):
    monkeypatch.setenv("CXX", "false")
    status, _, errors = command("validate", root / "examples/pair.toml")
    assert status == 70
    assert "C++ compiler" in errors


def test_json_keys(command, root):
    model = root / "examples/decision.toml"
    predicted, simulated = (strict(command(name, model, "--json")[1]) for name in ("predict", "simulate"))
    assert (predicted["converged"], predicted["stable"], predicted["choice"]) == (True, True, 0)
    for key, shape in {"rate_hz": (6,), "count_covariance": (6, 6), "choice_probability": (2,)}.items():
        assert np.shape(predicted[key]) == np.shape(simulated[key]) == np.shape(simulated[f"{key}_se"]) == shape
        assert np.shape(simulated[f"{key}_ci"]) == (*shape, 2)
        assert (abs(np.subtract(predicted[key], simulated[key])) < 5 * np.array(simulated[f"{key}_se"])).all()


# Brunel's network, the sweep files and the fit have tests of their own.
EXAMPLES = sorted(
    path
    for path in (Path(__file__).parents[3] / "examples").glob("*.toml")
    if not path.name.startswith(("brunel", "sweep", "two_rates"))
)
SLOW_TO_PREDICT = ("adex", "coba", "cuba", "depressing", "microcircuit", "sinusoid", "strong_coupling", "wang2002")


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, id=path.stem, marks=pytest.mark.slow if path.name.startswith(SLOW_TO_PREDICT) else ())
        for path in EXAMPLES
    ],
)
def test_every_example_predicts(command, path):
    assert command("predict", path)[0] == 0


def test_the_report_stands_alone_and_is_drawn_again(command, root, tmp_path):
    names = ["<b>x&y.toml", "[red]=1+1.toml"]
    for name in names:
        shutil.copy(root / "examples/pair.toml", tmp_path / name)
    _, output, _ = command("validate", *names, "--seed", 41, "--duration-s", 20, "--out", "a")
    html = (tmp_path / "a/report.html").read_text()
    assert "[red]=1+1" in output
    assert "&lt;b&gt;x&amp;y" in html
    assert "seed 41" in html
    assert "brian2 2." in html
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)"', html))
    archive = base64.b64decode(re.search(r"application/zip;base64,([^\"]*)", html)[1])
    zipfile.ZipFile(io.BytesIO(archive)).extractall(tmp_path / "model")
    assert load_model(tmp_path / "model/model.toml") == load_model(tmp_path / names[0])
    assert command("report", "a", "--out", "b")[0] == 0
    assert (tmp_path / "b/report.html").read_text() == html


def test_a_new_result_replaces_old_figures_and_no_others(command, root, tmp_path):
    command("simulate", root / "examples/pair.toml", "--out", ".", "--duration-s", 5)
    (tmp_path / "figures/mine.png").write_bytes(b"mine")
    prediction = predict(load_model(root / "examples/sparse_ei.toml"))
    save_result(prediction, tmp_path)
    assert {path.name for path in (tmp_path / "figures").iterdir()} == {"mine.png", "moments.png"}
    assert load_result(tmp_path).model == prediction.model
    np.testing.assert_array_equal(np.load(tmp_path / "arrays.npz")["rate_hz"], prediction.rate_hz)


@pytest.mark.parametrize("arguments", [["--help"], ["validate", "--help"], ["validate", "missing.toml"]])
def test_help_and_bad_input_import_nothing_heavy(arguments):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "spikemoments.validation", *arguments],
        capture_output=True,
        text=True,
    )
    assert "argparse" in run.stderr
    assert not re.search(r"\| +(numba|brian2|matplotlib)$", run.stderr, re.MULTILINE)
