"""Poisson drive on both sides. All models have 40 unconnected neurons and one step, so one program is compiled."""

from dataclasses import replace

import numpy as np
import pytest

from spikemoments.mnn import moment_activation, predict
from spikemoments.sim import Cue, InputError, Poisson, Protocol, simulate_spikes
from spikemoments.sim.fast.simulator import Simulator
from spikemoments.validation import Tolerances, validate

TWO_SIDED = [(8000, 0.3), (2000, -0.8)]


@pytest.fixture(scope="module")
def driven(make):
    def model(sources, mean=0, std=0, **settings):
        plain = make(40, mean, std, **{"v_reset_mv": 10, "t_ref_ms": 2, "window_ms": 50} | settings)
        poisson = [Poisson(rate_hz=rate, weight_mv=weight) for rate, weight in sources]
        return replace(plain, input=replace(plain.input, poisson=poisson))

    return model


def mean_rate_hz(model, duration_ms, **options):
    trials = simulate_spikes(model, duration_ms=duration_ms, dt_ms=0.5, workers=1, **options)
    return np.mean([len(trial.neuron) for trial in trials]) * 1000 / 40 / duration_ms


@pytest.mark.parametrize("rate_hz", [20_000, np.repeat([20_000, 30], 20), 500_000])
def test_many_events_a_step(driven, rate_hz):
    """Without leak or spikes the voltage counts the events: 2,000 +/- 45 of them at 20 kHz."""
    model = driven([(rate_hz, -1)], tau_m_ms=1e9, v_threshold_mv=1e-3, v_reset_mv=0)
    with Simulator(model.circuit, dt_ms=0.5, burn_in_ms=0, workers=1) as simulator:
        counts = -np.round([trial.final_v_mv for trial in simulator.run(range(100), 100)])
    for half, expected in zip(np.hsplit(counts, 2), model.each(rate_hz / 10)[[0, -1]], strict=True):
        assert half.mean() == pytest.approx(expected, abs=4 * np.sqrt(expected / half.size))
        assert half.std() == pytest.approx(np.sqrt(expected), rel=0.06)
    assert abs(np.corrcoef(counts[:, :19].ravel(), counts[:, 1:20].ravel())[0, 1]) < 0.1


def event_by_event_hz(sources, n_neurons=10_000, start_ms=150, stop_ms=650):
    """An exact simulation, with no time step."""
    rng, (rates, weights) = np.random.default_rng(0), np.array(sources).T
    time, voltage, n_spikes = np.zeros(n_neurons), rng.uniform(10, 20, n_neurons), 0
    while time.min() < stop_ms:
        wait = rng.exponential(1000 / rates.sum(), n_neurons)
        time += wait
        voltage = voltage * np.exp(-wait / 20) + np.where(rng.random(n_neurons) * rates.sum() < rates[0], *weights)
        fired = voltage >= 20
        n_spikes += np.count_nonzero(fired & (time > start_ms) & (time < stop_ms))
        voltage[fired], time[fired] = 10, time[fired] + 2
    return n_spikes / n_neurons / (stop_ms - start_ms) * 1000


def test_no_time_step_bias(driven):
    """Within 0.3%, plus three standard errors of 0.15%. White noise of the same moments is the control."""
    sources = [(3000, 0.6), (800, -0.8)]
    model, exact = driven(sources), event_by_event_hz(sources)
    assert mean_rate_hz(model, 400_000) == pytest.approx(exact, rel=0.0075)
    assert predict(model, recurrent_noise="rate").rate_hz[0] > 1.02 * exact


def test_every_theory_takes_the_mean_and_variance_of_the_events(driven):
    expected = 1000 * moment_activation(0.2 + 2.4 - 1.6, np.sqrt(1 + 0.72 + 1.28), driven([]).neuron).rate
    model = driven(TWO_SIDED, 0.2, 1, correlation=0.2)
    diffusion = driven([], 0.2 + 2.4 - 1.6, np.sqrt(3), correlation=0.2 / 3)
    for theory in ["response", "classic", "variance"]:
        rule = "rate" if theory == "response" else None
        result, white = (predict(one, theory, recurrent_noise=rule) for one in (model, diffusion))
        np.testing.assert_allclose(result.rate_hz, expected)
        np.testing.assert_allclose(result.count_covariance, white.count_covariance, rtol=1e-9)
    assert "One Poisson event moves a voltage by 40%" in predict(driven([(100, 4)], 0.3)).warnings[0]


@pytest.mark.slow
def test_response_corrects_for_the_size_of_events_beside_shared_white_noise(driven):
    sources = [(np.linspace(3500, 5000, 40), 0.3), (1000, np.linspace(-0.8, -0.6, 40))]
    model, options = driven(sources, 0.4, 1, correlation=0.2), {"tolerances": Tolerances(rate=0.01), "workers": 1}
    result = validate(model, duration_s=1280, **options)
    assert result.verdict == "pass"
    corrected, diffusion = (
        abs(one.rate_hz.mean() - result.measured.rate_hz.mean())
        for one in (result.predicted, predict(model, recurrent_noise="rate"))
    )
    assert corrected < diffusion / 2
    assert validate(model, predict(driven([], 0.4, 1)), duration_s=40, **options).verdict == "fail"


def test_in_time(driven):
    protocol = Protocol(read_ms=[50, 150], cues=[Cue(start_ms=50, stop_ms=150, mean=0.5)])
    model = replace(driven([(20_000, 0.1), (5000, -0.2)]), protocol=protocol)
    trials = simulate_spikes(model, trials=100, workers=1)
    counted = np.mean([trial.counts_before([50, 150], 50) for trial in trials], axis=(0, 2)) * 20
    np.testing.assert_allclose(predict(model).rate_hz[0].mean(axis=1), counted, rtol=0.05)
    assert counted[1] > 2 * counted[0]


def test_numpy_fallback(driven, monkeypatch):
    model = driven([(3000, 0.6), (800, -0.8)], std=0.5)
    compiled = mean_rate_hz(model, 50_000)
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.warns(UserWarning, match=r"No C\+\+ compiler"):
        assert mean_rate_hz(model, 400, trials=25, burn_in_ms=100) == pytest.approx(compiled, rel=0.02)


def test_a_step_with_too_many_events_is_refused(driven):
    with pytest.raises(InputError, match=r"dt_ms is 0.5.*input.poisson"):
        Simulator(driven([(1e7, 1e-4)]).circuit, dt_ms=0.5)
    assert Simulator(driven([(1e7, 1e-4)]).circuit).dt_ms == 0.02
