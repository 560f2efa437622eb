"""A quick look at a network by `mean-field`, which says what kind of theory it needs."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from ...sim.checks import MAX_NEURONS
from ...sim.model import Model
from ..numerics.threads import blas_threads_for
from ..populations.loop import Stability, sizes_of
from ..populations.theory import MOST_UNITS
from .solver import MeanFieldSolver

_MOST_OWN_NOISE = 0.6
"""The share of the voltages' variance from recurrent spikes beyond which `response` is avoided.

On the corpus of test models (docs/trust.md), `response` was slow there, and doubted or wrong.
"""
_DENSE = 0.3
"""For a matrix with more than this share of all possible synapses, the look would take as long as a dense solver."""


class Outlook(NamedTuple):
    own_noise: float
    """The share of a typical neuron's voltage variance that the network's own spikes cause."""
    stability: Stability


_KNOWN = WeakKeyDictionary[Model, Outlook | None]()
"""The outlook of each model, which is cached because a validation asks for it several times."""


def outlook_of(model: Model, is_hurried: bool = True) -> Outlook | None:
    """Return the share of recurrent noise and the stability that `mean-field` finds for a model.

    The result is None if the network has no synapses or too many units, if `mean-field` does not converge, or if the
    caller `is_hurried` and the weights are a dense matrix.
    """
    has_matrices = model.synapses is not None or any(one.rule is None for one in model.projections)
    is_dense = has_matrices and model.n_neurons <= MAX_NEURONS and model.n_synapses > _DENSE * model.n_neurons**2
    if not model.n_synapses or (is_dense and is_hurried) or len(model.ensemble.units) > MOST_UNITS:
        return None
    if model not in _KNOWN:
        _KNOWN[model] = _solved(model)
    return _KNOWN[model]


def _solved(model: Model) -> Outlook | None:
    with blas_threads_for(0):
        solver = MeanFieldSolver(model.ensemble)
        point = solver.fixed_point(solver.uniform_state(model.start_rate_hz / 1000))
        if not point.converged:
            return None
        spikes = point.rate * sizes_of(model.ensemble)[: len(point.rate)]
        return Outlook(
            solver.own_noise_shares(point) @ spikes / (spikes.sum() + 1e-300), solver.linearised(point)[0].stability
        )


def reason_against_first_order(model: Model) -> str | None:
    """Return why a theory that treats the network's own noise to first order would fail, or None."""
    if (outlook := outlook_of(model)) is None:
        return None
    if outlook.own_noise > _MOST_OWN_NOISE:
        return f"the network makes {outlook.own_noise:.0%} of its own noise"
    return None if outlook.stability.stable else "its asynchronous state seems unstable"
