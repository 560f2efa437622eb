"""Covariances of chosen neurons, from the model file to the stored result."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from spikemoments.mnn import predict
from spikemoments.sim import InputError, Protocol, gaussian_weights, load_model
from spikemoments.validation import Tolerances, load_result, simulate
from spikemoments.validation.compare.sampling import Sampler
from spikemoments.validation.compare.validator import validate_against
from spikemoments.validation.pages import page_of
from spikemoments.validation.progress import Progress
from spikemoments.validation.statistics.sample import CountSample

CHOSEN = np.arange(1, 40, 3)
LARGE = """
[synapses]
tau_ms = 5
[synapses.weights]
generator = "sparse_ei"
n_neurons = 8000
connection_probability = 0.0025
excitatory_mv = 0.5
inhibitory_mv = -4
[input]
mean = 1.3
std = 2
[measure]
window_ms = 50
neurons = { stop = 10 }
"""


@pytest.fixture(scope="module")
def whole(make):
    return make(gaussian_weights(n_neurons=40, coupling_mv=6, seed=7), 1.0, 2.5, tau_ms=5, window_ms=50)


@pytest.mark.parametrize("protocol", [None, Protocol(read_ms=[50, 100])])
def test_a_subset_is_part_of_the_whole(whole, protocol):
    whole = replace(whole, protocol=protocol)
    for run in (predict, lambda model: simulate(model, duration_s=5, workers=1)):
        full, part = run(whole), run(replace(whole, measured_neurons=CHOSEN))
        np.testing.assert_allclose(
            part.count_covariance, full.count_covariance[..., CHOSEN[:, None], CHOSEN], atol=1e-12
        )
        np.testing.assert_allclose(part.count_variance, full.count_variance)
        np.testing.assert_array_equal(part.rate_hz, full.rate_hz)
    np.testing.assert_allclose(part.count_variance_ci, full.count_variance_ci)
    np.testing.assert_allclose(part.count_variance_se, full.count_variance_se, atol=1e-12)


class Recording:
    analyses = (1,)

    def __init__(self, interim, columns):
        counts, run = interim.counts[..., columns], replace(interim.run, backend="recorded")
        self._interim = interim._replace(counts=counts, samples=[CountSample(counts[:, 0], 50)], run=run)

    def run(self, _progress):
        yield self._interim


def against(model, source):
    return validate_against(model, source, None, None, Tolerances(), Progress(False))


def test_counts_of_the_subset_alone(whole):
    model = replace(whole, measured_neurons=CHOSEN)
    (interim,) = Sampler(model, seed=0, duration_s=1280, workers=1).run(Progress(False))
    result = against(model, Recording(interim, CHOSEN))
    assert result.verdict == against(model, Recording(interim, slice(None))).verdict == "pass"
    np.testing.assert_array_equal(result.measured.counted_neurons, CHOSEN)
    assert "Brian2" not in str([page_of(result).summary, page_of(result.measured).summary])
    others = against(model, Recording(interim, CHOSEN - 1)).checks
    assert others["rate"].verdict == others["correlation"].verdict == "fail"
    with pytest.raises(InputError, match="counts are of 5 neurons"):
        against(model, Recording(interim, slice(5)))


@pytest.mark.slow
def test_a_large_network_needs_no_dense_matrix(command, tmp_path):
    (tmp_path / "large.toml").write_text(LARGE)
    tracemalloc.start()
    try:
        status, output, _ = command(
            "validate", "large.toml", "--duration-s", 0.4, "--workers", 1, "--json", "--out", "o"
        )
        stored = load_result(tmp_path / "o")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * 8000**2  # one matrix in single precision
    assert status == 3  # a variance check needs 100 windows
    assert stored.model == load_model(tmp_path / "large.toml")
    predicted, measured = (json.loads(output)[side] for side in ("predicted", "measured"))
    for side in (predicted, measured):
        assert np.shape(side["count_covariance"]) == (10, 10)
        assert side["covariance_neurons"] == list(range(10))
    for name in ("rate_hz", "count_variance"):  # eight windows leave the mean variance uncertain by 0.7%
        assert len(predicted[name]) == len(measured[name]) == 8000
        assert np.mean(predicted[name]) == pytest.approx(np.mean(measured[name]), rel=0.05)
    assert stored.classic.theory == "variance"
