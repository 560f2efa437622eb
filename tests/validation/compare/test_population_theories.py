"""`validate` under the population theories."""

import json
from dataclasses import replace

import numpy as np
import pytest

from spikemoments.mnn import predict
from spikemoments.sim import Input, Model, Population, Projection, load_model, simulate_spikes
from spikemoments.validation import load_result, save_result, validate, validate_all, validate_recorded

WEAK = Model(
    populations={"E": Population(size=160), "I": Population(size=100)},
    projections=[
        Projection(source="E", target=["E", "I"], in_degree=40, weight_mv=0.1, delay_ms=2),
        Projection(source="I", target=["E", "I"], in_degree=25, weight_mv=-0.3, delay_ms=2),
    ],
    input=Input(mean=1.1, std=2.0),
)


@pytest.fixture(scope="module")
def passed():
    return validate(WEAK, "mean-field", duration_s=160)


def test_mean_field_passes_a_weak_network_that_it_trusts(passed):
    assert (passed.verdict, passed.predicted.trusted) == ("pass", True)
    assert list(passed.checks) == ["rate", "rate_sd", "cv", "fano_factor", "population_variance"]


def test_a_prediction_for_less_noise_fails_and_names_the_populations():
    wrong = predict(replace(WEAK, input=Input(mean=1.2, std=1.2)), "mean-field")
    result = validate(WEAK, wrong, duration_s=40)
    assert result.verdict == result.checks["cv"].verdict == result.checks["fano_factor"].verdict == "fail"
    assert "E (-" in result.checks["cv"].culprits


def test_a_run_too_short_for_a_cv_cannot_pass():
    result = validate(WEAK, "mean-field", duration_s=4)
    assert result.verdict == result.checks["cv"].verdict == "inconclusive"


def test_the_result_is_stored_whole_and_drawn(passed, tmp_path):
    save_result(passed, tmp_path)
    again = load_result(tmp_path)
    assert again.checks == passed.checks
    np.testing.assert_array_equal(
        again.measured.populations["I"]["spectrum_hz"], passed.measured.populations["I"]["spectrum_hz"]
    )
    written = json.loads((tmp_path / "result.json").read_text())
    assert len(written["predicted"]["populations"]["E"]["spectrum_hz"]) == len(
        written["measured"]["axes"]["frequency_hz"]
    )
    assert "activity" in (tmp_path / "report.html").read_text()


def test_several_models_make_one_report(tmp_path):
    result = validate_all({"first": WEAK, "second": replace(WEAK, seed=1)}, "mean-field", duration_s=10)
    assert "second" in save_result(result, tmp_path).read_text()


def test_recorded_spikes_of_all_neurons_or_of_some_are_judged_alike():
    spikes = simulate_spikes(WEAK, duration_ms=10_000, trials=12)
    whole = validate_recorded(WEAK, spikes, "mean-field")
    part = validate_recorded(WEAK, spikes, "mean-field", neurons=range(60, 260))
    assert whole.checks["cv"].verdict == part.checks["cv"].verdict == "pass"
    assert list(whole.checks["population_variance"].details) == ["E", "I"]
    assert list(part.checks["population_variance"].details) == ["I"]


def test_one_wiring_may_differ_from_the_mean_over_all_by_their_scatter():
    loose = WEAK.with_values({"projections.1.weight_sd": 0.3})
    mean = predict(loose, "mean-field")
    rates = [predict(replace(loose, seed=seed), only="rates").populations["I"].rate_hz for seed in range(40)]
    assert mean.populations["I"].rate_scatter == pytest.approx(np.std(rates) / np.mean(rates), rel=0.35)
    assert predict(WEAK, "mean-field").populations["I"].rate_scatter == 0

    def verdict(scatter):
        off = {
            name: {**own, "rate_hz": 1.1 * own.rate_hz, "rate_scatter": scatter}
            for name, own in mean.populations.items()
        }
        return validate(loose, replace(mean, populations=off), duration_s=40).checks["rate"].verdict

    assert (verdict(0.0), verdict(0.05)) == ("fail", "pass")


@pytest.mark.slow
def test_replay_passes_coba_and_mean_field_fails_it(root):
    result = validate(load_model(root / "examples/coba.toml"))
    assert result.verdict == "pass"
    for name in ("rate", "cv", "fano_factor"):
        assert result.baseline_checks[name].verdict == "fail"
    assert result.explained_rates > 0.95
