"""Makes the model from the draft that a simulator's reader has filled in."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..checks import Floats, PerNeuron
from ..model import LIF, Cue, Input, Model, Poisson, Population, Projection, Protocol, Receptor, Source
from ..model.ensemble import Unit
from ..model.inputs import SpikeTimes
from ..model.part import Named
from .cues import Piece, Run, constant_and_pieces, have_one_shape, is_never_negative
from .draft import LONGEST_RUN_MS, Draft, Events, Feed, SourceSpikes, plain, rounded, unsupported
from .noise import background_of
from .populations import Part, populations_of
from .projections import Receptors, projections_of, weight_unit, wirings_of

_WINDOW_MS, _MOST_READS = 500.0, 10
_SHORTEST_RUN_MS, _AFTERMATH_MS = 1000.0, 200.0
"""A run of unknown length lasts at least `_SHORTEST_RUN_MS`, and `_AFTERMATH_MS` beyond its input's last change."""
_LONGEST_START_UP_MS, _START_UP_SHARE = 200.0, 0.25
"""Stimuli that all end by this time, and within this share of the run, may only serve to start the network."""
_START_RATE_HZ = 10.0
"""The start rate from which a self-sustained state is sought, if the source was not run."""


class Assembly:
    """Builds a `Model` from a draft, whose links it uses up.

    With `as_rules`, synapses of equal weight are not listed, but described by a random rule that draws as many.
    """

    def __init__(self, draft: Draft, as_rules: bool) -> None:
        self._draft, self._as_rules = draft, as_rules
        self._receptors, self._cues, self._shared = Receptors(), list[Cue](), Counter[str]()
        _make_private_trains_events(draft)
        self._is_recurrent = any(link.source in draft.neurons for link in draft.links)
        self.origin_ms = _origin_ms(draft)
        """The time of the source's run that is the model's time 0."""
        first, stop = (round(one / draft.step_ms) for one in (self.origin_ms, _end_ms(draft, self.origin_ms)))
        self._run = Run(first, stop, draft.step_ms)

    @property
    def duration_ms(self) -> float:
        return self._run.ms(self._run.stop - self._run.first)

    def model(self, spikes: SourceSpikes | None) -> Model:
        """Return the model.

        `spikes` come from the source's own run, if there was one. They serve only to find the rate at which the network
        goes on firing.
        """
        draft, wirings = self._draft, wirings_of(self._draft)
        sources = {name: self._source(name) for name in draft.trains if any(one.source == name for one in wirings)}
        parts = populations_of(list(draft.neurons.values()), wirings, list(sources))
        members = {name: {name: slice(0, source.size)} for name, source in sources.items()}
        members |= {name: {one.name: one.members for one in parts if one.group.name == name} for name in draft.neurons}
        needs_capacitance = {one.target for one in wirings if _needs_capacitance(one.channel.receptor)}
        projections = list[Projection]()
        while wirings:
            one = wirings.pop(0)
            ends = members[one.source], members[one.target], draft.neurons[one.target]
            projections += projections_of(one, *ends, self._receptors, self._as_rules)
        background = background_of(list(draft.neurons.values()))
        neurons = [self._neuron(part, part.group.name in needs_capacitance) for part in parts]
        inputs = [
            self._input(part, background.std[part.group.name][part.members], background.tau_ms[part.group.name])
            for part in parts
        ]
        neuron, common_input = _take_common(neurons), _take_common(inputs)
        model = Model(
            neuron=LIF(**neuron),
            input=Input(**common_input, correlation=background.correlation),
            populations={
                part.name: Population(size=part.members.stop - part.members.start, neuron=own, input=own_input)
                for part, own, own_input in zip(parts, neurons, inputs, strict=True)
            },
            sources=sources,
            receptors=self._receptors.named,
            projections=tuple(projections),
        )
        return self._in_time(model, self._joined_cues(len(parts)), spikes)

    def _neuron(self, part: Part, needs_capacitance: bool) -> dict[str, Any]:
        """Return the `LIF` fields of a population, without those that have no effect on it."""
        group = part.group
        values: dict[str, Any] = {key: plain(one[part.members]) for key, one in group.fields.items()}
        for first, *others in (("delta_t_mv", "v_t_mv"), ("a_ns",), ("b_pa",)):
            if not np.any(values.get(first, 0)):
                values = {key: one for key, one in values.items() if key not in (first, *others)}
        if not (adapts := bool(values.keys() & {"a_ns", "b_pa"})):
            values.pop("tau_w_ms", None)
        needs_capacitance |= adapts or any(_needs_capacitance(one.channel.receptor) for one in group.events)
        if not group.states_capacitance and needs_capacitance:
            self._draft.notes.append(
                f"The equations of {group.name} have no capacitance, so values in nS and pA are for "
                f"{values['c_m_pf']:g} pF. The dynamics do not depend on that choice."
            )
        elif not group.states_capacitance:
            del values["c_m_pf"]
        runs_on = group.runs_while_refractory and np.any(values["t_ref_ms"])
        return values | ({"runs_while_refractory": True} if runs_on else {})

    def _input(self, part: Part, std: Floats, noise_tau_ms: float) -> dict[str, Any]:
        """Return the `Input` fields of a population, and record as cues the parts of its input that change in time."""
        mean, pieces = constant_and_pieces(part.group.mean, part.members, self._run, part.name)
        for piece in pieces:
            self._add_cue(piece, population=part.name, mean=piece.value)
        rates = defaultdict[Named[Any], Any](float)
        for channel, weight_mv, feeds in part.group.events:
            key, scale = weight_unit(channel.receptor, part.group)
            if not np.any(weight := plain((weight_mv / scale)[part.members])):
                continue
            rate_hz, pieces = constant_and_pieces(feeds, part.members, self._run, part.name, is_drive=True)
            if pieces or np.any(rate_hz):
                kind = Named[Any]({"receptor": self._receptors.name_of(channel), key: weight})
                rates[kind] = rates[kind] + np.maximum(rate_hz, 0)
                for piece in pieces:
                    self._add_cue(piece, population=part.name, poisson=Poisson(rate_hz=piece.value, **kind))
        drives = tuple(Poisson(rate_hz=plain(rate_hz), **kind) for kind, rate_hz in rates.items() if np.any(rate_hz))
        values = {"mean": mean, "std": plain(std), "noise_tau_ms": noise_tau_ms * bool(std.any())}
        return {key: one for key, one in values.items() if np.any(one)} | ({"poisson": drives} if drives else {})

    def _source(self, name: str) -> Source:
        """Return the draft's trains of this name as a `Source`, and record the changes of their rate as cues."""
        _, size, feeds, spikes = self._draft.trains[name]
        if spikes is not None:
            kept = (spikes.time_ms >= self.origin_ms) & (spikes.time_ms < self._run.ms(self._run.stop))
            times_ms = rounded(spikes.time_ms[kept] - self.origin_ms)
            if kept.any():
                return Source(size=size, spikes=SpikeTimes(neuron=spikes.neuron[kept], time_ms=times_ms))
        rate_hz, pieces = constant_and_pieces(feeds, slice(0, size), self._run, name)
        if np.any(np.less(rate_hz, 0)) and pieces:  # only the sum with the cues is cut off at 0
            pieces.append(Piece(0.0, self.duration_ms, np.minimum(rate_hz, 0)))
        for piece in pieces:
            self._add_cue(piece, source=name, rate_hz=piece.value)
        return Source(size=size, rate_hz=plain(np.maximum(rate_hz, 0)))

    def _add_cue(self, piece: Piece, **what: Any) -> None:
        self._cues.append(
            Cue(start_ms=piece.start_ms, stop_ms=piece.stop_ms, course=piece.course, noise=piece.noise, **what)
        )
        if piece.shared_as:
            self._shared[f"{piece.shared_as} from {piece.start_ms:g} ms"] += 1

    def _joined_cues(self, n_populations: int) -> list[Cue]:
        """Return the cues in order of time. A cue that is the same in every population becomes one for all neurons."""
        reached = defaultdict[Cue, set[str | None]](set)
        for cue in self._cues:
            reached[replace(cue, population=None)].add(cue.population)
        counts = Counter(replace(cue, population=None) for cue in self._cues)
        for_all = [
            cue
            for cue, names in reached.items()
            if cue.source is None and len(names) == counts[cue] == n_populations and _is_uniform(cue)
        ]
        n_joined = sum(bool(cue.noise and cue.noise.shared) for cue in for_all) * (n_populations > 1)
        if sum(count > 1 for count in self._shared.values()) != n_joined:
            raise unsupported("held noise that only some of the populations share", next(iter(self._shared)))
        cues = [*for_all, *(cue for cue in self._cues if replace(cue, population=None) not in for_all)]
        return sorted(cues, key=lambda cue: cue.start_ms)

    def _in_time(self, model: Model, cues: Sequence[Cue], spikes: SourceSpikes | None) -> Model:
        """Return the model with a protocol if its input changes, or with a start rate if it must be set going."""
        duration_ms, notes = self.duration_ms, self._draft.notes
        given = {name: one.spikes.time_ms.max() for name, one in model.sources.items() if one.spikes is not None}
        last_ms = max([*given.values(), *(cue.stop_ms for cue in cues)], default=None)
        rate_hz = self._draft.start_rate_hz or self._lasting_rate_hz(spikes)
        if last_ms is None:
            if self._draft.start_rate_hz:
                return replace(model, start_rate_hz=rate_hz)
            if not (rate_hz and self._draft.is_set_going and _is_silent_alone(model)):
                return model
            notes.append(
                f"Only the initial state sets the network going, so start_rate_hz = {rate_hz:g} stands for it."
            )
            return replace(model, start_rate_hz=rate_hz)
        if rate_hz and last_ms <= min(_LONGEST_START_UP_MS, _START_UP_SHARE * duration_ms) and spikes:
            notes.append(
                f"The stimulus of the first {last_ms:g} ms sets the network going, and it then fires on. So the model "
                f"is stationary, and start_rate_hz = {rate_hz:g} stands for that stimulus."
            )
            return replace(
                model,
                start_rate_hz=rate_hz,
                sources={name: one for name, one in model.sources.items() if name not in given},
                projections=tuple(one for one in model.projections if one.source not in given),
            )
        n_reads = min(math.ceil(duration_ms / _WINDOW_MS), _MOST_READS)
        window_ms = math.floor(10 * duration_ms / n_reads + 1e-9) / 10
        read_ms = rounded(duration_ms - window_ms * np.arange(n_reads)[::-1])
        notes.append(
            f"The input changes in time, so the model has a protocol of {duration_ms:g} ms. Its trials start from "
            "random voltages, and not from those that the source sets."
        )
        return replace(model, protocol=Protocol(read_ms=read_ms, cues=tuple(cues)), window_ms=window_ms)

    def _lasting_rate_hz(self, spikes: SourceSpikes | None) -> float:
        """Return the mean rate in the last quarter of the source's run, or 0 if the network is not recurrent.

        A recurrent network that was not run gets `_START_RATE_HZ`.
        """
        if not self._is_recurrent or spikes is None:
            return _START_RATE_HZ * self._is_recurrent
        last_ms = spikes.duration_ms / 4
        n_spikes = np.count_nonzero(spikes.time_ms >= 3 * last_ms)
        return min(float(f"{1000 * n_spikes / (last_ms * self._draft.n_neurons):.2g}"), 1000.0)


def _needs_capacitance(receptor: Receptor) -> bool:
    return receptor.reversal_mv is not None or receptor.saturates


def _is_uniform(cue: Cue) -> bool:
    """Whether the cue gives all its neurons the same values."""
    return not any(map(np.ndim, [cue.value, *(() if cue.poisson is None else cue.poisson._values().values())]))


def _is_silent_alone(model: Model) -> bool:
    """Whether no neuron could fire without the others' spikes."""

    def is_silent(unit: Unit) -> bool:
        resting_mv = unit.neuron.v_rest_mv + unit.neuron.tau_m_ms * unit.mean
        return not (unit.drives or np.any(unit.std) or np.any(resting_mv > unit.adex.v_t_mv))

    return not model.sources and all(map(is_silent, model.ensemble.units))


def _take_common(tables: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Remove from the populations' tables the scalar values that all of them share, and return those values.

    The reset and the threshold are taken either both or not at all.
    """

    def is_common(key: str) -> bool:
        values: list[PerNeuron | None] = [table.get(key) for table in tables]
        if isinstance(values[0], tuple) and any(
            np.ndim(one) for drive in values[0] for one in drive._values().values()
        ):
            return False
        return not any(isinstance(one, np.ndarray) for one in values) and all(one == values[0] for one in values)

    keys, voltages = [key for key in tables[0] if is_common(key)], {"v_threshold_mv", "v_reset_mv"}
    keys = keys if voltages <= set(keys) else [key for key in keys if key not in voltages]
    return {key: [table.pop(key) for table in tables][0] for key in keys}  # noqa: RUF015


def _make_private_trains_events(draft: Draft) -> None:
    """Turn Poisson trains that no two neurons share into their targets' Poisson drive, wherever that is exact."""
    for name, trains in list(draft.trains.items()):
        links = [link for link in draft.links if link.source == name]
        is_plain = all(map(is_never_negative, trains.rate)) or have_one_shape(trains.rate)
        if trains.spikes is not None or not is_plain or not links or trains.size == 1:
            continue
        is_timed = any(feed.factors is not None for feed in trains.rate)
        has_state = any(one.short_term or one.channel.receptor.saturates or one.starts_ms for one in links)
        ends = [np.concatenate([link.pre for link in links]), *(link.post for link in links)]
        if (
            has_state
            or any(np.bincount(one).max() > 1 for one in ends)
            or (is_timed and any(one.delay_ms.any() for one in links))
        ):
            continue
        for link in links:
            group = draft.neurons[link.target]
            rate = [
                feed._replace(value=np.bincount(link.post, feed.value[link.pre], group.size)) for feed in trains.rate
            ]
            group.events.append(Events(link.channel, np.bincount(link.post, link.weight_mv, group.size), rate))
        draft.links = [link for link in draft.links if link.source != name]
        del draft.trains[name]


def _origin_ms(draft: Draft) -> float:
    """Return the time at which the synapses between neurons are switched on, which becomes the model's time 0.

    The import is refused unless they all start together, and the synapses from spike trains are on from the start.
    """
    starts = {link.starts_ms for link in draft.links if link.source in draft.neurons} or {0.0}
    if len(starts) > 1 or any(link.starts_ms for link in draft.links if link.source in draft.trains):
        late = next(link for link in draft.links if link.starts_ms)
        raise unsupported("a weight that changes at a set time", f"the synapses from {late.source} to {late.target}")
    if start_ms := starts.pop():
        draft.notes.append(f"The synapses are switched on at {start_ms:g} ms, which is the model's time 0.")
    return start_ms


def _end_ms(draft: Draft, origin_ms: float) -> float:
    """Return the time of the source's run at which the model ends."""
    changes_ms = [one.spikes.time_ms.max(initial=0) for one in draft.trains.values() if one.spikes is not None]
    changes_ms += _last_changes_ms(draft.feeds, draft.step_ms)
    if draft.duration_ms is None:
        ending = [time_ms + _AFTERMATH_MS for time_ms in changes_ms if time_ms < 0.9 * draft.horizon_ms]
        return min(100 * math.ceil(max([origin_ms + _SHORTEST_RUN_MS, *ending]) / 100), draft.horizon_ms)
    if changes_ms and draft.duration_ms > LONGEST_RUN_MS:
        draft.notes.append(f"Only the first {LONGEST_RUN_MS / 1000:g} s of the run are imported.")
    return draft.horizon_ms


def _last_changes_ms(feeds: Sequence[Feed], step_ms: float) -> Iterator[float]:
    for factors in (feed.factors for feed in feeds if feed.factors is not None):
        yield step_ms * np.flatnonzero(np.diff(factors)).max(initial=0)
