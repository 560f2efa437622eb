"""Which of a model's neurons a recording holds."""

from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ...sim import checks
from ...sim.checks import Indices
from ...sim.errors import InputError
from ...sim.model import Model
from ..compare.populations import has_populations, places_by_population
from .counts import require_recorded
from .recording import Ids, Recording, spans


class Match(NamedTuple):
    model: Model
    """With the recorded neurons as its subset, unless all were recorded."""
    ids: Ids
    """The recording's id for each neuron that is checked."""
    neurons: Indices
    """The model's number for each."""
    notes: list[str]


def match(model: Model, recording: Recording, chosen: Ids | None, first_id: Any, keeps_all: bool) -> Match:
    """Unless it `keeps_all`, a large model is checked on no more neurons than its `covariance_neurons`."""
    ids, n = (recording.ids if chosen is None else chosen).astype(np.int64), model.n_neurons
    require_recorded(ids, recording)
    first = _first_id(recording, np.union1d(ids, recording.ids), n, first_id)
    every = f"{first}-{first + n - 1}"
    if ids[0] < first or ids[-1] >= first + n:
        raise InputError(
            f"the spikes are of neurons {spans(ids)}, but with the first as {first} the model's {n:,} are {every}; "
            "check the model and --first-id, or choose some with --neurons"
        )
    if len(ids) == n:
        return Match(model, ids, ids - first, [])
    in_doubt = chosen is None and not recording.names_silent
    if in_doubt and ids[-1] - ids[0] >= len(ids):
        raise InputError(
            f"only neurons {spans(ids)} have spikes, and the others could be silent or not recorded; "
            f"say which were recorded, such as --neurons {every} for all"
        )
    notes = [f"Ids {spans(ids)} are taken as the model's neurons {_named(ids - first, model)} (--first-id)."]
    if in_doubt:
        notes.append(f"The model's other neurons are not checked. If they were silent, give --neurons {every}.")
    if not keeps_all and model.has_subset and len(ids) > len(own := model.covariance_neurons):
        spaced = ids[np.arange(len(own)) * len(ids) // len(own)]
        ids = own + first if np.isin(own + first, ids).all() else spaced
        notes.append(f"Only {len(ids):,} of the recorded neurons are checked, as many as the model's measure.neurons.")
    return Match(replace(model, measured_neurons=ids - first), ids, ids - first, notes)


def _named(neurons: Indices, model: Model) -> str:
    if not has_populations(model):
        return spans(neurons)
    parts = {name: neurons[place] for name, place in places_by_population(model, neurons).items()}
    return " and ".join(f"{spans(part)} of {name}" for name, part in parts.items() if len(part))


def _first_id(recording: Recording, named: Ids, n_neurons: int, given: Any) -> int:
    if given is not None:
        if isinstance(given, bool) or not isinstance(given, Integral) or abs(int(given)) > 2**31:
            raise InputError(f"first_id is {given!r}, but must be a whole number, such as 0 or 1")
        return int(given)
    if recording.first_id is not None:
        return recording.first_id
    if named[0] == 0 or named[-1] == n_neurons:
        return int(named[0] > 0)
    raise InputError(
        f"the neurons {spans(named)} could be counted from 0 or from 1; "
        "give --first-id, the id of the model's first neuron"
    )


def with_models_ids(recording: Recording, model: Model, first_id: Any) -> Recording:
    """A recording whose populations each count their neurons anew, with the model's numbers in place of its own."""
    assert recording.populations is not None
    slices, first = model.population_slices, 0 if first_id is None else checks.whole_number("first_id", first_id, 0)
    by_lower_case = {name.lower(): name for name in slices}
    starts, shifts = [], []
    for name, own in recording.populations.items():
        found = name if name in slices else by_lower_case.get(name.lower())
        if found is None and (len(recording.populations) > 1 or len(slices) > 1):
            raise InputError(f"the spikes have a population {name!r:.30}, but the model's are {', '.join(slices)}")
        part = slices[found or next(iter(slices))]
        ids = recording.ids[(recording.ids >= own.start) & (recording.ids < own.stop)] - own.start
        if ids.size and (ids[0] < first or ids[-1] >= first + part.stop - part.start):
            raise InputError(
                f"the spikes of {name} are of neurons {spans(ids)}, but with the first as {first} the model's are "
                f"{first}-{first + part.stop - part.start - 1}; check the model and --first-id"
            )
        starts.append(own.start)
        shifts.append(part.start - own.start - first)

    def moved(ids: Ids) -> Ids:
        return ids + np.array(shifts, np.int32)[np.searchsorted(starts, ids, side="right") - 1]

    return recording._replace(
        trials=[trial._replace(neuron=moved(trial.neuron)) for trial in recording.trials],
        ids=np.sort(moved(recording.ids)),
        first_id=0,
        notes=(*recording.notes, "The populations are matched to the model's by name, so ids here are the model's."),
        populations=None,
    )
