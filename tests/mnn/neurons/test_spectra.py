import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spikemoments.mnn import moment_activation
from spikemoments.mnn.inputs.connectivity import Connectivity
from spikemoments.mnn.neurons.sensitivity import sensitivity
from spikemoments.mnn.neurons.spectra import WorkingPoint
from spikemoments.mnn.neurons.tables import SingleNeurons, Tables
from spikemoments.mnn.response.frequencies import Grid
from spikemoments.sim import LIF


def point_at(mean, std):
    return WorkingPoint(np.atleast_1d(mean), np.atleast_1d(std) ** 2, LIF())


@pytest.fixture(scope="module")
def point():
    return point_at([0.3, 1.0, 1.5, 3.0], [2.0, 2.0, 1.0, 8.0])


@given(st.floats(0.4, 2), st.floats(1, 6), st.floats(-3, 1))
def test_spectra_match_parabolic_cylinder_functions(mean, std, exponent):
    omega, rate = 10**exponent, float(moment_activation(mean, std).rate)
    s = 20j * omega
    with mp.workdps(40):
        high, low = (mp.sqrt(2) * (20 * mean - v) / (std * mp.sqrt(20)) for v in (20, 0))
        u = {(y, k): mp.exp(y * y / 4) * mp.pcfd(-s - k, y) for y in (high, low) for k in (0, 1)}
        f = mp.exp(-5j * omega) * u[low, 0] / u[high, 0]
        response = rate * mp.sqrt(40) / std * s / (1 + s) * (u[high, 1] - u[low, 1]) / (u[high, 0] * (1 - f))
        power = rate * (1 - abs(f) ** 2) / abs(1 - f) ** 2
    spectra = point_at(mean, std).spectra(np.array([omega]))
    assert spectra.susceptibility[0, 0] == pytest.approx(complex(response), rel=1e-5, abs=0)
    assert spectra.power[0, 0] == pytest.approx(float(power), rel=1e-5, abs=0)


def test_zero_frequency_gives_the_activation(point):
    spectra, slopes = point.spectra(np.array([1e-5])), point.slopes
    np.testing.assert_allclose(np.real(spectra)[:, 0], [slopes.gain, slopes.rate_by_noise, slopes.variance], rtol=1e-5)


def test_short_windows():
    point = point_at(1.5, 1.0)
    fano = [point.count_variance(window)[0] / (point.rate[0] * window) for window in (1e5, 500, 50)]
    np.testing.assert_allclose(fano, [0.0414, 0.0501, 0.117], rtol=2e-3)


@pytest.mark.parametrize("window", [2, 50, 500])
def test_a_clock_has_the_variance_of_its_last_tick(window):
    point = point_at(1.5, 0.0)
    part = point.rate[0] * window % 1
    assert point.count_variance(window)[0] == pytest.approx(part * (1 - part), abs=1e-3)


@pytest.mark.parametrize("window", [1, 50, 500, 20_000])
def test_the_grid_integrates_a_spectrum_to_the_exact_variance(make, point, window):
    grid = Grid(Connectivity(circuit := make(4, window_ms=window).circuit).synapses, circuit, point, 0.0)
    integral = grid.window_weights(window) @ point.spectra(grid.nodes).power
    np.testing.assert_allclose(integral, point.count_variance(window), rtol=3e-3 if window > 100 else 2e-2)


def test_white_colour_is_more_noise_and_a_higher_threshold_is_one(point):
    omega, slopes = np.geomspace(1e-4, 1e6, 3000), point.slopes
    kernels = sensitivity(point, omega)
    white = np.trapezoid(kernels.colour, omega, axis=1) / np.pi
    np.testing.assert_allclose(white, [slopes.rate_by_noise, slopes.variance_by_noise - slopes.gain**2], rtol=1e-2)
    raised = moment_activation([0.3, 1.0, 1.5, 3.0], [2.0, 2.0, 1.0, 8.0], LIF(v_threshold_mv=20 + 1e-5))
    change = (np.array(raised[:2]) - [slopes.rate, slopes.variance]) / 1e-5
    np.testing.assert_allclose(kernels.threshold, change, rtol=1e-2)


@pytest.mark.parametrize("seed", range(5))
def test_tables_give_each_neurons_own_values(seed):
    rng, nodes = np.random.default_rng(seed), np.geomspace(1e-3, 10, 20)
    point = point_at(rng.normal(rng.uniform(0.6, 1.2), 0.15, 400), rng.uniform(1.8, 2.2, 400))
    tabulated, own = SingleNeurons(point, nodes, True, tables := Tables(nodes)), SingleNeurons(point, nodes, False)
    assert sum(len(members) for _, members, _ in tables.covering(point)) > 380
    for found, expected in zip(tabulated.spectra, own.spectra, strict=True):
        assert abs(found - expected).max() < 3e-3 * abs(expected).max()
    np.testing.assert_allclose(tabulated.count_variance(100), own.count_variance(100), rtol=2e-3)
