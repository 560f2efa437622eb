"""The page of each kind of result: what the terminal, a notebook and the report say about it."""

from pkgutil import resolve_name

from .report.blocks import Page

_PAGES = {
    "Statistics": "report.statistics_page:page",
    "Validation": "report.validation_pages:validation_page",
    "ValidationSet": "report.validation_pages:set_page",
    "Scores": "report.scores_page:page",
    "Sweep": "report.sweep_page:page",
    "Cost": "report.sweep_page:cost_page",
    "Sensitivity": "report.fitting_pages:sensitivity_page",
    "Fit": "report.fitting_pages:fit_page",
    "Study": "studies.pages:page",
}
"""The function that makes each page, by the name of the result's class.

The functions are imported on demand, since importing them all would delay every small prediction.
"""


def page_of(result: object) -> Page:
    for kind in type(result).__mro__:
        if kind.__name__ in _PAGES and kind.__module__.startswith("spikemoments."):
            return resolve_name(f"{__package__}.{_PAGES[kind.__name__]}")(result)
    raise TypeError(f"a {type(result).__name__} is not a result")
