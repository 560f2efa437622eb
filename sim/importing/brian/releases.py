"""What a spike delivers at a synapse: a fixed amount, or one that short-term plasticity scales.

Scripts write the synapse of Tsodyks and Markram in many ways. So it is recognised by its response to a train of spikes.
"""

from itertools import product
from typing import NamedTuple

import brian2
import numpy as np
import sympy
from brian2.utils.stringtools import get_identifiers

from ...checks import Floats
from ...errors import InputError
from ...model import TsodyksMarkram
from ..draft import HOW_TO_FREEZE, plain, unsupported
from .changes import Cause, Change
from .scope import INTEGER, ONE, SET_BY_SPIKES, TIME, Scope, State

_INTERVALS_S = np.array([1e4, 0.007, 0.11, 0.002, 0.45, 0.03, 2.0, 0.015])
"""The intervals before the spikes of the test train. The first is long enough for any synapse to come to rest."""


class LongTermPlasticity(InputError):
    """The error for long-term plasticity. `weights` has the `id` of each variable that would have to be frozen."""

    def __init__(self, owner: str, code: str, weights: set[int]) -> None:
        super().__init__(str(unsupported("long-term plasticity", owner, code, HOW_TO_FREEZE if weights else "")))
        self.weights = weights


class Release(NamedTuple):
    """What a presynaptic spike delivers, from the time `starts_s` on."""

    amount: Floats
    """The increment of the target variable, for all synapses or for each. Short-term plasticity scales it by u x."""
    short_term: TsodyksMarkram | None
    starts_s: float


def release_of(scope: Scope, change: Change) -> Release:
    symbols, owner = scope.symbols, scope.group.name
    switches = _switches(scope, scope.increment(change))
    amount, starts_s = scope.increment(change).xreplace(dict.fromkeys(switches, ONE)), max(switches.values(), default=0)
    if symbols.draws.keys() & amount.free_symbols:
        raise unsupported("stochastic release", owner, change.code)
    states = [symbols.states[one].variable for one in symbols.states_in(amount)]
    if not states and amount.has(TIME):
        raise unsupported("a weight that changes in time", owner, change.code)
    if not states:
        return Release(symbols.value(amount), None, starts_s)
    if any(one is scope.group.variables[change.name] for one in states):
        raise unsupported("a synapse whose effect depends on the variable that it changes", owner, change.code)
    if others := [one for one in states if one.owner.name != owner]:
        if not all(_is_kept_in_sender(scope, symbols.states[one]) for one in symbols.states_in(amount)):
            what = f"a synapse whose effect depends on the variable {others[0].name} of a neuron"
            raise unsupported(what, owner, change.code)
        scope, change, amount = _in_sender(scope, change, amount)
    return Release(*_PlasticSynapse(scope, change, amount).recognised(), starts_s)


def _is_kept_in_sender(scope: Scope, state: State) -> bool:
    """Whether synapses read a variable of their senders that is not the voltage, and that only the reset updates."""
    variable, synapses = state.variable, scope.group
    return (
        isinstance(synapses, brian2.Synapses)
        and [one.cause for one in scope.symbols.changes.of(variable)] == [Cause.RESET]
        and synapses.source.variables.get(variable.name) is variable
        and np.array_equal(state.elements, synapses.variables["_synaptic_pre"].get_value())
        and variable.name not in get_identifiers(variable.owner.events["spike"])
    )


def _in_sender(scope: Scope, change: Change, amount: sympy.Expr) -> tuple[Scope, Change, sympy.Expr]:
    """Return the scope of the synapses' senders, their reset, and the amount in terms of their variables.

    A script may keep u and x once in each sender. Only a synapse without a delay reads them as they are at the spike.
    """
    symbols = scope.symbols
    variables = {one: symbols.states[one].variable for one in symbols.states_in(amount)}
    variable, senders = symbols.states[next(iter(variables))]
    (reset,) = symbols.changes.of(variable)
    is_before_reset = (change.runner.when, reset.runner.when) == ("synapses", "resets")
    if not is_before_reset or np.any(change.runner.variables["delay"].get_value()):
        what = "a synapse that reads a variable of its sender after the reset, as one with a delay does,"
        raise unsupported(what, scope.group.name, change.code, "keep the variables of plasticity in the synapses")
    sender = Scope(symbols, reset.group, senders)
    return sender, reset, amount.xreplace({state: sender.meaning(one.name) for state, one in variables.items()})


def _switches(scope: Scope, expression: sympy.Basic) -> dict[sympy.Expr, float]:
    """Return the factors `int(t >= start)` in the expression, each with its start in s."""
    found = {}
    for one in expression.atoms(INTEGER):
        is_comparison = isinstance(test := one.args[0], sympy.GreaterThan | sympy.StrictGreaterThan)
        if is_comparison and test.lhs == TIME and not scope.symbols.changing_in(test.rhs):
            found[one] = float(scope.symbols.value(test.rhs).max())
    return found


def lasting_variables(scope: Scope) -> set[int]:
    """Return the `id` of each variable of these synapses that changes, but has no equation that returns it to rest."""
    changes, lasting = scope.symbols.changes, set[int]()
    for name, variable in scope.group.variables.items():
        if getattr(variable.owner, "name", None) == scope.group.name and name != "lastupdate":
            equation, causes = changes.equation_of(variable), {one.cause for one in changes.of(variable)}
            if (name not in equation.identifiers) if equation is not None else causes:
                lasting.add(id(variable))
    return lasting


class _PlasticSynapse:
    """Recognises short-term plasticity, by following one synapse's variables through a test train of spikes.

    The variables belong to `scope`, which is that of the synapses or of their senders, and `change` updates them.
    """

    def __init__(self, scope: Scope, change: Change, amount: sympy.Expr) -> None:
        self._scope, self._change, self._amount, symbols = scope, change, amount, scope.symbols
        results = scope.results_of(change)
        self._at_spike: dict[sympy.Symbol, sympy.Expr] = {}
        self._relaxation: dict[sympy.Symbol, tuple[float, float]] = {}
        """The time constant, in s, and the resting value of each variable that has an equation."""
        waiting = symbols.states_in(amount)
        while waiting:
            variable = symbols.states[state := waiting.pop()].variable
            others = [one for one in symbols.changes.of(variable) if one.runner.name != change.runner.name]
            if others or variable.owner.name != scope.group.name or variable.name in SET_BY_SPIKES:
                raise self._refusal(others[0].code if others else change.code, bool(others))
            result = results.get(scope.key_of(variable.name), state)
            self._at_spike[state] = result.xreplace(dict.fromkeys(_switches(scope, result), ONE))
            waiting += [one for one in symbols.states_in(result) if one not in (*self._at_spike, *waiting)]
            if (equation := symbols.changes.equation_of(variable)) is not None:
                terms = symbols.terms(scope.expression(equation.expr.code))
                if terms.keys() - {ONE} != {state} or "unless refractory" in equation.flags:
                    raise self._refusal(symbols.changes.text_of(variable), state not in terms and len(terms) < 2)
                tau_s = -1 / self._one(terms[state])
                self._relaxation[state] = tau_s, self._one(terms.get(ONE, np.zeros(1))) * tau_s

    def _refusal(self, code: str, is_long_term: bool) -> InputError:
        group, owner = self._scope.group, self._scope.group.name
        if isinstance(group, brian2.Synapses) and (
            is_long_term or any(one.prepost == "post" for one in group._pathways)
        ):
            return LongTermPlasticity(owner, code, lasting_variables(self._scope))
        return unsupported(
            "short-term plasticity other than that of Tsodyks and Markram with two variables", owner, code
        )

    def _one(self, values: Floats) -> float:
        if np.ndim(value := plain(values)):
            what = "short-term plasticity whose parameters differ from synapse to synapse"
            raise unsupported(what, self._scope.group.name, self._change.code)
        return float(value)

    def recognised(self) -> tuple[Floats, TsodyksMarkram]:
        """Return the amount and the Tsodyks-Markram rule that give the same responses, or refuse if none does."""
        symbols = self._scope.symbols
        if any(symbols.draws.keys() & one.free_symbols for one in self._at_spike.values()):
            raise unsupported("stochastic release", self._scope.group.name, self._change.code)
        at_spike = {state: symbols.function_of(result) for state, result in self._at_spike.items()}
        now = {one: float(symbols.states[one].variable.get_value()[0]) for one in self._at_spike} | {TIME: 0.0}
        is_lasting = len(self._relaxation) < len(now) - 1 and not any(one.has(TIME) for one in self._at_spike.values())
        if is_lasting:
            raise self._refusal(self._change.code, True)
        amount_at, first, responses, shares = symbols.function_of(self._amount), np.zeros(()), [], {1.0}
        at_present = amount_at(now)
        for k, interval_s in enumerate(_INTERVALS_S):
            now |= {
                one: rest + (now[one] - rest) * np.exp(-interval_s / tau)
                for one, (tau, rest) in self._relaxation.items()
            }
            now[TIME] += interval_s
            first = first if k else amount_at(now)
            responses.append(self._one(amount_at(now)[first != 0] / first[first != 0]) if first.any() else 0.0)
            after = {state: self._one(function(now)) for state, function in at_spike.items()}
            shares |= {share for one in after for share in _shares(now[one], after[one])} if not k else set()
            now |= after
        if at_present.any() and not first.any():
            raise unsupported("a weight that decays", self._scope.group.name, self._change.code)
        for rule in self._candidates(shares):
            if not first.any() or np.allclose(_responses(rule) / rule.u, responses, rtol=1e-6):
                return first / rule.u, rule
        raise self._refusal(self._change.code, False)

    def _candidates(self, shares: set[float]) -> list[TsodyksMarkram]:
        symbols = self._scope.symbols
        named = {one for result in self._at_spike.values() for one in result.free_symbols}
        times_s = {tau for tau, _ in self._relaxation.values()}
        times_s |= {
            self._one(symbols.constants[one]) for one in named if symbols.dimensions.get(one) == brian2.second.dim
        }
        times_ms = [0.0, *sorted(float(plain(1000 * one)) for one in times_s if one > 0)]
        return [
            TsodyksMarkram(u=float(plain(u)), tau_rec_ms=recovery, tau_facil_ms=facilitation)
            for u, recovery, facilitation in product(sorted(shares), times_ms, times_ms)
            if 0 < u <= 1
        ]


def _shares(before: float, after: float) -> list[float]:
    """Return candidates for the release fraction u, from a variable's values before and after the first spike.

    The variable may be the resources x, or it may be u itself, updated either before or after the release.
    """
    return [1 - after / before if before else 0.0, 1 - after, after, before]


def _responses(rule: TsodyksMarkram) -> Floats:
    """Return the fraction u x that the rule releases at each spike of the test train."""
    x, u, released = 1.0, 0.0, []
    for interval_ms in 1000 * _INTERVALS_S:
        left, kept = (np.exp(-interval_ms / tau) if tau else 0.0 for tau in (rule.tau_rec_ms, rule.tau_facil_ms))
        x, u = 1 + (x - x * u - 1) * left, rule.u + u * (1 - rule.u) * kept
        released.append(u * x)
    return np.array(released)
