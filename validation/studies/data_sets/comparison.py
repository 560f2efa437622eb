"""The findings of a data set's validation: its verdicts, and theory against spikes at each read."""

from typing import Any

import numpy as np

from ...compare.comparison import checks_by
from ...compare.tolerances import Tolerances
from ...compare.verdicts import FAIL, Check, controlled, overall
from ...statistics.estimators import divide
from .checks import READOUT_RULES, Tallied, control_of, covariance, layer_rules
from .data_set import DataSet
from .tallies import Expected, Measured


def by_read(given: DataSet, tallied: Tallied, expected: Expected, tolerances: Tolerances) -> dict[str, Any]:
    measured, limits = tallied.measured, {"rms_error": tolerances.readout_covariance}
    found: dict[str, Any] = dict.fromkeys(("accuracy_predicted", "readout_covariance_error", "readout_variance_ratio"))
    if given.labels is not None:
        found["accuracy_predicted"] = expected.accuracy(given.labels)
    if measured.readouts is not None:
        found["readout_covariance_error"] = tuple(
            _stored(covariance(tallied, expected, limits, k)) for k in range(len(given.read_ms))
        )
        variance = measured.readouts.var(axis=1, ddof=1).sum(axis=(0, 2))
        found["readout_variance_ratio"] = divide(np.einsum("srkk->r", expected.readout_covariance), variance)
    return found


def _stored(check: Check) -> dict[str, Any]:
    return {key: getattr(check, key) for key in ("measure", "value", "interval", "tolerance", "verdict")}


def _checks(tallied: Tallied, expected: Expected, tolerances: Tolerances) -> dict[str, Any]:
    """Run all checks: two for each population under `layers`, and those of the readout under `readout`."""

    def stored(rules: Any) -> dict[str, Any]:
        return {name: _stored(one) for name, one in checks_by(rules, tallied, expected, tolerances).items()}

    parts = enumerate(tallied.model.population_slices.items())
    return {
        "layers": {name: stored(layer_rules(k, part)) for k, (name, part) in parts},
        "readout": stored(READOUT_RULES),
    }


def _verdict(found: dict[str, Any]) -> str:
    return overall(one["verdict"] for part in (*found["layers"].values(), found["readout"]) for one in part.values())


def verdicts(tallied: Tallied, expected: Expected, classic: Expected, tolerances: Tolerances) -> dict[str, Any]:
    found, of_control = (_checks(tallied, one, tolerances) for one in (expected, control_of(expected, tolerances)))
    verdict = controlled(_verdict(found), _verdict(of_control))
    n_unsolved = sum(status != "ok" for status in expected.status)
    return {
        "verdict": FAIL if n_unsolved else verdict,
        "n_unsolved": n_unsolved,
        "failing_layers": tuple(
            name for name, own in found["layers"].items() if any(one["verdict"] == FAIL for one in own.values())
        ),
        "checks": found,
        "classic_checks": _checks(tallied, classic, tolerances),
        "control_checks": of_control,
    }


def drawn(given: DataSet, expected: Expected, measured: Measured) -> dict[str, Any]:
    """Return the data for the figures, each as an array whose first axis is (predicted, measured).

    They are the rates under at most 40 evenly spaced stimuli, and the readout's summed variance under every stimulus.
    """
    some = slice(None, None, -(-len(given.rate_hz) // 40))
    rates = given.rates_of(np.array([expected.count_mean[some], measured.count_by_group[:, some].mean(axis=0)]))
    found: dict[str, Any] = {"rates": {name: rates[..., part] for name, part in given.model.population_slices.items()}}
    if measured.readouts is not None:
        predicted = np.einsum("skk->s", expected.readout_covariance[:, -1])
        found["readout_variance"] = np.array([predicted, measured.readouts[:, :, -1].var(axis=1, ddof=1).sum(axis=1)])
    return found
