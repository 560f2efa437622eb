"""A live Brian2 network as the source of an import."""

import re
from collections.abc import Mapping
from typing import Any

import brian2
import numpy as np
import sympy

from ...burn_in import OPENING_MS
from ...errors import InputError
from ...model.inputs import SpikeTimes
from ..draft import Draft, SourceSpikes, Subgroup, Trains, free_name, unsupported
from .changes import MONITORS, Changes, active_objects, statements_in
from .feeds import peak_of, rate_feeds, require_rare_spikes
from .membranes import Membrane
from .releases import LongTermPlasticity
from .rises import with_rises
from .scope import ONE, STEP, TIME, Scope, Symbols

_AUTOMATIC_NAME = re.compile(r"(neurongroup|poissongroup|spikegeneratorgroup|.*_subgroup)(_\d+)?")
_CHECK_S = 20.0
_S_AN_OBJECT, _S_AN_ELEMENT = 2e-5, 1.5e-8
"""The rough cost, in seconds, of a step of Brian2's NumPy target for each code object and each array element.

These costs only decide how long a run for the check can be afforded.
"""


class Brian2Source:
    """Reads a live Brian2 network into a `draft`, and can run the network for the check.

    `namespace` has the values of the names in the equations. `variables` are the script's variables, after which the
    groups are named.
    """

    def __init__(
        self,
        network: brian2.Network,
        namespace: Mapping[str, Any],
        variables: Mapping[str, Any],
        duration_ms: float | None,
        freeze_weights: bool,
    ) -> None:
        if not isinstance(network, brian2.Network):
            raise InputError(f"network must be a brian2.Network, such as Network(collect()), but is {network!r:.60}")
        if not isinstance(brian2.get_device(), brian2.devices.RuntimeDevice):
            raise InputError(
                "a standalone device holds no values before it has run; leave out set_device for the import"
            )
        self._network, self._namespace, self._duration_ms = network, dict(namespace), duration_ms
        self._objects = active_objects(network.objects)
        self._labels = {one.name: name for name, one in variables.items() if isinstance(one, brian2.Group)}
        self._subgroups = [one for one in variables.values() if isinstance(one, brian2.Subgroup)]
        self._changes = Changes(self._objects)
        while True:
            try:
                self.draft = self._read()
                break
            except LongTermPlasticity as plasticity:
                if not freeze_weights or plasticity.weights <= self._changes.frozen:
                    raise
                self._changes.frozen |= plasticity.weights
        if self._changes.frozen:
            self.draft.notes.append("The plastic weights are frozen at the values that they have now.")

    def _label(self, group: brian2.Group) -> str:
        """Return the name that the user gave the group, or else that of the script's variable which holds it."""
        return self._labels.get(group.name, group.name) if _AUTOMATIC_NAME.fullmatch(group.name) else group.name

    def _read(self) -> Draft:
        groups = [one for one in self._objects if isinstance(one, brian2.NeuronGroup) and "spike" in one.events]
        step_ms = round(1000 * min((float(one.clock.dt_) for one in groups), default=1e-4), 12)
        draft = Draft(simulator="Brian2", step_ms=step_ms, duration_ms=self._duration_ms)
        self._symbols, self._names = (
            Symbols(self._changes, self._namespace, draft, float(self._network.t_)),
            dict[str, str](),
        )
        membranes = {one.name: membrane for one in groups if (membrane := self._membrane(Scope(self._symbols, one)))}
        self._spiking = [one for one in groups if one.name in membranes]
        if not membranes:
            raise InputError(
                "the network has no integrate-and-fire neurons: no group has a threshold on a voltage with an equation"
            )
        for group in self._spiking:
            self._names[group.name] = free_name(self._label(group), self._names.values())
        for group in self._spiking:
            neurons = draft.neurons[self._names[group.name]] = membranes[group.name].read(
                self._names[group.name], self._sender_named
            )
            neurons.subgroups = self._subgroups_of(group)
        draft.links = with_rises(draft.links)
        return draft

    def _membrane(self, scope: Scope) -> Membrane | None:
        """Return the reader of the group's neurons, or None if the group's spikes do not come from a voltage."""
        symbols, code = scope.symbols, scope.group.events["spike"]
        condition = self._without_opening(scope, scope.expression(code))
        if "not_refractory" in scope.group.variables:  # Brian2 adds this to the condition in any case
            condition = condition.xreplace({scope.meaning("not_refractory"): ONE})
        states = [
            one for one in symbols.states_in(condition) if symbols.changes.equation_of(symbols.states[one].variable)
        ]
        if not states or self._chance_in(condition) is not None:
            return None
        if isinstance(condition, sympy.core.relational._Inequality):
            excess = condition.gts - condition.lts
            slopes = {one: excess.diff(one) for one in states}
            rising = [
                one for one in states if not symbols.changing_in(slopes[one]) and (symbols.value(slopes[one]) > 0).all()
            ]
            if len(rising) == 1:
                return Membrane(scope, rising[0], -excess.xreplace({rising[0]: 0}) / slopes[rising[0]])
        raise unsupported("a threshold other than a voltage above a level", scope.group.name, code)

    def _chance_in(self, condition: sympy.Basic) -> sympy.Expr | None:
        """Return the `chance` in a condition `rand() < chance`, or None for any other condition."""
        is_inequality = isinstance(condition, sympy.core.relational._Inequality)
        draw = self._symbols.draws.get(condition.lts) if is_inequality else None
        return condition.gts if draw is not None and draw.is_uniform else None

    def _without_opening(self, scope: Scope, condition: sympy.Basic) -> sympy.Basic:
        """Return the spike condition without any random spikes that only start the network.

        The script that `export` writes adds such spikes, at a rate that soon falls to 0. Their first rate becomes the
        draft's start rate.
        """
        for part in condition.args if isinstance(condition, sympy.Or) and len(condition.args) == 2 else ():
            if (chance := self._chance_in(part)) is not None and self._symbols.changing_in(chance) == {TIME}:
                first, last = (
                    self._symbols.value(chance / STEP, {TIME: time_s}).max() for time_s in (0, OPENING_MS / 1000)
                )
                if first > 0 and last < 1e-9:
                    self._symbols.draft.start_rate_hz = round(float(first), 9)
                    return next(other for other in condition.args if other is not part)
        return condition

    def _subgroups_of(self, group: brian2.NeuronGroup) -> list[Subgroup]:
        """Return the subgroups that the script holds in a variable, or that a synapse or a Poisson input refers to."""
        ends = [end for one in self._objects if isinstance(one, brian2.Synapses) for end in (one.source, one.target)]
        ends += [one.group for one in self._objects if isinstance(one, brian2.PoissonInput)]
        return [
            Subgroup(
                None if _AUTOMATIC_NAME.fullmatch(name := self._label(one)) else name, int(one.start), int(one.stop)
            )
            for one in (*self._subgroups, *ends)
            if isinstance(one, brian2.Subgroup) and one.source.name == group.name
        ]

    def _sender_named(self, group: brian2.Group) -> str:
        """Return the draft's name for a sending group. A group of input trains is read here, when first needed."""
        group = group.source if isinstance(group, brian2.Subgroup) else group
        if group.name not in self._names:
            if all(one.name != group.name for one in self._objects):
                raise InputError(
                    f"synapses come from {group.name}, but that group is not in the network, or is not active"
                )
            name = self._names[group.name] = free_name(self._label(group), self._names.values())
            self._symbols.draft.trains[name] = self._trains(name, group)
        return self._names[group.name]

    def _trains(self, name: str, group: brian2.Group) -> Trains:
        draft = self._symbols.draft
        if isinstance(group, brian2.SpikeGeneratorGroup):
            neuron, time_ms, period_ms = (
                group.neuron_index[:],
                1000 * group.spike_time_[:],
                1000 * float(group.period_[:]),
            )
            start_ms = 1000 * self._symbols.start_s
            if period_ms:
                periods = np.arange(start_ms // period_ms, (start_ms + draft.horizon_ms) // period_ms + 1)
                neuron, time_ms = np.tile(neuron, len(periods)), (time_ms + period_ms * periods[:, None]).ravel()
            is_ahead = time_ms >= start_ms
            return Trains(
                name, len(group), [], SpikeTimes(neuron=neuron[is_ahead], time_ms=time_ms[is_ahead] - start_ms)
            )
        scope, code = Scope(self._symbols, group), group.events["spike"]
        if (chance := self._chance_in(scope.expression(code))) is None or group._refractory is not False:
            raise unsupported("a sender that is no integrate-and-fire neuron and no Poisson train", group.name, code)
        feeds = rate_feeds(scope, chance / float(group.clock.dt_), code)
        require_rare_spikes(peak_of(feeds), 1000 * float(group.clock.dt_), group.name)
        return Trains(name, len(group), feeds)

    @property
    def affordable_ms(self) -> float:
        runners = [
            one for one in self._objects if isinstance(one, brian2.groups.CodeRunner) and not isinstance(one, MONITORS)
        ]
        synapses = [one for one in self._objects if isinstance(one, brian2.Synapses)]
        n_elements = sum(len(one) * (len(one.equations.diff_eq_names) + len(one.summed_updaters)) for one in synapses)
        n_elements += sum(len(one) * len(one.equations.diff_eq_names) for one in self._spiking)
        return _CHECK_S / (_S_AN_OBJECT * len(runners) + _S_AN_ELEMENT * n_elements) * self.draft.step_ms

    def run(self, duration_ms: float) -> SourceSpikes:
        """Run the network, and return its spikes. This changes the network, so call it only in a disposable process."""
        for one in self._objects:
            if isinstance(one, MONITORS):
                one.active = False
            if isinstance(one, brian2.Synapses):
                self._freeze(one)
        monitors, start_s = [brian2.SpikeMonitor(group) for group in self._spiking], self._symbols.start_s
        self._network.objects.update(monitors)
        end = start_s * brian2.second + duration_ms * brian2.ms
        try:
            self._run_until(end, "numpy")
        except brian2.BrianObjectException:  # NumPy needs no compiling, but fails on some conditions with `and` or `or`
            self._run_until(end, "auto")
        firsts = np.cumsum([0, *map(len, self._spiking)])
        neuron = np.concatenate([first + one.i[:] for first, one in zip(firsts, monitors, strict=False)])
        return SourceSpikes(neuron, 1000 * (np.concatenate([one.t_[:] for one in monitors]) - start_s), duration_ms)

    def _run_until(self, end: brian2.Quantity, target: str) -> None:
        brian2.prefs.codegen.target = target
        brian2.Network.run(self._network, end - self._network.t, namespace=self._namespace)

    def _freeze(self, synapses: brian2.Synapses) -> None:
        def is_frozen(name: str) -> bool:
            return id(synapses.variables.get(name)) in self._changes.frozen

        for pathway in synapses._pathways:
            pathway.code = "\n".join(" ".join(line) for line in statements_in(pathway.code) if not is_frozen(line.name))
        if any(map(is_frozen, synapses.equations.diff_eq_names)):
            synapses.state_updater.active = False
