"""Trials in time, on both sides."""

import json
from dataclasses import replace

import numpy as np
import pytest

from spikemoments.mnn import predict
from spikemoments.mnn.response.in_time.langevin import Langevin
from spikemoments.sim import Cue, Protocol, gaussian_weights, load_model, save_model, simulate_spikes
from spikemoments.validation import load_result, validate

WEIGHTS = gaussian_weights(n_neurons=40, coupling_mv=6, seed=7)
MODEL = """
synapses.weights = [[0, 1], [1, 0]]
input = {mean = 1, std = 2}
measure.window_ms = 50
[protocol]
"""


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("read_ms = [100, 120]", "protocol.read_ms[1] is 120"),
        ("read_ms = [100, -5]", "protocol.read_ms[1] is -5"),
        ("read_ms = 20", "protocol.read_ms[0] is 20"),
        ("settle_ms = 10", "protocol.read_ms is missing"),
        ("read_ms = 99\nsettle_ms = -1", "protocol.settle_ms is -1"),
        ("read_ms = 99\ncues = [{start_ms = -1, stop_ms = 5, mean = 1}]", "protocol.cues[0].start_ms is -1"),
        ("read_ms = 99\ncues = [{start_ms = 9, stop_ms = 5, mean = 1}]", "protocol.cues[0].stop_ms is 5"),
        (
            "read_ms = 99\ncues = [{start_ms = 0, stop_ms = 5, mean = [1, 2, 3]}]",
            "protocol.cues[0].mean has values for 3",
        ),
        ("read_ms = 99\ncues = [{start_ms = 0, stop = 5, mean = 1}]", "did you mean protocol.cues[0].stop_ms"),
        ("read_ms = 99\ncues = [{start_ms = 0, stop_ms = 5, mean = 'x.csv'}]", "protocol.cues[0].mean: x.csv does not"),
        (
            "read_ms = 99\ncues = [{start_ms = 0, stop_ms = 50, mean = 1}, {start_ms = 99, stop_ms = 160, mean = 1}]",
            "protocol.cues[1].start_ms is 99",
        ),
    ],
)
def test_a_malformed_protocol_exits_2(command, tmp_path, text, words):
    (tmp_path / "m.toml").write_text(MODEL + text)
    status, _, errors = command("predict", "m.toml")
    assert status == 2
    assert words in errors


def test_a_protocol_is_saved_whole(root, tmp_path):
    model = load_model(root / "examples/pulses.toml")
    save_model(model, tmp_path / "m.toml")
    assert load_model(tmp_path / "m.toml") == model != replace(model, protocol=replace(model.protocol, settle_ms=0))


@pytest.mark.parametrize("theory", ["response", "classic", "variance"])
def test_a_constant_input_leads_to_the_stationary_prediction(make, theory):
    model = make(WEIGHTS, 1.0, 2.5, tau_ms=5, delay_ms=2, correlation=0.05, window_ms=50)
    still, timed = predict(model, theory), predict(replace(model, protocol=Protocol(read_ms=[300])), theory)
    np.testing.assert_allclose(timed.rate_hz[0, 0], still.rate_hz, rtol=0.03 if theory == "response" else 1e-6)
    error = np.linalg.norm(timed.count_covariance[0, 0] - still.count_covariance) / np.linalg.norm(
        still.count_covariance
    )
    assert error < (0.06 if theory == "response" else 1e-6)


def test_the_adjoint_is_the_covariance_of_sampled_paths(make):
    protocol = Protocol(read_ms=[60], cues=[Cue(start_ms=10, stop_ms=40, mean=0.5)])
    langevin = Langevin(replace(make(2 * WEIGHTS, tau_ms=10, delay_ms=4, window_ms=30), protocol=protocol).circuit)
    outputs = np.random.default_rng(0).normal(size=(3, 40))
    paths = langevin.run(0, outputs, 20_000)
    linear, sampled = langevin.covariance(paths, 0, outputs), np.cov(paths.outputs[0])
    assert np.linalg.norm(linear - sampled) < 0.04 * np.linalg.norm(sampled)


@pytest.mark.filterwarnings("ignore:No C")
@pytest.mark.parametrize("compiler", [None, "none"])
def test_cues_and_synapses_start_on_time(make, monkeypatch, compiler):
    """Without noise: neuron 0 fires only under its cue, and neuron 1 only through the synapse."""
    if compiler:
        monkeypatch.setenv("CXX", compiler)
    protocol = Protocol(read_ms=[100], cues=[Cue(start_ms=30, stop_ms=60, mean=[[2, 0], [0, 0]])])
    cued, uncued = simulate_spikes(
        replace(make([[0, 0], [60, 0]], 0, 0, tau_ms=5, window_ms=50), protocol=protocol), trials=2
    )
    assert cued.time_ms[0] == pytest.approx(30 + 20 * np.log(2), abs=0.05)
    assert cued.neuron[:2].tolist() == [0, 1]
    assert not uncued.time_ms.size
    always = replace(make([[0, 0], [60, 0]], [2, 0], 0, tau_ms=5, window_ms=50), protocol=Protocol(read_ms=[100]))
    (spikes,) = simulate_spikes(always)
    assert spikes.neuron[:2].tolist() == [0, 1]


@pytest.mark.slow
def test_a_users_protocol_validates(command, root):
    assert command("validate", root / "examples/pulses.toml")[0] == 0


def test_a_protocols_results_have_its_axes_and_a_late_cue_fails(command, root, tmp_path):
    output = command("validate", root / "examples/pulses.toml", "--json", "--out", "r", "--duration-s", 20)[1]
    result = json.loads(output)
    assert np.shape(result["predicted"]["rate_hz"]) == np.shape(result["measured"]["rate_hz_se"]) == (2, 2, 6)
    assert np.array(result["predicted"]["choice"])[:, 0].tolist() == [0, 1]
    model = load_result(tmp_path / "r").model
    late = replace(model.protocol, cues=[replace(model.protocol.cues[0], start_ms=110, stop_ms=240)])
    assert validate(model, predict(replace(model, protocol=late))).verdict == "fail"


def test_runaway_in_time_is_unstable(make):
    model = replace(make([[0, 60], [60, 0]], tau_ms=5, t_ref_ms=0, window_ms=50), protocol=Protocol(read_ms=[300]))
    for theory in ("response", "classic"):
        with pytest.warns(UserWarning, match="run away"):
            assert predict(model, theory).status == "unstable"
