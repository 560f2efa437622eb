"""Results as strict JSON: plain strings, numbers and lists, with null for what is undefined."""

import json
import math
from dataclasses import asdict, fields, is_dataclass
from typing import Any

import numpy as np

from ...mnn import Prediction
from ...sim.axes import axes_by_name
from ...sim.model import Model
from ...sim.statistics import ERROR_KEYS, PAIRS, STATISTICS, Statistics

_INTERNALS = ("model", "errors", "raster", "run", "population_variance", "population_cv")
"""The fields of `Statistics` that are kept only in `arrays.npz`, or that stand in the JSON in another form."""
_MOST_WITH_INTERVALS = 500
"""The JSON of a recording with more neurons than this has no confidence intervals for its matrices.

They would take more memory than reading ten million spikes does.
"""


def to_json(result: Any, versions: dict[str, str], most_values: float = math.inf) -> str:
    """Return the result as JSON, with the software's `versions`. Arrays of more than `most_values` are left out."""
    return json.dumps({**plain(result, most_values), "versions": versions}, allow_nan=False)


def plain(value: Any, most_values: float = math.inf) -> Any:
    """The value as the dictionaries, lists and numbers of its JSON."""
    if isinstance(value, np.ndarray):
        if value.dtype.kind == "f" and not np.isfinite(value).all():
            return np.where(np.isfinite(value), value.astype(object), None).tolist()  # type: ignore[call-overload]
        return value.tolist()
    if is_dataclass(value):
        return plain(_members(value), most_values)
    if isinstance(value, dict):
        kept = {key: one for key, one in value.items() if getattr(one, "size", 0) <= most_values}
        return {key: plain(one, most_values) for key, one in kept.items()}
    if isinstance(value, tuple | list):
        return [plain(one, most_values) for one in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _members(result: Any) -> dict[str, Any]:
    """Return the members of a result's JSON object: what its `json_members` gives, or else its fields by name.

    `Statistics` lose their internal fields, and gain members that describe the model and the prediction or the run.
    """
    if hasattr(result, "json_members"):
        return result.json_members()
    members = {item.name: getattr(result, item.name) for item in fields(result)}
    if not isinstance(result, Statistics):
        return members
    members = {name: one for name, one in members.items() if name not in _INTERNALS}
    members |= {"choice": result.choice, "confidence": result.confidence}
    if isinstance(result, Prediction):
        return model_members(result.model) | _of_prediction(result) | members
    return members | dict.fromkeys(ERROR_KEYS) | result.errors | _of_spikes(result) | {"axes": axes_by_name()}


def model_members(model: Model) -> dict[str, Any]:
    subset = {"covariance_neurons": model.covariance_neurons} if model.has_subset else {}
    names = {"neuron_names": model.neuron_names} if model.neuron_names else {}
    return {"n_neurons": model.n_neurons, "window_ms": model.window_ms, **subset, **names}


def _of_prediction(result: Prediction) -> dict[str, Any]:
    members = {"trusted": result.trusted, "doubted": result.doubted, "status": result.status}
    members["doubt_codes"] = [one.code for one in result.doubts]
    has_curves = result.pair is not None or result.count_variance is None
    return members | ({"axes": axes_by_name()} if has_curves else {})


def _of_spikes(result: Any) -> dict[str, Any]:
    """Return the JSON members that describe the simulation or the recording from which statistics were measured.

    A recording has the keys of a simulation, with null for what spikes alone cannot tell.
    """
    if isinstance(model := result.layout, Model):
        partial = {"counted_neurons": result.neurons} if len(result.neurons) < model.n_neurons else {}
        return model_members(model) | partial | asdict(result.run)
    members = {name: getattr(result, name) for name in ("n_neurons", "duration_s", "fano_factor")}
    if result.n_neurons > _MOST_WITH_INTERVALS:
        members |= {f"{name}_ci": None for name, one in STATISTICS.items() if one.axes == PAIRS}
    return members | {"backend": "recorded", "seed": None, "dt_ms": None, "burn_in_ms": None}
