"""Stored predictions of the examples and of two further models. Only a correction may move them.

`golden/predictions.npz` has the keys "model/theory/field", for the first neurons of each model. The theory `rate`
is `response` with that rule for the recurrent noise. The stored sparse `response` leaves the squared weights out of
a neuron's echo, so it is matched only to 0.1%.
"""

from pathlib import Path

import numpy as np
import pytest

from spikemoments.mnn import predict
from spikemoments.sim import load_model

GOLDEN = Path(__file__).with_name("golden")
with np.load(GOLDEN / "predictions.npz") as stored:
    EXPECTED = dict(stored)
CASES = sorted({key.rpartition("/")[0] for key in EXPECTED})


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=[pytest.mark.slow] if "brunel" in case else []) for case in CASES]
)
def test_a_prediction_is_that_of_the_release(root, case):
    name, theory = case.split("/")
    folder = GOLDEN if (GOLDEN / f"{name}.toml").exists() else root / "examples"
    model = load_model(folder / f"{name}.toml")
    prediction = predict(model, exact=True, **({"recurrent_noise": "rate"} if theory == "rate" else {"theory": theory}))
    for key, expected in EXPECTED.items():
        if key.startswith(f"{case}/"):
            found = np.asarray(getattr(prediction, key.rpartition("/")[2]))[tuple(map(slice, expected.shape))]
            np.testing.assert_allclose(
                found, expected, rtol=0, atol=1e-6 * np.nan_to_num(abs(expected).max()), err_msg=key
            )
