"""Sensitivities and fits, against closed forms and against spikes."""

import json

import numpy as np
import pytest

import spikemoments as sm

DRIVES = [f"populations.{name}.input.poisson.0.rate_hz" for name in "EI"]
RATES = [f"populations.{name}.rate_hz" for name in "EI"]
FIT = 'model = "net.toml"\n[vary]\ninput.mean = [0.2, 2]\n[targets]\nrate_hz = 10\n'


@pytest.fixture
def neuron():
    return sm.Model(populations={"E": sm.Population(size=2)}, input=sm.Input(mean=1.0, std=2.0))


def test_the_derivative_of_a_rate_is_the_neurons_gain(neuron):
    found = sm.sensitivity(neuron, ["input.mean", "populations.E.neuron.t_ref_ms"])
    exact = sm.moment_activation(1.0, 2.0)
    assert list(found.derivatives["rate_hz"].values()) == pytest.approx(
        [1000 * exact.gain, -1000 * exact.rate**2], rel=1e-3
    )
    assert found.elasticities["rate_hz"]["input.mean"] == pytest.approx(exact.gain / exact.rate, rel=1e-3)
    assert found.summary().loc[("rate_hz", "input.mean"), "trusted"]


def test_a_key_at_the_end_of_its_range_is_moved_to_one_side(neuron):
    found = sm.sensitivity(neuron.with_values({"neuron.t_ref_ms": 0}), "neuron.t_ref_ms")
    assert found.derivatives["rate_hz"]["neuron.t_ref_ms"] == pytest.approx(
        -(found.measures["rate_hz"] ** 2) / 1000, rel=1e-2
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_fit_recovers_the_parameters_that_made_its_targets(neuron, seed):
    rng = np.random.default_rng(seed)
    true = {"input.mean": rng.uniform(0.6, 1.3), "input.std": rng.uniform(1, 3)}
    made = sm.predict(neuron.with_values(true))
    targets = {"rate_hz": made.rate_hz[0], "count_variance": made.count_variance[0]}
    found = sm.fit(neuron, {"input.mean": (0, 2), "input.std": (0.5, 4)}, targets, tolerance=1e-3)
    assert (found.reached, found.trusted, found.undetermined) == (True, True, ())
    assert found.values == pytest.approx(true, rel=0.01)
    assert found.model == neuron.with_values(found.values)


def test_a_fit_starts_from_silence(neuron):
    silent = neuron.with_values({"input.mean": -2, "input.std": 0.5})
    assert sm.fit(silent, {"input.mean": (-3, 3)}, {"rate_hz": 20}).predicted["rate_hz"] == pytest.approx(20, rel=0.01)


def test_a_fit_says_what_it_cannot_reach_and_what_is_left_open(neuron):
    short = sm.fit(neuron, {"input.mean": (0, 1)}, {"rate_hz": 100})
    assert (short.reached, short.values) == (False, {"input.mean": 1})
    assert "Widen the bounds of input.mean" in short.warnings[0]
    open_ended = sm.fit(neuron, {"input.mean": (0, 2), "input.std": (1, 3)}, {"rate_hz": 12})
    assert (open_ended.reached, open_ended.undetermined) == (True, ("input.mean", "input.std"))


def test_the_commands_write_a_model_and_results_that_open_again(command, neuron, tmp_path):
    sm.save_model(neuron, tmp_path / "net.toml")
    for rate_hz, status in ((10, 0), (20, 0), (150, 1)):
        (tmp_path / "fit.toml").write_text(FIT.replace("= 10", f"= {rate_hz}"))
        assert command("fit", "fit.toml", "--out", "out")[0] == status
        fitted = sm.predict(sm.load_model(tmp_path / "out/model.toml")).mean_rate_hz
        assert (fitted == pytest.approx(rate_hz, rel=0.01)) == sm.load_result(tmp_path / "out").reached == (not status)
    sm.save_model(neuron, tmp_path / "out/model.toml")
    assert "holds another model" in command("fit", "fit.toml", "--out", "out")[2]
    status, output, _ = command("sensitivity", "net.toml", "input.std", "--out", "slopes", "--json")
    assert json.loads(output)["derivatives"] == sm.load_result(tmp_path / "slopes").derivatives


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("input.mean", "input.meen", "did you mean input.mean"),
        ("[0.2, 2]", "[2, 0.2]", "the lower one must come first"),
        ("[0.2, 2]", "1", "must be two numbers"),
        ("input.mean = [0.2", "input.std = [-1", "with input.std at its bound -1"),
        ("input.mean", "populations.E.size", "whole numbers"),
        ("rate_hz", "rates", "unknown measure rates"),
        ("[targets]", "[target]", "did you mean targets"),
        ("= 10", '= "10"', "must hold real numbers"),
    ],
)
def test_a_bad_fit_file_exits_2_and_leaves_nothing(command, neuron, tmp_path, old, new, cause):
    sm.save_model(neuron, tmp_path / "net.toml")
    (tmp_path / "fit.toml").write_text(FIT.replace(old, new))
    status, output, errors = command("fit", "fit.toml", "--out", "out")
    assert (status, output, (tmp_path / "out").exists()) == (2, "", False)
    assert cause in errors


@pytest.mark.slow
def test_a_fit_to_two_rates_holds_on_spikes_where_the_mean_field_fit_does_not(root):
    model = sm.load_model(root / "examples/two_rates.toml")
    aims = dict(zip(DRIVES, [(4000, 16000), (6000, 24000)], strict=True)), dict(zip(RATES, [5, 15], strict=True))
    found, control = (sm.fit(model, *aims, theory=theory, check=True) for theory in (None, "mean-field"))
    assert (found.theory, found.reached, found.trusted, found.confirmed) == ("replay", True, True, True)
    assert list(found.measured.values()) == pytest.approx([5, 15], rel=0.05)
    assert found.n_predictions["replay"] <= 8
    assert (control.reached, control.confirmed) == (True, False)
    slopes = sm.sensitivity(found.model, [DRIVES[0], "projections.1.weight_mv"])
    for key, step in slopes.steps.items():
        below, above = (
            sm.simulate(found.model.with_values({key: slopes.values[key] + side * step}), duration_s=20)
            for side in (-1, 1)
        )
        for name, measure in zip("EI", RATES, strict=True):
            measured = (above.populations[name].rate_hz - below.populations[name].rate_hz) / (2 * step)
            assert slopes.derivatives[measure][key] == pytest.approx(measured, rel=0.15)
