"""A population theory against spikes: it is judged by the populations' statistics, at any size."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from ...mnn.choice import obstacle
from ...mnn.prediction import predict_each
from ...mnn.results.populations import PopulationPrediction
from ...mnn.results.prediction import Assessed
from ...mnn.stationary.solution import Request
from ...sim.errors import InputError
from ...sim.model import Model
from ..progress import Progress
from . import notes
from .comparison import Judged
from .measurement import Measurement, measurement_of
from .population_checks import FEWEST_SPIKES, POPULATION_RULES, explained_rates, population_checks
from .sampling import Interim, Sampler, Source
from .sequential import RISK, Interrupted
from .tolerances import Tolerances
from .verdicts import INCONCLUSIVE, Check

_OTHER_WIRING = (
    "The prediction is the mean over all wirings. The rates in one of them differ from it, by 5% or more in a network "
    "of a few thousand neurons."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class PopulationValidation:
    """`verdict` is `pass`, `fail` or `inconclusive`, and is that of `predicted`."""

    verdict: str
    checks: dict[str, Check]
    """`rate`, `rate_sd`, `cv`, `fano_factor` and `population_variance`, with each population's error as `details`."""
    baseline_checks: dict[str, Check] | None
    """The same checks of `baseline`. They do not enter the verdict."""
    explained_rates: float | None
    """The share of the variance of single neurons' rates that `replay` explains. It is no check."""
    warnings: tuple[str, ...]
    """What failed or stayed open and why, and the prediction's own warnings."""
    tolerances: Tolerances
    """Those of the checks."""
    planned_looks: int
    """The number of interim analyses among which the risk was shared."""
    predicted: PopulationPrediction
    """What the verdict is about."""
    baseline: PopulationPrediction | None
    """Beside `replay`, that of `mean-field`, if it can take the model."""
    measured: Measurement
    """The statistics of the spikes."""
    complete: bool = True
    """False if the run was interrupted."""

    @property
    def model(self) -> Model:
        return self.measured.model

    def json_members(self) -> dict[str, Any]:
        members = {item.name: getattr(self, item.name) for item in fields(self)}
        return members | {"theory": self.predicted.theory, "seed": self.measured.run.seed}


class Analysis(NamedTuple):
    interim: Interim
    measured: Measurement
    judged: dict[str, Judged[Assessed]]


def analysed(
    model: Model, interim: Interim, predictions: Mapping[str, PopulationPrediction], tolerances: Tolerances, looks: int
) -> Analysis:
    measured = measurement_of(model, interim)
    n_groups = max(min(interim.samples[0].n_groups, len(interim.stretches or ()) or interim.samples[0].n_groups), 2)
    judged: dict[str, Judged[Assessed]] = {
        key: Judged(one, population_checks(one, measured, n_groups, tolerances, RISK / looks))
        for key, one in predictions.items()
    }
    return Analysis(interim, measured, judged)


def analyses(
    model: Model,
    source: Source,
    predictions: Mapping[str, PopulationPrediction],
    tolerances: Tolerances,
    progress: Progress,
) -> Iterator[Analysis]:
    """They go on until the first prediction's verdict is decided, and so are the checks of its single neurons."""
    for interim in source.run(progress):
        yield (analysis := analysed(model, interim, predictions, tolerances, source.n_analyses))
        first = next(iter(analysis.judged.values()))
        is_open = [one.verdict == INCONCLUSIVE for name, one in first.checks.items() if name != "population_variance"]
        if interim.silent or first.prediction.status != "ok" or not (first.undecided or any(is_open)):
            return


def validate_populations(
    model: Model,
    source: Source,
    made: PopulationPrediction | None,
    request: Request,
    tolerances: Tolerances,
    progress: Progress,
) -> PopulationValidation:
    """Recorded spikes come from a wiring of their own, unless the model gives its wiring as matrices."""
    if isinstance(source, Sampler):
        source.announce(progress)
    with progress.predicting():
        wired = isinstance(source, Sampler) or model.ensemble.has_matrices
        request = request._replace(wired=wired)
        predicted = made or predict_each(model, request)[0]
        if predicted.model.population_slices != model.population_slices or predicted.model.window_ms != model.window_ms:
            raise InputError("the prediction is for other populations, or for another window")
        predictions = {"predicted": predicted}
        if predicted.theory == "replay" and not obstacle(model, "mean-field"):
            predictions["baseline"] = predict_each(model, Request("mean-field", start_rate_hz=None))[0]

    def validation_of(analysis: Analysis, complete: bool) -> PopulationValidation:
        judged, baseline = analysis.judged["predicted"], analysis.judged.get("baseline")
        return PopulationValidation(
            verdict=judged.verdict,
            checks=judged.checks,
            baseline_checks=baseline.checks if baseline else None,
            explained_rates=explained_rates(predicted, analysis.measured),
            warnings=(*_notes(analysis, predicted), *(() if complete else (notes.INTERRUPTED,))),
            tolerances=tolerances,
            planned_looks=source.n_analyses,
            predicted=predicted,
            baseline=predictions.get("baseline"),
            measured=analysis.measured,
            complete=complete,
        )

    done: list[Analysis] = []
    try:
        for analysis in analyses(model, source, predictions, tolerances, progress):
            done = [analysis]
    except KeyboardInterrupt:
        if not done:
            raise
        raise Interrupted(validation_of(done[0], complete=False)) from None
    return validation_of(done[0], complete=True)


def _notes(analysis: Analysis, predicted: PopulationPrediction) -> Iterator[str]:
    judged, measured = analysis.judged["predicted"], analysis.measured
    for name, check in judged.checks.items():
        if check.culprits:
            yield f"Off in the {POPULATION_RULES[name].subject}: {check.culprits}."
    yield from predicted.warnings
    if predicted.rate_hz is None:
        yield _OTHER_WIRING
    if analysis.interim.silent:
        yield "The network is silent. If it should sustain its own activity, give the model a start_rate_hz."
        return
    if len(analysis.interim.stretches or ()) < 2:
        yield "The CVs and the summed counts need two stretches of 5 s or more, so they are not decided."
    checked = judged.checks["fano_factor"].details if "fano_factor" in judged.checks else {}
    if rare := [name for name in judged.checks["rate"].details if name not in checked]:
        yield f"Only the rate is checked in {', '.join(rare)}: fewer than {FEWEST_SPIKES:,} spikes."
    if len(measured.counted_neurons) < measured.model.n_neurons:
        yield "The summed count of a population that was recorded only in part is not checked."
