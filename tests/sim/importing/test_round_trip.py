"""A model that is exported to Brian2 and imported again is the same circuit."""

from dataclasses import replace

import numpy as np
import pytest
from random_models import network

import spikemoments as sm

RECEPTORS = {
    "ampa": sm.Receptor(tau_ms=3),
    "alpha": sm.Receptor(tau_ms=2, rise_ms=2),
    "gaba": sm.Receptor(tau_ms=8, rise_ms=1, reversal_mv=-75),
    "nmda": sm.Receptor(tau_ms=80, rise_ms=2, reversal_mv=0, saturation_per_ms=0.4, magnesium_mm=1.2),
}


def any_model(seed):
    """Each part that a model can have comes with some chance."""
    rng = np.random.default_rng(seed)

    def maybe(chance=0.4, **values):
        return values if rng.random() < chance else {}

    def population():
        size = int(rng.choice([6, 9, 55]))
        neuron = {"tau_m_ms": rng.uniform(8, 25, size if rng.random() < 0.3 else None), "t_ref_ms": rng.uniform(0, 4)}
        neuron |= maybe(delta_t_mv=2, v_t_mv=-54) | maybe(a_ns=rng.uniform(0, 4), b_pa=30, tau_w_ms=100)
        drive = sm.Poisson(rate_hz=rng.uniform(100, 9000), weight_mv=0.2, receptor=rng.choice([None, "ampa"]))
        given = {"mean": rng.uniform(0, 1, size if rng.random() < 0.3 else None)} | maybe(poisson=[drive])
        given |= maybe(0.7, std=rng.uniform(0.5, 2)) | maybe(0.2, noise_tau_ms=4) | maybe(0.3, correlation=0.3)
        return sm.Population(size=size, neuron=neuron | maybe(0.3, runs_while_refractory=True), input=given)

    def projection(source):
        receptor = rng.choice([None, *RECEPTORS])
        weight = {"weight_ns": rng.uniform(0.1, 2)} if receptor in ("gaba", "nmda") else {"weight_mv": rng.normal()}
        rule = [{"probability": 1}, {"probability": 0.4}, {"in_degree": 3, "multapses": True}][rng.integers(3)]
        more = maybe(weight_sd=0.2) | maybe(0.6, delay_ms=rng.uniform(0.5, 3)) | maybe(autapses=True)
        more |= {} if receptor is None else maybe(0.3, delay_sd_ms=0.5)
        plastic = {"u": rng.uniform(0.1, 0.9), "tau_rec_ms": rng.choice([0, 300]), "tau_facil_ms": 150}
        more |= {} if receptor == "nmda" else maybe(short_term=plastic | maybe(tau_rec_ms=200, tau_facil_ms=0))
        target = [["E"], ["I"], ["E", "I"]][rng.integers(3)]
        return sm.Projection(source=source, target=target, receptor=receptor, **weight, **rule, **more)

    return sm.Model(
        neuron=sm.LIF(v_rest_mv=-65, v_threshold_mv=-45, v_reset_mv=-60, c_m_pf=rng.uniform(100, 300)),
        populations={"I": population(), "E": population()},
        sources={"outside": sm.Source(size=4, rate_hz=rng.uniform(1, 50, 4))},
        receptors=RECEPTORS,
        projections=[projection(source) for source in ("E", "I", "outside", rng.choice(["E", "I"]))],
        seed=seed,
        **maybe(start_rate_hz=12.0),
    )


def assert_the_same(first, second):
    assert first.keys() == second.keys()
    for key, values in first.items():
        np.testing.assert_allclose(second[key], values, rtol=1e-8, atol=1e-9, err_msg=str(key))


@pytest.mark.filterwarnings("ignore:defaultclock")
@pytest.mark.parametrize("seed", [0, 1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 40))])
def test_a_random_model_comes_back_as_the_same_circuit(b2, numbers_of, seed):
    model = any_model(seed) if seed % 5 != 4 else network(np.random.default_rng(seed), 1.0)
    back = sm.from_brian2(sm.to_brian2(model), check=False)
    assert_the_same(numbers_of(model), numbers_of(back))
    assert list(back.populations)[0].startswith(list(model.populations)[0]) or seed % 5 == 4  # noqa: RUF015


@pytest.mark.filterwarnings("ignore:defaultclock")
def test_the_comparison_sees_a_delay_that_is_a_step_too_long(numbers_of):
    model = any_model(0)
    first, *others = model.projections
    later = replace(model, projections=[replace(first, delay_ms=first.delay_ms + 0.1), *others])
    with pytest.raises(AssertionError):
        assert_the_same(numbers_of(model), numbers_of(later))


CUES = {
    "a step": sm.Cue(start_ms=20, stop_ms=70, mean=[[0.4, 0.1, 0.3]]),
    "a sine": sm.Cue(start_ms=10, stop_ms=90, mean=0.5, course={"sine_hz": 40}),
    "a ramp": sm.Cue(start_ms=10, stop_ms=60, source="outside", rate_hz=30, course="ramp"),
    "noisy events": sm.Cue(
        start_ms=20, stop_ms=80, poisson={"rate_hz": 400, "weight_mv": 0.5}, noise={"sd": 40, "every_ms": 20}
    ),
}


@pytest.mark.parametrize("name", CUES)
def test_a_cue_comes_back(b2, name):
    cue = CUES[name]
    model = sm.Model(
        populations={"E": sm.Population(size=3)},
        sources={"outside": sm.Source(size=2, rate_hz=5)},
        projections=[
            sm.Projection(source=source, target="E", probability=1, weight_mv=1) for source in ("E", "outside")
        ],
        input=sm.Input(mean=1.0),
        protocol=sm.Protocol(read_ms=100, cues=[cue]),
        window_ms=100,
    )
    (back,) = sm.from_brian2(sm.to_brian2(model, burn_in_ms=30), duration_ms=130, check=False).protocol.cues
    edges_ms = np.arange(0, 101, 2.0)
    given, found = (np.outer(one.mean_factors(edges_ms), one.value) for one in (cue, back))
    assert found == pytest.approx(given, abs=0.01 * abs(given).max())
    assert (back.value_key, back.noise, back.source) == (cue.value_key, cue.noise, cue.source)
