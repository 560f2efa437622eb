"""Follows each input of a membrane back to its causes: through filters and sums, to spikes, noise and constants."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import brian2
import numpy as np
import sympy
from brian2.core.variables import Variable
from scipy import sparse

from ... import checks
from ...checks import Flags, Floats, Integers
from ...errors import InputError
from ...model import Receptor
from ..draft import Channel, Events, Feed, Link, Neurons, Noise, plain, rounded, unsupported
from .changes import Cause, Change, statements_in
from .feeds import courses_of, held_noise, rate_feeds, require_rare_spikes
from .releases import LongTermPlasticity, Release, lasting_variables, release_of
from .scope import POISSON, TIME, Draw, Scope, Symbols, Terms

_MOST_KINDS = 16
"""The most distinct values that a time constant or a reversal potential may have among the neurons of a group."""
_BEFORE_THRESHOLDS = (
    "before_start",
    "start",
    "after_start",
    "before_groups",
    "groups",
    "after_groups",
    "before_thresholds",
)


class Route(NamedTuple):
    """The linear path by which a quantity reaches the membranes of a group. An element is one entry of its array."""

    gains: sparse.sparray
    """The steady effect of a value of 1 in each element, as `[neuron, element]`.

    For a current it is the contribution to dv/dt in mV/s, and for a conductance that to the leak rate in 1/s.
    """
    name: str = ""
    stages_s: tuple[float, ...] = ()
    """The time constants of the filters on the way."""
    reversal_mv: float | None = None
    magnesium_mm: float | None = None
    saturation_per_s: float | None = None
    is_sent: bool = False
    """Whether the route passes through a sum over synapses."""
    is_a_step_late: bool = False
    """Whether spikes are counted in one step, and delivered in the next."""

    def times(self, factors: Floats) -> "Route":
        """Return the route of a quantity that is multiplied by `factors`, and then takes this route."""
        gains = self.gains @ sparse.diags_array(factors * np.ones(self.gains.shape[1]))
        return self._replace(gains=sparse.csc_array(gains))

    def gathered(self, elements: Integers, size: int) -> "Route":
        """Return the route of a variable with `size` entries, whose entry `elements[k]` is this route's element k."""
        copies = sparse.csr_array((np.ones(n := len(elements)), elements, np.arange(n + 1)), (n, size))
        if self.gains.nnz > n and self.gains.shape[0] * size > checks.MAX_SYNAPSES < self.gains.nnz * size / n:
            raise unsupported(f"a sum that stands for more than {checks.MAX_SYNAPSES:,} synapses", self.name)
        return self._replace(gains=sparse.csc_array(self.gains @ copies))

    def summed(self, elements: Integers) -> "Route":
        """Return the route of the terms of a sum, in which term k is added to this route's element `elements[k]`."""
        return self._replace(gains=self.gains[:, elements])

    @property
    def is_private(self) -> bool:
        """Whether no element reaches two neurons, and no neuron has two elements."""
        return bool((np.diff(self.gains.indptr) <= 1).all() and (np.bincount(self.gains.indices) <= 1).all())

    @property
    def channel(self) -> Channel:
        tau_ms, rise_ms, *_ = rounded(1000 * np.array([*sorted(self.stages_s, reverse=True), 0, 0]))
        saturation = self.saturation_per_s and plain(self.saturation_per_s / 1000)
        parts: dict[str, Any] = {
            "reversal_mv": self.reversal_mv,
            "magnesium_mm": self.magnesium_mm,
            "saturation_per_ms": saturation,
        }
        name = re.sub(r"^[Igs]_(?=.)|_tot(al)?$", "", self.name)
        return Channel(name, Receptor(tau_ms=tau_ms, rise_ms=rise_ms, **parts))


def kinds_in(values: Floats, used: Flags, what: str, owner: str) -> Iterator[tuple[float, Flags]]:
    """Return each distinct value among the `used` members, with a mask of those that have it. Too many are refused."""
    values = rounded(values) * np.ones(len(used))
    if len(distinct := np.unique(values[used])) > _MOST_KINDS:
        raise unsupported(f"a {what} with more than {_MOST_KINDS} values", owner)
    return ((float(value), used & (values == value)) for value in distinct)


class Inputs:
    """Traces the inputs of one group. It adds the external input to `neurons`, and the synapses to the draft.

    `sender_named` gives the draft's name for the group that sends a synapse's spikes.
    """

    def __init__(
        self, symbols: Symbols, group: brian2.Group, neurons: Neurons, sender_named: Callable[[brian2.Group], str]
    ) -> None:
        self._symbols, self._group, self._neurons, self._sender_named = symbols, group, neurons, sender_named
        self.leak, self.drive = np.zeros((2, len(group)))
        """Each neuron's leak rate in 1/s, with any constant conductance, and the constant part of its dv/dt in mV/s."""
        self._followed: list[Variable] = []

    def follow_terms(self, scope: Scope, terms: Terms, route: Route, code: str) -> None:
        """Trace each term back to its cause. The route has one element for each member of `scope`."""
        symbols = self._symbols
        for key, factor in terms.items():
            own, draws = route.times(factor), list(key.free_symbols & symbols.draws.keys())
            if not own.gains.count_nonzero():
                continue
            if key in symbols.states:
                variable, elements = symbols.states[key]
                self._follow(variable, own.gathered(elements, variable.size), scope.group.name, code)
            elif symbols.states_in(key):
                raise self._nonlinear(scope, key, code)
            elif isinstance(key, POISSON):
                rate, draw = rate_feeds(scope, key.args[0] / symbols.step_s, code), symbols.draws[key.args[1]]
                if symbols.outlasts_step(draw.every_s):
                    raise unsupported("a Poisson number that is held for several steps", scope.group.name, code)
                self._use_trains(draw.origin, draw.elements, own, scope.group.name, code)
                self._add_events(own.times(np.asarray(symbols.step_s)), rate, scope.group.name, code)
            elif len(draws) == 1 and not (key / draws[0]).has(draws[0]):
                self._add_noise(scope, symbols.draws[draws[0]], key / draws[0], own, code)
            elif draws:
                raise unsupported("noise that is not added to the input", scope.group.name, code)
            else:
                self._add_course(scope, key, own, code)

    def _nonlinear(self, scope: Scope, key: sympy.Expr, code: str) -> InputError:
        variables = [self._symbols.states[one].variable for one in self._symbols.states_in(key)]
        if isinstance(scope.group, brian2.Synapses) and (weights := lasting_variables(scope) & set(map(id, variables))):
            return LongTermPlasticity(scope.group.name, code, weights)
        names = " and ".join(one.name for one in variables)
        return unsupported(f"an input that is not linear in {names}", scope.group.name, code)

    def _add_course(self, scope: Scope, course: sympy.Expr, route: Route, code: str) -> None:
        for feed in courses_of(self._symbols, course, np.ones(scope.size), scope.group.name):
            value = route.gains @ feed.value
            if feed.factors is not None and (route.stages_s or route.reversal_mv is not None):
                what = "an input in time that is filtered, or is a conductance,"
                raise unsupported(what, scope.group.name, code)
            if feed.factors is not None:
                self._neurons.mean.append(feed._replace(value=value / 1000))
            elif route.magnesium_mm:
                raise unsupported("a constant conductance with a magnesium block", scope.group.name, code)
            elif route.reversal_mv is None:
                self.drive += value
            else:
                self.leak, self.drive = self.leak + value, self.drive + value * route.reversal_mv

    def _add_noise(self, scope: Scope, draw: Draw, course: sympy.Expr, route: Route, code: str) -> None:
        symbols, owner = self._symbols, scope.group.name
        is_white = not symbols.outlasts_step(draw.every_s) and not draw.is_uniform
        if route.reversal_mv is not None or len(route.stages_s) > is_white:
            what = "noise that is filtered twice" if route.reversal_mv is None else "noise in a conductance"
            raise unsupported(what, owner, code)
        if not is_white:
            if not route.is_private:
                raise unsupported("a sum of held noises", owner, code)
            for feed in held_noise(symbols, draw, course, route.gains.sum(axis=0), owner):
                self._neurons.mean.append(feed._replace(value=abs(route.gains.sign()) @ feed.value / 1000))
        elif course.has(TIME):
            raise unsupported("noise whose size changes in time", owner, code)
        else:
            per_root_ms = np.sqrt((draw.every_s or 1) / 1000) * symbols.value(course)
            loadings = route.times(per_root_ms).gathered(draw.elements, draw.n_elements).gains
            self._neurons.noises.append(Noise(draw.origin, float(rounded(1000 * sum(route.stages_s))), loadings))

    def _use_trains(self, origin: str, elements: Integers, route: Route, owner: str, code: str) -> None:
        """Record the Poisson trains that take this route. A model's drives are independent, so none may serve twice."""
        earlier = self._symbols.used_trains.get(origin, elements[:0])
        used = self._symbols.used_trains[origin] = np.append(earlier, elements[np.diff(route.gains.indptr) > 0])
        if len(np.unique(used)) < len(used):
            advice = "send the spikes of a PoissonGroup through synapses"
            raise unsupported("a Poisson input that neurons or receptors share", owner, code, advice)

    def _add_events(self, route: Route, rate: list[Feed], owner: str, code: str) -> None:
        if not route.is_private or route.saturation_per_s:
            raise unsupported("a Poisson input that neurons share, or that saturates,", owner, code)
        own = abs(route.gains.sign())
        feeds = [one._replace(value=own @ one.value) for one in rate]
        self._neurons.events.append(Events(self._channel(route, owner, code), route.gains.sum(axis=1), feeds))

    def _channel(self, route: Route, owner: str, code: str) -> Channel:
        try:
            return route.channel
        except InputError as error:
            raise unsupported("this receptor", owner, code, str(error)) from None

    def _follow(self, variable: Variable, route: Route, user: str, code: str) -> None:
        """Trace a variable, whose value takes `route`, back to whatever changes it.

        `user` and `code` are the object and the code in which the variable appears. They serve for error messages.
        """
        changes, owner = self._symbols.changes, variable.owner
        causes, route = {one.cause for one in changes.of(variable)}, route._replace(name=route.name or variable.name)
        if re.search(rf"\b{variable.name}\b", getattr(owner, "events", {}).get("spike", "")):
            raise unsupported("a gap junction, or any input that follows a voltage,", user, code)
        if any(variable is one for one in self._followed):
            raise unsupported(f"a loop through the variable {variable.name}", user, code)
        self._followed.append(variable)
        if changes.equation_of(variable) is not None:
            self._follow_equation(variable, route)
        elif causes == {Cause.SUM}:
            for change in changes.of(variable):
                scope = Scope(self._symbols, change.group)
                terms = self._symbols.terms(scope.expression(change.code)) if scope.size else {}
                text = f"{change.name} = {change.code} (summed)"
                own = route.summed(scope.elements_of(change.name))._replace(is_sent=True)
                self.follow_terms(scope, terms, own, text)
        elif self._counts_spikes(changes.of(variable)):
            counted = route.times(np.asarray(self._symbols.step_s))._replace(is_a_step_late=True)
            self.follow_changes([one for one in changes.of(variable) if one.cause is Cause.SPIKE], counted)
        elif isinstance(owner, brian2.Synapses):
            raise LongTermPlasticity(owner.name, changes.text_of(variable), {id(variable)})
        else:
            what = f"the variable {variable.name}, which changes and never decays,"
            raise unsupported(what, owner.name, changes.text_of(variable) or code)
        self._followed.pop()

    def _counts_spikes(self, changes: list[Change]) -> bool:
        """Whether a variable is emptied in each step, and so holds the spikes of that step."""
        match [one for one in changes if one.cause is not Cause.SPIKE]:
            case [Change(Cause.CLOCK, runner, _, code, name)]:
                return statements_in(code) == [(name, "=", "0")] and self._is_in_each_step(runner)
        return False

    def _is_in_each_step(self, runner: brian2.BrianObject) -> bool:
        return bool(np.isclose(runner.clock.dt_, self._symbols.step_s))

    def _decay(self, scope: Scope, variable: Variable) -> tuple[Floats, Terms]:
        """Return the time constant, in s, with which a variable decays, and the other terms of its equation."""
        changes, equation = self._symbols.changes, self._symbols.changes.equation_of(variable)
        assert equation is not None
        terms = self._symbols.terms(scope.expression(equation.expr.code))
        if "unless refractory" in equation.flags and variable.owner._refractory is not False:
            advice = "here a current runs on, so remove the flag (unless refractory) from it"
            raise unsupported(
                "a current that stops while the neuron is refractory",
                scope.group.name,
                changes.text_of(variable),
                advice,
            )
        if not np.all((rate := -terms.pop(scope.meaning(variable.name), np.zeros(()))) > 0):
            if isinstance(scope.group, brian2.Synapses) and not rate.any():
                raise LongTermPlasticity(scope.group.name, changes.text_of(variable), {id(variable)})
            raise unsupported(
                f"the variable {variable.name}, which does not simply decay,",
                scope.group.name,
                changes.text_of(variable),
            )
        self._symbols.draft.is_set_going |= bool(np.any(variable.get_value()))
        return 1 / rate, terms

    def _follow_equation(self, variable: Variable, route: Route) -> None:
        scope, changes = Scope(self._symbols, variable.owner), self._symbols.changes
        (tau_s, terms), code = self._decay(scope, variable), changes.text_of(variable)
        opener = self._gate_opener(scope, variable, terms)
        if len(route.stages_s) + (opener is not None) > 1:
            raise unsupported("a synaptic current with more than two time constants", scope.group.name, code)
        for tau, members in kinds_in(
            tau_s, np.diff(route.gains.indptr) > 0, "synaptic time constant", scope.group.name
        ):
            own = route.times(tau * members)._replace(stages_s=(*route.stages_s, tau))
            if opener is None:
                self.follow_terms(scope, terms, own, code)
                self.follow_changes(changes.of(variable), own)
            else:
                self._follow_gate(scope, opener, terms[opener], own, code)

    def _gate_opener(self, scope: Scope, variable: Variable, terms: Terms) -> sympy.Symbol | None:
        """Return the x of an NMDA gate `ds/dt = -s / tau + alpha x (1 - s)`, or None if the variable is no such s."""
        for opener in terms.keys() & self._symbols.states.keys():
            is_own = self._symbols.states[opener].variable.owner.name == scope.group.name
            closing = terms.get(opener * scope.meaning(variable.name))
            if is_own and len(terms) == 2 and closing is not None and np.allclose(closing, -terms[opener], rtol=1e-9):
                return None if self._symbols.changes.of(variable) else opener
        return None

    def _follow_gate(self, scope: Scope, opener: sympy.Symbol, rate: Floats, route: Route, code: str) -> None:
        changes, variable = self._symbols.changes, self._symbols.states[opener].variable
        if changes.equation_of(variable) is None:
            raise unsupported("a gate whose transmitter does not decay", scope.group.name, code)
        rise_s, others = self._decay(scope, variable)
        reached = [Scope(self._symbols, one.group).elements_of(one.name) for one in changes.of(variable)]
        is_shared = np.bincount(np.concatenate([np.empty(0, np.int64), *reached])).max(initial=0) > 1
        if others or is_shared or np.ndim(plain(rise_s)) or np.ndim(plain(rate)) or rise_s.max() > route.stages_s[0]:
            what = (
                "a saturating gate that several senders share, or that is not ds/dt = -s / tau + alpha x (1 - s) with "
                "one alpha and one rise time,"
            )
            raise unsupported(what, scope.group.name, code)
        gated = route._replace(stages_s=(*route.stages_s, float(plain(rise_s))), saturation_per_s=float(plain(rate)))
        self.follow_changes(changes.of(variable), gated)

    def follow_changes(self, changes: list[Change], route: Route) -> None:
        """Trace the code that adds to a variable at events, such as spikes and Poisson input.

        `route` is that of the variable's rate of change, so an increment times the gains is all the voltage that it
        delivers.
        """
        for change in changes:
            scope, owner = Scope(self._symbols, change.group), change.group.name
            if not scope.size:
                continue
            if change.cause is Cause.SPIKE:
                self._add_synapses(scope, change, route)
                continue
            increment, own = scope.increment(change), route.summed(scope.elements_of(change.name))
            if change.cause is Cause.CLOCK and self._is_in_each_step(change.runner) and not route.saturation_per_s:
                self.follow_terms(scope, self._symbols.terms(increment / self._symbols.step_s), own, change.code)
            elif change.cause is Cause.POISSON_INPUT:
                self._add_poisson_input(scope, change, increment, own)
            elif change.cause is Cause.RESET and route.is_sent:
                senders = scope.elements_of(change.name)
                self._add_link(change, route, senders, senders, release_of(scope, change), np.zeros(1))
            else:
                raise unsupported(_NAMES[change.cause].format(change.name), owner, change.code)

    def _add_poisson_input(self, scope: Scope, change: Change, weight: sympy.Expr, route: Route) -> None:
        """Add a PoissonInput to the neurons' drive.

        A weight that changes in time becomes one drive for each of its values, whose rate is switched on and off.
        """
        symbols, rate_hz, owner = self._symbols, float(change.runner.rate), change.runner.name
        require_rare_spikes(rate_hz, symbols.draft.step_ms, f"{owner} onto {change.group.name}")
        if symbols.changing_in(weight) - {TIME}:
            raise unsupported("a PoissonInput whose weight follows another variable", owner, change.code)
        self._use_trains(owner, np.arange(scope.size), route, owner, change.code)
        total = np.full(scope.size, rate_hz * change.runner.N)
        for size, factors, _ in courses_of(symbols, weight, np.ones(scope.size), owner):
            levels = np.ones(1) if factors is None else factors
            for level, is_on in kinds_in(levels, levels != 0, "weight of a PoissonInput", owner):
                feed = Feed(total, None if factors is None else is_on.astype(np.float64))
                self._add_events(route.times(level * size), [feed], owner, change.code)

    def _add_synapses(self, scope: Scope, change: Change, route: Route) -> None:
        delay_s = np.asarray(change.runner.variables["delay"].get_value(), np.float64).ravel()
        is_early = change.runner.when in _BEFORE_THRESHOLDS or route.is_a_step_late
        if is_early and not route.stages_s:  # such a jump belongs to the next step's spikes
            delay_s = delay_s + self._symbols.step_s * (delay_s > 0)
        senders = scope.group.variables["_synaptic_pre"].get_value()
        delay_ms = 1000 * (delay_s if np.ptp(delay_s) else delay_s[:1])
        self._add_link(change, route, scope.elements_of(change.name), senders, release_of(scope, change), delay_ms)

    def _add_link(
        self, change: Change, route: Route, elements: Integers, senders: Integers, release: Release, delay_ms: Floats
    ) -> None:
        amount, owner = release.amount, change.group.name
        if route.saturation_per_s:
            if release.short_term or np.ndim(size := plain(amount)):
                raise unsupported("a saturating gate whose spikes differ in size", owner, change.code)
            amount, route = np.ones(()), route._replace(saturation_per_s=route.saturation_per_s * float(size))
        counts = np.diff(route.gains.indptr)[elements]
        if counts.sum() > checks.MAX_SYNAPSES:
            raise InputError(f"{owner} has {counts.sum():,} synapses, but the limit is {checks.MAX_SYNAPSES:,}")
        synapse: slice | Integers = slice(None)
        entries = route.gains.indptr[elements]
        if (counts != 1).any():
            synapse = np.repeat(np.arange(len(counts)), counts)
            entries = (entries - np.cumsum(counts) + counts)[synapse] + np.arange(len(synapse))
        if not len(entries):
            return
        link = Link(
            source=self._sender_named(change.group.source if change.cause is Cause.SPIKE else change.group),
            target=self._neurons.name,
            channel=self._channel(route, owner, change.code),
            pre=senders[synapse].astype(np.int32, copy=False),
            post=route.gains.indices[entries].astype(np.int32, copy=False),
            weight_mv=route.gains.data[entries] * (amount[synapse] if amount.ndim else amount),
            delay_ms=delay_ms[synapse] if len(delay_ms) > 1 else delay_ms,
            short_term=release.short_term,
            starts_ms=max(1000 * (release.starts_s - self._symbols.start_s), 0.0),
        )
        self._symbols.draft.links.append(link)


_NAMES = {
    Cause.CLOCK: "code that changes {} regularly, but not in every step,",
    Cause.RESET: "a reset that changes the synaptic variable {}, as adaptation through a conductance does,",
    Cause.POSTSYNAPTIC_SPIKE: "a change of {} at a postsynaptic spike",
    Cause.OTHER_EVENT: "a custom event that changes {}",
    Cause.SUM: "a summed variable {} with an equation",
}
