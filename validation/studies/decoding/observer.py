"""The confidence of a single trial: the posterior probability of each answer, given that trial's spike counts."""

import warnings
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from ....mnn import Doubt, Theory
from ....sim import checks
from ....sim.checks import Floats, Indices
from ....sim.errors import InputError, PredictionWarning
from ....sim.model import Model
from .fisher import predicted_information
from .likelihoods import Moments, drawn_likelihoods, gaussian_decoder, predicted_moments
from .stimulus_set import StimulusSet
from .trials import Decoded

_FORECAST_DRAWS = 2**18
"""The number of Gaussian trials behind the forecasts. It leaves a noise of at most 0.001 in the accuracy."""
_FEWEST_KEPT = 0.01
"""A threshold for opting out must keep this share of the trials, or its forecast would rest on too few."""


class OptOut(NamedTuple):
    """A rule for opting out: trials with a confidence below `threshold` are declined.

    `share` is the forecast of the share of trials that are declined, and `accuracy` that of the accuracy on the rest.
    """

    threshold: float
    share: float
    accuracy: float


class Observer:
    """A decoder of single trials that stands outside the network, and knows only the predicted moments.

    The function `observer` builds one. Its forecasts come from Gaussian counts with those moments, and need no spikes.

    Attributes:
        answers: The distinct labels in rising order, which are the columns of a posterior.
        neurons: The neurons whose counts it reads. These are all neurons, unless the model names a subset.
        accuracy: The forecast of the share of correct trials.
        ece: The forecast of the expected calibration error.
        auroc2: The forecast of the type-2 AUROC.
        confidence_correct: The forecast of the mean confidence on correct trials.
        confidence_error: The forecast of the mean confidence on errors.
        doubts: The reasons not to rely on the predicted moments, one of each kind, and the commonest first.
    """

    def __init__(self, given: StimulusSet, moments: Moments) -> None:
        self._model, self._moments = given.model, moments
        self.answers: Any = given.answers
        self.neurons: Indices = given.model.covariance_neurons
        self.decoder = gaussian_decoder(given, moments.mean, moments.covariance)
        draws = drawn_likelihoods(self.decoder, moments.mean, moments.covariance, _FORECAST_DRAWS)
        shown = np.repeat(np.arange(len(draws)), draws.shape[1])
        self.drawn = Decoded.of(given, shown, self.decoder.posterior_of(draws).reshape(len(shown), -1))
        self.forecast = {name: float(value) for name, value in self.drawn.scores().items()}
        self.accuracy, self.ece, self.auroc2 = (self.forecast[name] for name in ("accuracy", "ece", "auroc2"))
        self.confidence_correct = self.forecast["confidence_correct"]
        self.confidence_error = self.forecast["confidence_error"]
        by_code = {doubt.code: doubt for doubts in reversed(moments.doubts) for doubt in doubts}
        codes = Counter(doubt.code for doubts in moments.doubts for doubt in doubts)
        self.doubts: tuple[Doubt, ...] = tuple(by_code[code] for code, _ in codes.most_common())

    @property
    def trusted(self) -> bool:
        """Whether the prediction for every stimulus is trusted."""
        return self._moments.is_sound and not self.doubts

    def posterior(self, counts: Any) -> Floats:
        """Return the probability of each answer in each trial.

        The likeliest answer is the observer's choice, and its probability is the confidence.

        Args:
            counts: `[trial, neuron]` in the model's window, simulated or recorded, of all neurons or of `neurons`.

        Returns:
            `[trial, label]`, with the labels in the order of `answers`.
        """
        counts, n_neurons = checks.real_array("counts", counts), self._model.n_neurons
        if not counts.ndim or counts.shape[-1] not in (n_neurons, len(self.neurons)):
            subset = f", or for each of the {len(self.neurons):,} in measure.neurons" * self._model.has_subset
            raise InputError(
                f"counts has shape {counts.shape}, but needs a column for each of the {n_neurons:,} neurons{subset}"
            )
        checks.require_finite("counts", counts)
        return self.decoder.posterior(counts[..., self.neurons] if counts.shape[-1] == n_neurons else counts)

    def opt_out(self, accuracy: float) -> OptOut:
        """Find the lowest threshold of confidence at which the trials that are kept should reach an accuracy.

        Args:
            accuracy: The share of correct answers that is wanted among those that are given.

        Returns:
            The threshold, with the forecasts of the share of trials that are declined and of the accuracy on the rest.
        """
        wanted, (thresholds, kept, reached) = checks.share("accuracy", accuracy), self.drawn.surest_first()
        if not len(enough := np.flatnonzero((reached >= wanted - 1e-12) & (kept >= _FEWEST_KEPT))):
            best = reached[kept >= _FEWEST_KEPT].max()
            raise InputError(
                f"opting out cannot reach an accuracy of {wanted:g}: even the surest trials have only about {best:.3f}"
            )
        threshold = float(thresholds[enough[-1]]) if enough[-1] < len(kept) - 1 else 0.0
        return OptOut(threshold, float(1 - kept[enough[-1]]), float(reached[enough[-1]]))

    def fisher_information(self, first: int, second: int, step: float = 1.0, correlations: bool = True) -> float:
        """The linear Fisher information of all its neurons, as the theory predicts it.

        Args:
            first: The index of a stimulus, from 0.
            second: The index of a neighbouring stimulus.
            step: How far apart the two are. The information is per that unit squared.
            correlations: Whether to include the correlations. Without them, each neuron counts as if it were alone.

        Returns:
            d^T C^-1 d, where d is the difference of the mean counts divided by the step, and C is their covariance.
        """
        pair = checked_stimuli((first, second), len(self._moments.mean))
        information = predicted_information(self._moments.mean[pair], self._moments.covariance[pair], correlations)
        return float(information[-1]) / checks.positive("step", step) ** 2

    def __repr__(self) -> str:
        reason = next(iter(self.doubts), "A prediction is unstable or did not converge.")
        trust = "Trusted." if self.trusted else f"Not trusted: {reason}"
        return (
            f"An observer of {len(self.neurons):,} neurons, for {len(self._moments.mean):,} stimuli and "
            f"{len(self.answers):,} answers.\nIt forecasts an accuracy of {self.accuracy:.3f}, a calibration error of "
            f"{self.ece:.3f} and a type-2 AUROC of {self.auroc2:.3f}.\n{trust}"
        )


def checked_stimuli(pair: Any, n_stimuli: int) -> list[int]:
    """Check and return the indices of the two stimuli between which Fisher information is taken."""
    numbers = checks.real_array("the stimuli of the Fisher information", pair)
    if numbers.shape != (2,) or numbers[0] == numbers[1] or not np.isin(numbers, np.arange(n_stimuli)).all():
        raise InputError(f"Fisher information needs two different stimuli, numbered from 0 to {n_stimuli - 1}")
    return numbers.astype(int).tolist()


def observer(
    model: Model, stimuli: Any, labels: Any, prior: Any = None, *, theory: str | Theory | None = None
) -> Observer:
    """Build the observer that turns one trial's spike counts into the probability of each answer.

    Args:
        model: The network.
        stimuli: A dictionary as for `predict`, or an array or a file as for `decode`. It is None for a model with a
            protocol, whose conditions are then the stimuli, and whose last read is decoded.
        labels: The right answer to each stimulus. Several stimuli may share one.
        prior: How often each stimulus comes, in any unit. By default all are equally likely.
        theory: A theory of single neurons; by default `response`.

    Returns:
        The observer, with its forecasts.

    Examples:
        >>> from spikemoments import Input, Population
        >>> model = Model(populations={"E": Population(size=4)}, input=Input(std=2.0), window_ms=100)
        >>> seer = observer(model, {"input.mean": [1.0, 1.2]}, labels=[0, 1])
        >>> round(seer.accuracy, 2), seer.posterior([[2, 2, 1, 2], [4, 3, 4, 3]]).argmax(axis=1)
        (0.79, array([0, 1]))
    """
    given = StimulusSet.checked(model, stimuli, labels, prior)
    made = Observer(given, moments := predicted_moments(given, theory))
    if not moments.is_sound:
        warnings.warn(f"A prediction is unstable or unconverged. {made.doubts[0]}", PredictionWarning, stacklevel=2)
    return made
