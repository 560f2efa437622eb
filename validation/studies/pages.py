"""The report page of each study and training, looked up by the `name` in its stored results."""

from collections.abc import Callable

from ...sim import checks
from ..report import decoding_page
from ..report.blocks import Page, Text
from ..storage.study import Study
from .benchmarks import page as benchmarks_page
from .catalogue import STUDIES
from .classifiers import page as classifier_page
from .confidence import page as confidence_page
from .data_sets import page as data_set_page
from .data_sets import stopping_page
from .emergence import page as emergence_page
from .introspection import page as introspection_page
from .reliability import page as reliability_page
from .rings import levels, levels_page, published_page, working_memory_page
from .rings import training_page as ring_page
from .tasks import page as cognitive_tasks_page
from .tasks import training_page as task_training_page
from .validity import page as validity_page
from .wang import page as wang_page

PAGES: dict[str, Callable[[Study], Page]] = {
    "published-ring": published_page.page,
    "working-memory": working_memory_page.page,
    "introspection": introspection_page.page,
    "emergence": emergence_page.page,
    "cognitive-tasks": cognitive_tasks_page.page,
    **dict.fromkeys(levels.DESIGNS, levels_page.page),
    "validity": validity_page.page,
    "reliability": reliability_page.page,
    "benchmarks": benchmarks_page.page,
    "confidence": confidence_page.page,
    "decision": wang_page.page,
    "decoding": decoding_page.page,
    "stopping": stopping_page.page,
    "stimuli-predicted": data_set_page.predicted_page,
    "stimuli-measured": data_set_page.measured_page,
    "stimuli-validated": data_set_page.validated_page,
    "classifier": classifier_page.page,
    "ring": ring_page.page,
    "task-training": task_training_page.page,
}


def page(study: Study) -> Page:
    checks.require_known("study", study.name, PAGES)
    found = PAGES[study.name](study)
    return found._replace(summary=[Text(STUDIES[study.name]), *found.summary]) if study.name in STUDIES else found
