"""The estimators of spike times, against Elephant and against trains whose statistics are known."""

import numpy as np
import pytest

from spikemoments.sim.axes import LAGS_MS, QUANTILES, SPECTRUM_BANDS, WINDOWS_MS
from spikemoments.validation import measure


def gamma_train(rng, rate_hz, shape, duration_ms):
    times = np.cumsum(rng.gamma(shape, 1000 / rate_hz / shape, int(duration_ms * rate_hz / 500) + 400)) - 2000
    return times[(times >= 0) & (times < duration_ms)]


def measured(trains, duration_ms, window_ms=100, **options):
    table = {"neuron": np.repeat(range(len(trains)), list(map(len, trains))), "time_ms": np.concatenate(trains)}
    return measure(table, window_ms, duration_ms=duration_ms, **options)


@pytest.fixture(scope="module")
def trains():
    """The second repeats half the first's spikes 7 ms later."""
    rng = np.random.default_rng(0)
    found = [gamma_train(rng, rate_hz, 3, 20_000) for rate_hz in (30, 10, 2, 15)]
    echoes = found[0][rng.random(len(found[0])) < 0.5] + 7
    found[1] = np.sort(np.append(found[1], echoes[echoes < 20_000]))
    return found


@pytest.mark.filterwarnings("ignore")
def test_the_estimators_agree_with_elephant(trains):
    neo = pytest.importorskip("neo")
    pytest.importorskip("elephant")
    from elephant import conversion, spectral, spike_train_correlation, statistics
    from quantities import Hz, ms

    result = measured(trains, 20_000, pair=[0, 1])
    found = result.populations["all"]
    parts = [
        [neo.SpikeTrain(one[(one >= start) & (one < start + 5000)] - start, units="ms", t_stop=5000) for one in trains]
        for start in range(0, 20_000, 5000)
    ]
    cvs = [statistics.cv(statistics.isi(one), ddof=1) for part in parts for one in part if len(one) >= 10]
    assert len(cvs) < 16
    assert found["cv"] == pytest.approx(np.mean(cvs), rel=1e-9)

    windows = [[one[one // 200 == k] for k in range(100)] for one in trains]
    fano = np.average([statistics.fanofactor(one) for one in windows], weights=list(map(len, trains))) * 100 / 99
    assert found["fano_factor_by_window"][WINDOWS_MS == 200] == pytest.approx(fano, rel=1e-9)

    def correlogram(part):
        first, second = (conversion.BinnedSpikeTrain(one, bin_size=1 * ms) for one in part[:2])
        counts, _ = spike_train_correlation.cross_correlation_histogram(
            first, second, [-50, 50], border_correction=True
        )
        return counts.magnitude.ravel() / 5 / 0.001

    expected = np.mean(list(map(correlogram, parts)), axis=0) - result.rate_hz[0] * result.rate_hz[1]
    np.testing.assert_allclose(result.pair["cross_correlogram_hz2"], expected, atol=1e-6)
    assert LAGS_MS[expected.argmax()] == 7

    def spectrum(train):
        rate = conversion.BinnedSpikeTrain(train, bin_size=0.5 * ms).to_array()[0] * 2000.0
        signal = neo.AnalogSignal(rate, units="Hz", sampling_rate=2000 * Hz)
        _, one_sided = spectral.welch_psd(signal, n_segments=1, overlap=0, window="boxcar")
        return SPECTRUM_BANDS.means(one_sided.magnitude.ravel() / 2)

    spectra = np.mean([list(map(spectrum, part)) for part in parts], axis=0)
    np.testing.assert_allclose(found["spectrum_hz"], spectra.mean(axis=0), rtol=1e-4)
    np.testing.assert_allclose(result.pair["spectrum_hz"], spectra[:2], rtol=1e-6)


def test_many_independent_trains_have_their_known_statistics():
    """More of them than there are signed sums, with rates whose spread counting noise would enlarge by a quarter."""
    rng = np.random.default_rng(1)
    rates_hz = np.linspace(19, 21, 300)
    result = measured([gamma_train(rng, rate_hz, 2, 50_000) for rate_hz in rates_hz], 50_000)
    found = result.populations["all"]
    assert result.rate_hz.std() > 1.15 * rates_hz.std()
    assert found["rate_sd_hz"] == pytest.approx(rates_hz.std(), rel=0.1)
    np.testing.assert_allclose(found["rate_quantiles_hz"], np.quantile(rates_hz, QUANTILES), atol=0.25)
    assert found["cv"] == pytest.approx(np.sqrt(0.5), rel=0.015)
    half = (2 * np.pi * SPECTRUM_BANDS.centres_hz) ** 2
    spectrum = 20 * (half + 8 * 20**2) / (half + 16 * 20**2)
    np.testing.assert_allclose(found["spectrum_hz"], spectrum, rtol=0.15)
    low, high = found["population_spectrum_hz_ci"].T
    assert np.mean((low < spectrum) & (spectrum < high)) > 0.8
    assert abs(found["mean_correlation"][0]) < 4 * found["mean_correlation_se"][0] < 0.002


def test_shared_spikes_give_their_mean_correlation():
    rng = np.random.default_rng(2)
    mother = gamma_train(rng, 100, 1, 200_000)
    found = measured([mother[rng.random(len(mother)) < 0.1] for _ in range(20)], 200_000).populations["all"]
    assert found["mean_correlation"][0] == pytest.approx(0.1, abs=0.015)
    np.testing.assert_allclose(found["population_fano_factor_by_window"][:6], 1 + 19 * 0.1, rtol=0.1)


def test_a_short_recording_has_no_cv_and_says_why_it_has_no_pair(trains):
    result = measured([one[one < 4000] for one in trains], 4000, pair=[0, 1])
    assert result.populations["all"]["cv"] is result.pair is None
    assert any("5 s" in note for note in result.warnings)


@pytest.mark.parametrize("pair", [[0, 0], [0, 9], [1]])
def test_a_pair_must_be_two_recorded_neurons(trains, pair):
    with pytest.raises(ValueError, match="two different neurons"):
        measured(trains, 20_000, pair=pair)
