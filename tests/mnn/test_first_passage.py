"""Reaction times from sampled paths, against what is known of random walks."""

import numpy as np
import pytest

import spikemoments as sm
from spikemoments.mnn.results.first_passage import first_passage
from spikemoments.sim.decisions import decision_statistics
from spikemoments.sim.model.readout import Bound, LinearReadout


@pytest.mark.parametrize(("step_ms", "level"), [(0.5, 8.0), (4.0, 8.0), (1.0, 7.2)])
def test_the_gamblers_ruin_at_any_step(step_ms, level):
    """Two Poisson trains take turns to move a lead by 1, so a level of 7.2 is reached at 8."""
    up, down, rng = 0.42, 0.38, np.random.default_rng(0)
    edges_ms = np.arange(0, 700 + step_ms, step_ms)
    lead = rng.normal((up - down) * step_ms, np.sqrt((up + down) * step_ms), (len(edges_ms) - 1, 4000)).astype("f")
    noise = np.full_like(lead, (up + down) * step_ms)
    bound = Bound(level, None, 0.0, 700.0, np.zeros(2))
    readout = LinearReadout("choice", np.array([[1.0, -1], [-1, 1]]), np.zeros(2), bound)
    times_ms = first_passage(np.stack([lead, -lead, noise, noise], axis=1), edges_ms, readout, rng)
    found, chance = decision_statistics(times_ms[:, None], bound), 1 / (1 + (down / up) ** 8)
    assert found["probability"][0, 0] == pytest.approx(chance, abs=0.025)
    assert np.nanmean(times_ms) == pytest.approx(8 * (2 * chance - 1) / (up - down), rel=0.04)


@pytest.mark.parametrize(
    ("values", "code"),
    [({"readout.bound": 0.2}, "low_bound"), ({"readout.bound": 0.5, "input.mean": 3}, "early_decision")],
)
def test_a_decision_that_takes_few_spikes_or_little_time_is_doubted(root, values, code):
    model = sm.load_model(root / "examples/bound.toml").with_values(values | {"protocol.read_ms": [100]})
    assert code in [doubt.code for doubt in sm.predict(model, "response").doubts]
