"""Counts and a prediction -> the checks that apply, and their verdict."""

from typing import Generic, NamedTuple, TypeVar

from ...mnn.results.prediction import Assessed, Prediction
from ...sim.model import Model
from ..statistics.sample import CountSample
from .catalogue import POPULATION_STATISTICS, STATISTICS
from .evidence import Evidence
from .tolerances import Tolerances
from .verdicts import FAIL, INCONCLUSIVE, Check, verdict_of

_Kind = TypeVar("_Kind", bound=Assessed, covariant=True)


class Judged(NamedTuple, Generic[_Kind]):
    prediction: _Kind
    checks: dict[str, Check]

    @property
    def verdict(self) -> str:
        """An unstable prediction fails, and an unconverged one is inconclusive, whatever the checks say."""
        return {"ok": verdict_of(self.checks), "unstable": FAIL, "unconverged": INCONCLUSIVE}[self.prediction.status]

    @property
    def undecided(self) -> bool:
        """Whether more spikes could decide it."""
        return self.prediction.status == "ok" and self.verdict == INCONCLUSIVE


class Comparison:
    """One analysis of the counts. Its checks' intervals miss with a chance of at most `risk`, shared among them.

    The counts may be of all neurons, or of the model's `covariance_neurons` alone; then a readout is not checked.
    """

    def __init__(
        self, model: Model, samples: list[CountSample], duration_s: float, tolerances: Tolerances, risk: float
    ) -> None:
        self.whole = len(samples[0].spikes) == model.n_neurons
        readout = model.linear_readout if self.whole else None
        statistics = [one for one in (*STATISTICS, *POPULATION_STATISTICS) if one.applies(readout)]
        self._rules = [rule for statistic in statistics for rule in statistic.checks]
        self._evidence = Evidence(model, samples, duration_s, risk / 2 / len(self._rules))
        self._tolerances = tolerances
        self.left_out = self._evidence.counted[~self._evidence.usable.any(axis=0)]
        """The neurons whose variances and correlations are not checked."""

    def checks(self, prediction: Prediction) -> dict[str, Check]:
        found = {}
        for rule in self._rules:
            limits = {measure: getattr(self._tolerances, one.tolerance) for measure, one in rule.criteria.items()}
            if (check := rule.run(self._evidence, prediction, limits)) is not None:
                found[rule.name] = check
        return found
