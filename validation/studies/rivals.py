"""Compare a confidence's type-2 AUROC with those of simpler rivals, to show what the covariance adds."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ...sim.checks import Floats
from ..report.blocks import Table, number, shown
from ..scoring.discrimination import auroc2, ties
from ..statistics.bootstrap import draw_weights, percentile_interval
from ..statistics.estimators import divide
from .intervals import RESAMPLES

_RIVALS = {"mean_alone": "mean alone", "own_readout": "own readout"}
Scores = Mapping[str, Floats]
"""Ways to rank the trials, by name. Each has one value for each trial, and a higher value means more confidence."""


def margins(readouts: Floats) -> Scores:
    """Return three measures of how clearly the largest row of `readouts[..., row]` wins."""
    ordered = np.sort(readouts, axis=-1)
    lead = ordered[..., -1] - ordered[..., -2]
    return {
        "lead over the second": lead,
        "lead over the average": ordered[..., -1] - ordered.mean(axis=-1),
        "lead over the second, in SDs of the rows": np.nan_to_num(divide(lead, ordered.std(axis=-1))),
    }


def _within(measure: Callable[..., Any], correct: Any, confidence: Floats, strata: Any, weights: Floats | None) -> Any:
    """Average `measure` over the strata, weighting each by its number of pairs of a correct and a wrong trial."""
    weights = np.ones(len(correct)) if weights is None else weights
    total, pairs = np.zeros((2, *weights.shape[:-1]))
    for stratum in np.unique(strata[~correct]):
        chosen = strata == stratum
        own, is_right = weights[..., chosen], correct[chosen]
        n = (own @ is_right) * (own @ ~is_right)
        total, pairs = total + n * np.nan_to_num(measure(is_right, confidence[chosen], own)), pairs + n
    return divide(total, pairs)


def auroc2_within(correct: Any, confidence: Floats, strata: Any, weights: Floats | None = None) -> Any:
    """The type-2 AUROC over the pairs of a correct and a wrong trial that share a stratum."""
    return _within(auroc2, correct, confidence, strata, weights)


def against_rivals(
    correct: Any, confidence: Floats, rivals: Mapping[str, Scores], *, units: Any = None, strata: Any = None
) -> dict[str, Any]:
    """Return the type-2 AUROC of `confidence`, under the key `predicted`, and that of each rival.

    Each rival is represented by whichever of its scores does best on these same trials, which favours the rival. Its
    `gain` is the AUROC of `confidence` minus its own. With `strata`, only trials in the same stratum are compared.

    The intervals are bootstrapped, with the same resamples for all confidences. Trials with the same number in `units`,
    such as those of one stimulus, are resampled together.
    """
    units = np.arange(len(correct)) if units is None else units
    strata = np.zeros(len(correct)) if strata is None else strata
    best = {
        name: max(scores, key=lambda key: np.nan_to_num(auroc2_within(correct, scores[key], strata)))
        for name, scores in rivals.items()
    }
    ranks = [confidence, *(rivals[name][key] for name, key in best.items())]
    values = np.array([auroc2_within(correct, one, strata) for one in ranks])
    batches = (weights[:, units] for weights in draw_weights(np.ones(units.max() + 1), RESAMPLES, 0, len(units)))
    draws = np.hstack([[auroc2_within(correct, one, strata, weights) for one in ranks] for weights in batches])

    def finding(value: float, draws: Floats) -> dict[str, Any]:
        return {"value": float(value), "ci": percentile_interval(draws)}

    tied = float(_within(ties, correct, confidence, strata, None))
    return {"predicted": finding(values[0], draws[0]) | {"ties": tied}} | {
        name: finding(values[k], draws[k]) | {"score": key, "gain": finding(values[0] - values[k], draws[0] - draws[k])}
        for k, (name, key) in enumerate(best.items(), 1)
    }


def rivals_table(rows: Mapping[str, dict[str, Any]], confidence: str = "predicted confidence") -> Table:
    """Tabulate results of `against_rivals`, one row for each label, with the confidence's gain over each rival."""

    def cells(found: dict[str, Any]) -> Iterator[str]:
        yield shown(found["predicted"], ".3f")
        yield number(found["predicted"].get("ties"), ".1%")
        for name in _RIVALS:
            yield from (number(found[name]["value"], ".3f"), shown(found[name]["gain"], "+.3f"))

    header = (
        "type-2 AUROC",
        confidence,
        "tied pairs",
        *(one for name in _RIVALS.values() for one in (name, "gain over it")),
    )
    return Table(header, [(label, *cells(found)) for label, found in rows.items()])
