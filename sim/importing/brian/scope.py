"""Turns Brian2's code into SymPy expressions of constants, states and random draws. Values are in SI units."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import brian2
import numpy as np
import sympy
from brian2.core.functions import DEFAULT_FUNCTIONS
from brian2.core.variables import Subexpression, Variable
from brian2.parsing.sympytools import str_to_sympy
from sympy.core.function import AppliedUndef

from ...checks import Floats, Integers
from ..draft import Draft, unsupported
from .changes import Cause, Change, Changes, statements_in
from .functions import BUILT_IN, numpy_form

TIME, STEP = sympy.Symbol("time", real=True), sympy.Symbol("step", positive=True)
ONE = sympy.Integer(1)
POISSON, CLIP, INTEGER, HELD = (sympy.Function(name, real=True) for name in ("poisson", "clip", "int_", "held"))
"""Brian2's functions in SymPy.

`poisson(mean, draw)` carries the `Draw` that tells it from other Poisson numbers with the same mean. `held(time,
interval)` is the last time at which code with that interval ran.
"""
_SIGNED_TIME = "_signed_time"
"""The name that replaces `t` while code is parsed.

Brian2 tells SymPy that t is positive, which would make `t > 0 * ms` true at time 0 as well.
"""
SET_BY_SPIKES = ("lastspike", "not_refractory")

Terms = dict[sympy.Expr, Floats]
"""A sum of products. Each key is the part of a product that changes in a run, and its value is the constant factor."""


class State(NamedTuple):
    """A variable that changes in a run. `elements` has the index into it for each member of a scope."""

    variable: Variable
    elements: Integers


class Draw(NamedTuple):
    """A random number for each element. It is drawn again at intervals of `every_s`, or is white noise if that is 0."""

    origin: str
    elements: Integers
    n_elements: int
    every_s: float = 0.0
    first_s: float = 0.0
    is_uniform: bool = False


class Symbols:
    """The constants, states, random draws and functions for which the SymPy symbols of one network stand."""

    def __init__(self, changes: Changes, namespace: Mapping[str, Any], draft: Draft, start_s: float) -> None:
        self.changes, self.namespace, self.draft, self.start_s = changes, namespace, draft, start_s
        self.constants: dict[sympy.Symbol, Floats] = {STEP: np.asarray(draft.step_ms / 1000)}
        self.dimensions: dict[sympy.Symbol, brian2.units.fundamentalunits.Dimension] = {}
        self.states: dict[sympy.Symbol, State] = {}
        self.draws: dict[sympy.Symbol, Draw] = {}
        self.functions = dict(BUILT_IN)
        self.being_defined: set[int] = set()
        self.used_trains: dict[str, Integers] = {}
        """For each origin of Poisson events, the elements whose trains have been found to reach a neuron."""

    @property
    def step_s(self) -> float:
        return float(self.constants[STEP])

    def outlasts_step(self, interval_s: float) -> bool:
        return interval_s > 1.001 * self.step_s

    def constant(self, name: str, values: Floats) -> sympy.Symbol:
        """Return a new symbol for these constant values. If they are all equal, they are stored as one number."""
        values, symbol = np.asarray(values), sympy.Dummy(name, real=True)
        is_uniform = values.size and values.min() == values.max()
        self.constants[symbol] = np.asarray(values.flat[0] if is_uniform else values, np.float64)
        return symbol

    def changing_in(self, expression: sympy.Basic) -> set[sympy.Symbol]:
        return expression.free_symbols - self.constants.keys()

    def states_in(self, expression: sympy.Basic) -> list[sympy.Symbol]:
        return sorted(expression.free_symbols & self.states.keys(), key=str)

    def function_of(self, expression: sympy.Basic) -> Callable[[Mapping[sympy.Symbol, Any]], Floats]:
        """Return the expression as a NumPy function.

        The function takes a mapping with a value for each symbol that changes. The mapping may also override constants.
        """
        symbols = list(expression.free_symbols)
        function = sympy.lambdify(symbols, expression, [self.functions, "numpy"])
        is_logical = expression.has(sympy.And, sympy.Or)  # SymPy stacks their operands, which need one shape for that

        def evaluate(given: Mapping[sympy.Symbol, Any]) -> Floats:
            with np.errstate(all="ignore"):
                values = [
                    np.asarray(given[one], np.float64) if one in given else self.constants[one] for one in symbols
                ]
                return np.asarray(function(*(np.broadcast_arrays(*values) if is_logical else values)), np.float64)

        return evaluate

    def value(self, expression: sympy.Basic, given: Mapping[sympy.Symbol, Any] | None = None) -> Floats:
        return self.function_of(expression)(given or {})

    def terms(self, expression: sympy.Expr) -> Terms:
        """Return the expression multiplied out, though not inside functions or denominators, without zero terms."""
        if not self.changing_in(expression):
            found = {ONE: self.value(expression)}
        elif expression.is_Add:
            found = _sum([item for part in expression.args for item in self.terms(part).items()])
        elif expression.is_Mul:
            found = {ONE: np.ones(())}
            for factor in map(self.terms, expression.args):
                found = _sum([(a * b, x * y) for a, x in found.items() for b, y in factor.items()])
        else:
            found = {expression: np.ones(())}
        return {key: factor for key, factor in found.items() if factor.any()}


def _sum(items: list[tuple[sympy.Expr, Floats]]) -> Terms:
    total: Terms = {}
    for key, factor in items:
        total[key] = np.asarray(total[key] + factor if key in total else factor)
    return total


class Scope:
    """Resolves the names in a Brian2 group's code, for the given `members` of the group or else for all of them."""

    def __init__(self, symbols: Symbols, group: brian2.Group, members: Integers | None = None) -> None:
        self.symbols, self.group, self._members = symbols, group, members
        self.size = len(group) if members is None else len(members)
        self._meanings: dict[tuple[int, str] | str, sympy.Basic] = {}

    def expression(self, code: str) -> sympy.Basic:
        return self._parsed(code, {}, f"{self.group.name}: {code}", self.symbols.step_s, False)

    def results_of(self, change: Change) -> dict[tuple[int, str] | str, sympy.Basic]:
        """Return the expression that the change's code leaves in each variable that it sets, keyed by `key_of`."""
        results: dict[tuple[int, str] | str, sympy.Basic] = {}
        for k, (name, operator, code) in enumerate(statements_in(change.code)):
            variable = self.group.variables.get(name)
            if id(variable) not in self.symbols.changes.frozen:
                whole = code if operator == "=" else f"{name} {operator[:-1]} ({code})"
                drawn = f"{change.runner.name} {k}", float(change.runner.clock.dt_), bool(variable and variable.scalar)
                results[self.key_of(name)] = self._parsed(whole, results | self._known_on_writing(name), *drawn)
        return results

    def _known_on_writing(self, name: str) -> dict[tuple[int, str] | str, sympy.Basic]:
        """Return `not_refractory` as 1 for a synapse's target that is marked `(unless refractory)`.

        Brian2 writes to such a variable only outside the refractory time, so that factor changes nothing.
        """
        variables = self.group.variables
        gate = getattr(variables.get(name), "conditional_write", None)
        is_gated = gate is not None and gate is variables.get("not_refractory_post")
        if is_gated and variables.indices[name] == variables.indices["not_refractory_post"]:
            return {self.key_of("not_refractory_post"): ONE}
        return {}

    def increment(self, change: Change) -> sympy.Expr:
        """Return the amount that the change's code adds to its variable."""
        return self.results_of(change)[self.key_of(change.name)] - self.meaning(change.name)

    def key_of(self, name: str) -> tuple[int, str] | str:
        """Return a key for the variable, which is the same under each of its names, such as `v` and `v_post`."""
        variables = self.group.variables
        return (id(variables[name]), variables.indices[name]) if name in variables else name

    def elements_of(self, name: str) -> Integers:
        """Return the place of each member's value in the variable's own array."""
        index = self.group.variables.indices[name]
        if index == "0" or self.group.variables[name].scalar:
            return np.zeros(self.size, np.int64)
        if index == "_idx":
            return np.arange(self.size, dtype=np.int32) if self._members is None else self._members
        return self.values_of(index)

    def values_of(self, name: str) -> Floats:
        values = np.asarray(self.group.variables[name].get_value())
        is_own = self.group.variables.indices[name] == "_idx" and self._members is None
        return values if is_own or not values.ndim else values[self.elements_of(name)]

    def _parsed(
        self, code: str, results: Mapping[Any, sympy.Basic], origin: str, every_s: float, is_shared: bool
    ) -> sympy.Basic:
        random_calls = re.findall(r"\b(randn?|poisson)\s*\(", code)
        if len(random_calls) > len(set(random_calls)):  # SymPy would take them for one number
            raise unsupported("an expression with several random numbers", self.group.name, code)

        def translated(part: sympy.Basic) -> sympy.Basic:
            if isinstance(part, sympy.Symbol):
                return results[key] if (key := self.key_of(part.name)) in results else self.meaning(part.name)
            if isinstance(part, AppliedUndef) and part.name in ("rand", "randn"):
                return self._draw(origin, is_shared, every_s=every_s, is_uniform=part.name == "rand")
            if isinstance(part, AppliedUndef) and part.name == "poisson":
                return POISSON(translated(part.args[0]), self._draw(origin, is_shared, every_s=every_s))
            function = self._function(part.name) if isinstance(part, AppliedUndef) else part.func
            return function(*map(translated, part.args)) if part.args else part

        try:
            return translated(sympy.sympify(str_to_sympy(re.sub(r"\bt\b", _SIGNED_TIME, " ".join(code.split())))))
        except (TypeError, SyntaxError):
            raise unsupported("an expression that SymPy cannot read", self.group.name, code) from None

    def _draw(self, origin: str, is_shared: bool, **how: Any) -> sympy.Symbol:
        own = np.arange(self.size) if self._members is None else self._members
        symbol = sympy.Dummy("draw", real=True)
        self.symbols.draws[symbol] = Draw(origin, own * (not is_shared), len(self.group), **how)
        return symbol

    def _resolved(self, name: str) -> Any:
        try:
            return self.group.resolve_all([name], self.symbols.namespace, user_identifiers=[])[name]
        except KeyError:
            advice = "from_brian2 takes the caller's variables, or those in its argument namespace"
            raise unsupported(f"the undefined name {name}", self.group.name, advice=advice) from None

    def _function(self, name: str) -> sympy.FunctionClass:
        """Return the SymPy function for a name in the code, which may be a TimedArray or a function of the user's."""
        if name in BUILT_IN or name in DEFAULT_FUNCTIONS:
            return sympy.Function(name, real=True)
        function = self._resolved(name)
        self.symbols.functions[own := f"function_{id(function)}"] = numpy_form(name, function, self.group)
        return sympy.Function(own, real=True)

    def meaning(self, name: str) -> sympy.Basic:
        """Return what a name stands for: a constant, a state, a random draw, or an expression of those and of time."""
        if (key := self.key_of(name)) not in self._meanings:
            self._meanings[key] = self._meaning(name)
        return self._meanings[key]

    def _meaning(self, name: str) -> sympy.Basic:
        symbols = self.symbols
        if name == _SIGNED_TIME:
            return TIME
        if name == "dt":
            return self._step_of(self.group.clock)
        if re.fullmatch(r"xi(_\w+)?", name):
            return self._draw(f"{self.group.name} {name}", False)
        variable = self._resolved(name)
        if variable.name in ("t", "timestep") and isinstance(variable.owner, brian2.Clock):
            # These go by other names too: `t_in_timesteps`, and Brian2's own in another group's subexpression.
            return TIME if variable.name == "t" else TIME / self._step_of(variable.owner)
        if isinstance(variable, Subexpression):
            return self.expression(variable.expr)
        changes, equation = symbols.changes.of(variable), symbols.changes.equation_of(variable)
        if not changes and equation is None and variable.name not in SET_BY_SPIKES:
            values = self.values_of(name) if name in self.group.variables else variable.get_value()
            if np.isnan(values).any():
                raise unsupported(f"the parameter {name}, which is not a number (NaN),", self.group.name)
            symbols.dimensions[symbol := symbols.constant(name, values)] = variable.dim
            return symbol
        if id(variable) not in symbols.being_defined:
            symbols.being_defined.add(id(variable))
            try:
                if (defined := self._defined(name, variable)) is not None:
                    return defined
            finally:
                symbols.being_defined.remove(id(variable))
        symbols.states[symbol := sympy.Dummy(variable.name, real=True)] = State(variable, self.elements_of(name))
        return symbol

    def _step_of(self, clock: brian2.Clock) -> sympy.Expr:
        """Return a clock's time step as a multiple of that of the neurons."""
        return STEP * sympy.Rational(float(clock.dt_) / self.symbols.step_s).limit_denominator()

    def _defined(self, name: str, variable: Variable) -> sympy.Basic | None:
        """Return the variable as an explicit expression, such as one of time, or None if it must stay a state."""
        symbols, changes = self.symbols, self.symbols.changes.of(variable)
        equation, causes = symbols.changes.equation_of(variable), {change.cause for change in changes}
        if equation is not None:
            if changes or equation.varname in equation.identifiers:
                return None
            slope = Scope(symbols, variable.owner, self.elements_of(name)).expression(equation.expr.code)
            first = symbols.constant(name, self.values_of(name))
            return None if symbols.changing_in(slope) else first + slope * (TIME - symbols.start_s)
        if causes == {Cause.RESET}:
            return self._drawn_at_resets(name, changes[0])
        return self._set_regularly(name, changes) if causes == {Cause.CLOCK} else None

    def _set_regularly(self, name: str, changes: list[Change]) -> sympy.Basic | None:
        """Return the expression that `run_regularly` code gives the variable, or None if there is no such expression.

        That is so if the code uses the variable's old value, if it reads a state less often than every step, or if two
        pieces of code set the same member. Each piece may be for a subgroup, and the other members keep their values.
        """
        symbols, elements = self.symbols, self.elements_of(name)
        total, is_left = sympy.Integer(0), np.ones(self.size, bool)
        for change in changes:
            places, is_shared = elements - getattr(change.group, "start", 0), change.group.variables[change.name].scalar
            is_set = is_shared | ((places >= 0) & (places < len(change.group)))
            scope = Scope(symbols, change.group, np.clip(places, 0, len(change.group) - 1))
            result = scope.results_of(change)[scope.key_of(change.name)]
            is_slow = symbols.outlasts_step(float(change.runner.clock.dt_))
            remembers = any(
                symbols.states[one].variable is change.group.variables[change.name] for one in symbols.states_in(result)
            )
            if remembers or (is_slow and symbols.states_in(result)) or (is_set & ~is_left).any():
                return None
            if is_slow:
                result = result.xreplace({TIME: HELD(TIME, sympy.Float(float(change.runner.clock.dt_), 17))})
            total, is_left = total + symbols.constant("is_set", is_set) * result, is_left & ~is_set
        return total + symbols.constant(name, self.values_of(name) * is_left)

    def _drawn_at_resets(self, name: str, change: Change) -> sympy.Symbol | None:
        """Return a draw if the variable is a normal number that a timer's reset draws again, and otherwise None.

        The script that `export` writes makes its held noise in this way.
        """
        match statements_in(change.code):
            case [(_, "=", "randn()"), (timer, "+=", interval)] if re.fullmatch(
                rf"t( \+ [\d.]+ \* dt)? >=? {timer}", change.group.events["spike"]
            ):
                scope = Scope(self.symbols, change.group, self.elements_of(name))
                every_s, first_s = self.symbols.value(scope.expression(interval)), scope.values_of(timer)[0]
                return scope._draw(change.group.name, False, every_s=float(every_s), first_s=float(first_s))
        return None
