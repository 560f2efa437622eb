"""Projections with `connections` or a matrix of delays, and neurons whose voltage runs on while they are refractory."""

import numpy as np
import pytest
from scipy import sparse

import spikemoments as sm

COUNTS, DELAYS = np.array([[0, 2, 1], [1, 0, 0]]), np.array([[0, 1.5, 0], [4.0, 0, 0]])


def model_with(**projection):
    return sm.Model(
        populations={"A": sm.Population(size=3), "B": sm.Population(size=2)},
        projections=[sm.Projection(source="A", target="B", **projection)],
        input=sm.Input(mean=1.0, std=2.0),
    )


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_one_weight_scales_the_connections_and_each_keeps_its_delay(form, tmp_path):
    sm.save_model(model_with(weight_mv=1, connections=form(COUNTS), delay_ms=form(DELAYS)), tmp_path / "net.toml")
    model = sm.load_model(tmp_path / "net.toml").with_values({"projections.0.weight_mv": -0.5})
    listed = model.circuit.pathways[0].spread
    assert np.transpose(listed).tolist() == [[3, 1, -1, 1.5], [3, 2, -0.5, 0], [4, 0, -0.5, 4]]
    assert model.ensemble.links[0].delays_ms.mean() == pytest.approx(5.5 / 3)
    assert sm.predict(model).rate_hz[3] < sm.predict(model).rate_hz[4] < sm.predict(model).rate_hz[0]


@pytest.mark.parametrize(
    ("projection", "cause"),
    [
        ({"weight_mv": 1, "connections": COUNTS, "probability": 1}, "one rule"),
        ({"weight_mv": COUNTS, "connections": COUNTS}, "already says who is connected"),
        ({"weight_mv": 1, "connections": -COUNTS}, "0 or more"),
        ({"weight_mv": 1, "connections": COUNTS.T}, r"connections has shape \(3, 2\)"),
        ({"weight_mv": 1, "probability": 1, "delay_ms": DELAYS}, "needs weights or connections of that shape"),
        ({"weight_mv": COUNTS, "delay_ms": -DELAYS}, "delay_ms is -4"),
    ],
)
def test_a_contradiction_is_refused(projection, cause):
    with pytest.raises(sm.InputError, match=cause):
        model_with(**projection)


@pytest.mark.slow
@pytest.mark.parametrize(("mean", "interval_ms"), [(2.0, 20 * np.log(2)), (9.0, 5.0)])
def test_a_voltage_that_runs_on_fires_at_its_crossing_or_when_it_may(mean, interval_ms):
    populations = {
        "runs": sm.Population(size=40, neuron={"runs_while_refractory": True}),
        "held": sm.Population(size=40),
    }
    model = sm.Model(populations=populations, input=sm.Input(mean=mean, std=0.05))
    held_ms = 5 + 20 * np.log(mean / (mean - 1))
    for found in (sm.simulate(model, duration_s=20), sm.predict(model)):
        rates_hz = [one.rate_hz for one in found.populations.values()]
        assert rates_hz == pytest.approx([1000 / interval_ms, 1000 / held_ms], rel=0.01)
    with pytest.raises(sm.InputError, match="runs on while the neuron is refractory; replay can"):
        sm.predict(model, "response")
