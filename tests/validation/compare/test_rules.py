from dataclasses import fields

import numpy as np
import pytest

from spikemoments.sim import Model, load_model
from spikemoments.sim.model import LinearReadout
from spikemoments.validation import Tolerances, simulate, validate
from spikemoments.validation.compare.rules import NEURON_RULES, POPULATION_RULES
from spikemoments.validation.statistics.sample import CountSample
from spikemoments.validation.studies.decoding.findings import TOLERANCE_OF


def test_every_tolerance_limits_one_measure():
    used = [
        [criterion.tolerance for rule in rules.values() for criterion in rule.criteria.values()]
        for rules in (NEURON_RULES, POPULATION_RULES)
    ]
    assert all(len(set(own)) == len(own) for own in used)
    assert {*used[0], *used[1], *TOLERANCE_OF.values()} == {item.name for item in fields(Tolerances)}


def test_what_does_not_apply_is_none_and_other_names_are_refused(root):
    measured = simulate(load_model(root / "examples/pair.toml"), duration_s=1, workers=1)
    assert measured.angle_sd_rad_ci is None
    assert "rate_hz_se" in dir(measured)
    with pytest.raises(AttributeError, match="rate_hertz"):
        _ = measured.rate_hertz


def test_a_readouts_bias_counts_in_choices_and_angles():
    sample = CountSample(np.array([[[2, 1]], [[3, 1]], [[5, 1]], [[2, 1]]]), 100)
    chosen = sample.choice_probability(LinearReadout("choice", np.eye(2), np.array([0, 2.0]))).value
    assert chosen.tolist() == [0.375, 0.625]
    assert sample.angle(LinearReadout("angle", np.eye(2), np.array([0, -1.0]))).value == 0


def test_a_prediction_that_ignores_the_bias_fails(root, monkeypatch):
    model = load_model(root / "examples/decision.toml")
    unbiased = validate(model, duration_s=320, workers=1)
    biased = model.linear_readout._replace(offset=np.array([0, 1e3]))
    monkeypatch.setattr(Model, "linear_readout", property(lambda _: biased))
    result = validate(model, unbiased.predicted, duration_s=320, workers=1)
    assert result.measured.choice_probability.tolist() == [0, 1]
    assert result.checks["choice"].verdict == "fail"
