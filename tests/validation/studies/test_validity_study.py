"""`study validity` on two networks, through the sweep engine."""

import numpy as np
import pytest

from spikemoments.mnn import predict
from spikemoments.sim import InputError
from spikemoments.validation import load_result, save_result
from spikemoments.validation.progress import Progress
from spikemoments.validation.studies.settings import Settings
from spikemoments.validation.studies.validity import networks as validity_networks
from spikemoments.validation.studies.validity import study as validity

USUAL = {"wiring": "dense", "coupling": 0.25, "tau_ms": 5.0, "correlation": 0.0, "cv": 0.5, "n_neurons": 40}


@pytest.mark.slow
def test_a_small_map(tmp_path):
    changes = {}, {"wiring": "sparse", "coupling": 0.9, "tau_ms": 0.0}, {"cv": 7.0}
    points = [USUAL | {"max_duration_s": 320.0} | change for change in changes]
    study = validity.run(Settings(seed=900, full=False, workers=1, progress=Progress(False)), points)
    report = save_result(study, tmp_path).read_text()
    table = load_result(tmp_path).tables["map"]

    def verdicts(theory, column="verdict"):
        return table[column][(table["theory"] == theory) & (table["window_ms"] == 20)].tolist()

    assert verdicts("response")[0] == "pass"
    assert verdicts("response", "rate_verdict") == ["pass", "fail"]
    assert verdicts("classic") == verdicts("variance") == ["fail", "fail"]
    assert study.findings["controls_failed"] == study.findings["n_networks"] == 2
    assert "cv is 7" in report


@pytest.mark.parametrize("wiring", validity_networks.WIRINGS)
@pytest.mark.parametrize("cv", [0.2, 0.85])
def test_a_weakly_coupled_network_has_the_radius_and_regularity_that_were_asked(wiring, cv):
    found = predict(
        validity_networks.network(seed=1, **USUAL | {"wiring": wiring, "coupling": 0.05, "cv": cv}), "variance"
    )
    assert found.spectral_radius == pytest.approx(0.05, rel=0.05)
    assert found.rate_hz.mean() == pytest.approx(validity_networks.RATE_HZ, rel=0.03)
    assert np.sqrt(found.count_covariance.trace() / found.rate_hz.sum() * 2) == pytest.approx(cv, rel=0.05)


@pytest.mark.parametrize(
    "settings", [{"wiring": "ring"}, {"coupling": -1}, {"n_neurons": 3}, {"correlation": 2}, {"max_duration_s": 1}]
)
def test_a_point_checks_its_fields(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        validity.point(**settings)
