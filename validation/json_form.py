"""Results as strict JSON: plain strings, numbers and lists, with null for what is undefined."""

import json
import math
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from ..mnn.results.prediction import Prediction
from ..sim.model import Model
from ..sim.spikes import Spikes
from .measurement import Measurement
from .validator import Validation, ValidationSet

_DERIVED: dict[type, tuple[str, ...]] = {Prediction: ("status", "choice", "confidence"), ValidationSet: ("verdict",)}


def to_json(result: Any, versions: dict[str, str], most_values: float = math.inf) -> str:
    """Arrays of more than `most_values` are left out."""
    return json.dumps({**_plain(result, most_values), "versions": versions}, allow_nan=False)


def _plain(value: Any, most_values: float) -> Any:
    if isinstance(value, np.ndarray):
        if value.dtype.kind == "f" and not np.isfinite(value).all():
            return np.where(np.isfinite(value), value.astype(object), None).tolist()  # type: ignore[call-overload]
        return value.tolist()
    if is_dataclass(value):
        return _plain(_members(value), most_values)
    if isinstance(value, dict):
        kept = {key: one for key, one in value.items() if getattr(one, "size", 0) <= most_values}
        return {key: _plain(one, most_values) for key, one in kept.items()}
    if isinstance(value, tuple | list):
        return [_plain(one, most_values) for one in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _members(result: Any) -> dict[str, Any]:
    """A result's fields by name. The model and the raster are for `arrays.npz`. A result may choose its own."""
    if hasattr(result, "json_members"):
        return result.json_members()
    names = (*_DERIVED.get(type(result), ()), *(item.name for item in fields(result)))
    members = {name: one for name in names if not isinstance(one := getattr(result, name), Model | Spikes)}
    if isinstance(result, Prediction | Measurement):
        members = {"n_neurons": result.model.n_neurons, "window_ms": result.model.window_ms, **members}
        members["count_variance"] = result.count_variance
        members = {name: one for name, one in members.items() if not name.startswith("all_variances")}
        if result.model.has_subset:
            members["covariance_neurons"] = result.model.covariance_neurons
    if isinstance(result, Measurement):
        members |= {"count_variance_se": result.count_variance_se, "count_variance_ci": result.count_variance_ci}
        if len(result.counted_neurons) < result.model.n_neurons:
            members["counted_neurons"] = result.counted_neurons
        members |= _members(members.pop("run"))
    if isinstance(result, Validation):
        members |= {"theory": result.predicted.theory, "seed": result.measured.run.seed}
    if isinstance(result, ValidationSet):
        members["cases"] = [{"name": name, **_members(case)} for name, case in result.cases.items()]
    return members
