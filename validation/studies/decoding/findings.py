"""An observer's forecasts against its scores on spikes, beside simpler observers on the same trials."""

from typing import Any

import numpy as np

from ....mnn import Classic
from ....mnn.results.confidence import wins
from ....sim.checks import Floats, Indices
from ....sim.errors import InputError
from ...compare.tolerances import Tolerances
from ...compare.verdicts import FAIL, Check, judge, verdict_of
from ...statistics.bounds import Bounds, largest_bounds
from ...statistics.estimators import TAIL, around, jackknife_se
from ...statistics.grouping import FEWEST_BLOCKS
from .counting import Spiking
from .fisher import measured_information, predicted_information
from .likelihoods import Decoder, Moments, gaussian_decoder, poisson_decoder, predicted_moments, regularised
from .observer import Observer
from .stimulus_set import StimulusSet
from .trials import Decoded

OWN, CONTROL, WITHOUT_CORRELATIONS = "observer", "permuted", ("means_only", "variances_only")
TOLERANCE_OF = {
    "accuracy": "choice",
    "ece": "calibration",
    "auroc2": "auroc",
    "confidence_correct": "choice",
    "confidence_error": "choice",
}
"""Each check, with the field of `Tolerances` that limits it."""
_N_BLOCKS = 32
_FEWEST_OUTCOMES = 30
"""A check is inconclusive with fewer trials than this, or with fewer errors if its score rests on the errors."""
_FISHER_NOISE = 0.03
"""By default, Fisher information is taken between the nearest two stimuli that give this relative error or less."""


def rival_decoders(given: StimulusSet, moments: Moments, notes: list[str]) -> dict[str, Decoder]:
    """Build the rival decoders, which all know the predicted means but assume other covariances.

    They assume independent Poisson counts, the predicted variances alone, the covariance of `classic`, and (as the
    negative control) the predicted covariance with its neurons permuted. If `classic` refuses the model, its decoder is
    left out and a note is added to `notes`.
    """
    shuffled = np.random.default_rng(0).permutation(n_neurons := moments.mean.shape[1])
    order = np.roll(shuffled, 1)[np.argsort(shuffled)]  # no neuron keeps its place
    decoders = {
        "means_only": poisson_decoder(given, moments.mean),
        "variances_only": gaussian_decoder(given, moments.mean, moments.covariance * np.eye(n_neurons)),
    }
    try:
        decoders["classic"] = gaussian_decoder(given, moments.mean, predicted_moments(given, Classic()).covariance)
    except InputError as error:
        notes.append(f"There is no observer with the classic covariance: {error}.")
    return decoders | {CONTROL: gaussian_decoder(given, moments.mean, moments.covariance[:, order[:, None], order])}


class Scoring:
    """The spiking trials of all stimuli, decoded by each decoder.

    In `own` each decoder makes its own choices. In `common` all rate the same choices, which are those of `chooser`.
    Standard errors come from a jackknife, which leaves out one block of each stimulus's trials at a time.
    """

    def __init__(self, given: StimulusSet, spiking: Spiking, decoders: dict[str, Decoder], seed: int) -> None:
        model, lengths = given.model, [len(one) * bool(p) for one, p in zip(spiking.counts, given.prior, strict=True)]
        self.stimulus = np.repeat(np.arange(len(lengths)), lengths)
        counts = np.concatenate([one[:length] for one, length in zip(spiking.counts, lengths, strict=True)])
        is_whole = counts.shape[1] == model.n_neurons
        read = counts[:, model.covariance_neurons] if is_whole else counts
        posteriors = {name: decoder.posterior(read) for name, decoder in decoders.items()}
        self.own = {name: Decoded.of(given, self.stimulus, one) for name, one in posteriors.items()}
        self.chooser, choice = "means_only", self.own["means_only"].choice
        if is_whole and (readout := model.linear_readout) is not None and _answers_labels(given):
            lots = 1 + np.random.default_rng(seed).random((len(counts), len(readout.weights)))
            self.chooser, choice = "readout", np.argmax(wins(readout.of(counts)) * lots, axis=1)
        self.common = {name: Decoded.of(given, self.stimulus, one, choice) for name, one in posteriors.items()}
        self.n_blocks = min(_N_BLOCKS, max(lengths))
        block = np.concatenate([np.arange(length) * self.n_blocks // max(length, 1) for length in lengths])
        self.leaving_out = block != np.arange(-1, self.n_blocks)[:, None]
        """The jackknife's weights, `[1 + block, trial]`. Row 0 keeps all trials, and each other row drops a block."""

    def finding(self, values: Floats, tail: float = TAIL, least: float = 0.0) -> dict[str, Any]:
        """Return a score's value and its jackknife interval, from its `values` under each row of `leaving_out`."""
        interval = np.clip(around(values[0], jackknife_se(values[1:]), self.n_blocks, tail), least, 1)
        return {"value": float(values[0]), "ci": tuple(interval.tolist())}


def _answers_labels(given: StimulusSet) -> bool:
    """Whether the labels are the rows of the model's readout."""
    rows = given.model.readout_of("choice")
    return rows is not None and given.answers.tolist() == list(range(len(rows)))


def compared(scoring: Scoring, seer: Observer, tolerances: Tolerances, duration_s: float) -> dict[str, Any]:
    own = {name: one.scores(scoring.leaving_out) for name, one in scoring.own.items()}
    common = {name: one.scores(scoring.leaving_out)["auroc2"] for name, one in scoring.common.items()}
    observers = {
        name: {key: scoring.finding(one) for key, one in (scores | {"auroc2_common": common[name]}).items()}
        for name, scores in own.items()
    }
    rival = max(WITHOUT_CORRELATIONS, key=lambda name: np.nan_to_num(common[name][0]))
    n_trials, n_errors = len(scoring.stimulus), int(np.count_nonzero(scoring.own[OWN].correct == 0))

    def check(name: str, observer: str) -> Check:
        """Check one score of an observer against the forecast.

        The ECE is checked against 0, whatever its forecast. Chance adds to a measured ECE, so its lower bound is
        reduced by what chance alone would give.
        """
        found = scoring.finding(own[observer][name], TAIL / len(TOLERANCE_OF))
        expected = 0.0 if name == "ece" else seer.forecast[name]
        bounds = largest_bounds(np.array(found["value"] - expected), np.subtract(found["ci"], expected))
        if name == "ece":
            bounds = bounds._replace(low=max(bounds.low - scoring.own[observer].calibration_noise(), 0.0))
        n_outcomes = n_trials if name in ("accuracy", "ece", "confidence_correct") else n_errors
        if n_outcomes < _FEWEST_OUTCOMES or scoring.n_blocks < FEWEST_BLOCKS or not np.isfinite(bounds).all():
            bounds = Bounds(bounds.value, 0.0, np.inf)
        # If every trial is right, the jackknife sees no scatter. The true value may still differ by 3 / n_trials.
        bounds = bounds._replace(high=max(bounds.high, bounds.value + 3 / n_trials))
        return judge("largest_error", bounds, getattr(tolerances, TOLERANCE_OF[name]), duration_s)

    # The scores that rest on errors are not checked if both the forecast and the spikes have only a few.
    has_errors = max(n_errors, (1 - seer.accuracy) * n_trials) >= _FEWEST_OUTCOMES
    checked = [name for name in TOLERANCE_OF if has_errors or name not in ("auroc2", "confidence_error")]
    checks, control = {name: check(name, OWN) for name in checked}, check("ece", CONTROL)
    return {
        "verdict": verdict_of(checks),
        "checks": {name: vars(one) for name, one in checks.items()},
        "control_checks": {"ece": vars(control)},
        "control_fails": control.verdict == FAIL,
        "n_trials": n_trials,
        "n_errors": n_errors,
        "forecast": seer.forecast,
        "measured": observers.pop(OWN),
        "rivals": observers,
        "common_choices": scoring.chooser,
        "auroc2_gain": scoring.finding(common[OWN] - common[rival], least=-1.0) | {"over": rival},
    }


def opting_out(scoring: Scoring, seer: Observer, accuracy: float | None) -> dict[str, Any] | None:
    """Return the forecast and the measured effect of declining unsure trials in order to reach `accuracy`.

    By default the aim is to halve the error rate, and the result is None if that is out of reach.
    """
    try:
        plan = seer.opt_out((1 + seer.accuracy) / 2 if accuracy is None else accuracy)
    except InputError:
        if accuracy is None:
            return None
        raise
    measured = scoring.own[OWN].opting_out(plan.threshold, scoring.leaving_out)
    _, kept, reached = scoring.own["means_only"].surest_first()
    return {
        "threshold": plan.threshold,
        "forecast": {"share": plan.share, "accuracy": plan.accuracy},
        "measured": {name: scoring.finding(values) for name, values in measured.items()},
        "means_only": float(np.interp(1 - measured["share"][0], kept, reached)),
    }


def distances(given: StimulusSet, moments: Moments) -> Floats:
    """`[stimulus, stimulus]`: the squared d' between stimuli with different labels, and infinity otherwise."""
    covariance = regularised(np.tensordot(given.prior, moments.covariance, 1))
    products = moments.mean @ np.linalg.solve(covariance, moments.mean.T)
    squares = np.maximum(products.diagonal() + products.diagonal()[:, None] - 2 * products, 0)
    return np.where(given.answer_of[:, None] != given.answer_of, squares, np.inf)


def usual_pair(squares: Floats, lengths: Indices) -> list[int]:
    """Choose the default pair of stimuli for Fisher information, from the theory and the numbers of trials alone.

    It is the nearest pair that the trials can measure to within `_FISHER_NOISE`, or else the pair that they measure
    best. `squares` are the `distances`, and `lengths` the number of trials of each stimulus.
    """
    n_trials = np.minimum.outer(lengths, lengths)
    is_possible = np.isfinite(squares) & (n_trials > 0)
    precision = np.where(is_possible, squares, 0) * n_trials / 8  # one over the squared relative error
    is_clear = precision >= _FISHER_NOISE**-2
    best = (
        np.where(is_clear, squares, np.inf).argmin()
        if is_clear.any()
        else np.where(is_possible, precision, -1).argmax()
    )
    return sorted(divmod(int(best), len(squares)))


def fisher(given: StimulusSet, moments: Moments, spiking: Spiking, pair: list[int], step: float) -> dict[str, Any]:
    """Return the predicted and the measured Fisher information, with and without correlations.

    Each is a curve of the information in the first 1, 2, ... neurons.
    """
    model, found = given.model, dict[str, Any](stimuli=tuple(pair), step=step)
    counts = [spiking.counts[k] for k in pair]
    first, second = (one[:, model.covariance_neurons] if one.shape[1] == model.n_neurons else one for one in counts)
    for suffix, correlations in (("", True), ("_without_correlations", False)):
        expected = predicted_information(moments.mean[pair], moments.covariance[pair], correlations)
        value, _, interval = measured_information(first, second, correlations)
        curves = {f"predicted{suffix}": expected, f"measured{suffix}": value, f"measured{suffix}_ci": interval}
        found |= {name: curve / step**2 for name, curve in curves.items()}
    return found
