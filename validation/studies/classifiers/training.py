"""`train classifier`: on a user's stimuli and labels, or on scikit-learn's digits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....sim import InputError, checks
from ....sim.checks import Floats, Indices
from ....sim.model.readout import MOST_CHOICES
from ...progress import Progress
from ...storage.study import Study
from ..data_sets import data
from ..intervals import share_of
from ..needs import needing

_HELD_OUT, _MOST_HELD_OUT = 0.225, 400
_FULL_PIXEL_HZ = 1000.0
_FEWEST_STIMULI = 10
_MOST_PRODUCTS = 100_000_000
"""The limit on the multiplications that one layer's input variances take for one stimulus.

Their number is the layer's size, times the size of the hidden layer before it (if any), times the size of the largest
earlier layer, counting the inputs as a layer.
"""


def digits() -> tuple[Floats, Indices]:
    """Return scikit-learn's 1,797 handwritten digits as rates `[stimulus, pixel]` in Hz, and their labels.

    The data are those of Alpaydin and Kaynak, with 8 x 8 pixels.
    """
    with needing("sklearn", "the digits need scikit-learn"):
        from sklearn.datasets import load_digits

    pixels, labels = load_digits(return_X_y=True)
    return _FULL_PIXEL_HZ * pixels / pixels.max(), labels


def _data(stimuli: Any, labels: Any) -> tuple[Floats, Indices]:
    if stimuli is None and labels is None:
        return digits()
    if stimuli is None or labels is None:
        raise InputError("a classifier needs both stimuli and labels, or neither for scikit-learn's digits")
    rate_hz, labels = data.stimuli_and_labels(stimuli, labels, None, MOST_CHOICES)
    if len(rate_hz) < _FEWEST_STIMULI or not np.ptp(labels) or not np.ptp(rate_hz, axis=0).any():
        raise InputError(f"a training needs {_FEWEST_STIMULI} or more stimuli that differ, and two or more labels")
    return rate_hz, labels


def train_classifier(
    stimuli: Any = None,
    labels: Any = None,
    *,
    hidden: Sequence[int] | None = None,
    updates: int | None = None,
    tau_ms: float | None = None,
    std: float | None = None,
    penalty: float | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Study:
    """Train a feedforward classifier, with `hidden` neurons in each layer. It needs torch.

    `stimuli` and `labels` are as in `validate_stimuli`. Up to 400 stimuli are held out from the training, and are
    returned among the result's tables. The defaults of `tau_ms`, `std` and `penalty` give a network for which the
    theory holds.

    Args:
        stimuli: `[stimulus, input]` in Hz. By default they are scikit-learn's digits.
        labels: The class of each stimulus, counted from 0.
        hidden: The sizes of the hidden layers.
        updates: The number of steps of the optimiser.
        tau_ms: The decay time of the synaptic currents.
        std: The background noise, in mV/sqrt(ms).
        penalty: The strength of the penalty on the squared weights, each of which is weighted by its input's rate.
        seed: The seed of the initial weights, the batches and the choice of held-out stimuli.
        progress: Whether to show progress on standard error.

    Returns:
        A study, whose `model` is the trained network.
    """
    rate_hz, labels = _data(stimuli, labels)
    given: dict[str, Any] = {"tau_ms": tau_ms, "std": std, "penalty": penalty}
    given = {name: checks.non_negative(name, value) for name, value in given.items() if value is not None}
    if updates is not None:
        given["updates"] = checks.whole_number("updates", updates, 1)
    if hidden is not None:
        given["hidden"] = _checked_sizes(hidden, rate_hz.shape[1])
    order = np.random.default_rng(checks.whole_number("seed", seed, 0)).permutation(len(labels))
    held_out, taught = np.split(order, [min(round(_HELD_OUT * len(order)), _MOST_HELD_OUT)])
    with needing("torch", "training needs torch"):
        from ....mnn import classifier_training

    recipe = classifier_training.ClassifierRecipe(**given)
    with Progress(progress).stage("training", recipe.updates) as bar:
        trained = classifier_training.train(
            rate_hz[taught], labels[taught], int(labels.max()) + 1, recipe, seed, lambda: bar.advance(bar.task_ids[0])
        )
    return Study(
        name="classifier",
        settings=recipe._asdict() | {"seed": seed, "data": "digits" if stimuli is None else "given"},
        findings={
            "n_trained_on": len(taught),
            "n_held_out": len(held_out),
            "accuracy": share_of(trained.answer(rate_hz[held_out]) == labels[held_out]),
            "largest_weight_mv": max(abs(one.weight_mv).max() for one in trained.model.projections),
            "notes": tuple(data.notes_on_unit(rate_hz)),
        },
        tables={
            "held-out-stimuli": {f"input_{k}": one for k, one in enumerate(rate_hz[held_out].T)},
            "held-out-labels": {"label": labels[held_out]},
        },
        drawn={"losses": trained.losses},
        model=trained.model,
    )


def _checked_sizes(hidden: Sequence[int], n_inputs: int) -> tuple[int, ...]:
    sizes = tuple(checks.whole_number("hidden", size, 1) for size in hidden)
    if not sizes:
        raise InputError("hidden is empty, but needs the size of one or more layers")
    checks.require_size("hidden, in all,", sum(sizes))
    products = max(size * max([n_inputs, *sizes[:k]]) * (sizes[k - 1] if k else 1) for k, size in enumerate(sizes))
    if products > _MOST_PRODUCTS:
        raise InputError(
            f"hidden layers of {list(sizes)} are too large: their input variances need {products:,} multiplications "
            f"for each stimulus, but the limit is {_MOST_PRODUCTS:,}"
        )
    return sizes
