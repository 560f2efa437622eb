"""The derivatives of a model's statistics with respect to its parameters, from central differences of a theory."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...mnn import Theory
from ...mnn.registry import theory_for
from ...sim import checks
from ...sim.errors import InputError
from ...sim.model import Model, require_model
from ..progress import Progress
from ..statistics.estimators import divide
from .parameters import Outcome, dotted, outcome_of, present_values, samples
from .results import Sensitivity

_STEP, _SAMPLED_STEP = 0.01, 0.04
"""The default steps, as shares of a key's value. A theory that samples needs the longer one to exceed its noise."""
_MOST_CHANGE = 0.25
"""If the mean rate changes by more than this share to one side, the step is shortened once."""


class _Difference(NamedTuple):
    """Two values of a key, `low` and `high`, with the prediction at each."""

    low: float
    high: float
    below: Outcome
    above: Outcome

    def slope(self, measure: str) -> float:
        above, below = (one.measures.get(measure, np.nan) for one in (self.above, self.below))
        return (above - below) / (self.high - self.low)


def sensitivity(
    model: Model,
    keys: str | Iterable[str],
    *,
    theory: str | Theory | None = None,
    step: float | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Sensitivity:
    """Return the derivative and the elasticity of every statistic with respect to each of the given parameters.

    Each key costs two predictions. A theory that samples takes the same random numbers in all of them.

    Args:
        model: The network.
        keys: The parameters, by the dotted keys of a sweep, such as `projections.1.weight_mv`.
        theory: The theory to use. By default it is the one that `predict` chooses for the model.
        step: The share of its value by which each key is moved, or for a value of 0 the step itself. By default it is
            1%, or 4% for a theory that samples, and less where that would change the rate by more than a quarter.
        seed: The seed of a theory that samples.
        progress: Whether to show progress on standard error.

    Returns:
        The derivatives and the elasticities, by measure and then by key.

    Examples:
        >>> from spikemoments.sim import Input, Population
        >>> model = Model(populations={"E": Population(size=1)}, input=Input(mean=1.0, std=2.0))
        >>> round(sensitivity(model, "input.mean").elasticities["rate_hz"]["input.mean"], 1)
        1.5
    """
    require_model(model)
    listed = [keys] if isinstance(keys, str) or not isinstance(keys, Iterable) else keys
    values = dict[str, float]()
    for key, value in present_values(model, dict.fromkeys(map(dotted, listed), 1.0)).items():
        if value is None:
            raise InputError(f"{key} has no value in this model, so nothing changes with it; give it one")
        values[key] = value
    if step is not None:
        checks.require("step", step := checks.positive("step", step), step < 1, "a share below 1, such as 0.02")
    chosen = theory_for(model, theory, seed=checks.whole_number("seed", seed, 0))
    here, differences = outcome_of(model, chosen), dict[str, _Difference]()
    for key in Progress(progress).track(f"varying {len(values)} keys in {chosen.name}", values, len(values)):
        share = step or (_SAMPLED_STEP if samples(chosen) else _STEP)
        found = _difference(model, chosen, here, key, values[key], share)
        change = max(abs(_mean_rate(one) - _mean_rate(here)) for one in (found.below, found.above))
        if step is None and change > _MOST_CHANGE * _mean_rate(here) > 0:
            share *= max(0.5 * _MOST_CHANGE * _mean_rate(here) / change, 0.05)
            found = _difference(model, chosen, here, key, values[key], share)
        differences[key] = found
    derivatives = {name: {key: one.slope(name) for key, one in differences.items()} for name in here.measures}
    outcomes = [here, *(side for one in differences.values() for side in (one.below, one.above))]
    return Sensitivity(
        theory=chosen.name,
        values=values,
        steps={key: max(one.high - values[key], values[key] - one.low) for key, one in differences.items()},
        measures=here.measures,
        derivatives=derivatives,
        elasticities={
            name: {key: float(divide(slope * values[key], here.measures[name])) for key, slope in slopes.items()}
            for name, slopes in derivatives.items()
        },
        doubted=tuple(name for name in here.measures if any(name in one.doubted for one in outcomes)),
        warnings=(*here.warnings, *_notes_on_noise(differences)),
    )


def _mean_rate(outcome: Outcome) -> float:
    return outcome.measures["rate_hz"]


def _difference(model: Model, theory: Theory, here: Outcome, key: str, value: float, share: float) -> _Difference:
    """Return the predictions with the key moved down and up by `share` of its value.

    If the model would be invalid on one side, as with a delay below 0, the difference is one-sided from `here`.
    """
    step = share * (abs(value) or 1.0)
    step = max(round(step), 1) if isinstance(value, int) else step
    sides, refusal = [(value, here), (value, here)], None
    for k, moved in enumerate((value - step, value + step)):
        try:
            other = model.with_values({key: moved})
        except InputError as error:
            refusal = error
        else:
            sides[k] = moved, outcome_of(other, theory)
    if refusal is not None and sides[0][0] == sides[1][0]:
        raise refusal
    return _Difference(sides[0][0], sides[1][0], sides[0][1], sides[1][1])


def _notes_on_noise(differences: dict[str, _Difference]) -> list[str]:
    """Return a note for each key whose effect on some measures is within twice its standard error.

    The errors of the two sides are taken as independent, though their common random numbers cancel a part of the noise.
    So the notes err on the side of caution.
    """
    notes = []
    for key, (low, high, below, above) in differences.items():
        errors = {name: np.hypot(se, above.errors.get(name, se)) for name, se in below.errors.items()}
        slopes = {name: differences[key].slope(name) * (high - low) for name in errors}
        if lost := [name.removeprefix("populations.") for name, se in errors.items() if abs(slopes[name]) < 2 * se]:
            notes.append(f"What {key} does to {', '.join(lost)} is within the theory's sampling error.")
    return notes
