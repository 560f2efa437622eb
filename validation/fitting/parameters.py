"""Looks up the parameters that a fit or a sensitivity varies, and runs a theory at given values of them."""

import re
from collections.abc import Mapping
from numbers import Real
from typing import NamedTuple

from ...mnn import Theory
from ...mnn.prediction import predict_quietly
from ...mnn.registry import options_of
from ...sim.errors import InputError
from ...sim.io.dotted_keys import value_at
from ...sim.model import Model
from ..sweeps.measures import doubted_measures, measures_of, sampling_errors_of

MOST_KEYS = 20


class Outcome(NamedTuple):
    """A prediction, reduced to the named scalar measures that a sweep reports."""

    measures: dict[str, float]
    errors: dict[str, float]
    """The standard error of each measure, if the theory samples."""
    doubted: list[str]
    """The names of the measures for which the theory is not trusted."""
    converged: bool
    warnings: tuple[str, ...]


def outcome_of(model: Model, theory: Theory) -> Outcome:
    """Run the theory on the model, and return the measures that it predicts.

    If the rates depend on which random wiring is drawn, a population theory is given the model's own wiring.
    """
    is_own = theory.is_of_populations(model) and not model.ensemble.is_regular
    found = predict_quietly(model, theory, own_wiring=is_own)
    measures = {name: float(value) for name, value in measures_of(found).items()}
    doubted = list(measures) if found.status != "ok" else doubted_measures(found)
    return Outcome(measures, sampling_errors_of(found), doubted, found.converged, found.warnings)


def samples(theory: Theory) -> bool:
    """Whether the theory draws random numbers, so that its results have a sampling error."""
    return "seed" in options_of(theory)


def dotted(key: object) -> str:
    """Return a key in dotted form. It may index a list as error messages do, as in `projections[1].weight_mv`."""
    if not isinstance(key, str):
        raise InputError(f"a key must be a text such as 'input.mean', but is {key!r:.60}")
    return re.sub(r"\[(\d+)\]", r".\1", key.strip())


def present_values(model: Model, tried: Mapping[str, float]) -> dict[str, float | None]:
    """Return the model's value of each key in `tried`, or None for a key that is not set.

    A key that is not set is given its value from `tried` as a test, so that an unknown key is refused. A key whose
    value is not a single number is refused too.
    """
    if not 0 < len(tried) <= MOST_KEYS:
        raise InputError(f"{len(tried)} keys are to be varied, but there must be from 1 to {MOST_KEYS}")
    found = {key: value_at(model, key) for key in tried}
    for key, value in found.items():
        if value is None:
            model.with_values({key: tried[key]})
        elif isinstance(value, bool) or not isinstance(value, Real):
            raise InputError(
                f"{key} is not one number in this model, so it cannot be varied. To scale a matrix of weights, give it "
                "as connections, beside one weight"
            )
    return found
