import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spikemoments.mnn import moment_activation, moment_derivatives
from spikemoments.mnn.neurons.reference import reference_activation
from spikemoments.sim import LIF, InputError


def decades(low, high):
    return st.floats(low, high).map(lambda exponent: 10.0**exponent)


@st.composite
def neurons(draw):
    rest = draw(st.sampled_from([0.0, -65.3]))
    threshold = rest + draw(st.floats(-5, 30))
    return LIF(
        tau_m_ms=draw(decades(-1, 3)),
        v_rest_mv=rest,
        v_threshold_mv=threshold,
        v_reset_mv=threshold - draw(decades(-5, 2)),
        t_ref_ms=draw(st.sampled_from([0.0, 2.0, 50.0])),
    )


def test_tabulated_values(root):
    tau, threshold, reset, t_ref, mean, std, *expected = np.loadtxt(
        root / "tests/references/activation.csv", delimiter=",", skiprows=1, unpack=True
    )
    neuron = LIF(tau_m_ms=tau, v_threshold_mv=threshold, v_reset_mv=reset, t_ref_ms=t_ref)
    np.testing.assert_allclose(moment_activation(mean, std, neuron), expected, rtol=1e-11)
    np.testing.assert_allclose(reference_activation(mean[0], std[0], LIF()), np.array(expected)[:, 0], rtol=1e-12)


@settings(max_examples=120)
@given(neurons(), decades(-6, 4), st.floats(-4, 13) | decades(-1, 6).map(lambda x: -x))
@pytest.mark.slow
def test_matches_quadrature_for_any_neuron(neuron, std, bound):
    mean = (neuron.v_threshold_mv - neuron.v_rest_mv - bound * std * neuron.tau_m_ms**0.5) / neuron.tau_m_ms
    np.testing.assert_allclose(moment_activation(mean, std, neuron), reference_activation(mean, std, neuron), rtol=1e-9)


@given(neurons())
def test_finite_everywhere(neuron):
    sizes = np.array([0, 1e-320, 1e-200, 1e-95, 1e-30, 1e-9, 0.03, 1, 40, 1e9, 1e30, 1e100])
    at_threshold = (neuron.v_threshold_mv - neuron.v_rest_mv) / neuron.tau_m_ms
    out = np.array(moment_activation(np.array([*sizes, *-sizes, at_threshold])[:, None], sizes, neuron))
    assert np.isfinite(out).all()
    assert (out >= 0).all()


@pytest.mark.parametrize(
    ("mu", "sigma", "rate_hz", "fano"),
    [
        (20, 0, 111.963629, 0),
        (16, 0, 50.206866, 0),
        (0, 10, 11.000571, 1.734977),
        (15, 0.001, 10.310396, None),
        (5, 1.5, 1.85492e-17, 1),
        (1e4, 2, 498.75156, None),
        (20, 0.001, 111.963629, 1.88038e-8),
    ],
)
def test_known_limits(fast, mu, sigma, rate_hz, fano):
    out = moment_activation(mu / 10, sigma / 10**0.5, LIF(**fast))
    assert 1000 * out.rate == pytest.approx(rate_hz, rel=3e-6, abs=0)
    assert fano is None or out.variance / out.rate == pytest.approx(fano, rel=3e-6, abs=0)


def test_gain_at_low_noise(fast):
    gain = moment_activation(2.0, np.array([1, 0.5, 0.1]) / 10**0.5, LIF(**fast)).gain
    np.testing.assert_allclose(100 * gain, [12.322492, 12.479803, 12.533574], rtol=1e-7)


def test_without_noise_silent_up_to_threshold():
    assert not np.any(moment_activation([-1, 0, 0.999, 1.0], 0))


@given(st.floats(-1, 5), st.floats(0.3, 10), st.sampled_from([LIF(), LIF(tau_m_ms=7, v_reset_mv=15, t_ref_ms=0)]))
def test_derivatives_match_differences(mean, std, neuron):
    exact, step = moment_derivatives(mean, std, neuron), 1e-6
    scale = np.array(moment_activation(mean, std, neuron))
    for slopes, (d_mean, d_std) in zip(exact, step * np.eye(2), strict=True):
        ahead, behind = (moment_activation(mean + k * d_mean, std + k * d_std, neuron) for k in (1, -1))
        assert (abs(np.subtract(ahead, behind) / (2 * step) - slopes) <= 1e-5 * (scale + np.abs(slopes))).all()


def test_derivatives_at_zero_noise_are_the_limit():
    np.testing.assert_allclose(moment_derivatives(1.5, 0), moment_derivatives(1.5, 1e-8), atol=1e-9)
    assert moment_derivatives(1.5, 0).by_mean.gain < 0


def test_broadcasts_and_threads_like_single_calls():
    rng = np.random.default_rng(0)
    taus = np.array([10.0, 20.0, 30.0])
    mean, std = rng.uniform(-1, 5, (70_001, 3)), rng.uniform(0, 5, (70_001, 1))
    out = np.array(moment_activation(mean, std, LIF(tau_m_ms=taus)))
    for row, column in zip(rng.integers(0, 70_001, 30), rng.integers(0, 3, 30), strict=True):
        single = moment_activation(mean[row, column], std[row, 0], LIF(tau_m_ms=taus[column]))
        np.testing.assert_allclose(out[:, row, column], single, rtol=1e-11)
    assert moment_activation(1, 2).rate.shape == ()
    assert moment_activation([], []).rate.shape == (0,)


@pytest.mark.parametrize(
    ("mean", "std", "message"),
    [
        (np.nan, 1, "mean is nan"),
        ([1, 1], [1, -1], r"std\[1\] is -1"),
        (1, np.inf, "std is inf"),
        ("1", 1, "mean must hold real numbers"),
        ([1, 2], [1, 2, 3], "do not broadcast"),
    ],
)
def test_refuses_nonsense(mean, std, message):
    with pytest.raises(InputError, match=message):
        moment_activation(mean, std)
