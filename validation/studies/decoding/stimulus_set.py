"""The stimuli among which an observer decides, with the right answer and the prior probability of each."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....sim import checks
from ....sim.checks import Floats, Indices
from ....sim.errors import InputError
from ....sim.io import archive
from ....sim.io.tables.reading import Shape
from ....sim.model import Model, require_model
from ....sim.model.stimuli import under_stimuli
from ..data_sets import data

MOST_STIMULI = 1000
MOST_COVARIANCES = 64_000_000
"""The limit on stimuli times neurons squared. At this limit the predictions take about a gigabyte."""


@dataclass(frozen=True, eq=False)
class StimulusSet:
    model: Model
    models: list[Model]
    """The network under each stimulus. With a protocol there is one, whose conditions are the stimuli."""
    answers: Any
    """The distinct labels, in rising order."""
    answer_of: Indices
    """For each stimulus, the index of its label in `answers`."""
    prior: Floats
    evidence: Floats | None

    @classmethod
    def checked(cls, model: Model, stimuli: Any, labels: Any, prior: Any, evidence: Any = None) -> "StimulusSet":
        require_model(model)
        models, ids = _models(model, stimuli)
        n_stimuli = len(models) if model.protocol is None else model.protocol.n_conditions
        _require_size(n_stimuli, len(model.covariance_neurons))
        answers, answer_of = np.unique(_labels(labels, n_stimuli, ids), return_inverse=True)
        prior = (
            np.ones(n_stimuli) if prior is None else _numbers("the values of the prior", "prior", prior, n_stimuli, ids)
        )
        checks.require("prior", prior, prior >= 0, "0 or more")
        if len(answers) < 2:
            raise InputError("the labels are all the same, but an observer needs two or more answers to choose from")
        if len(np.unique(answer_of[prior > 0])) < 2:
            raise InputError("the prior must be above 0 for stimuli with two or more different labels")
        if evidence is not None:
            evidence = _numbers("the values of the evidence", "evidence", evidence, n_stimuli, ids)
        return cls(model, models, answers, answer_of, prior / prior.sum(), evidence)


def _models(model: Model, stimuli: Any) -> tuple[list[Model], Sequence[str] | None]:
    """Return the model under each stimulus, and the ids of the stimuli if their file has any."""
    if model.protocol is not None:
        if stimuli is not None:
            raise InputError("stimuli do not apply to a model with a protocol, whose conditions are the stimuli")
        return [model], None
    if stimuli is None:
        raise InputError("an observer needs stimuli, or a model with a protocol, whose conditions are then the stimuli")
    if isinstance(stimuli, Mapping):
        return under_stimuli(model, stimuli), None
    width = sum(source.size for source in model.sources.values())
    key = "rate_hz" if width else "mean"
    name, reading = data.given_array("the stimuli", key, stimuli, Shape("rows", width or model.n_neurons))
    _require_size(len(np.atleast_2d(reading.array)), len(model.covariance_neurons))
    if width:
        return data.models_under(model, data.checked_rates(name, reading.array, width)), reading.rows
    if reading.array.ndim != 2 or reading.array.shape[1] != model.n_neurons:
        raise InputError(
            f"{name} have shape {reading.array.shape}, but the model has no sources, so they need one row a stimulus "
            f"with the mean input of each of its {model.n_neurons:,} neurons"
        )
    return under_stimuli(model, {"input.mean": reading.array}), reading.rows


def _require_size(n_stimuli: int, n_neurons: int) -> None:
    if n_stimuli > MOST_STIMULI:
        raise InputError(f"there are {n_stimuli:,} stimuli, but the limit for an observer is {MOST_STIMULI:,}")
    if (size := n_stimuli * n_neurons**2) > MOST_COVARIANCES:
        raise InputError(
            f"the observer needs {size:,} covariances (stimuli x neurons^2), but the limit is {MOST_COVARIANCES:,}; "
            "take fewer stimuli, or name fewer neurons in measure.neurons"
        )


def _labels(labels: Any, n_stimuli: int, ids: Sequence[str] | None) -> Any:
    """Read and check each stimulus's label. Labels are numbers, but a Python list may hold strings or booleans."""
    if labels is None:
        raise InputError("an observer needs labels, which give the right answer to each stimulus")
    is_listed = not isinstance(labels, str | os.PathLike) and hasattr(labels, "__iter__")
    if is_listed and (listed := list(labels)) and all(isinstance(one, str | bool | np.bool_) for one in listed):
        if len(listed) != n_stimuli:
            raise InputError(
                f"there are {len(listed):,} labels, but there must be one for each of {n_stimuli:,} stimuli"
            )
        return np.array(listed)
    numbers = _numbers("the labels", "label", labels, n_stimuli, ids)
    return numbers if (numbers % 1).any() else numbers.astype(np.int64)


def _numbers(name: str, key: str, values: Any, n_stimuli: int, ids: Sequence[str] | None) -> Floats:
    name, numbers = data.one_for_each(name, key, values, n_stimuli, ids)
    with archive.naming(name):
        checks.require_finite(key, numbers)
    return numbers
