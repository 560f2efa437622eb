"""The `density` theory. docs/methods/density.md has its method."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ...sim import checks
from ...sim.errors import InputError
from ...sim.model import Feature, Model
from ..numerics.threads import blas_threads_for
from ..results.prediction import Prediction
from ..single_neurons.theory import NeuronTheory
from ..theory import Outputs, Theory

if TYPE_CHECKING:
    from .solution import Activity

_FEWEST_NEURONS = 10
"""If a smaller population sends synapses, `density` is not the default where a theory of single neurons can serve."""
_OF_SYNAPSES = {Feature.SATURATION, Feature.MAGNESIUM_BLOCK, Feature.SHORT_TERM_PLASTICITY}


@dataclass(frozen=True, kw_only=True)
class Density(Theory):
    """Follows populations of identical leaky neurons in time.

    Each population is reduced to a few averages of its neurons' state, which its randomly drawn spikes correct in every
    step.
    """

    name: ClassVar[str] = "density"
    features: ClassVar[frozenset[Feature]] = frozenset(Feature) - {
        Feature.EXPONENTIAL_NEURONS,
        Feature.ADAPTATION,
        Feature.RUNNING_VOLTAGE,
        Feature.SHARED_NOISE,
    }

    seed: int = 0
    """The seed of its sampling."""
    paths: int | None = None
    """The number of sampled paths of each condition. By default it suits the model's size."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.whole_number("seed", self.seed, 0)
        if self.paths is not None:
            checks.require(
                "paths", self.paths, checks.whole_number("paths", self.paths, 16) <= 1e6, "at most 1,000,000"
            )

    def is_of_populations(self, model: Model) -> bool:
        return model.protocol is None

    def obstacle(self, model: Model) -> str | None:
        if cause := super().obstacle(model):
            return cause
        from .coverage import obstacles  # it is slow to import

        return next(obstacles(model), None)

    def reason_to_prefer(self, model: Model) -> str | None:
        if (model.protocol is None and not _OF_SYNAPSES & set(model.features)) or self.obstacle(model):
            return None
        beyond = [feature for feature in model.features if feature not in NeuronTheory.features]
        if model.protocol is not None and (beyond or model.n_covariances > checks.MAX_NEURONS**2):
            return "it has a protocol on populations of like neurons"
        from .doubts import of_assumptions
        from .network import TYPICAL_RATE, Network

        network, units = Network(model), model.ensemble.units
        if any(units[link.sender].size < _FEWEST_NEURONS for link in model.ensemble.recurrent_links):
            return None
        if any(of_assumptions(network, np.full(len(units), TYPICAL_RATE))):
            return None
        return f"it has {'populations' if model.protocol is None else 'a protocol on populations'} of like neurons"

    def baseline(self, model: Model) -> str:
        return "mean-field" if model.protocol is None else "response"

    def solve(self, model: Model, outputs: Outputs) -> Prediction:
        from .solution import prediction_in_time, stationary_prediction  # it loads kernels of its own

        with blas_threads_for(0):
            if model.protocol is None:
                return stationary_prediction(model, self.name, self.start_hz(model) / 1000, self.seed, self.paths)
            if self.start_rate_hz:
                raise InputError("start_rate_hz chooses a stationary state, so it does not apply to a protocol")
            return prediction_in_time(model, self.name, self.seed, self.paths)

    def activity(self, model: Model, bin_ms: float) -> "Activity":
        """Return the sampled paths themselves, for statistics that a prediction does not hold.

        Args:
            model: A network with a protocol.
            bin_ms: The spikes are summed in bins of this length, which is a multiple of 0.5 ms.

        Returns:
            The `counts[path, condition, bin, population]` from time 0 on, and the bins' `edges_ms`.
        """
        from .solution import sampled_activity

        if cause := self.obstacle(model):
            raise InputError(f"the {self.name} theory cannot take this model, since {cause}")
        with blas_threads_for(0):
            return sampled_activity(model, checks.positive("bin_ms", bin_ms), self.seed, self.paths)
