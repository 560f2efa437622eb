"""A live NEST kernel as the source of an import."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import groupby
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ... import checks
from ...checks import Floats, Integers
from ...errors import InputError
from ...model import TsodyksMarkram
from ...model.inputs import SpikeTimes
from ..courses import MOST_COURSES
from ..cues import SHORTEST_HOLD_MS
from ..draft import (
    Draft,
    Events,
    Feed,
    HeldNoise,
    Link,
    Neurons,
    Noise,
    SourceSpikes,
    Subgroup,
    Trains,
    free_name,
    ranks_within,
    unsupported,
)
from . import connections, neurons
from .connections import Connections
from .generators import CURRENTS, GIVEN, Generators, Outlet

_MOST_DRIVES = 16
_NEURON_STEPS = 2e8
"""The budget for the check's run, as the number of neurons times the number of time steps."""
_INITIAL_STATES = ("g_ex", "g_in", "I_syn_ex", "I_syn_in")


class Nodes(NamedTuple):
    """Nodes of one model, whose ids run from `first` to before `stop`."""

    name: str
    model: str
    first: int
    stop: int
    status: neurons.Status

    def holds(self, ids: Integers) -> checks.Flags:
        return (ids >= self.first) & (ids < self.stop)


class NestSource:
    """Reads the network in a live NEST kernel into a `draft`, and can run the network for the check.

    `variables` are the script's variables. The groups are named after those that hold NodeCollections.
    """

    def __init__(
        self, nest: ModuleType, variables: Mapping[str, Any], duration_ms: float | None, freeze_weights: bool
    ) -> None:
        if nest.num_processes > 1:
            raise InputError("each MPI process holds only a part of the network; import it in a single process")
        self._nest, self._start_ms = nest, float(nest.biological_time)
        self.draft = Draft(simulator="NEST", step_ms=float(nest.resolution), duration_ms=duration_ms)
        self._labels = _ranges_named(nest, variables)
        groups = list(self._groups())
        self._cells = [one for one in groups if one.name in self.draft.neurons]
        self._parrots = [one for one in groups if one.model in neurons.PARROTS]
        self._stimulators = [one for one in groups if one.status["element_type"][0] == "stimulator"]
        if not self._cells:
            raise InputError("the kernel has no integrate-and-fire neurons")
        status = {
            node: {key: values[node - one.first] for key, values in one.status.items()}
            for one in self._stimulators
            for node in range(one.first, one.stop)
        }
        self._generators = Generators(status, self.draft, self._start_ms)
        self._senders = np.sort(
            np.concatenate(
                [np.arange(one.first, one.stop) for one in (*self._cells, *self._parrots, *self._stimulators)]
            )
        )
        self._models = connections.models_in_use(nest)
        for model, defaults in self._models.items():
            connections.require_known(model, defaults, freeze_weights)
        if any(map(connections.is_plastic, self._models.values())):
            self.draft.notes.append("The plastic weights are frozen at the values that they have now.")
        self._onto_parrots: list[Connections] = []
        for model, defaults in self._models.items():
            for found, short_term in connections.read_connections(nest, model, defaults, self._senders):
                self._take(found, short_term)
        for parrots in self._parrots:
            if any(link.source == parrots.name for link in self.draft.links):
                self.draft.trains[parrots.name] = self._repeated(parrots)

    def _groups(self) -> Iterator[Nodes]:
        """Yield each range of consecutive neurons or generators of one model, and add the neurons to the draft."""
        nest, first, names = self._nest, 1, list[str]()
        if (n_nodes := nest.network_size) > 3 * checks.MAX_SPARSE_NEURONS:
            raise InputError(
                f"the kernel has {n_nodes:,} nodes, but the limit is {checks.MAX_SPARSE_NEURONS:,} neurons"
            )
        for copied, members in groupby(np.atleast_1d(nest.GetNodes().get("model")).tolist() if n_nodes else ()):
            defaults, stop = nest.GetDefaults(copied), first + len(list(members))
            model, kind = str(defaults["type_id"]), str(defaults["element_type"])
            if kind not in ("stimulator", "recorder") and "volume_transmitter" not in model:
                neurons.require_known(model)
            if kind in ("stimulator", "neuron"):
                names.append(name := free_name(self._labels.get((first, stop), copied), names))
                each = [nest.NodeCollection([node]).get() for node in range(first, stop)]
                status = {key: [one[key] for one in each] for key in each[0]} | {"type_id": [model] * len(each)}
                if any(status["frozen"]):
                    raise unsupported("a frozen node", name, "frozen = True")
                if kind == "neuron" and model not in neurons.PARROTS:
                    self.draft.neurons[name] = group = neurons.neurons_from(name, model, status)
                    group.subgroups = [
                        Subgroup(label, start - first, end - first)
                        for (start, end), label in self._labels.items()
                        if first <= start and end <= stop
                    ]
                    is_above = (group.start_mv >= group.fields["v_threshold_mv"]).any()
                    self.draft.is_set_going |= bool(
                        is_above or self._start_ms or any(np.any(status.get(key, 0)) for key in _INITIAL_STATES)
                    )
                yield Nodes(name, model, first, stop, status)
            first = stop

    def _take(self, found: Connections, short_term: TsodyksMarkram | None) -> None:
        self._onto_parrots += [found.where(one.holds(found.target) & (found.port == 0)) for one in self._parrots]
        for target in self._cells:
            onto = found.where(target.holds(found.target))
            for source in (*self._cells, *self._parrots, *self._stimulators):
                if not len((own := onto.where(source.holds(onto.source))).source):
                    continue
                is_generator = source.first in self._generators.status
                for node in np.unique(own.source).tolist() if is_generator else ():
                    self._generators.require_known(node)
                if not is_generator or source.model == GIVEN:
                    self._add_links(source, target, own, short_term)
                elif short_term is not None:
                    raise unsupported(
                        "short-term plasticity of a generator's own trains",
                        source.model,
                        advice="pass them through parrot neurons",
                    )
                elif source.model in CURRENTS:
                    self._add_currents(source, target, own)
                else:
                    self._add_events(target, own)

    def _add_links(self, source: Nodes, target: Nodes, found: Connections, short_term: TsodyksMarkram | None) -> None:
        pre, post = found.source - np.int32(source.first), found.target - np.int32(target.first)
        for channel, chosen, weight_mv in neurons.by_receptor(
            target.model, target.status, post, found.weight, found.port
        ):
            delays = found.delay_ms[chosen] if np.ptp(found.delay_ms) else found.delay_ms[:1].copy()
            self.draft.links.append(
                Link(source.name, target.name, channel, pre[chosen], post[chosen], weight_mv, delays, short_term)
            )
        if source.model == GIVEN:
            times_ms = [self._generators.spike_times_ms(node) for node in range(source.first, source.stop)]
            self.draft.trains[source.name] = Trains(source.name, len(times_ms), [], _spike_times(times_ms))

    def _add_currents(self, source: Nodes, target: Nodes, found: Connections) -> None:
        group, post = self.draft.neurons[target.name], found.target - target.first
        if found.port.any():
            raise unsupported("a current that is filtered", source.model, f"receptor_type = {found.port.max()}")
        per_pa = found.weight / group.fields["c_m_pf"][post]
        for feed in self._generators.feeds(found.source, found.delay_ms):
            group.mean.append(feed._replace(value=np.bincount(post, feed.value * per_pa, group.size)))
        if source.model == "noise_generator":
            for k, outlet in enumerate(self._generators.outlets(found.source, found.delay_ms, "std")):
                if k >= MOST_COURSES:
                    raise unsupported(f"noise with more than {MOST_COURSES} courses in time", source.model)
                own = outlet.connections
                self._add_noise(group, np.bincount(post[own], (outlet.sizes * per_pa[own]) ** 2, group.size), outlet)

    def _add_noise(self, group: Neurons, variance: Floats, outlet: Outlet) -> None:
        """Add a noise generator's current, whose variance is in (mV/ms)^2, to the group.

        Each target gets an independent current, which is constant for the generator's `dt`. It is taken as white noise
        only if `dt` is one step and the generator is on throughout.
        """
        every_ms, factors = float(outlet.generator["dt"]), self._generators.factors_of(outlet)
        if not (variance.any() and factors.any()):
            return
        if every_ms < 1.001 * self.draft.step_ms and outlet.is_steady:
            loadings = sparse.diags_array(np.sqrt(variance * every_ms))
            group.noises.append(Noise(f"{group.name} {len(group.noises)}", 0.0, loadings))
        elif every_ms < SHORTEST_HOLD_MS:
            what = f"noise that is held for less than {SHORTEST_HOLD_MS:g} ms, but is not white throughout the run,"
            raise unsupported(what, "noise_generator", f"dt = {every_ms:g}")
        else:
            held = HeldNoise(every_ms, self._generators.arrival_ms(outlet), None)
            group.mean.append(Feed(np.sqrt(variance), None if outlet.is_steady else factors, held))

    def _add_events(self, target: Nodes, found: Connections) -> None:
        """Add the connections from Poisson generators to the target's drive.

        Each connection carries an independent train, so the rates of a neuron's trains of equal weight add up.
        """
        group = self.draft.neurons[target.name]
        for feed in self._generators.feeds(found.source, found.delay_ms):
            own, sizes_hz = found.where(feed.value != 0), feed.value[feed.value != 0]
            post = own.target - target.first
            for channel, chosen, weight_mv in neurons.by_receptor(
                target.model, target.status, post, own.weight, own.port
            ):
                (neuron, size_mv), kind_of = np.unique([post[chosen], weight_mv], axis=1, return_inverse=True)
                rate_hz, ranks = (
                    np.bincount(kind_of, sizes_hz[chosen]),
                    ranks_within(neuron := neuron.astype(np.int64)),
                )
                if ranks.max() >= _MOST_DRIVES:
                    raise unsupported(
                        f"Poisson input with more than {_MOST_DRIVES} weights in a neuron",
                        target.model,
                        advice="pass the trains through parrot neurons",
                    )
                for layer in (ranks == rank for rank in range(ranks.max() + 1)):
                    rates, weights = (np.bincount(neuron[layer], one[layer], group.size) for one in (rate_hz, size_mv))
                    group.events.append(Events(channel, weights, [Feed(rates, feed.factors)]))

    def _repeated(self, parrots: Nodes) -> Trains:
        """Return the trains that a group of parrot neurons emits.

        A parrot repeats the spikes that it gets, whatever their weights, and all its targets share them.
        """
        every = Connections(*map(np.concatenate, zip(*self._onto_parrots, strict=True)))
        found, size = every.where(parrots.holds(every.target)), parrots.stop - parrots.first
        if not set(nodes := np.unique(found.source).tolist()) <= self._generators.status.keys():
            raise unsupported("a parrot that repeats the spikes of neurons", parrots.name)
        are_given = {self._generators.status[node]["type_id"] == GIVEN for node in nodes}
        if len(are_given) > 1:
            raise unsupported("parrots that repeat both Poisson trains and given spikes", parrots.name)
        for node in nodes:
            self._generators.require_known(node)
        post = found.target - parrots.first
        if are_given == {True}:
            times_ms = [np.empty(0)] * size
            for node, k, delay_ms in zip(found.source.tolist(), post, found.delay_ms, strict=True):
                times_ms[k] = np.append(times_ms[k], self._generators.spike_times_ms(node) + delay_ms)
            return Trains(parrots.name, size, [], _spike_times(times_ms))
        feeds = self._generators.feeds(found.source, found.delay_ms) if nodes else ()
        return Trains(parrots.name, size, [one._replace(value=np.bincount(post, one.value, size)) for one in feeds])

    @property
    def affordable_ms(self) -> float:
        return _NEURON_STEPS / self.draft.n_neurons * self.draft.step_ms

    def run(self, duration_ms: float) -> SourceSpikes:
        """Run the network, and return its spikes. No recorder's file is touched.

        This advances the kernel, so call it only in a disposable process.
        """
        nest, step_ms = self._nest, self.draft.step_ms
        for model, defaults in self._models.items():
            if connections.is_plastic(defaults):
                connections.freeze(nest, model, defaults, self._senders)
        ids = np.concatenate([np.arange(one.first, one.stop) for one in self._cells])
        with tempfile.TemporaryDirectory(prefix="spikemoments-") as folder:
            nest.set(data_path=folder, overwrite_files=True, print_time=False)
            recorder = nest.Create("spike_recorder", params={"record_to": "memory"})
            nest.Connect(nest.NodeCollection(ids.tolist()), recorder, syn_spec={"delay": max(nest.min_delay, step_ms)})
            nest.Simulate(round(duration_ms / step_ms) * step_ms)
        events = recorder.events
        time_ms = np.asarray(events["times"]) * (step_ms if recorder.time_in_steps else 1) - self._start_ms
        return SourceSpikes(np.searchsorted(ids, events["senders"]), time_ms, duration_ms)


def _spike_times(times_ms: list[Floats]) -> SpikeTimes:
    return SpikeTimes(
        neuron=np.repeat(np.arange(len(times_ms)), list(map(len, times_ms))), time_ms=np.concatenate(times_ms)
    )


def _ranges_named(nest: ModuleType, variables: Mapping[str, Any]) -> dict[tuple[int, int], str]:
    """Return the script's name for each range `(first, stop)` of ids that one of its NodeCollections holds.

    A collection from before the last ResetKernel cannot be read, and is skipped.
    """
    found: dict[tuple[int, int], str] = {}
    for name, nodes in variables.items():
        if isinstance(nodes, nest.NodeCollection):
            with suppress(nest.NESTError):
                if (ids := nodes.tolist()) and ids[-1] - ids[0] == len(ids) - 1:
                    found.setdefault((ids[0], ids[-1] + 1), name)
    return found
