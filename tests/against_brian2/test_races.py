"""Networks that commit to a choice."""

from dataclasses import replace

import numpy as np
import pytest

from spikemoments.mnn import predict
from spikemoments.mnn.response.in_time import course as time_course
from spikemoments.sim import Input, Projection, Source
from spikemoments.validation import simulate
from spikemoments.validation.studies.races import race

TWO = race([0.06], size=15, tau_ms=12, read_ms=300)
SHARED = replace(TWO, input=Input(mean=1.0, std=1.5, correlation=0.1))
CUED_BY_SPIKES = replace(
    TWO,
    input=Input(mean=0.8, std=1.5),
    sources={"left": Source(size=20, rate_hz=52), "right": Source(size=20, rate_hz=48)},
    projections=[
        *TWO.projections,
        Projection(source="left", target="A", receptor="synapse", probability=1, weight_mv=0.2),
        Projection(source="right", target="B", receptor="synapse", probability=1, weight_mv=0.2),
    ],
)
THREE = race([0.12], n_pools=3, size=10, inhibition_mv=-35, excitation_mv=12, read_ms=300)


@pytest.mark.slow
@pytest.mark.parametrize("model", [TWO, THREE, SHARED, CUED_BY_SPIKES], ids=["two", "three", "shared noise", "sources"])
def test_choices_are_those_of_brian2_and_the_linearised_ones_are_not(model, monkeypatch):
    measured = simulate(model, duration_s=6144 * 0.3, seed=5)
    for sampled in (predict(model), predict(model, "response")):
        np.testing.assert_allclose(sampled.choice_probability, measured.choice_probability, atol=0.04)
        np.testing.assert_allclose(sampled.readout_covariance, measured.readout_covariance, rtol=0.2)
    monkeypatch.setattr(time_course, "has_one_state", lambda _: True)
    assert abs(predict(model, "response").choice_probability - measured.choice_probability).max() > 0.1


def test_a_race_without_a_favourite_is_even_and_the_same_each_time():
    first, second = (predict(race([0.0], size=4, read_ms=200)) for _ in range(2))
    assert first.status == "ok"
    np.testing.assert_allclose(first.choice_probability, 0.5, atol=0.01)
    np.testing.assert_array_equal(first.count_covariance, second.count_covariance)


def test_pools_that_only_just_compete_are_not_sampled():
    assert predict(race([0.05], inhibition_mv=-12, read_ms=200), "response").n_paths == 0
