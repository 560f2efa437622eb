"""What a validation says first, and how it shows an error."""

from dataclasses import replace

import numpy as np
import pytest

from spikemoments.mnn import predict
from spikemoments.sim import load_model
from spikemoments.validation import validate
from spikemoments.validation.pages import page_of
from spikemoments.validation.report import validation_figures


@pytest.fixture(scope="module")
def passed(root):
    return validate(load_model(root / "examples/pair.toml"))


def test_it_opens_with_the_verdict_and_the_rates(passed):
    sentence, rates, *_ = page_of(passed).summary
    assert sentence.text.startswith("The response theory holds")
    assert rates.header[3:] == ("response", "classic", "measured [95%]")
    assert float(rates.rows[0][3]) == pytest.approx(passed.predicted.rate_hz.mean(), rel=1e-3)


def test_a_failure_says_what_is_missed(passed):
    wrong = replace(passed.predicted, rate_hz=passed.predicted.rate_hz * 1.1)
    assert page_of(validate(passed.model, wrong)).summary[0].text.endswith("it misses the rates.")


def test_every_error_is_in_percent_and_one_below_the_noise_is_a_bound(passed):
    table = page_of(passed).summary[2]
    for (_, error, _, tolerance, *_), check in zip(table.rows, passed.checks.values(), strict=True):
        assert error.text.endswith("%")
        assert tolerance.endswith("%")
        assert float(error.text.strip("< %")) > 0
        assert error.text.startswith("<") == (check.interval[0] == 0 or check.interval[1] == 1)


def test_the_theory_beside_does_not_set_a_plots_range(passed):
    far = replace(predict(passed.model, "classic"), rate_hz=np.array([1000.0, 2000.0]))
    axes = validation_figures.agreement(replace(passed, baseline=far)).axes[0]
    assert axes.get_xlim()[1] < 2 * passed.predicted.rate_hz.max()
