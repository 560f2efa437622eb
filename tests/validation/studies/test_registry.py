from spikemoments.validation.studies.catalogue import STUDIES
from spikemoments.validation.studies.pages import PAGES
from spikemoments.validation.studies.registry import POINTS, RUNS


def test_every_study_can_be_run_and_drawn():
    assert list(RUNS) == list(STUDIES)
    assert POINTS.keys() < RUNS.keys() < PAGES.keys()
