"""The one loop that takes more spikes until every verdict is decided."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from ...mnn.results.prediction import Prediction
from ...sim.model import Model
from ..progress import Progress
from .comparison import Comparison, Judged
from .reach import needs_of
from .rules import rules_for
from .sampling import Interim, Source, planned_windows
from .tolerances import Tolerances
from .verdicts import INCONCLUSIVE

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Decision(Generic[Key]):
    """The analysis at which the loop stopped."""

    interim: Interim
    judged: dict[Key, Judged]
    comparisons: dict[float, Comparison]
    """The comparison at each window, by which further predictions can be checked on the same spikes."""


class Interrupted(KeyboardInterrupt):
    """An interrupt that carries the `result` of the last finished analysis."""

    def __init__(self, result: Any) -> None:
        super().__init__()
        self.result = result


def run_until_decided(
    model: Model, source: Source, predictions: Mapping[Key, Prediction], tolerances: Tolerances, progress: Progress
) -> Decision[Key]:
    """Check all predictions on the same spikes, until more of them would decide nothing, or the source ends.

    Without a protocol, a prediction's window may be a multiple of the model's.
    """
    windows = {prediction.model.window_ms for prediction in predictions.values()} | {model.window_ms}
    models = {window: model if window == model.window_ms else replace(model, window_ms=window) for window in windows}
    decision = None
    try:
        for interim in source.run(progress):
            comparisons = {
                window: Comparison(one, interim, tolerances, source.analyses) for window, one in models.items()
            }
            judged = {
                key: Judged(one, comparisons[one.model.window_ms].checks(one)) for key, one in predictions.items()
            }
            decision = Decision(interim, judged, comparisons)
            growth = planned_windows(source, interim) / interim.samples[0].n_windows
            if interim.silent or not any(_is_open(one, interim, growth, tolerances) for one in judged.values()):
                break
    except KeyboardInterrupt:
        if decision is None:
            raise
        raise Interrupted(decision) from None
    assert decision is not None
    return decision


def _is_open(judged: Judged, interim: Interim, growth: float, tolerances: Tolerances) -> bool:
    """Whether to go on: a check is still open, and `growth` times the spikes so far might decide it.

    A check that `is_awaited` keeps the run going for as long as it is inconclusive.
    """
    rules, is_sound = rules_for(judged.prediction), judged.prediction.status == "ok"
    if is_sound and any(rules[name].is_awaited and one.verdict == INCONCLUSIVE for name, one in judged.checks.items()):
        return True
    if not judged.undecided:
        return False
    rate, budget_s = judged.checks.get("rate"), growth * interim.run.duration_s
    if rate is not None and rate.value > rate.tolerance and (rate.needed_duration_s or math.inf) <= budget_s:
        return True
    n_windows = growth * interim.samples[0].duration_s * 1000 / judged.prediction.model.window_ms
    return not needs_of(judged.prediction, tolerances).fires_too_rarely_for(round(n_windows))
