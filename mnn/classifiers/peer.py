"""Imports a classifier that the package `moment-neural-network` trained. docs/classifiers.md has the formulas.

In a checkpoint, hidden layer k is a linear map under the name `mlp.{3k}` or `layers.{3k}`, and a batch norm under the
next number.
"""

import os
from collections.abc import Collection
from itertools import count
from pathlib import Path

import numpy as np

from ...sim import checks
from ...sim.checks import Floats
from ...sim.errors import InputError
from ...sim.io import archive
from ...sim.model import LIF, Model
from .network import Layer, classifier_model
from .state_dict import read_state_dict

_EPSILON = 1e-5
"""The batch norm's default `eps`, which the checkpoint does not record."""
_NEURON_KEYS = ("tau_m_ms", "v_rest_mv", "v_threshold_mv", "v_reset_mv", "t_ref_ms")
_KINDS = {"mlp": "var", "layers": "variance"}
"""The name of the list of layers in `MnnMlp` and in `MomentMlp`, with the word that each class uses for a variance."""
_UNUSED = ("criterion_params", "mean_variance")
"""The endings of the names of arrays that serve only the training, and are ignored."""
_OTHER_KINDS = {
    "num_batches_tracked": "an ordinary batch norm, as MnnMlpMeanOnly and AnnMlp have, which are no moment networks",
    ".linear.": "the layers of SnnMlp or SpikeMomentMlp, whose readout is a layer of spiking neurons",
    "decoder.": "a readout of the covariance, which no sum of spike counts gives",
}


def import_checkpoint(
    path: str | os.PathLike[str], *, neuron: LIF | None = None, tau_ms: float = 0.0, drop_readout_noise: bool = False
) -> Model:
    """Import an `MnnMlp` or a `MomentMlp` as a model, from torch's file or `.npz`, with its batch norm folded in.

    The file does not say which `neuron` it was trained with; the default is the same in both packages. `tau_ms` gives
    the synapses a current. A network with noise in its readout is refused, unless `drop_readout_noise`.

    Args:
        path: The checkpoint file. No code in it is run.
        neuron: The neuron that the network was trained with.
        tau_ms: The decay time of the synaptic currents. With 0 the voltage jumps.
        drop_readout_noise: Whether to take a network with noise in its readout, without that noise.

    Returns:
        A model with the source `input` and the populations `layer1`, `layer2` and so on.
    """
    arrays = read_state_dict(path := Path(path))
    tau_ms = checks.non_negative("tau_ms", tau_ms)
    with archive.naming(path):
        parts = _Parts(arrays)
        layers = parts.layers()
        readout = parts.readout(len(layers[-1].weights), drop_readout_noise)
        parts.require_all_used()
        return classifier_model(layers, *readout, neuron=neuron or LIF(), tau_ms=tau_ms)


def import_assumptions(neuron: LIF, given: Collection[str]) -> list[str]:
    """Return sentences that tell the user what an import assumes, because the checkpoint does not record it.

    `given` names the neuron's parameters that the user has stated.
    """
    assumed = [f"{key} = {getattr(neuron, key):g}" for key in _NEURON_KEYS if key not in given]
    neurons = f"The checkpoint does not record its neuron, so the package's default is assumed: {', '.join(assumed)}."
    return [
        *([neurons] if assumed else []),
        "The checkpoint does not record whether the network was trained with or without correlations. This model has "
        "those that its weights cause. If it was trained without them, the theory variance (--theory variance) gives "
        "the moments of its training, and its spikes may differ from those.",
        f"The batch norm is assumed to have the package's default eps of {_EPSILON:g}.",
    ]


class _Parts:
    """A checkpoint's arrays, which are taken out one by one. Any that is left over shows a network of another kind."""

    def __init__(self, arrays: dict[str, Floats]) -> None:
        self._arrays = {name: one for name, one in arrays.items() if not name.endswith(_UNUSED)}
        for mark, what in _OTHER_KINDS.items():
            if any(mark in name for name in arrays):
                raise InputError(f"it has {what}; only MnnMlp and MomentMlp can be imported")
        if (stem := next((one for one in _KINDS if f"{one}.0.weight" in arrays), None)) is None:
            raise InputError(
                "it is a checkpoint of an unknown kind: MnnMlp has mlp.0.weight and MomentMlp has layers.0.weight, "
                f"but it has {', '.join(list(arrays)[:4]) or 'no array'}"
            )
        self._stem, self._variance = stem, _KINDS[stem]

    def _take(self, name: str, shape: tuple[int, ...], default: float | None = None) -> Floats:
        if name not in self._arrays:
            if default is None:
                raise InputError(f"it lacks {name}, so it is not a complete MnnMlp or MomentMlp")
            return np.full(shape, default)
        if (found := self._arrays.pop(name)).shape != shape:
            raise InputError(f"{name} has shape {found.shape}, but the layers around it need {shape}")
        return found

    def _matrix(self, name: str, n_columns: int | None) -> Floats:
        shape = self._arrays[name].shape if name in self._arrays else (0, 0)
        if len(shape) != 2:
            raise InputError(f"{name} has shape {shape}, but must be a matrix; convolutions cannot be imported")
        return self._take(name, (shape[0], n_columns or shape[1]))

    def _noise(self, owner: str, n: int) -> Floats:
        """Return the variance of a layer's added noise, or 0. The package stores the value before its softplus."""
        return np.logaddexp(0, self._take(f"{owner}.bias_{self._variance}", (n,), -np.inf))

    def layers(self) -> list[Layer]:
        found: list[Layer] = []
        for k in count(step=3):
            linear, norm = f"{self._stem}.{k}", f"{self._stem}.{k + 1}"
            if f"{linear}.weight" not in self._arrays:
                break
            weights = self._matrix(f"{linear}.weight", len(found[-1].weights) if found else None)
            weights, n = weights * self._take(f"{linear}.sparse_mask", weights.shape, 1.0), len(weights)
            variance = self._take(name := f"{norm}.running_{self._variance}", (n,))
            checks.require(name, variance, variance >= 0, "0 or more")
            scale = self._take(f"{norm}.weight", (n,)) / np.sqrt(variance + _EPSILON)
            centred = self._take(f"{linear}.bias", (n,), 0.0) - self._take(f"{norm}.running_mean", (n,))
            std = np.sqrt(scale**2 * self._noise(linear, n) + self._noise(norm, n))
            mean = self._take(f"{norm}.bias", (n,)) + scale * centred
            found.append(Layer(scale[:, None] * weights, mean, std if std.any() else 0.0))
        return found

    def readout(self, n_neurons: int, drop_noise: bool) -> tuple[Floats, Floats | None]:
        if np.shape(self._arrays.get("predict.weight", []))[1:] > (n_neurons,):
            raise InputError(f"it has {_OTHER_KINDS['decoder.']}")
        weights = self._matrix("predict.weight", n_neurons)
        if self._noise("predict", len(weights)).any() and not drop_noise:
            raise InputError(
                f"its readout has noise of its own (predict.bias_{self._variance}), and ours is a sum of spike counts; "
                "--drop-readout-noise imports it without that noise, which lowers the readout's variance"
            )
        bias = self._take("predict.bias", (len(weights),), 0.0)
        return weights, bias if bias.any() else None

    def require_all_used(self) -> None:
        if self._arrays:
            raise InputError(f"it has {', '.join(list(self._arrays)[:4])}, which no MnnMlp or MomentMlp has")
