"""The registry of pages: what the terminal and the report say about each kind of result."""

from collections.abc import Callable
from typing import Any

from ..mnn.results.prediction import Prediction
from ..sim import checks
from .compare.measurement import Measurement
from .compare.validator import Validation, ValidationSet
from .recordings.measure import SpikeStatistics
from .report import moment_pages, recorded_page, scores_page, sweep_page, validation_pages
from .report.blocks import Page
from .scoring.result import Scores
from .storage.study import Study
from .sweeps.result import Cost, Sweep


def _study_page(study: Study) -> Page:
    from .studies.pages import PAGES  # it loads every study, which no other result needs

    checks.require_known("study", study.name, PAGES)
    return PAGES[study.name](study)


_PAGES: dict[type, Callable[[Any], Page]] = {
    Prediction: moment_pages.prediction_page,
    Measurement: moment_pages.measurement_page,
    Validation: validation_pages.validation_page,
    ValidationSet: validation_pages.set_page,
    SpikeStatistics: recorded_page.page,
    Scores: scores_page.page,
    Sweep: sweep_page.page,
    Cost: sweep_page.cost_page,
    Study: _study_page,
}


def page_of(result: object) -> Page:
    if type(result) not in _PAGES:
        raise TypeError(f"a {type(result).__name__} is not a result")
    return _PAGES[type(result)](result)
