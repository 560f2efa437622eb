import numpy as np
import pytest
from scipy.special import expit


@pytest.fixture
def choices():
    """A calibrated observer with d' = 1.5, as columns."""

    def make(n=400, seed=0):
        rng = np.random.default_rng(seed)
        stimulus = rng.integers(2, size=n)
        evidence = rng.normal((stimulus - 0.5) * 1.5)
        return {"stimulus": stimulus, "response": 1 * (evidence > 0), "confidence": expit(1.5 * np.abs(evidence))}

    return make


@pytest.fixture
def ratings(choices):
    """The same observer, rating from 1 to 4."""
    columns = choices()
    return columns | {"confidence": 1 + np.digitize(columns["confidence"], [0.65, 0.8, 0.9])}
