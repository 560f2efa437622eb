"""Compares a prediction with spike counts by every check that applies, and gives the verdict."""

from collections.abc import Iterable
from typing import NamedTuple

from ...mnn import Prediction
from ...sim.model import Model
from .estimates import suits
from .evidence import Evidence
from .rules import NEURON_RULES, CheckRule, rules_for
from .sampling import Interim
from .tolerances import Tolerances
from .verdicts import FAIL, INCONCLUSIVE, Check, verdict_of


class Judged(NamedTuple):
    """A prediction with its checks."""

    prediction: Prediction
    checks: dict[str, Check]

    @property
    def verdict(self) -> str:
        """The checks' verdict, except that an unstable prediction fails and an unconverged one is inconclusive."""
        return {"ok": verdict_of(self.checks), "unstable": FAIL, "unconverged": INCONCLUSIVE}[self.prediction.status]

    @property
    def undecided(self) -> bool:
        """Whether the verdict is inconclusive only for lack of spikes."""
        return self.prediction.status == "ok" and self.verdict == INCONCLUSIVE


class Comparison:
    """Checks predictions against the spike counts of one interim analysis.

    `analyses` are the relative sizes of all planned analyses. The counts may be of all neurons, or of the model's
    `covariance_neurons` alone. In the latter case the readout is not checked.
    """

    def __init__(
        self, model: Model, interim: Interim, tolerances: Tolerances, analyses: tuple[int, ...] = (1,)
    ) -> None:
        self.whole = len(interim.samples[0].spikes) == model.n_neurons
        self._readout, self._tolerances = model.linear_readout if self.whole else None, tolerances
        of_neurons = [rule for rule in NEURON_RULES.values() if rule.statistic != "populations"]
        n_checks = sum(suits(rule.statistic, self._readout) for rule in of_neurons)
        if model.protocol is None:
            n_checks += len(NEURON_RULES) - len(of_neurons) if len(model.population_slices) > 1 else 1
        self.evidence = Evidence(model, interim, analyses, n_checks)

    def checks(self, prediction: Prediction) -> dict[str, Check]:
        rules = [rule for rule in rules_for(prediction).values() if suits(rule.statistic, self._readout)]
        return checks_by(rules, self.evidence, prediction, self._tolerances)


def checks_by(
    rules: Iterable[CheckRule], evidence: object, expected: object, tolerances: Tolerances
) -> dict[str, Check]:
    """Apply each rule whose statistic was predicted. A rule gives no check if the spikes lack that statistic."""
    found = {}
    for rule in (rule for rule in rules if getattr(expected, rule.statistic) is not None):
        limits = {measure: getattr(tolerances, one.tolerance) for measure, one in rule.criteria.items()}
        if (check := rule.run(evidence, expected, limits)) is not None:
            found[rule.name] = check
    return found
