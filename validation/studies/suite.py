"""The networks that `validate` checks when it is given no model."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...mnn.rings import reservoir
from ...sim import Input, Model, Synapses, gaussian_weights, sparse_ei_weights
from ..compare.sequential import Interrupted
from ..compare.validation import ValidationSet
from ..compare.validator import validate_with_controls
from ..compare.verdicts import controlled
from ..progress import Progress
from ..storage.study import Study
from .confidence.networks import Code, integrator, shared_noise
from .decision import decision_network
from .decoding.decode import decode
from .races import race
from .rings.training import with_cues

_STIMULI = (0.004, 0.02, 0.04, 0.07, 0.12)
"""The first pool's mean input minus the second's, in mV/ms. The choices range from near chance to easy."""
_DECODING_OPTIONS = ("tolerances", "seed", "dt_ms", "workers", "scheduler")
_DECODED_TRIALS = 32_000


def _single_neurons() -> Model:
    mean, std = (grid.ravel() for grid in np.meshgrid([0.7, 1.0, 1.5, 2.0, 3.0, 5.0], [1.0, 2.0, 4.0, 8.0]))
    return Model(synapses=Synapses(weights=np.zeros((24, 24))), input=Input(mean=mean, std=std), window_ms=50)


def _pair() -> Model:
    return Model(synapses=Synapses(weights=[[0, 0], [3, 0]], tau_ms=5), input=Input(mean=1.0, std=2.0), window_ms=100)


def _feedforward() -> Model:
    layer = np.repeat([0, 1, 2], [30, 20, 10])
    weights = np.random.default_rng(1).normal(0.2, 0.9, (60, 60)) * (layer[:, None] == layer + 1)
    drive = Input(mean=np.where(layer == 0, 1.2, 0.9), std=2.0, correlation=0.05)
    return Model(synapses=Synapses(weights=weights, tau_ms=5), input=drive, window_ms=500)


def _dense_random() -> Model:
    weights = gaussian_weights(n_neurons=100, coupling_mv=6.0, seed=2)
    return Model(synapses=Synapses(weights=weights), input=Input(mean=1.0, std=2.5), window_ms=50)


def _sparse_ei() -> Model:
    weights = sparse_ei_weights(n_neurons=200, excitatory_mv=0.7, inhibitory_mv=-3.0, seed=3)
    return Model(
        synapses=Synapses(weights=weights, tau_ms=4, delay_ms=1.5), input=Input(mean=1.1, std=2.0), window_ms=100
    )


def _working_memory() -> Model:
    """Build a short form of `study working-memory`: a trained ring that gets one weak cue and is read twice."""
    return with_cues(reservoir.train(reservoir.RECIPES["holding"], seed=900), np.array([1.0]), 0.15, [150, 300])


def suite_models() -> dict[str, Model]:
    return {
        "single neurons": _single_neurons(),
        "connected pair": _pair(),
        "feedforward": _feedforward(),
        "dense random": _dense_random(),
        "sparse E/I": _sparse_ei(),
        "working memory": _working_memory(),
        **{f"decision {stimulus:g}": decision_network(stimulus) for stimulus in _STIMULI},
        "race": race([0.02], size=12, cue=1.0, read_ms=200),
        "bound": integrator(np.array([0.08]), bound=10, read_ms=200),
    }


def suite_codes() -> dict[str, Code]:
    return {"observer": shared_noise(0)}


def validate_suite(theory: str | None = None, **options: Any) -> ValidationSet:
    """Validate the built-in networks, with the options of `validate`.

    Each has a negative control on the same spikes: a prediction made with the threshold 2 mV too high. The
    observer's control is its covariance with the neurons permuted.

    Args:
        theory: `response`, `classic` or `variance`.
        **options: The options of `validate`.

    Returns:
        The validations by name, and their joint verdict.
    """
    models = suite_models()
    controls = {
        name: replace(model, neuron=replace(model.neuron, v_threshold_mv=model.neuron.v_threshold_mv + 2))
        for name, model in models.items()
    }
    validated = validate_with_controls(models, controls, theory, **options)
    try:
        observers = {name: _decoded(code, theory, options) for name, code in suite_codes().items()}
    except KeyboardInterrupt:
        raise Interrupted(replace(validated, complete=False)) from None
    return replace(validated, observers=observers)


def _decoded(code: Code, theory: str | None, options: dict[str, Any]) -> Study:
    """Run `decode` on one code, with no more trials than fit into the duration that the networks were given.

    The verdict is a pass only if the negative control fails.
    """
    shared = {name: options[name] for name in _DECODING_OPTIONS if name in options}
    n_windows = 1000 * (options.get("duration_s") or options.get("max_duration_s") or np.inf) / code.model.window_ms
    trials = max(int(min(n_windows, _DECODED_TRIALS)) // len(code.labels), 2)
    with Progress(options.get("progress", False)).stage(f"observer: simulating {trials * len(code.labels):,} trials"):
        study = decode(*code[:3], evidence=code.evidence, theory=theory, trials=trials, **shared)
    verdict = controlled(study.findings["verdict"], study.findings["control_checks"]["ece"]["verdict"])
    return replace(study, findings=study.findings | {"verdict": verdict}, tables={})
