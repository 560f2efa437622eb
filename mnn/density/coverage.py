"""Checks that the neurons within each population of a model are identical, as the `density` theory needs."""

from collections.abc import Iterator

import numpy as np

from ...sim.model import Model
from .network import at_unit, reaches

_MOST_POPULATIONS = 32
_HIGHEST_STATEFUL_RATE = 0.2
"""The highest rate per ms of a source with plastic or saturating synapses, which can jump only once a step."""


def obstacles(model: Model) -> Iterator[str]:
    """Yield each reason why the theory cannot take the model, as a clause that follows "since"."""
    ensemble = model.ensemble
    units = ensemble.units
    if len(units) > _MOST_POPULATIONS:
        yield f"it has {len(units)} populations, and the limit is {_MOST_POPULATIONS}"
    is_whole = all(ensemble.is_pooled(link) for link in ensemble.links)
    if len(units) > len(ensemble.populations) or (ensemble.has_matrices and not is_whole):
        yield "its weights are a matrix, so its neurons are not alike"
        return
    for a, unit in enumerate(units):
        cues = [signal for signal in model.signals if reaches(signal, unit)]
        of_cues = [at_unit(one.rows, one, unit) for one in cues]
        of_cues += [at_unit(one.drive.weight_mv, one, unit) for one in cues if one.drive]
        scales = [link.scale for link in ensemble.links if link.target == a]
        if not unit.is_uniform or any(np.ptp(values, axis=-1).any() for values in map(np.atleast_1d, of_cues + scales)):
            yield f"the neurons of {unit.population} differ in their parameters, their input or their cues"
        is_driven = any(np.any(drive.rate * drive.weight_mv) for drive in unit.drives)
        is_cued = any(one.drive and np.any(one.drive.weight_mv) and one.highest.max() > 0 for one in cues)
        sparse = (one for one in ensemble.links if one.target == a and not ensemble.is_pooled(one))
        is_heard = any(link.sender < len(units) or _fires(model, link.sender - len(units)) for link in sparse)
        if not (np.any(unit.std) or is_driven or is_cued or is_heard):
            yield f"the neurons of {unit.population} have no noise of their own"
    yield from _of_sources(model)
    if (readout := model.linear_readout) is not None and readout.bound is not None:
        for name, part in model.population_slices.items():
            if np.ptp(readout.weights[:, part], axis=1).any():
                yield f"its bound weighs the neurons of {name} unequally"


def _fires(model: Model, source: int) -> bool:
    name = list(model.sources)[source]
    is_cued = any(one.cue.source == name and one.highest.max() > 0 for one in model.signals)
    return is_cued or bool(np.any(model.sources[name].poisson_rate))


def _of_sources(model: Model) -> Iterator[str]:
    ensemble = model.ensemble
    for sender, (name, source) in enumerate(model.sources.items(), len(ensemble.units)):
        links = [link for link in ensemble.links if link.sender == sender]
        cues = [signal for signal in model.signals if signal.cue.source == name]
        has_state = any(link.short_term or link.receptor.saturates for link in links)
        if source.spikes is not None and model.protocol is None:
            yield f"the spikes of {name} are given, so there is no stationary state"
        if source.spikes is not None and (has_state or not all(ensemble.is_pooled(link) for link in links)):
            yield f"the given spikes of {name} do not reach all their targets through equal, static synapses"
        if any(np.ptp(one.rows, axis=1).any() or (one.cue.noise and not one.cue.noise.shared) for one in cues):
            yield f"the trains of {name} differ in their cues"
        highest = np.max(source.poisson_rate) + sum(one.highest.max() for one in cues)
        if np.ptp(source.poisson_rate) and (has_state or cues):
            yield f"the trains of {name} differ in their rates, and have a cue or synapses with a state"
        if has_state and highest > _HIGHEST_STATEFUL_RATE:
            yield f"{name} fires above {1000 * _HIGHEST_STATEFUL_RATE:g} Hz through synapses with a state"
