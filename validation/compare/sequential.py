"""The one loop that takes more spikes until every verdict is decided."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from ...mnn.results.prediction import Prediction
from ...sim.model import Model
from ..progress import Progress
from .comparison import Comparison, Judged
from .sampling import Interim, Source
from .tolerances import Tolerances

RISK = 0.05
"""The chance that any interval of a validation, at any of its interim analyses, misses the true error."""

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Decision(Generic[Key]):
    """The analysis at which the loop stopped."""

    interim: Interim
    judged: dict[Key, Judged]
    comparisons: dict[float, Comparison]
    """By window, to check further predictions on the same spikes."""


def run_until_decided(
    model: Model, source: Source, predictions: Mapping[Key, Prediction], tolerances: Tolerances, progress: Progress
) -> Decision[Key]:
    """Check all predictions on the same spikes, until none is undecided, the network is silent or the source ends.

    Without a protocol, a prediction's window may be a multiple of the model's.
    """
    windows = {prediction.model.window_ms for prediction in predictions.values()}
    models = {window: model if window == model.window_ms else replace(model, window_ms=window) for window in windows}
    risk = RISK / source.n_analyses
    for interim in source.run(progress):
        comparisons = {
            window: Comparison(one, interim.samples_in(window), interim.run.duration_s, tolerances, risk)
            for window, one in models.items()
        }
        judged = {key: Judged(one, comparisons[one.model.window_ms].checks(one)) for key, one in predictions.items()}
        if interim.silent or not any(one.undecided for one in judged.values()):
            break
    return Decision(interim, judged, comparisons)
