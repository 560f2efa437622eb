"""The observer of single trials, Fisher information, and `decode`."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import spikemoments as sm
from spikemoments.validation.progress import Progress
from spikemoments.validation.scoring.calibration import ece
from spikemoments.validation.studies.confidence import networks, study
from spikemoments.validation.studies.decoding.fisher import measured_information, predicted_information
from spikemoments.validation.studies.settings import Settings

MODEL = sm.Model(populations={"E": sm.Population(size=4)}, input=sm.Input(std=2.0, correlation=0.2), window_ms=100)
MEANS = np.array([[1.0, 1.1, 1.0, -5], [1.2, 1.1, 1.3, -5]])
"""The second neuron has only the shared noise to tell, and the last is silent."""


@pytest.fixture(scope="module")
def seer():
    return sm.observer(MODEL, {"input.mean": MEANS}, ["left", "right"])


def test_between_two_stimuli_the_forecast_follows_from_the_fisher_information(seer):
    information = seer.fisher_information(0, 1)
    assert seer.accuracy == pytest.approx(ndtr(np.sqrt(information) / 2), abs=0.004)
    assert seer.fisher_information(0, 1, step=0.5) == pytest.approx(4 * information)
    assert seer.ece < 0.01
    assert seer.confidence_error < seer.accuracy < seer.confidence_correct
    assert seer.answers.tolist() == ["left", "right"]
    assert "accuracy" in repr(seer)


def test_a_silent_neuron_has_no_say_and_shared_noise_is_subtracted(seer):
    plain, silent_fires, noise_is_high = seer.posterior([[3, 3, 3, 0], [3, 3, 3, 9], [3, 5, 3, 0]])
    np.testing.assert_allclose(silent_fires, plain, atol=1e-6)
    assert noise_is_high[1] < plain[1] - 0.05
    assert plain.sum() == pytest.approx(1)


def test_the_prior_multiplies_the_odds_and_stimuli_may_share_a_label():
    stimuli, counts = {"input.mean": MEANS[[0, 1, 1]]}, [[3, 3, 3, 0]]
    even, uneven = (
        sm.observer(MODEL, stimuli, [0, 1, 1], prior).posterior(counts)[0] for prior in ([2, 1, 1], [1, 3, 0])
    )
    assert uneven[1] / uneven[0] == pytest.approx(3 * even[1] / even[0], rel=0.05)


def test_opting_out_reaches_its_accuracy_on_gaussian_counts(seer):
    rng, predictions = np.random.default_rng(0), sm.predict(MODEL, stimuli={"input.mean": MEANS})
    counts = [rng.multivariate_normal(one.rate_hz / 10, one.count_covariance, 20_000) for one in predictions]
    posterior, plan = seer.posterior(np.concatenate(counts)), seer.opt_out(0.9)
    kept = posterior.max(axis=1) >= plan.threshold
    assert (posterior.argmax(axis=1) == np.repeat([0, 1], 20_000))[kept].mean() == pytest.approx(0.9, abs=0.01)
    assert 1 - kept.mean() == pytest.approx(plan.share, abs=0.01)
    assert seer.opt_out(0.5).share == 0
    with pytest.raises(sm.InputError, match="opting out cannot reach"):
        sm.observer(MODEL, {"input.mean": [1.0, 1.01]}, [0, 1]).opt_out(0.9)


def test_sharp_tuning_leaves_the_observer_calibrated_on_spikes():
    """With the plain average of the covariances, its calibration error is over 0.04."""
    distance = 2 * np.pi * (np.arange(8)[:, None] / 8 - np.arange(32) / 32)
    means = 0.3 + 0.9 * np.exp(3 * (np.cos(distance) - 1))
    model = sm.Model(populations={"E": sm.Population(size=32)}, input=sm.Input(std=2.0), window_ms=30)
    runs = [
        sm.simulate_spikes(model.with_values({"input.mean": one}), duration_ms=45_000, seed=k)
        for k, one in enumerate(means)
    ]
    posterior = sm.observer(model, means, range(8)).posterior(np.concatenate([one[0].counts(30) for one in runs]))
    assert ece(posterior.argmax(axis=1) == np.repeat(range(8), 1500), posterior.max(axis=1)) < 0.02


@pytest.mark.parametrize("correlations", [True, False])
@pytest.mark.parametrize("memory", [0.0, -0.4])
def test_measured_fisher_information_has_no_bias(correlations, memory):
    """Successive windows of a regular neuron are negatively correlated, which `memory` stands for."""
    rng, n_neurons = np.random.default_rng(0), 12
    root, mean = np.eye(n_neurons) + 0.2, np.outer([0, 1], rng.normal(0, 0.25, n_neurons))
    expected = predicted_information(mean, np.array([root @ root.T] * 2), correlations)[-1]
    draws = rng.standard_normal((300, 2, 321, n_neurons)) @ root.T
    samples = mean[:, None] + (draws[:, :, 1:] + memory * draws[:, :, :-1]) / np.hypot(1, memory)
    found = [measured_information(*one, correlations) for one in samples]
    values = np.array([one.value[-1] for one in found])
    assert abs(values.mean() - expected) < 3 * values.std() / np.sqrt(len(values))
    assert np.mean([one.ci[-1, 0] < expected < one.ci[-1, 1] for one in found]) > 0.9


@pytest.fixture
def files(tmp_path):
    sm.save_model(MODEL, tmp_path / "net.toml")
    np.savetxt(tmp_path / "x.csv", MEANS, delimiter=",")
    for name, text in {"y": "0\n1", "three": "0\n1\n1", "same": "1\n1", "negative": "-1\n2", "one": "1\n0"}.items():
        (tmp_path / f"{name}.csv").write_text(text)
    return ["decode", "net.toml", "--stimuli", "x.csv"]


def test_decode_passes_and_score_reads_its_trials(command, files, tmp_path):
    status, output, _ = command(*files, "--labels", "y.csv", "--json", "--out", "out")
    found = json.loads(output)
    assert (status, found["verdict"], found["control_fails"]) == (0, "pass", True)
    assert list(found["rivals"]) == ["means_only", "variances_only", "classic", "permuted"]
    assert found["fisher"]["measured"][-1] == pytest.approx(found["fisher"]["predicted"][-1], rel=0.1)
    scores = sm.score(tmp_path / "out/trials.csv", resamples=0)
    assert scores["auroc2"].value == pytest.approx(found["measured"]["auroc2"]["value"])
    assert scores["ties"].value == pytest.approx(found["measured"]["ties"]["value"])


def test_recorded_spikes_are_decoded_and_those_of_another_network_fail():
    def decoded(model, **options):
        spikes = [
            sm.simulate_spikes(model.with_values({"input.mean": one}), duration_ms=4e5, seed=k)
            for k, one in enumerate(MEANS)
        ]
        return sm.decode(MODEL, MEANS, [0, 1], spikes=spikes, **options).findings

    whole, part = decoded(MODEL), decoded(MODEL, neurons=[0, 1], first_id=0)
    assert whole["verdict"] != "fail" != part["verdict"]
    assert part["forecast"]["accuracy"] < whole["forecast"]["accuracy"] - 0.05
    assert decoded(MODEL.with_values({"input.std": 4.0}))["verdict"] == "fail"


def test_the_trials_follow_the_prior():
    result = sm.decode(MODEL, MEANS[[0, 1, 1]], [0, 1, 1], [1, 3, 0], trials=100)
    assert pd.Series(result.tables["trials"]["item"]).value_counts().to_dict() == {1: 225, 0: 75}
    assert result.findings["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--labels", "three.csv"], "three.csv"),
        (["--labels", "same.csv"], "labels are all the same"),
        (["--labels", "y.csv", "--prior", "three.csv"], "three.csv"),
        (["--labels", "y.csv", "--prior", "negative.csv"], "prior"),
        (["--labels", "y.csv", "--prior", "one.csv"], "prior must be above 0"),
        (["--labels", "y.csv", "--fisher", "0,2"], "two different stimuli"),
        (["--labels", "y.csv", "--trials", "100000000"], "limit"),
        (["--labels", "y.csv", "--theory", "mean-field"], "mean-field"),
        (["--labels", "y.csv", "--spikes", "x.csv"], "one recording for each of the 2 stimuli"),
    ],
)
def test_what_does_not_match_the_stimuli_is_refused(command, files, arguments, words):
    status, _, errors = command(*files, *arguments)
    assert status == 2
    assert words in errors


@pytest.mark.parametrize(
    ("stimuli", "labels", "prior", "words"),
    [
        (MEANS, [0, 1, 1], None, "labels.*one for each of 2 stimuli"),
        (MEANS, [0, 1], [1, 1, 1], "prior.*one for each of 2 stimuli"),
        (MEANS, [0, np.nan], None, "finite"),
        (MEANS[:, :3], [0, 1], None, "mean input of each of its 4 neurons"),
        (None, [0, 1], None, "needs stimuli"),
    ],
)
def test_the_observer_names_its_bad_argument(stimuli, labels, prior, words):
    with pytest.raises(sm.InputError, match=words):
        sm.observer(MODEL, stimuli, labels, prior)


@pytest.mark.slow
@pytest.mark.parametrize("name", networks.CODES)
def test_a_population_code_is_decoded_as_forecast(name):
    code = networks.CODES[name](2)
    found = sm.decode(*code[:3], seed=2).findings
    measured, fisher = found["measured"], found["fisher"]
    assert measured["ece"]["value"] <= 0.02 < found["rivals"]["permuted"]["ece"]["value"]
    assert measured["accuracy"]["value"] == pytest.approx(found["forecast"]["accuracy"], abs=0.015)
    for key in ("confidence_correct", "confidence_error"):
        assert measured[key]["value"] == pytest.approx(found["forecast"][key], abs=0.02)
    assert fisher["predicted"][-1] == pytest.approx(fisher["measured"][-1], rel=0.1)
    assert found["auroc2_gain"]["value"] >= (0.05 if name.startswith("shared") else 0)


@pytest.mark.slow
def test_a_small_study_shows_the_signatures_of_confidence(monkeypatch, tmp_path):
    monkeypatch.setattr(networks, "CODES", {})
    monkeypatch.setattr(study, "_EVIDENCE", np.array([0.05]))
    result = study.run(Settings(seed=0, full=False, workers=None, progress=Progress(False)), study.Size(4000, 256, 0))
    curves = result.drawn["observers"]["decision network"]["measured"]
    assert curves["confidence_correct"][-1, 1] > curves["confidence_correct"][0, 1]
    assert curves["confidence_error"][-1, 1] < curves["confidence_error"][0, 1]
    assert (curves["accuracy_high"][:, 1] > curves["accuracy_low"][:, 1]).all()
    assert all(
        one["response"]["ks_distance"] < one["control"]["ks_distance"] for one in result.findings["bounds"].values()
    )
    assert "Decisions at a bound" in sm.save_result(result, tmp_path).read_text()
