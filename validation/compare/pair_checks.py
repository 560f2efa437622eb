"""The check of the pair correlations. With a protocol, it pools the conditions and reads."""

from dataclasses import replace

import numpy as np

from ...mnn.results.activity import correlation_of
from ...mnn.results.prediction import Prediction
from ...sim.checks import Floats, Indices
from ..statistics.bounds import Bounds
from ..statistics.estimators import standard_error
from .culprits import blame_neurons
from .evidence import FEWEST_WINDOWS, UNDEFINED, Evidence, Limits
from .populations import population_of
from .verdicts import INCONCLUSIVE, Check

WEAK_CORRELATION = 0.01
"""Below this RMS of the true correlations, the share explained means little."""
LARGE_NETWORK, WEAK_IN_A_LARGE_NETWORK = 300, 0.03
"""From this many neurons, and below this RMS correlation, averages by population decide if single pairs do not."""


def correlation(evidence: Evidence, prediction: Prediction, limits: Limits) -> Check | None:
    """Check the pair correlations. Return None unless at least two neurons fire, in the theory or in the spikes."""
    firing = evidence.by_sample(prediction.rate_hz)[:, evidence.counted] > 0.01
    firing |= [one.spikes > 0 for one in evidence.samples]
    if np.count_nonzero(firing[:, evidence.paired].any(axis=0)) < 2:
        return None
    if evidence.usable_in_pairs.sum(axis=1).max() < 2:
        return evidence.judge("rms_error", UNDEFINED, limits["rms_error"])
    (chosen, by_group, signal), n = evidence.pairs, len(evidence.paired)
    expected = [
        correlation_of(covariance[np.ix_(neurons, neurons)])[np.triu_indices(len(neurons), 1)]
        for covariance, neurons in zip(prediction.count_covariance.reshape(-1, n, n), chosen, strict=True)
    ]
    errors = by_group - np.nan_to_num(np.concatenate(expected))
    columns = evidence.paired[np.hstack([rows[np.array(np.triu_indices(len(rows), 1))] for rows in chosen])]
    check = _of_single_pairs(evidence, errors, limits)
    is_large_and_weak = evidence.model.n_neurons >= LARGE_NETWORK and signal.high < WEAK_IN_A_LARGE_NETWORK
    if check.verdict == INCONCLUSIVE and is_large_and_weak:
        bounds = evidence.rms_error(_population_averages(evidence, errors, columns), share=0.5)
        averaged = evidence.judge("population_error", bounds, limits["population_error"], FEWEST_WINDOWS)
        check = replace(averaged, details=check.details)
    sums, counts = (
        np.bincount(columns.ravel(), weights, len(evidence.counted))
        for weights in (np.tile(errors.mean(axis=0) ** 2, 2), None)
    )
    by_neuron = np.sqrt(sums / np.maximum(counts, 1))
    return blame_neurons(check, evidence, by_neuron[None], limit=check.details["rms_error"] / 2)


def _of_single_pairs(evidence: Evidence, errors: Floats, limits: Limits) -> Check:
    """Judge the errors `[group, pair]`: by their RMS if correlations are weak, and otherwise by the share explained.

    In a large network the averages by population may decide too, so each of the two tests gets half of the risk.
    """
    (_, by_group, signal), weak_limit, least = evidence.pairs, limits["rms_error"], limits["explained"]
    error = evidence.rms_error(errors, share=0.5 if evidence.model.n_neurons >= LARGE_NETWORK else 1.0)
    sizes = zip(error, (signal.value, signal.high, signal.low), strict=True)
    shares = [top / bottom if bottom else np.inf for top, bottom in sizes]
    weak = evidence.judge("rms_error", error, weak_limit, FEWEST_WINDOWS)
    left = evidence.judge("explained", Bounds(*shares), np.sqrt(1 - least), FEWEST_WINDOWS)
    low, high = (1 - share**2 for share in reversed(left.interval))
    strong = replace(left, value=1 - left.value**2, interval=(low, high), tolerance=least)
    check = weak if signal.value < WEAK_CORRELATION else strong
    if signal.low < WEAK_CORRELATION <= signal.high:
        # Either rule may apply, so decide only where both agree.
        ends = np.sqrt(1 - least) * np.array([WEAK_CORRELATION, signal.high])
        decided = error.high <= min(weak_limit, ends[0]) or error.low > max(weak_limit, ends[1])
        verdict = weak.verdict if decided else INCONCLUSIVE
        check = replace(check, verdict=verdict, needed_duration_s=None if decided else check.needed_duration_s)
    noise = float(np.mean(standard_error(by_group) ** 2))
    details = {
        "rms_correlation": signal.value,
        "rms_error": error.value,
        "explained": strong.value if signal.value else np.nan,
        "noise_ceiling": signal.value**2 / (signal.value**2 + noise) if noise else 1.0,
        "n_pairs": by_group.shape[1],
    }
    return replace(check, details=details)


def _population_averages(evidence: Evidence, errors: Floats, columns: Indices) -> Floats:
    """Average the errors within each pair of populations, which gives `[group, pair of populations]`.

    The averages are scaled so that their RMS weights each pair of populations by its number of pairs of neurons.
    """
    first, second = population_of(evidence.model, evidence.counted[columns])
    _, block, sizes = np.unique(first * (second.max() + 1) + second, return_inverse=True, return_counts=True)
    averages = np.array([np.bincount(block, group) for group in errors]) / sizes
    return averages * np.sqrt(sizes / sizes.mean())
