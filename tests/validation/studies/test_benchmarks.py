import pytest

from spikemoments.validation import save_result
from spikemoments.validation.progress import Progress
from spikemoments.validation.studies.benchmarks import study
from spikemoments.validation.studies.settings import Settings


@pytest.mark.slow
def test_replay_has_cubas_cv_and_mean_field_has_not(tmp_path):
    result = study.run(Settings(seed=0, full=False, workers=None, progress=Progress(False)), study.Size({"cuba": 4}, 1))
    cv = {source: found["populations"]["E"]["cv"] for source, found in result.findings["cuba"].items()}
    assert cv["Brian2"] == pytest.approx(0.70, rel=0.03)
    assert cv["replay"] == pytest.approx(cv["Brian2"], rel=0.03)
    assert cv["mean-field"] > 1.1 * cv["Brian2"]
    assert "lines are replay" in save_result(result, tmp_path).read_text()
