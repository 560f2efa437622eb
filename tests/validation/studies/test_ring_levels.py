"""`study noise`, `correlations` and `heterogeneity` at their smallest, with their points run in this process."""

from dataclasses import replace

import numpy as np
import pytest

from spikemoments.mnn.rings import reservoir
from spikemoments.sim import InputError
from spikemoments.validation import load_result, save_result
from spikemoments.validation.progress import Progress
from spikemoments.validation.studies import points
from spikemoments.validation.studies.rings import level_point as ring_point
from spikemoments.validation.studies.rings import levels as ring_levels
from spikemoments.validation.studies.rings.levels import DESIGNS
from spikemoments.validation.studies.settings import Settings
from spikemoments.validation.sweeps.store import Outcome

SETTINGS = Settings(seed=900, full=False, workers=1, progress=Progress(False))


def run_with(monkeypatch, design, outcome_of):
    monkeypatch.setattr(points, "outcomes_of", lambda _, __, chosen, ___: [outcome_of(**one) for one in chosen])
    return ring_levels.run(design, SETTINGS)


@pytest.mark.slow
def test_noise_costs_accuracy_in_the_theory_and_in_spikes(monkeypatch, tmp_path):
    monkeypatch.setattr(ring_point, "N_ANGLES", 2)
    design = DESIGNS["noise"]._replace(levels=(1.5, 6.0), n_seeds=2, paths=48, trials=32)
    study = run_with(monkeypatch, design, lambda **one: Outcome(design.point(**one)))
    for side in ring_levels.SIDES:
        found = study.findings[side]
        assert found["accuracy"]["change"]["value"] < -0.15
        assert all(mean["value"] > 0.65 for mean in found["wander_within"]["means"])
        assert all(abs(mean["value"] - 0.5) < 0.08 for mean in found["shuffled_matched"]["means"])
        assert all(mean["value"] == 0.5 for mean in found["clock_within"]["means"])
    assert "<img" in save_result(study, tmp_path).read_text()
    assert load_result(tmp_path).findings["levels"] == (1.5, 6.0)


def test_changes_confirmations_and_failed_points(monkeypatch, tmp_path):
    def outcome_of(seed, correlation, **_):
        if (seed, correlation) == (902, 0.6):
            return Outcome({}, "out of memory")
        # Rings differ by far more than the effect, which only a paired comparison finds.
        scores = dict.fromkeys(ring_levels.SCORES, 0.5 + 0.1 * (seed - 900))
        spikes = scores | {"wander_matched": scores["wander_matched"] + correlation / 10}
        sides = {"theory": scores | {"shuffled_matched": scores["accuracy"] - 0.2}, "spikes": spikes}
        return Outcome({f"{side}_{name}": one[name] for side, one in sides.items() for name in one})

    study = run_with(monkeypatch, DESIGNS["correlations"]._replace(n_seeds=3), outcome_of)
    found = study.findings
    assert found["spikes"]["wander_matched"]["change"]["direction"] == "rises"
    assert found["spikes"]["accuracy"]["change"]["direction"] == "no change"
    assert [one["verdict"] for one in found["confirmations"]] == ["pass", "pass", "fail"]
    assert {one["control"]["verdict"] for one in found["confirmations"]} == {"fail"}
    report = save_result(study, tmp_path).read_text()
    assert "metacognition changes for: wander" in report
    assert "out of memory" in report


def test_a_change_needs_its_whole_interval():
    intervals = (0.03, 0.1), (-0.1, -0.03), (-0.01, 0.015), (0.01, 0.05), (np.nan, np.nan)
    assert list(map(ring_levels.direction, intervals)) == ["rises", "falls", "no change", "undecided", "undecided"]


def test_matched_measures_ignore_the_size_of_the_errors():
    rng = np.random.default_rng(0)
    cue, walk, sd = rng.uniform(0, 6, 4), rng.normal(size=(4, 200, 10)).cumsum(axis=-1), rng.random((4, 3))
    small, large = (
        ring_point.score_readouts(reservoir.on_circle(cue[:, None, None] + step * walk), cue, sd, 1 + sd, 0)
        for step in (0.08, 0.2)
    )
    assert small["accuracy"] > large["accuracy"] + 0.3
    assert small["wander_auroc2"] > large["wander_auroc2"] + 0.05
    assert small["wander_matched"] == pytest.approx(large["wander_matched"], abs=1e-3)
    assert small["wander_within"] == pytest.approx(large["wander_within"], abs=1e-3)


def test_heterogeneous_neurons_are_retrained_on_the_same_random_weights():
    recipe = reservoir.RECIPES["holding"]
    uniform, mixed = (reservoir.train(replace(recipe, heterogeneity=share), 900, 60) for share in (0, 0.5))
    np.testing.assert_array_equal(uniform.random, mixed.random)
    assert np.ptp(mixed.model.neuron.v_threshold_mv) > 15
    for ring, fits in ((mixed, True), (uniform, False)):
        target = recipe.radius * reservoir.on_circle(np.array([1.0]))
        rates = reservoir._clamped(mixed.model, ring.random, target @ ring.feedback.T)[0]
        assert np.allclose(rates @ ring.readout.T, target, atol=0.01) == fits


@pytest.mark.parametrize(
    ("study", "settings"),
    [
        ("noise", {"std": 0}),
        ("noise", {"trials": 1}),
        ("correlations", {"correlation": -0.5}),
        ("correlations", {"paths": 10**6}),
        ("heterogeneity", {"heterogeneity": 1}),
        ("heterogeneity", {"n_neurons": 2.5}),
    ],
)
def test_a_point_checks_its_fields(study, settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        DESIGNS[study].point(**settings)


@pytest.mark.parametrize("study", DESIGNS)
def test_the_default_points_are_among_the_full_ones(study):
    assert all(one in DESIGNS[study].points(0, True) for one in DESIGNS[study].points(0, False))
