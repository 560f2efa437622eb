"""The models that one network makes under each of several stimuli."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .. import checks
from ..errors import InputError
from .model import Model
from .part import Named
from .populations import require_lengths

_MOST_STIMULI = 100_000


def under_stimuli(model: Model, stimuli: Any) -> list[Model]:
    """Return a model for each stimulus. All share the drawn synapses of `model`. `stimuli` is as in `predict`."""
    known = ["input.mean", "input.std", *(f"sources.{name}.rate_hz" for name in model.sources)]
    if not isinstance(stimuli, Mapping) or not stimuli:
        raise InputError(f"stimuli must be a dictionary with a row for each stimulus under any of {', '.join(known)}")
    arrays = {}
    for key, values in stimuli.items():
        checks.require_known("key of stimuli", key, known)
        arrays[key] = checks.real_array(f"stimuli[{key!r}]", values)
        if arrays[key].ndim not in (1, 2) or not 1 <= len(arrays[key]) <= _MOST_STIMULI:
            rule = f"a number or a row for each of 1 to {_MOST_STIMULI:,} stimuli"
            raise InputError(f"stimuli[{key!r}] has shape {np.shape(values)}, but must have {rule}")
        for name, population in model.populations.items():
            if key.removeprefix("input.") in population.input:
                raise InputError(f"stimuli[{key!r}] would not reach populations.{name}, which has its own {key}")
    if len(lengths := {len(one) for one in arrays.values()}) > 1:
        raise InputError(
            f"the entries of stimuli have {' and '.join(map(str, sorted(lengths)))} rows, but must be equally long"
        )
    models = []
    for k in range(lengths.pop()):
        with checks.prefixed(f"in stimulus {k}, "):
            models.append(_with(model, {key: values[k] for key, values in arrays.items()}))
    return models


def _with(model: Model, values: Mapping[str, Any]) -> Model:
    noise = {name: values[key] for name in ("mean", "std") if (key := f"input.{name}") in values}
    sources = dict(model.sources)
    for name, source in model.sources.items():
        if (key := f"sources.{name}.rate_hz") in values:
            with checks.prefixed(f"sources.{name}."):
                sources[name] = replace(source, rate_hz=values[key])
    # `replace` would check the whole description again, and draw its synapses again.
    circuit, changed = model.circuit, copy.copy(model)
    for cached in ("_groups", "ensemble"):
        vars(changed).pop(cached, None)
    changed._set("sources", Named(sources))
    changed._set("input", replace(model.input, **noise) if noise else model.input)
    require_lengths("input", changed.input._values(), model.n_neurons, "the model has")
    each: dict[str, Any] = {name: circuit.each(getattr(changed.input, name)) for name in noise}
    changed._set("circuit", replace(circuit, source_rate=changed._source_rate(), **each))
    return changed
