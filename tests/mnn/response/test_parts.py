"""Only the rates or the readout, and many stimuli at once."""

from dataclasses import replace

import numpy as np
import pytest
from hard_networks import networks

from spikemoments.mnn import PartialPrediction, predict
from spikemoments.mnn.inputs import connectivity
from spikemoments.mnn.response import batch
from spikemoments.sim import InputError, Readout, load_model
from spikemoments.validation import save_result, validate

NETWORKS = networks(120, seed=2)
RNG = np.random.default_rng(0)
READOUT = Readout(weights=RNG.normal(size=(3, 120)))


@pytest.mark.parametrize("theory", ["response", "classic", "variance"])
@pytest.mark.parametrize("name", ["random, currents", "shared noise", "shared sources", "half silent"])
def test_a_part_is_that_of_the_whole(name, theory):
    model = replace(NETWORKS[name], readout=READOUT)
    whole, rates, readout = (predict(model, theory, only=only) for only in (None, "rates", "readout"))
    assert type(rates) is type(readout) is PartialPrediction
    assert rates.readout_mean is None
    np.testing.assert_array_equal(rates.rate_hz, whole.rate_hz)
    np.testing.assert_array_equal(readout.readout_mean, whole.readout_mean)
    largest = whole.readout_covariance.max()
    np.testing.assert_allclose(readout.readout_covariance, whole.readout_covariance, atol=5e-3 * largest)


def test_the_readout_of_a_sparse_network(monkeypatch):
    model = replace(NETWORKS["readout"], measured_neurons=[0, 1])
    whole = predict(model, exact=True)
    monkeypatch.setattr(connectivity, "_LARGEST_MADE_DENSE", 0)
    assert connectivity.solves_sparse(model.circuit)
    np.testing.assert_allclose(predict(model, only="readout").readout_covariance, whole.readout_covariance, rtol=0.02)


def under(model, key, row):
    if key.startswith("sources"):
        return replace(model, sources={"thalamus": replace(model.sources["thalamus"], rate_hz=row)})
    return replace(model, input=replace(model.input, **{key.removeprefix("input."): row}))


@pytest.mark.parametrize(
    ("name", "key", "rows"),
    [
        ("random, currents", "input.mean", RNG.normal(1, 0.2, (5, 120))),
        ("random, currents", "input.mean", [-9, 0.2, 1, 2]),
        ("random, jumps", "input.std", [1.5, 2, 4]),
        ("shared noise", "input.std", [1.5, 3]),
        ("excitation and inhibition", "input.mean", [0.8, 1.2]),
        ("small clusters", "input.mean", [0.6, 0.8]),
        ("shared sources", "sources.thalamus.rate_hz", RNG.uniform(0, 80, (3, 30))),
    ],
)
def test_stimuli_give_what_each_gives_alone(monkeypatch, name, key, rows):
    monkeypatch.setattr(batch, "_NEURONS_AT_ONCE", 360)
    model = replace(NETWORKS[name], readout=READOUT)
    for row, found in zip(rows, predict(model, stimuli={key: rows}), strict=True):
        alone = predict(under(model, key, row), exact=True)
        assert found.model == alone.model
        assert (found.status, found.trusted) == (alone.status, alone.trusted)
        assert np.sqrt(np.mean((found.rate_hz - alone.rate_hz) ** 2)) <= 2e-3 * alone.rate_hz.mean() + 1e-9
        np.testing.assert_allclose(
            found.readout_covariance.diagonal(), alone.readout_covariance.diagonal(), rtol=0.01, atol=1e-9
        )


def test_stimuli_of_a_random_network_are_solved_together(monkeypatch):
    monkeypatch.delattr("spikemoments.mnn.response.solver.solve")
    found = predict(NETWORKS["random, currents"], only="rates", stimuli={"input.mean": [0.9, 1.0, 1.1]})
    assert found[0].rate_hz.mean() < found[1].rate_hz.mean() < found[2].rate_hz.mean()


def test_a_warning_names_its_stimulus(make):
    model = make(np.full((20, 20), -7.5), std=3, tau_ms=2, delay_ms=5)
    with pytest.warns(UserWarning, match="Stimulus 1: The asynchronous state is unstable"):
        assert [one.status for one in predict(model, stimuli={"input.mean": [-0.5, 4]})] == ["ok", "unstable"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"only": "rate"}, "rates"),
        ({"only": "readout"}, "the model has none"),
        ({"stimuli": [[1, 2]]}, "must be a dictionary"),
        ({"stimuli": {"mean": [1]}}, "input.mean"),
        ({"stimuli": {"input.mean": 1}}, "a number or a row for each"),
        ({"stimuli": {"input.mean": [[1, 2, 3]]}}, "stimulus 0"),
        ({"stimuli": {"input.std": [1, -1]}}, "stimulus 1"),
        ({"stimuli": {"input.mean": [1, np.nan]}}, "stimulus 1"),
        ({"stimuli": {"input.mean": [1], "input.std": [1, 2]}}, "1 and 2 rows"),
    ],
)
def test_refuses(make, options, words):
    with pytest.raises(InputError, match=words):
        predict(make(2), **options)


def test_a_protocol_has_no_parts(root):
    with pytest.raises(InputError, match="do not apply to a protocol"):
        predict(load_model(root / "examples/pulses.toml"), only="rates")


def test_a_part_is_neither_saved_nor_validated(make, tmp_path):
    part = predict(make(2), only="rates")
    with pytest.raises(InputError, match="without `only`"):
        save_result(part, tmp_path)
    with pytest.raises(InputError, match="without `only`"):
        validate(make(2), part)
