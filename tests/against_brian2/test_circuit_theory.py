"""The theory of populations, receptors and sources, against spikes."""

import json
from dataclasses import replace

import numpy as np
import pytest

from spikemoments.mnn import predict
from spikemoments.sim import Cue, Protocol, Receptor, load_model, simulate_spikes
from spikemoments.validation import Tolerances, validate


@pytest.fixture(scope="module")
def model(root):
    return load_model(root / "examples/populations.toml")


def changed(model, k, **fields):
    projections = list(model.projections)
    projections[k] = replace(projections[k], **fields)
    return replace(model, projections=projections)


@pytest.mark.slow
def test_the_example_passes_and_fails_with_other_wiring(model):
    options = {"tolerances": Tolerances(rate=0.015), "workers": 1}
    assert validate(model, **options).verdict == "pass"
    assert validate(model, predict(replace(model, seed=2)), **options).verdict == "fail"


@pytest.mark.slow
def test_under_a_protocol(model):
    """The first read is soon after the synapses start, and the second is under a cue."""
    timed = replace(model, protocol=Protocol(read_ms=[100, 250], cues=[Cue(start_ms=120, stop_ms=250, mean=0.3)]))
    measured, predicted = validate(timed, duration_s=500, workers=1).measured, predict(timed)
    for name in ("E", "I"):
        for key, tolerance in (("rate_hz", 0.03), ("fano_factor", 0.1)):
            np.testing.assert_allclose(predicted.populations[name][key], measured.populations[name][key], tolerance)
    assert abs(predict(model).rate_hz.mean() / measured.rate_hz[0, 1].mean() - 1) > 0.1


@pytest.mark.parametrize(
    "change",
    [
        lambda model: replace(model, seed=2),
        lambda model: replace(model, receptors={**model.receptors, "gaba": Receptor(tau_ms=8, rise_ms=6)}),
        lambda model: replace(model, receptors={**model.receptors, "gaba": Receptor(tau_ms=20, rise_ms=1)}),
        lambda model: replace(model, sources={"thalamus": replace(model.sources["thalamus"], rate_hz=30)}),
        lambda model: changed(model, 0, receptor="gaba"),
        lambda model: changed(model, 0, in_degree=12),
        lambda model: changed(model, 1, probability=0.25),
        lambda model: changed(model, 1, weight_sd=0.3),
        lambda model: changed(model, 1, delay_sd_ms=10),
        lambda model: changed(model, 2, delay_ms=8),
        lambda model: changed(model, 2, psp_mv=None, weight_mv=-0.8),
    ],
    ids=["seed", "rise", "decay", "source", "receptor", "in_degree", "p", "weight_sd", "delay_sd", "delay", "unit"],
)
def test_both_sides_respond_to_every_field(model, change):
    models = model, change(model)
    before, after = (predict(one, recurrent_noise="rate").count_covariance for one in models)
    assert abs(after - before).max() > 1e-3
    assert not np.array_equal(*(simulate_spikes(one, duration_ms=200, dt_ms=0.1)[0].time_ms for one in models))


def test_nests_commonest_neuron(command, root):
    folder = root.parent / "shared/cases/nest-exp"
    if not folder.exists():
        pytest.skip("NEST's spikes are not distributed")
    options = ["--spikes", *folder.glob("*.dat"), "--start-ms", 500, "--duration-ms", 60_500, "--json"]
    result = json.loads(command("validate", folder / "model.toml", *options)[1])
    assert result["measured"]["populations"]["all"]["rate_hz"] == pytest.approx(12.38, abs=0.005)
    assert result["predicted"]["populations"]["all"]["rate_hz"] == pytest.approx(12.38, rel=0.03)
    assert result["verdict"] != "fail"  # a minute is too short to pass
    assert result["classic_checks"]["rate"]["verdict"] == "fail"
