"""The registry of pages: what the terminal and the report say about each kind of result."""

from collections.abc import Callable
from typing import Any

from ..mnn.results.populations import PopulationPrediction
from ..mnn.results.prediction import PartialPrediction, Prediction
from ..sim import checks
from ..sim.errors import InputError
from .compare.measurement import Measurement
from .report import moment_pages
from .report.blocks import Page
from .storage.study import Study

_Pages = dict[type, Callable[[Any], Page]]


def _study_page(study: Study) -> Page:
    from .studies.pages import PAGES  # it loads every study, which no other result needs

    checks.require_known("study", study.name, PAGES)
    return PAGES[study.name](study)


_PAGES: _Pages = {
    Prediction: moment_pages.prediction_page,
    Measurement: moment_pages.measurement_page,
    Study: _study_page,
}


def _further_pages() -> _Pages:
    """These are imported on demand, since they would delay every small prediction."""
    from .compare.population_validator import PopulationValidation
    from .compare.validator import Validation, ValidationSet
    from .recordings.measure import SpikeStatistics
    from .report import population_pages, recorded_page, scores_page, sweep_page, validation_pages
    from .scoring.result import Scores
    from .sweeps.result import Cost, Sweep

    return {
        Validation: validation_pages.validation_page,
        PopulationPrediction: population_pages.prediction_page,
        PopulationValidation: validation_pages.validation_page,
        ValidationSet: validation_pages.set_page,
        SpikeStatistics: recorded_page.page,
        Scores: scores_page.page,
        Sweep: sweep_page.page,
        Cost: sweep_page.cost_page,
    }


def page_of(result: object) -> Page:
    page = _PAGES.get(type(result)) or _further_pages().get(type(result))
    if type(result) is PartialPrediction:
        raise InputError("a partial prediction cannot be saved or reported: call predict without `only`")
    if page is None:
        raise TypeError(f"a {type(result).__name__} is not a result")
    return page(result)
