"""Results as strict JSON: plain strings, numbers and lists, with null for what is undefined."""

import json
import math
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from ...mnn.results.prediction import Prediction
from ...sim.axes import axes_by_name
from ..compare.catalogue import STATISTICS
from ..compare.measurement import model_members

_PREDICTION_PROPERTIES = ("trusted", "status", "choice", "confidence", "populations")
_PREDICTION_INTERNALS = ("model", "all_variances", "population_variance", "population_cv")


def to_json(result: Any, versions: dict[str, str], most_values: float = math.inf) -> str:
    """Arrays of more than `most_values` are left out."""
    return json.dumps({**plain(result, most_values), "versions": versions}, allow_nan=False)


def plain(value: Any, most_values: float = math.inf) -> Any:
    """As the dictionaries, lists and numbers of its JSON."""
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
    """What a result's `json_members` gives, or else its fields by name."""
    if isinstance(result, Prediction):
        return _prediction_members(result)
    if hasattr(result, "json_members"):
        return result.json_members()
    return {item.name: getattr(result, item.name) for item in fields(result)}


def _prediction_members(prediction: Prediction) -> dict[str, Any]:
    names = [
        *_PREDICTION_PROPERTIES,
        *(item.name for item in fields(prediction) if item.name not in _PREDICTION_INTERNALS),
        *(statistic.name for statistic in STATISTICS if statistic.from_prediction is None),
    ]
    axes = {} if prediction.pair is None else {"axes": axes_by_name()}
    return model_members(prediction.model) | {name: getattr(prediction, name) for name in names} | axes
