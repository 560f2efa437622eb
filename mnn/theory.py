"""The interface that every theory implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from ..sim import checks
from ..sim.errors import InputError
from ..sim.model import Feature, Model
from .results.from_rest import FromRest, as_if_stationary
from .results.prediction import Prediction


class Outputs(NamedTuple):
    """What the caller needs from a theory, which may skip the work for anything else."""

    only: Literal["rates", "readout"] | None = None
    """The only part of the prediction that is needed. If set, the covariances of single neurons may be left out."""
    own_wiring: bool = False
    """Whether a theory of populations should predict the model's own wiring, and not the mean over all wirings."""


@dataclass(frozen=True, kw_only=True)
class Theory(ABC):
    """A way to predict a model's spike statistics. Its fields are its options.

    A new theory gives its `name` and `solve`, and is passed to `register_theory`.
    """

    name: ClassVar[str]
    features: ClassVar[frozenset[Feature]] = frozenset()
    """The model features that the theory supports. Every theory supports leaky neurons in their stationary state."""
    of_populations: ClassVar[bool] = False
    """Whether the theory returns a `PopulationPrediction`, and so is judged by the statistics of the populations."""
    is_baseline: ClassVar[bool] = False
    """Whether the theory serves only for comparison, so that no message recommends it."""
    is_first_look: ClassVar[bool] = False
    """Whether the theory is rough but takes under a second for any network, so that a parameter search starts on it."""

    start_rate_hz: float | None = None
    """The rate from which the fixed point is sought, which matters if there are several.

    The default is the model's start rate.
    """

    def __post_init__(self) -> None:
        if self.start_rate_hz is not None:
            object.__setattr__(self, "start_rate_hz", checks.non_negative("start_rate_hz", self.start_rate_hz))

    @abstractmethod
    def solve(self, model: Model, outputs: Outputs) -> Prediction:
        """Predict the statistics of a model that has no `obstacle`."""

    def solve_each(self, models: Sequence[Model], outputs: Outputs) -> Iterator[Prediction]:
        """Predict one network under several stimuli. A theory may share work between them."""
        return (self.solve(model, outputs) for model in models)

    def from_rest(self, model: Model, read_ms: Sequence[float]) -> FromRest:
        """Predict a trial that starts at rest, with its spikes counted from 0 to each read.

        By default, the stationary state is assumed for the whole trial.
        """
        if (stationary := self.solve(model, Outputs())).count_variance is None:
            raise InputError(f"the {self.name} theory gives no variances of single neurons, which a data set needs")
        return as_if_stationary([stationary] * len(read_ms), read_ms)

    def is_of_populations(self, model: Model) -> bool:
        """Return `of_populations` for this model. Override this method if the answer depends on the model."""
        return self.of_populations

    def obstacle(self, model: Model) -> str | None:
        """Return why the theory cannot take the model, as a clause that follows "since", or None if it can."""
        missing = [feature for feature in model.features if feature not in self.features]
        return f"it has {' and '.join(missing)}" if missing else None

    def reason_to_prefer(self, model: Model) -> str | None:
        """Return why this theory should be the default for the model, or None if it should not."""
        return None

    def offer(self, model: Model) -> str | None:
        """Return a note that recommends this theory, or None if it would not help with the model.

        The note is shown when the prediction of a theory of single neurons is not trusted.
        """
        return None

    def baseline(self, model: Model) -> str | None:
        """Return the name of the simpler theory that a validation shows for comparison, or None."""
        return None

    def start_hz(self, model: Model) -> float:
        """The rate from which the fixed point is sought."""
        return model.start_rate_hz if self.start_rate_hz is None else self.start_rate_hz
