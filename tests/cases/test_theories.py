"""Models on which a population theory easily goes wrong. The right answers are Brian2's."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import spikemoments as sm

CASES = Path(__file__).with_name("theories")


def case(name):
    return sm.load_model(CASES / f"{name}.toml")


def test_mean_field_does_not_take_two_levels_of_input_for_a_gaussian():
    assert sm.predict(case("mf_two_levels"), "mean-field").mean_rate_hz == pytest.approx(4.15, rel=0.01)


@pytest.mark.parametrize("draw", ["normal", "exponential", "uniform"])
def test_mean_field_gives_unconnected_neurons_their_own_rates(draw):
    means = 0.5 + 0.3 * getattr(np.random.default_rng(0), draw)(size=200)
    model = case("mf_two_levels").with_values({"input.mean": means})
    found, each_hz = sm.predict(model, "mean-field").populations["E"], 1000 * sm.moment_activation(means, 1.0).rate
    assert found.rate_hz == pytest.approx(each_hz.mean(), rel=0.01)
    assert found.rate_sd_hz == pytest.approx(each_hz.std(), rel=0.02)
    np.testing.assert_allclose(found.rate_quantiles_hz, np.quantile(each_hz, found.quantile), atol=0.03 * each_hz.max())


def test_a_population_theory_has_the_note_on_the_units():
    assert any("looks like seconds" in note for note in sm.predict(case("mf_units"), "mean-field").warnings)


@pytest.mark.slow
def test_replay_takes_a_very_fast_source_in_little_memory():
    model = case("fast_source").with_values({"input.mean": 2})
    tracemalloc.start()
    try:
        found = sm.predict(model, "replay")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert found.mean_rate_hz == pytest.approx(sm.predict(model).mean_rate_hz, rel=0.03)
    assert peak < 1e9


@pytest.mark.slow
def test_two_trials_are_said_not_to_decide():
    result = sm.validate(case("mf_two_levels"), "mean-field", duration_s=10)
    assert "2 trial(s) cannot decide" in " ".join(result.warnings)
    assert "too few spikes to tell" in repr(result)
