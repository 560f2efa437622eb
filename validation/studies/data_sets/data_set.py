"""A model with its stimuli, labels and read times, checked against each other and against the size limits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....sim import checks
from ....sim.checks import Floats, Indices
from ....sim.errors import InputError
from ....sim.model import Model, require_model
from ...storage.json_form import model_members
from ..settings import Settings
from . import data
from .points import N_GROUPS, Records, records_of

_READS = (0.1, 0.2, 0.5, 1.0)
"""The default read times, as fractions of the model's window."""
_FEWEST_TRIALS, _TRIALS_IN_ALL = 32, 3200
_MOST_READS = 20
_MOST_VALUES = 20_000_000
_FEW_CHOICES = 64
"""With more choices than this, the readout's covariances take most of a result's memory, so their size is checked."""


@dataclass(frozen=True)
class DataSet:
    model: Model
    rate_hz: Floats
    labels: Indices | None
    read_ms: tuple[float, ...]

    @classmethod
    def checked(cls, model: Model, stimuli: Any, labels: Any, read_ms: Sequence[float] | None) -> "DataSet":
        require_model(model)
        if not model.sources:
            raise InputError("stimuli are the rates of a model's sources, and this model has no sources")
        if model.protocol is not None:
            raise InputError("stimuli do not apply to a model with a protocol, whose conditions are its cues")
        choices = model.readout_of("choice")
        if labels is not None and choices is None:
            raise InputError("labels need a readout of kind choice, and the model has none")
        width = sum(source.size for source in model.sources.values())
        rate_hz, labels = data.stimuli_and_labels(stimuli, labels, width, 0 if choices is None else len(choices))
        reads = np.multiply(_READS, model.window_ms) if read_ms is None else checks.real_array("read_ms", read_ms)
        if not 1 <= len(reads := np.unique(reads)) <= _MOST_READS:
            raise InputError(f"read_ms has {len(reads)} times, but must have 1 to {_MOST_READS}")
        checks.require("read_ms", reads, (reads > 0) & (reads <= 1e5), "above 0, and at most 100,000")
        _require_size(len(rate_hz) * model.n_neurons, "stimuli x neurons")
        if choices is not None and len(choices) > _FEW_CHOICES:
            _require_size(len(rate_hz) * len(reads) * len(choices) ** 2, "stimuli x reads x pairs of readout rows")
        return cls(model, rate_hz, labels, tuple(reads.tolist()))

    @property
    def has_choices(self) -> bool:
        return self.model.readout is not None and self.model.readout.kind == "choice"

    def require_rest(self) -> None:
        neuron = self.model.circuit.neuron
        rule = "below v_threshold_mv, since a trial starts at rest"
        checks.require("neuron.v_rest_mv", neuron.v_rest_mv, np.less(neuron.v_rest_mv, neuron.v_threshold_mv), rule)

    def simulation(self, trials: int | None, seed: int, dt_ms: float | None) -> dict[str, Any]:
        """Check and return the simulation's options, with the trials rounded up to a multiple of `N_GROUPS`."""
        self.require_rest()
        trials = max(_FEWEST_TRIALS, _TRIALS_IN_ALL // len(self.rate_hz)) if trials is None else trials
        trials = -(-checks.whole_number("trials", trials, 2 * N_GROUPS) // N_GROUPS) * N_GROUPS
        n_rows = 1 if self.model.readout is None else self.model.readout.n_rows
        _require_size(
            len(self.rate_hz) * trials * len(self.read_ms) * n_rows, "stimuli x trials x reads x readout rows"
        )
        return {"trials": trials, "seed": checks.whole_number("seed", seed, 0), "dt_ms": dt_ms}

    def records(self, settings: Settings, **work: Any) -> Records:
        return records_of(self.model, self.rate_hz, {"read_ms": self.read_ms, **work}, settings)

    def members(self) -> dict[str, Any]:
        return model_members(self.model) | {"n_stimuli": len(self.rate_hz), "read_ms": np.array(self.read_ms)}

    def rates_of(self, count: Floats) -> Floats:
        return 1000 * count / self.read_ms[-1]


def _require_size(size: int, what: str) -> None:
    if size > _MOST_VALUES:
        raise InputError(f"{what} is {size:,}, but the limit is {_MOST_VALUES:,}; split the stimuli")
