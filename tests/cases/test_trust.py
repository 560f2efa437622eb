"""Small models on which a confident wrong answer is easily given. The right answers are Brian2's."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import brentq

from spikemoments.mnn import moment_activation, predict
from spikemoments.sim import Cue, Protocol, load_model, sparse_ei_weights
from spikemoments.sim.fast.simulator import Simulator
from spikemoments.validation import simulate, validate
from spikemoments.validation.compare import validator
from spikemoments.validation.compare.sampling import Sampler

CASES = Path(__file__).with_name("trust")


def case(name):
    return load_model(CASES / f"{name}.toml")


@pytest.mark.slow
def test_a_race_is_as_unsure_as_its_spikes():
    result = predict(case("race"))
    np.testing.assert_allclose(np.ravel(result.confidence), [0.546, 0.676, 0.869], atol=0.02)
    assert result.n_paths >= 4096


@pytest.mark.parametrize("name", ["wta_silent", "wta_wrong_side"])
def test_two_stable_states_give_no_confidence(command, name):
    result = predict(case(name))
    winners = result.stable_states_hz.reshape(2, 2, 20).mean(axis=-1).argmax(axis=1)
    assert sorted(winners) == [0, 1]
    assert np.isnan(result.confidence)
    assert result.choice_probability.shape == (2,)
    assert result.choice is None
    assert "protocol" in result.doubts[0]
    _, out, _ = command("predict", CASES / f"{name}.toml", "--json")
    assert '"confidence": null' in out
    assert '"choice_probability": [null, null]' in out
    assert '"trusted": false' in out


@pytest.mark.parametrize(
    ("name", "words"), [("regular_protocol", "fire in step"), ("own_noise", "noise that the network makes")]
)
@pytest.mark.slow
def test_what_the_theory_gets_wrong_is_not_trusted(command, name, words):
    _, out, _ = command("predict", CASES / f"{name}.toml", "--theory", "response")
    assert out.startswith("Not trusted: ")
    assert words in out


@pytest.mark.slow
def test_the_default_is_right_on_regular_neurons_under_a_protocol():
    result = validate(case("regular_protocol"))
    assert (result.predicted.theory, result.predicted.trusted, result.verdict) == ("density", True, "pass")


@pytest.mark.slow
def test_a_summed_count_with_twice_the_variance_fails():
    result = validate(case("inhibition"), "classic")
    assert result.verdict == result.checks["population_variance"].verdict == "fail"
    assert result.predicted.population_variance[0] == pytest.approx(472, rel=0.01)
    assert not result.predicted.trusted


def with_the_same_rate(std):
    rate = moment_activation(1, 2).rate
    return brentq(lambda mean: moment_activation(mean, std).rate - rate, -2, 2)


@pytest.mark.parametrize(
    ("wrong", "check", "culprits"),
    [
        ({"mean": [1.16] + [1] * 99}, "worst_rate", "neuron 0"),
        ({"mean": [with_the_same_rate(4)] * 40 + [1] * 60, "std": [4] * 40 + [2] * 60}, "worst_variance", "40 neuron"),
        ({"correlation": 0.005}, "population_variance", "population all"),
    ],
)
def test_an_error_that_averages_hide_fails_and_is_named(make, wrong, check, culprits):
    result = validate(make(100, window_ms=50), predict(make(100, window_ms=50, **wrong)))
    assert result.verdict == result.checks[check].verdict == "fail"
    assert result.checks[check].culprits.startswith(culprits)
    assert any(culprits in note for note in result.warnings)


@pytest.mark.slow
def test_a_large_network_with_weak_correlations_is_decided():
    result = validate(case("brunel500"), "response")
    assert result.verdict == "fail"
    assert result.checks["correlation"].measure == "population_error"
    assert result.checks["correlation"].verdict == "pass"
    assert not result.predicted.trusted


def test_a_network_that_hardly_fires_is_given_up_at_once(capsys):
    result = validate(case("never_quiet"), progress=True)
    said = capsys.readouterr().err
    places = [said.index(words) for words in ("can hardly pass", "simulating from 320 to", "estimated cost")]
    assert places == sorted(places)
    assert result.verdict == "inconclusive"
    assert result.measured.run.duration_s == 320
    assert "fires too rarely" in result.warnings[-1]


def planned_steps(model):
    plan = Sampler(model, seed=0).plan
    return plan.trials[-1] * Simulator(model.circuit).n_steps(plan.read_ms[-1])


@pytest.mark.parametrize(("name", "words"), [("long_delay", "is 20 seconds"), ("seconds_for_ms", "looks like seconds")])
def test_other_units_are_noted_and_cost_no_more_than_usual(make, name, words):
    assert planned_steps(case(name)) < 1.05 * planned_steps(make([[0, 0], [3, 0]]))
    assert any(words in note for note in predict(case(name)).warnings)


def test_a_plan_that_cannot_pass_says_so_before_it_starts(make, capsys, monkeypatch):
    cues = [Cue(start_ms=0, stop_ms=10_000, mean=np.linspace(0, 0.1, 360)[:, None] * np.ones(2))]
    model = replace(make(2), protocol=Protocol(read_ms=[10_000], cues=cues))

    def stop(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(validator, "predict_quietly", stop)
    with pytest.raises(KeyboardInterrupt):
        validate(model, progress=True)
    assert "This plan cannot pass" in capsys.readouterr().err


@pytest.mark.parametrize("seconds", [30, 50.5, 333])
def test_a_duration_is_the_one_asked_for(make, seconds):
    measured = simulate(make(2), duration_s=seconds)
    assert measured.run.duration_s == seconds
    spikes = measured.rate_hz * seconds
    np.testing.assert_allclose(spikes, spikes.round())


def test_so_is_that_of_a_protocol():
    assert simulate(case("regular_protocol"), duration_s=101 * 0.06).run.trials == 101


def test_unconnected_neurons_are_not_called_connected(make):
    assert "connected" not in " ".join(predict(make(2, 5, 0.5, correlation=0.1)).warnings)
    assert predict(make(2, 5, 0.5)).trusted


def test_strong_random_connections_are_not_called_far_from_random(make):
    shape = {"excitatory_mv": 0.405, "inhibitory_mv": -4.5, "connection_probability": 80 / 1200}
    weights = sparse_ei_weights(n_neurons=1200, seed=1, **shape)
    cuba = make(weights, 0, 0, tau_ms=10, window_ms=100, v_rest_mv=-49, v_threshold_mv=-50, v_reset_mv=-60)
    result = predict(replace(cuba, measured_neurons=range(20)), recurrent_noise="rate")
    assert any("outside measure.neurons" in doubt for doubt in result.doubts)
    assert "far from random" not in " ".join(result.warnings)


def test_a_network_without_drive_says_that_it_is_silent(make):
    (doubt,) = predict(make([[0, 1], [1, 0]], 0, 0)).doubts
    assert "silent" in doubt
    assert "--start-rate-hz" in doubt
