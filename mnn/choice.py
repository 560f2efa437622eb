"""Which theories can take a model, and which one suits it."""

import numpy as np

from ..sim import checks
from ..sim.errors import InputError
from ..sim.model import Model

NEURON_THEORIES = ("response", "classic", "variance")
POPULATION_THEORIES = ("mean-field", "replay")
THEORIES = NEURON_THEORIES + POPULATION_THEORIES

MOST_UNITS = 32
_FEWEST_FOR_REPLAY = 500


def chosen_theory(model: Model, theory: str | None) -> tuple[str, str | None]:
    """The theory, which must be able to take the model. If it is chosen here and is not `response`, also why."""
    if theory is None:
        if model.calls_for_replay and not obstacle(model, "replay"):
            return "replay", f"The theory is replay, which suits this model: {model.calls_for_replay}."
        theory = "response"
    checks.require_known("theory", theory, THEORIES)
    if cause := obstacle(model, theory):
        able = [other for other in ("response", "replay", "mean-field") if not obstacle(model, other)]
        remedy = f"{' or '.join(able)} can" if able else f"nor can replay, since {obstacle(model, 'replay')}"
        raise InputError(f"the {theory} theory cannot take this model, since {cause}; {remedy}")
    return theory, None


def obstacle(model: Model, theory: str) -> str | None:
    """Why the theory cannot take the model, if it cannot."""
    if theory in NEURON_THEORIES:
        return None if not model.nonlinear_parts and model.can_be_drawn else _beyond_single_neurons(model)
    if model.protocol is not None:
        return "it has a protocol"
    correlations = [model.input.correlation, *(one.input.get("correlation", 0) for one in model.populations.values())]
    if any(np.any(one) for one in correlations):
        return "its neurons share white noise (input.correlation)"
    if len(units := model.ensemble.units) > MOST_UNITS:
        return f"it has {len(units)} populations, and the limit is {MOST_UNITS}"
    if theory == "mean-field":
        if unknown := [part for part in model.nonlinear_parts if part != "conductances"]:
            return f"it has {' and '.join(unknown)}"
        if any(np.ptp(unit.neuron._table, axis=1).any() or np.ptp(unit.std) for unit in units):
            return "the neurons of a population differ in their parameters or their noise"
    return None


def _beyond_single_neurons(model: Model) -> str:
    if model.nonlinear_parts:
        return f"it has {' and '.join(model.nonlinear_parts)}"
    limits = f"the limits for a sparse network are {checks.MAX_SPARSE_NEURONS:,} and {checks.MAX_SYNAPSES:,}"
    return f"it has {model.n_neurons:,} neurons and {model.n_synapses:,} synapses, and {limits}"


def advice_after_response(model: Model) -> str | None:
    """For a prediction that is not trusted."""
    if model.n_neurons >= _FEWEST_FOR_REPLAY and not obstacle(model, "replay"):
        return "Try the replay theory (--theory replay), which is made for networks that make their own noise."
    return None
