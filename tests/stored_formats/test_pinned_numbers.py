"""The numbers of every theory and kind of validation. Only a correction may move them.

`golden/pinned.npz` has up to 20 values under each key of each case's JSON. The spikes are drawn by NumPy, since those
of the simulator depend on the processor. So does a CV that comes from a short replay, which is left out.
"""

from pathlib import Path

import numpy as np
import pytest

from spikemoments.mnn import predict
from spikemoments.sim import Input, Model, Population, Projection, Spikes, load_model
from spikemoments.validation import measure, predict_stimuli, validate_recorded
from spikemoments.validation.storage.json_form import plain

ROOT = Path(__file__).parents[2]
PINNED = Path(__file__).with_name("golden") / "pinned.npz"
TWO_POPULATIONS = Model(
    populations={"E": Population(size=400), "I": Population(size=100)},
    projections=[
        Projection(source="E", target=["E", "I"], in_degree=40, weight_mv=0.2, delay_ms=1),
        Projection(source="I", target=["E", "I"], in_degree=10, weight_mv=-1, delay_ms=1),
    ],
    input=Input(mean=1.1, std=2),
    window_ms=100,
)


def example(name):
    return load_model(ROOT / f"examples/{name}.toml")


def gamma_trials(n_neurons, n_trials, duration_ms):
    """Trains at 25 Hz with a CV of 0.5."""
    times = np.random.default_rng(0).gamma(4, 10, (n_trials, n_neurons, duration_ms // 20 + 40)).cumsum(axis=-1) - 500
    inside = (times >= 0) & (times < duration_ms)
    return [
        Spikes(neuron=kept.nonzero()[0], time_ms=one[kept], n_neurons=n_neurons, duration_ms=duration_ms)
        for one, kept in zip(times, inside, strict=True)
    ]


def validated(model, theory, n_trials, duration_ms):
    return validate_recorded(model, gamma_trials(model.n_neurons, n_trials, duration_ms), theory)


def data_set(theory):
    model = load_model(ROOT / "tests/stored_formats/model_v3/model.toml")
    width = sum(source.size for source in model.sources.values())
    stimuli = np.random.default_rng(0).uniform(50, 400, (2, width))
    return predict_stimuli(model, stimuli, [0, 1], read_ms=[20, 50], theory=theory)


CASES = {
    "fast method": lambda: predict(example("random")),
    "variance": lambda: predict(example("decision"), "variance"),
    "spikes": lambda: measure(gamma_trials(3, 2, 10_000), 100, pair=(0, 1)),
    "single neurons": lambda: validated(example("decision"), "response", 16, 5000),
    "protocol": lambda: validated(example("pulses"), "response", 128, 1000),
    "populations": lambda: validated(TWO_POPULATIONS, "mean-field", 4, 5000),
    "data set": lambda: data_set("response"),
    "data set, classic": lambda: data_set("classic"),
}


def numbers_in(value, key):
    if isinstance(value, dict):
        return {name: one for own, part in value.items() for name, one in numbers_in(part, f"{key}/{own}").items()}
    try:
        values = np.array(value, np.float64).ravel()
    except (TypeError, ValueError):
        return {}
    return {key: values[:: 1 + len(values) // 20]} if np.isfinite(values).any() else {}


@pytest.mark.parametrize("case", CASES)
def test_the_numbers_are_the_pinned_ones(case):
    found = numbers_in(plain(CASES[case]()), case)
    with np.load(PINNED) as pinned:
        keys = [key for key in pinned if key.startswith(f"{case}/")]
        assert len(keys) > 10
        for key in keys:
            limit = 1e-6 * max(np.nanmax(abs(pinned[key])), 1)
            np.testing.assert_allclose(found[key], pinned[key], rtol=0, atol=limit, err_msg=key)


@pytest.mark.slow
def test_replay_is_within_its_sampling_error_of_the_pinned_numbers():
    with np.load(PINNED) as pinned:
        for name, found in predict(TWO_POPULATIONS, "replay").populations.items():
            for key in ("rate_hz", "cv", "fano_factor"):
                expected, se = (pinned[f"replay/{name}/{key}{suffix}"][0] for suffix in ("", "_se"))
                assert found[key] == pytest.approx(expected, abs=5 * se)
