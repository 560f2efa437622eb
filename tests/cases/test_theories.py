"""Models on which a theory easily goes wrong. The right answers are Brian2's."""

import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import structured_networks

import spikemoments as sm
from spikemoments.mnn.prediction import predict_quietly
from spikemoments.mnn.registry import theory_for
from spikemoments.mnn.results.doubts import TOLERANCES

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


def statistics(found):
    return [found[key] for key in ("rate_hz", "cv", "fano_factor", "population_fano_factor")]


@pytest.mark.parametrize("theory", ["response", "classic", "mean-field"])
@pytest.mark.parametrize("tau_ms", [0, 4])
def test_a_private_source_and_a_drive_of_the_same_process_agree(theory, tau_ms):
    source = replace(case("source_private"), receptors={"s": sm.Receptor(tau_ms=tau_ms)})
    source = source.with_values({"projections.0.receptor": "s"})
    events = sm.Poisson(rate_hz=30, weight_mv=4.9, receptor="s")
    drive = replace(source, sources={}, projections=(), input=replace(source.input, poisson=[events]))
    first, second = (sm.predict(model, theory).populations["E"] for model in (source, drive))
    np.testing.assert_allclose(first.rate_hz, second.rate_hz, rtol=1e-6)
    np.testing.assert_allclose(first.fano_factor, second.fano_factor, rtol=1e-6)
    np.testing.assert_allclose(first.cv, second.cv, rtol=0.04)
    assert "fano_factor" in first.doubted or tau_ms


def test_trains_that_are_shared_stay_sources_beside_private_ones():
    weights = np.hstack([0.5 * np.eye(4), np.full((4, 1), 0.5)])
    model = sm.Model(
        populations={"E": sm.Population(size=4)},
        sources={"X": sm.Source(size=5, rate_hz=400)},
        projections=[sm.Projection(source="X", target="E", weight_mv=weights)],
        input=sm.Input(mean=0.7, std=0.5),
    )
    shared = model.with_values({"projections.0.weight_mv": weights * (np.arange(5) == 4)})
    found, expected = (
        sm.predict(model),
        sm.predict(shared.with_values({"input.poisson": [{"rate_hz": 400, "weight_mv": 0.5}]})),
    )
    assert found.model is model
    assert found.correlation[0, 1] > 0.05
    np.testing.assert_allclose(found.count_covariance, expected.count_covariance, rtol=1e-6)


def test_replay_gives_a_private_source_the_statistics_of_its_spikes():
    found = sm.predict(case("source_private"), "replay").populations["E"]
    assert [found.rate_hz, found.fano_factor] == pytest.approx([9.95, 0.489], rel=0.02)


@pytest.mark.parametrize(("name", "cv"), [("cv_slow_drive", 0.683), ("filtered_cv", 0.644)])
def test_the_cv_is_right_under_filtered_input_or_is_not_given(name, cv):
    found = {
        theory: next(iter(sm.predict(case(name), theory).populations.values()))
        for theory in ("response", "classic", "mean-field")
    }
    assert found["response"].cv == pytest.approx(cv, rel=0.03)
    assert "cv" not in found["response"].doubted
    assert np.isnan(found["classic"].cv)
    assert "cv" in found["mean-field"].doubted


@pytest.mark.slow
def test_validate_fails_a_wrong_cv_alone():
    right = sm.predict(model := case("cv_slow_drive"))
    assert sm.validate(model, right, duration_s=320).checks["cv"].verdict == "pass"
    checks = sm.validate(model, replace(right, population_cv=np.array([0.525])), duration_s=320).checks
    assert [name for name, check in checks.items() if check.verdict == "fail"] == ["cv"]


@pytest.mark.parametrize(("name", "fano"), [("replay_adapt", 0.0455), ("replay_adapt_long_window", 0.070)])
def test_replay_is_right_in_long_windows(name, fano):
    found = sm.predict(case(name)).populations["E"]
    assert [found.fano_factor, found.population_fano_factor] == pytest.approx([fano, fano], rel=0.05)


@pytest.mark.parametrize("theory", ["mean-field", "replay"])
def test_very_regular_neurons_have_their_fano_factor(theory):
    assert sm.predict(case("mf_veryregular"), theory).populations["E"].fano_factor == pytest.approx(0.0134, rel=0.03)


def test_mean_field_doubts_the_cv_of_regular_neurons_that_hear_each_other_and_trusts_their_rate():
    found = sm.predict(case("brunel_alpha"), "mean-field").populations["E"]
    assert found.rate_hz == pytest.approx(28.86, rel=0.01)
    assert {"cv", "fano_factor"} <= set(found.doubted)
    assert "rate_hz" not in found.doubted


@pytest.mark.slow
def test_the_default_is_right_and_trusted_on_brunels_network_with_alpha_currents():
    for found in sm.predict(case("brunel_alpha")).populations.values():
        assert statistics(found)[:3] == pytest.approx([28.86, 0.189, 0.049], rel=0.04)
        assert not {"rate_hz", "cv", "fano_factor"} & set(found.doubted)


def test_replay_finds_the_state_that_ignites():
    result = sm.predict(case("replay_ignites"), "replay")
    (doubt,) = (one for one in result.doubts if one.code == "several_states")
    assert doubt.value == pytest.approx(131, rel=0.03)
    assert {"rate_hz", "cv", "fano_factor"} <= set(result.populations["E"].doubted)


def test_replay_finds_no_other_state_where_excitation_is_weak():
    assert sm.predict(
        case("replay_ignites").with_values({"projections.0.weight_mv": 0.1, "input.mean": 0.8}), "replay"
    ).trusted


@pytest.mark.slow
def test_replay_goes_on_until_the_summed_count_in_the_models_own_window_can_be_trusted():
    """Twelve generations leave this statistic too noisy at nearly half of the seeds."""
    model = case("replay_ignites").with_values({"projections.0.weight_mv": 0.1, "input.mean": 0.8})
    assert sum(sm.predict(model, "replay", seed=seed).trusted for seed in range(1, 11)) >= 9


def test_a_small_target_is_doubted_and_its_source_is_not():
    result = sm.predict(case("small_target"))
    assert {"rate_hz", "population_fano_factor"} <= set(result.populations["B"].doubted)
    assert (result.populations["A"].doubted, result.trusted) == ([], False)


@pytest.mark.parametrize("name", ["cuba1000", "nnmt_example", "brunel_alpha", "brunel_hakim", "two_rates"])
def test_a_network_that_makes_its_own_noise_gets_replay_unless_pairs_are_asked_for(name):
    assert theory_for(model := case(name)).name == "replay"
    assert theory_for(replace(model, measured_neurons=[0, 1])).name == "response"
    assert theory_for(model, needs_neurons=True).name == theory_for(model, recurrent_noise="rate").name == "response"


def test_a_large_network_under_strong_noise_from_outside_keeps_response():
    assert theory_for(case("cuba1000").with_values({"input.std": 6.0})).name == "response"


@pytest.mark.slow
@pytest.mark.parametrize("theory", [None, "mean-field", "response"])
def test_an_unstable_state_comes_with_its_frequency(theory):
    """The spikes oscillate at 140 Hz. A linear theory has the frequency at the onset, which is higher."""
    result = predict_quietly(case("brunel_hakim"), theory)
    assert result.status == "unstable"
    assert result.oscillation_hz == pytest.approx(140, rel=0.25)


@pytest.mark.slow
def test_replay_predicts_the_rates_that_mean_field_was_tuned_to_miss():
    found = sm.predict(case("two_rates")).populations
    assert [found["E"].rate_hz, found["I"].rate_hz] == pytest.approx([3.40, 13.91], rel=TOLERANCES["rate_hz"])


@pytest.mark.slow
def test_replay_keeps_the_balance_of_each_neurons_own_synapses():
    result = sm.predict(structured_networks.balanced(1))
    expected = {"E": (7.98, 3.23, 0.963, 0.919), "I": (7.95, 3.36, 0.964, 0.923)}
    for name, values in expected.items():
        limits = {"rate_hz": 0.03, "rate_sd_hz": 0.05, "cv": 0.05, "fano_factor": 0.08}
        for (key, limit), value in zip(limits.items(), values, strict=True):
            assert result.populations[name][key] == pytest.approx(value, rel=limit)
            assert key not in result.populations[name].doubted
    assert result.rate_hz.shape == (4000,)


@pytest.mark.slow
def test_clusters_that_switch_are_doubted():
    result = predict_quietly(structured_networks.clusters(1))
    assert any("switch between states" in doubt for doubt in result.doubts)
    assert "rate_hz" in result.populations["E"].doubted


@pytest.mark.slow
def test_a_given_wiring_may_have_jumps_drives_spread_delays_and_adaptation():
    hubs = structured_networks.hubs(2, n=1000)
    model = hubs.with_values(
        {f"projections.{k}.weight_mv": share * hubs.projections[k].weight for k, share in enumerate([0.4, 0.5])}
        | {
            "receptors.e.tau_ms": 0,
            "projections.0.delay_sd_ms": 0.5,
            "projections.1.delay_sd_ms": 0.5,
            "input.mean": 0.9,
        }
        | {"neuron.c_m_pf": 200, "neuron.b_pa": 20, "neuron.tau_w_ms": 100}
        | {"input.poisson": [{"rate_hz": 1000, "weight_mv": 0.5}]}
    )
    result = sm.validate(model, duration_s=40)
    assert result.explained_rates > 0.9
    assert {result.checks[name].verdict for name in ("rate", "rate_sd", "cv", "fano_factor")} == {"pass"}
