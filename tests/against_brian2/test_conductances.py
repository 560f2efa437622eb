"""Conductances, exponential neurons and adaptation: the fast path at its default step, against finer solutions."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from spikemoments.sim import (
    LIF,
    Input,
    Model,
    Poisson,
    Population,
    Receptor,
    export_brian2,
    load_model,
    load_spikes,
    simulate_spikes,
)

ADAPTING = {"delta_t_mv": 2, "v_t_mv": -50, "v_threshold_mv": -40, "a_ns": 4, "b_pa": 20, "tau_w_ms": 100}
CELL = LIF(c_m_pf=200, v_rest_mv=-60, v_threshold_mv=-50, v_reset_mv=-60)
BOMBARDED = Model(
    neuron=CELL,
    populations={"leaky": Population(size=200), "adex": Population(size=200, neuron=ADAPTING)},
    receptors={"ampa": Receptor(tau_ms=5, reversal_mv=0), "gaba": Receptor(tau_ms=10, rise_ms=1, reversal_mv=-80)},
    input=Input(
        poisson=[
            Poisson(rate_hz=1500, weight_ns=6, receptor="ampa"),
            Poisson(rate_hz=130, weight_ns=67, receptor="gaba"),
        ]
    ),
)
"""As in COBA, the conductances are many times the leak."""


def rates_hz(model, trials):
    counts = np.concatenate([trial.counts(1000) for trial in trials]).mean(axis=0)
    return np.array([counts[neurons].mean() for neurons in model.population_slices.values()])


@pytest.mark.slow
def test_an_adapting_exponential_neuron_keeps_the_interval_of_its_equations():
    def change(_, state):
        v, w = state
        return (-(v + 60) + 2 * np.exp(min(v + 50, 20) / 2)) / 20 + 1.5 - w / 200, (4 * (v + 60) - w) / 100

    def cut_off(_, state):
        return state[0] + 40

    cut_off.terminal, w = True, 0.0
    for _ in range(60):
        solution = solve_ivp(change, (0, 500), [-60, w * np.exp(-5 / 100)], events=cut_off, rtol=1e-8)
        w = solution.y[1, -1] + 20
    model = Model(neuron=replace(CELL, **ADAPTING), populations={"one": Population(size=1)}, input=Input(mean=1.5))
    (spikes,) = simulate_spikes(model, duration_ms=1000)
    assert np.diff(spikes.time_ms).mean() == pytest.approx(solution.t[-1] + 5, rel=0.003)


@pytest.mark.slow
def test_the_default_step_gives_the_rates_of_a_much_shorter_one():
    """The rates have a sampling noise of about 0.3%."""
    default, fine, coarse = (
        rates_hz(BOMBARDED, simulate_spikes(BOMBARDED, duration_ms=10_000, trials=4, dt_ms=dt_ms))
        for dt_ms in (None, 0.02, 4.0)
    )
    np.testing.assert_allclose(default, fine, rtol=0.015)
    assert abs(coarse / fine - 1).max() > 0.03


@pytest.mark.slow
def test_the_plain_model_gives_the_same_rates(tmp_path):
    (script, *_) = export_brian2(BOMBARDED, tmp_path)
    options = ["--dt-ms=0.02", "--duration-ms=20000", "--target=cpp_standalone", "--spikes=spikes.npz"]
    subprocess.run([sys.executable, script, *options], cwd=tmp_path, check=True, capture_output=True)
    fast = rates_hz(BOMBARDED, simulate_spikes(BOMBARDED, duration_ms=10_000, trials=4))
    np.testing.assert_allclose(rates_hz(BOMBARDED, load_spikes(tmp_path / "spikes.npz")), fast, rtol=0.02)


@pytest.mark.slow
def test_a_start_rate_wakes_coba_on_both_paths(root, tmp_path):
    model = load_model(root / "examples/coba.toml")
    (script, *_) = export_brian2(model, tmp_path)
    options = ["--duration-ms=3000", "--target=cpp_standalone", "--spikes=spikes.npz"]
    subprocess.run([sys.executable, script, *options], cwd=tmp_path, check=True, capture_output=True)
    fast = rates_hz(model, simulate_spikes(model, duration_ms=3000))
    assert 15 < fast[0] < 25
    np.testing.assert_allclose(rates_hz(model, load_spikes(tmp_path / "spikes.npz")), fast, rtol=0.06)
    assert not rates_hz(model, simulate_spikes(replace(model, start_rate_hz=0), duration_ms=1000)).any()
