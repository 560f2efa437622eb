from dataclasses import replace

import numpy as np
import pytest

from spikemoments.mnn import predict
from spikemoments.mnn.response.in_time.langevin import Langevin
from spikemoments.sim import Cue, Protocol

UNEVEN = [[1, 0.9, 0], [0.9, 1, -0.3], [0, -0.3, 1]]


@pytest.mark.parametrize("correlation", [0.6, UNEVEN])
@pytest.mark.parametrize("window_ms", [10, 50])
def test_sampled_paths_share_noise_as_the_stationary_theory_does(make, correlation, window_ms):
    """A spike train's own fast noise is not shared, so in short windows little of the correlation gets through."""
    model = make(3, [0.7, 1.0, 1.5], 3.0, tau_ms=10, correlation=correlation, window_ms=window_ms)
    steady = replace(model, protocol=Protocol(cues=(Cue(start_ms=0, stop_ms=10, mean=0.0),), read_ms=[100.0]))
    sampled = np.cov(Langevin(steady.circuit).run(0, np.eye(3), 20_000).outputs[0])
    expected = predict(model).count_covariance
    np.testing.assert_allclose(sampled, expected, atol=0.05 * expected.max())
