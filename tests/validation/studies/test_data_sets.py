import json

import numpy as np
import pytest

from spikemoments.mnn import predict
from spikemoments.mnn.classifiers.network import Layer, classifier_model
from spikemoments.sim import LIF, InputError, load_model, save_model
from spikemoments.validation import (
    load_result,
    predict_stimuli,
    run_study,
    simulate_stimuli,
    train_classifier,
    validate_stimuli,
)
from spikemoments.validation.storage.json_form import plain
from spikemoments.validation.studies.data_sets import checks
from spikemoments.validation.studies.data_sets.tallies import covariance_of
from spikemoments.validation.studies.rivals import against_rivals, auroc2_within, margins

READ_MS = [20, 100]


def network(second_mv=0.8, std=2.0):
    """Each class has two inputs, and a third of each layer. A row of the readout sums enough neurons to be Gaussian."""
    rng, classes = np.random.default_rng(0), np.eye(3) - 1 / 3
    first = np.kron(classes, np.ones((6, 2))) * 0.8 + rng.normal(0, 0.2, (18, 6))
    second = second_mv * (np.kron(classes, np.ones((12, 6))) * 3 + rng.normal(0, 0.5, (36, 18)))
    layers = [Layer(first, rng.uniform(1.5, 2.5, 18), 2.0), Layer(second, rng.uniform(1.2, 2.2, 36), std)]
    readout = np.kron(np.eye(3), np.ones(12)) * rng.uniform(0.5, 1.5, 36)
    return classifier_model(layers, readout, np.array([0.01, 0, -0.01]), neuron=LIF(), tau_ms=0)


def data(n, seed=0):
    rng, labels = np.random.default_rng(seed), np.arange(n) % 3
    return np.round(rng.uniform(200, 400, (n, 6)) + 400 * np.repeat(np.eye(3)[labels], 2, axis=1), 1), labels


@pytest.fixture
def files(tmp_path):
    save_model(network(), tmp_path / "model.toml")
    rate_hz, labels = data(6)
    np.savetxt(tmp_path / "stimuli.csv", rate_hz, delimiter=",", fmt="%g")
    np.savetxt(tmp_path / "labels.csv", labels, fmt="%d")
    return "model.toml", "--stimuli", "stimuli.csv", "--labels", "labels.csv"


@pytest.mark.slow
def test_the_theory_from_rest_passes_where_the_stationary_one_fails(command, files, tmp_path):
    status, output, _ = command("validate", *files, "--read-ms", "20,100", "--trials", 1000, "--out", "out", "--json")
    found = json.loads(output)
    assert (status, found["verdict"], found["read_ms"]) == (0, "pass", READ_MS)
    np.testing.assert_allclose(found["accuracy_predicted"], found["accuracy_measured"], atol=0.02)
    assert 0.4 < found["accuracy_measured"][0] < found["accuracy_measured"][1] - 0.1
    for name in ("classic_checks", "control_checks"):
        assert found[name]["layers"]["layer2"]["variance"]["verdict"] == "fail"
    assert plain(load_result(tmp_path / "out")) | {"versions": found["versions"]} == found
    status, output, _ = command("score", "out/trials.csv", "--by", "read_ms", "--json")
    assert status == 0
    assert f"{found['confidence'][1]['auroc2']['predicted']['value']:.6f}"[:-1] in output


@pytest.mark.slow
def test_the_verdict_names_the_layer_that_goes_wrong(command, files, tmp_path):
    save_model(network(second_mv=8.0, std=0.0), tmp_path / "model.toml")
    status, output, _ = command("validate", *files, "--read-ms", "100", "--out", "out")
    assert status == 1
    assert load_result(tmp_path / "out").findings["failing_layers"] == ("layer2",)
    for text in (output, (tmp_path / "out/report.html").read_text()):
        assert "It first goes wrong in layer2." in text


def test_predict_gives_a_predictions_keys_with_a_leading_axis(command, files):
    single = json.loads(command("predict", files[0], "--json")[1])
    status, output, _ = command("predict", *files, "--read-ms", "20,100", "--json", "--out", "out")
    found = json.loads(output)
    assert status == 0
    assert found.keys() >= single.keys()
    each = predict(network(), stimuli={"sources.input.rate_hz": data(6)[0]})
    for key in ("rate_hz", "count_covariance", "readout_mean", "readout_covariance", "choice", "confidence"):
        np.testing.assert_allclose(found[key], [getattr(one, key) for one in each])
    assert found["status"] == ["ok"] * 6
    assert np.shape(found["populations"]["layer1"]["rate_hz"]) == (6,)
    assert found["accuracy_predicted"][0] < found["accuracy_predicted"][1]
    assert json.loads(command("report", "out", "--json")[1]) == found


def test_a_large_set_runs_on_the_engine_with_the_same_numbers_and_resumes(tmp_path):
    rate_hz, labels = data(27)
    options = {"read_ms": READ_MS, "trials": 16, "workers": 1}
    whole = simulate_stimuli(network(), rate_hz, labels, folder=tmp_path, **options)
    few = simulate_stimuli(network(), rate_hz[:10], labels[:10], **options)
    np.testing.assert_array_equal(whole.findings["readout_mean"][:10], few.findings["readout_mean"])
    (run,) = (tmp_path / "points").iterdir()
    assert plain(simulate_stimuli(network(), rate_hz, labels, folder=tmp_path, **options)) == plain(whole)
    assert list((tmp_path / "points").iterdir()) == [run]
    other = simulate_stimuli(network(), rate_hz[:10], labels[:10], seed=1, **options)
    assert not np.array_equal(other.findings["readout_mean"], few.findings["readout_mean"])


def test_few_trials_are_inconclusive():
    assert validate_stimuli(network(), *data(2), trials=16).findings["verdict"] == "inconclusive"


def test_files_as_spreadsheets_save_them(tmp_path):
    rate_hz, labels = data(5)
    rows = "".join(
        f"image {k};{';'.join(f'{one:g}' for one in row).replace('.', ',')}\r\n" for k, row in enumerate(rate_hz)
    )
    (tmp_path / "stimuli.csv").write_text(f"Test set\r\n\r\nname;a;b;c;d;e;f\r\n{rows}", encoding="utf-8-sig")
    (tmp_path / "labels.txt").write_text("Label\n" + "\n".join(map(str, labels)) + "\n\n", encoding="utf-16")
    found = predict_stimuli(network(), tmp_path / "stimuli.csv", tmp_path / "labels.txt", theory="classic")
    assert plain(found) == plain(predict_stimuli(network(), rate_hz, labels, theory="classic"))


@pytest.mark.parametrize("name", ["predict", "simulate", "validate"])
@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("stimuli.csv", "10,20,30\n40,50,60\n", "6 columns"),
        ("stimuli.csv", "9,8,7,-6,5,4\n" * 6, "negative"),
        ("stimuli.csv", "9,8,7,nan,5,4\n" * 6, "nan"),
        ("labels.csv", "2\n1\n3\n0\n1\n2\n", "range 0 to 2"),
        ("labels.csv", "2\n1\n0.5\n0\n1\n2\n", "whole number"),
        ("labels.csv", "2\n1\n0\n", "6 values"),
    ],
)
def test_bad_files_exit_2(command, files, tmp_path, name, file, text, cause):
    (tmp_path / file).write_text(text)
    status, _, error = command(name, *files)
    assert status == 2
    assert file in error
    assert cause in error


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["validate", "model.toml", "--labels", "labels.csv"], "needs --stimuli"),
        (["validate", "--stimuli", "stimuli.csv"], "one MODEL"),
        (["simulate", "model.toml", "--stimuli", "stimuli.csv", "--duration-s", 3], "--trials"),
        (["simulate", "model.toml", "--stimuli", "stimuli.csv", "--read-ms", "0,10"], "above 0"),
        (["simulate", "model.toml", "--stimuli", "stimuli.csv", "--trials", 10**8], "the limit"),
        (["train", "classifier", "--stimuli", "stimuli.csv"], "both stimuli and labels"),
        (["train", "ring", "--hidden", "3"], "--hidden is not an option"),
    ],
)
def test_bad_options_exit_2(command, files, arguments, cause):
    status, _, error = command(*arguments)
    assert status == 2
    assert cause in error


def test_a_model_without_sources_is_refused_and_pixels_are_noticed(make):
    with pytest.raises(InputError, match="no sources"):
        predict_stimuli(make(2), [[1.0]])
    assert "1,000 Hz" in predict_stimuli(network(), data(2)[0] / 1000, theory="classic").findings["notes"][0]


@pytest.mark.parametrize("true_error", [0.0, 0.25])
def test_the_covariance_errors_interval_covers_the_truth(true_error):
    """The readouts are Poisson counts, which are far from Gaussian."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        rates = rng.uniform(0.5, 4, (60, 3))
        by_group = covariance_of(rng.poisson(rates[:, None], (8, 60, 4, 3)))
        errors = by_group - (1 + true_error) * rates[:, :, None] * np.eye(3)
        _, low, high = checks.rms_over_stimuli(errors, 0.025) / np.sqrt(np.mean(rates**2) / 3)
        covered.append((low <= true_error <= high, high < true_error + 0.3))
    assert (np.mean(covered, axis=0) >= 0.9).all()


def test_the_accuracys_interval_covers_that_of_these_stimuli():
    rng = np.random.default_rng(0)
    chances = np.column_stack([rng.uniform(0.3, 0.9, 40), rng.beta(0.3, 0.03, 40), np.full(40, 0.999)])
    low, high = np.array([checks.accuracy_interval(rng.random((40, 16, 3)) < chances[:, None]) for _ in range(500)]).T
    truth = chances.mean(axis=0)[:, None]
    assert (np.mean((low <= truth) & (truth <= high), axis=1) > 0.92).all()
    assert (high - low).max() < 0.09


def test_a_gain_over_a_rival_is_found_only_where_there_is_one():
    rng = np.random.default_rng(0)
    lead, sd = rng.uniform(0.5, 1.5, 3000), rng.choice([0.2, 2.0], 3000)
    correct = lead + sd * rng.normal(size=3000) > 0
    rivals = {"lead": {"good": lead, "bad": -lead}, "same": {"squared": (lead / sd) ** 2}}
    found = against_rivals(correct, lead / sd, rivals)
    assert found["lead"]["score"] == "good"
    assert found["lead"]["gain"]["ci"][0] > 0.1
    assert found["same"]["gain"]["ci"] == pytest.approx((0, 0))
    repeated = [np.repeat(one[:300], 10) for one in (correct, lead / sd, np.arange(3000))]
    by_unit, by_trial = (against_rivals(*repeated[:2], {}, units=units)["predicted"] for units in (repeated[2], None))
    assert np.ptp(by_unit["ci"]) > 2 * np.ptp(by_trial["ci"])
    assert auroc2_within(correct, 1 / sd, sd) == 0.5
    assert margins(np.array([1.0, 6.0, 2.0]))["lead over the second"] == 4


@pytest.mark.torch
def test_a_trained_classifier_is_written_with_its_held_out_stimuli(command, tmp_path):
    rate_hz, labels = data(120)
    np.save(tmp_path / "stimuli.npy", rate_hz)
    np.save(tmp_path / "labels.npy", labels)
    given = ("--stimuli", "stimuli.npy", "--labels", "labels.npy", "--hidden", "18,12", "--updates", 150)
    status, output, _ = command("train", "classifier", *given, "--out", "net", "--json")
    assert status == 0
    assert json.loads(output)["accuracy"]["value"] > 0.9
    held_out = ("--stimuli", "net/held-out-stimuli.csv", "--labels", "net/held-out-labels.csv")
    found = json.loads(
        command("predict", "net/model.toml", *held_out, "--theory", "classic", "--json", "--workers", 1)[1]
    )
    assert found["n_stimuli"] == 27
    assert found["accuracy_predicted"][-1] > 0.7
    assert load_model("net/model.toml") == train_classifier(rate_hz, labels, hidden=(18, 12), updates=150).model
    shuffled = np.random.default_rng(0).permutation(labels)
    assert train_classifier(rate_hz, shuffled, hidden=(18, 12), updates=150).findings["accuracy"]["value"] < 0.6


@pytest.mark.slow
def test_the_covariance_knows_which_stimuli_are_noisy():
    found = run_study("reliability", seed=7, workers=1).findings
    assert found["calibrated"]
    assert found["ece"]["predicted"]["ci"][1] < found["ece"]["shuffled"]["ci"][0]
    assert found["auroc2"]["mean_alone"]["gain"]["ci"][0] > 0
