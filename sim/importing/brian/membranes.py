"""Reads the parameters of a NeuronGroup's neurons from its voltage equation, threshold and reset."""

import re
from collections import defaultdict
from collections.abc import Callable

import brian2
import numpy as np
import sympy
from scipy import sparse

from ...checks import Floats
from ...errors import InputError
from ...model.receptors import BLOCK_MM, BLOCK_PER_MV
from ..draft import Feed, Neurons, rounded, unsupported
from .changes import Cause
from .inputs import Inputs, Route, kinds_in
from .scope import CLIP, ONE, STEP, TIME, Scope, Terms

_ASSUMED_PF = 200.0
_BLOCK_PROBES_MV = np.array([-70.0, -20.0, -45.0])
"""The first two voltages give the size of a magnesium block, and the third tests its form."""
_RESTING_NAME = re.compile(r"[evu](?![a-z]*(ext|mean))", re.IGNORECASE)
"""Matches the names, such as `E_L`, by which a constant that is subtracted from v counts as the resting potential.

The dynamics do not depend on this choice, since any other constant goes into the mean input.
"""


class Membrane:
    """Reads the neurons of one group. `voltage` is the variable that the group compares with `threshold`."""

    def __init__(self, scope: Scope, voltage: sympy.Symbol, threshold: sympy.Expr) -> None:
        self._scope, self._symbols, self._group, self._v = scope, scope.symbols, scope.group, voltage
        self._variable, self._threshold = scope.symbols.states[voltage].variable, threshold
        self._code = scope.symbols.changes.text_of(self._variable)
        if self._variable.dim not in (brian2.volt.dim, brian2.get_dimensions(1)):
            raise self._refusal("a neuron whose voltage is neither in volts nor without a unit")
        self._mv = 1000.0 if self._variable.dim == brian2.volt.dim else 1.0

    def _refusal(self, what: str, code: str = "") -> InputError:
        return unsupported(what, self._group.name, code or self._code)

    def _each(self, values: float | Floats) -> Floats:
        return values * np.ones(self._scope.size)

    def _fixed(self, expression: sympy.Basic, what: str, code: str) -> Floats:
        """Return each neuron's value of a constant expression. One that changes in a run is refused as `what`.

        The expression is evaluated with a time step of 0, which removes any correction that the script makes for its
        step.
        """
        if self._symbols.changing_in(expression):
            raise self._refusal(what, code)
        return self._each(self._symbols.value(expression, {STEP: 0.0}))

    def read(self, name: str, sender_named: Callable[[brian2.Group], str]) -> Neurons:
        symbols, equation = self._symbols, self._symbols.changes.equation_of(self._variable)
        assert equation is not None
        slope = self._without_clipping(self._scope.expression(equation.expr.code))
        terms, firing = symbols.terms(slope), self._group.events["spike"]
        self._require_integrate_and_fire(terms)
        fields = {
            "v_threshold_mv": self._mv * self._fixed(self._threshold, "a threshold that changes", firing),
            "v_reset_mv": self._mv * self._reset(),
            "t_ref_ms": 1000 * self._refractory_s(),
        }
        capacitances = [one for one in slope.free_symbols if symbols.dimensions.get(one) == brian2.farad.dim]
        states_capacitance = len(capacitances) == 1
        fields["c_m_pf"] = self._each(1e12 * symbols.constants[capacitances[0]] if states_capacitance else _ASSUMED_PF)
        neurons = Neurons(
            name=name,
            fields=fields,
            start_mv=self._mv * self._each(self._variable.get_value()),
            states_capacitance=states_capacitance,
            runs_while_refractory="unless refractory" not in equation.flags,
        )
        inputs = Inputs(symbols, self._group, neurons, sender_named)
        inputs.leak -= terms.pop(self._v, 0.0)
        fields["v_rest_mv"] = self._mv * self._resting_potential(slope)
        upswing = self._take_upswing(terms)
        self._take_adaptation(terms, neurons, inputs)
        self._take_conductances(terms, inputs)
        directly = Route(sparse.diags_array(self._each(self._mv), format="csc"))
        inputs.follow_terms(self._scope, terms, directly, self._code)
        inputs.follow_changes(
            [one for one in symbols.changes.of(self._variable) if one.cause is not Cause.RESET], directly
        )
        if not (np.isfinite(inputs.leak) & (inputs.leak > 0)).all():
            raise self._refusal("a neuron without a leak, or whose time constant is still 0,")
        fields["tau_m_ms"] = 1000 / inputs.leak
        mean = inputs.drive - inputs.leak * fields["v_rest_mv"]
        neurons.mean.append(Feed(np.where(abs(mean) > 1e-12 * abs(inputs.drive), mean / 1000, 0.0)))
        if upswing is not None:
            fields |= self._spike_onset(*upswing, inputs.leak, fields["v_threshold_mv"])
        symbols.draft.is_set_going |= bool((neurons.start_mv >= fields["v_threshold_mv"]).any())
        return neurons

    def _without_clipping(self, expression: sympy.Expr) -> sympy.Expr:
        """Replace `clip(v, -inf, high)` by `v` wherever `high` is at or above the threshold, and so has no effect."""

        def is_idle(part: sympy.Basic) -> bool:
            if (
                not isinstance(part, CLIP)
                or part.args[0] != self._v
                or self._symbols.changing_in(sympy.Tuple(*part.args[1:], self._threshold))
            ):
                return False
            lowest, highest, threshold = (
                self._symbols.value(one, {STEP: 0.0}) for one in (*part.args[1:], self._threshold)
            )
            return bool(np.isinf(lowest).all() and (highest >= threshold).all())

        return expression.replace(is_idle, lambda _: self._v)

    def _require_integrate_and_fire(self, terms: Terms) -> None:
        if re.search(r"\bnot_refractory\b", self._code):
            advice = "to hold the voltage, mark its equation (unless refractory)"
            raise unsupported("a voltage equation with not_refractory", self._group.name, self._code, advice)
        for key in (key for key in terms if key.has(self._v) and key != self._v and not isinstance(key, sympy.exp)):
            others = key.as_independent(self._v)[0]
            if self._symbols.draws.keys() & key.free_symbols or key.has(TIME):
                raise self._refusal("a conductance that is noise, or that follows a course in time,")
            if not self._symbols.states_in(others):
                raise self._refusal("a neuron that is not leaky or exponential, such as a quadratic one,")
            if others not in self._symbols.states:
                raise self._refusal("a conductance that is not linear in one variable, such as a voltage-gated one,")

    def _reset(self) -> Floats:
        resets = [one for one in self._symbols.changes.of(self._variable) if one.cause is Cause.RESET]
        if not resets:
            raise self._refusal("a neuron whose voltage is not reset, as in Hodgkin and Huxley's,")
        voltage = self._scope.results_of(resets[0])[self._scope.key_of(resets[0].name)]
        return self._fixed(voltage, "a reset to a voltage that changes", resets[0].code)

    def _refractory_s(self) -> Floats:
        if not isinstance(refractory := self._group._refractory, str):
            return self._each(float(refractory))
        length = self._scope.expression(refractory)
        since_spike = TIME - self._scope.meaning("lastspike")
        if isinstance(length, sympy.core.relational._Inequality) and length.lts == since_spike:
            length = length.gts
        return self._fixed(length, "a refractory time that changes", refractory)

    def _resting_potential(self, slope: sympy.Expr) -> Floats:
        """Return the E of a difference `v - E` that no synaptic variable multiplies, or 0 if there is none."""
        waiting = [slope]
        while waiting:
            if (part := waiting.pop(0)).is_Add and (sign := (self._v in part.args) - (-self._v in part.args)):
                for term in sorted((one for one in part.args if not self._symbols.changing_in(one)), key=str):
                    names = [one.name for one in term.free_symbols]
                    if len(names) == 1 and (names[0] in ("mV", "mvolt") or _RESTING_NAME.match(names[0])):
                        return self._each(-sign * self._symbols.value(term))
            if part.is_Add or (part.is_Mul and sum(bool(self._symbols.changing_in(one)) for one in part.args) == 1):
                waiting += part.args
        return self._each(0.0)

    def _take_upswing(self, terms: Terms) -> tuple[Floats, Terms] | None:
        """Remove the exponential term from `terms`, and return its factor and exponent, or None if there is none."""
        keys = [key for key in terms if isinstance(key, sympy.exp) and key.has(self._v)]
        if not keys:
            return None
        exponent = self._symbols.terms(keys[0].args[0])
        if len(keys) > 1 or exponent.keys() - {ONE} != {self._v} or (exponent[self._v] <= 0).any():
            raise self._refusal("an exponential term whose threshold changes, or that falls with the voltage,")
        return terms.pop(keys[0]), exponent

    def _spike_onset(self, factor: Floats, exponent: Terms, leak: Floats, cutoff_mv: Floats) -> dict[str, Floats]:
        """Return `delta_t_mv` and `v_t_mv`, with which the exponential term is `leak delta_t exp((v - v_t) / delta_t)`.

        A neuron in which the term is negligible up to the cutoff gets a `delta_t_mv` of 0, and so is a leaky neuron.
        """
        delta_t = 1 / exponent[self._v]
        if (factor <= 0).any():
            raise self._refusal("an exponential term that is not positive")
        v_t_mv = self._mv * delta_t * (np.log(leak * delta_t / factor) - exponent.get(ONE, 0.0))
        sets_in = v_t_mv < cutoff_mv + 40 * self._mv * delta_t
        return {"delta_t_mv": self._mv * delta_t * sets_in, "v_t_mv": np.where(sets_in, v_t_mv, cutoff_mv)}

    def _take_adaptation(self, terms: Terms, neurons: Neurons, inputs: Inputs) -> None:
        """Remove the adaptation current from `terms`, and set the neurons' `tau_w_ms`, `a_ns` and `b_pa`.

        An adaptation current is one that follows the voltage, or that the reset raises. If it is not 0 at the resting
        potential, the offset goes into the constant drive.
        """
        symbols, scope, fields = self._symbols, self._scope, neurons.fields
        for state in [key for key in terms if key in symbols.states and key * self._v not in terms]:
            variable = symbols.states[state].variable
            equation, changes = symbols.changes.equation_of(variable), symbols.changes.of(variable)
            if equation is None or variable.owner.name != self._group.name:
                continue
            own, code = (
                symbols.terms(self._without_clipping(scope.expression(equation.expr.code))),
                symbols.changes.text_of(variable),
            )
            resets = [one for one in changes if one.cause is Cause.RESET]
            if not resets and not any(key.has(self._v) for key in own):
                continue
            if own.keys() - {ONE, self._v} != {state} or resets != changes or "tau_w_ms" in fields or equation.flags:
                raise self._refusal(
                    "adaptation other than one linear current, as in Brette and Gerstner's neuron,", code
                )
            factor, tau_s, by_voltage = -terms.pop(state), -1 / own[state], own.get(self._v, 0.0)
            step = scope.increment(resets[0]) if resets else sympy.Integer(0)
            step_mv_per_s = (
                self._mv * factor * self._fixed(step, "a reset that sets a current", resets[0].code if resets else "")
            )
            fields["tau_w_ms"], fields["b_pa"] = self._each(1000 * tau_s), step_mv_per_s / 1000 * fields["c_m_pf"]
            fields["a_ns"] = factor * by_voltage * tau_s / 1000 * fields["c_m_pf"]
            at_rest = [self._mv * own.get(ONE, 0.0), by_voltage * fields["v_rest_mv"]]
            inputs.drive -= factor * tau_s * (rounded(at_rest[0]) + rounded(at_rest[1]))

    def _take_conductances(self, terms: Terms, inputs: Inputs) -> None:
        """Remove the conductances from `terms`, and trace each back to its inputs.

        A conductance is a variable times `E - v`, and perhaps times a magnesium block.
        """
        parts = defaultdict[tuple[sympy.Expr, sympy.Expr], dict[bool, Floats]](dict)
        for key in [key for key in terms if key.has(self._v)]:
            state, of_voltage = key.as_independent(self._v)
            has_voltage = self._v in sympy.Mul.make_args(of_voltage)
            parts[state, of_voltage / self._v if has_voltage else of_voltage][has_voltage] = terms.pop(key)
        for (state, block), factors in parts.items():
            if True not in factors:
                raise self._refusal("a current that depends on the voltage, but is no conductance,")
            if block == ONE:
                factors[False] = terms.pop(state, np.zeros(()))
            (size, magnesium_mm), conductance = self._block(block), self._each(-factors[True])
            conducts, current = conductance != 0, self._each(factors.get(False, 0.0))
            if current[~conducts].any():
                terms[state * block] = current * ~conducts
            reversals_mv = self._mv * current / np.where(conducts, conductance, 1)
            for reversal_mv, members in kinds_in(reversals_mv, conducts, "reversal potential", self._group.name):
                gains = sparse.diags_array(size * conductance * members, format="csc")
                route = Route(gains, reversal_mv=reversal_mv, magnesium_mm=magnesium_mm)
                inputs.follow_terms(self._scope, {state: np.ones(())}, route, self._code)

    def _block(self, block: sympy.Expr) -> tuple[float, float | None]:
        """Return `size` and the magnesium in mM of a factor `size / (1 + magnesium exp(-0.062 v / mV) / 3.57)`.

        The magnesium is None if there is no block. A factor of any other form is refused.
        """
        if block == ONE:
            return 1.0, None
        if self._symbols.changing_in(block) == {self._v} and not any(
            self._symbols.constants[one].ndim for one in block.free_symbols - {self._v}
        ):
            divisors = 1 / self._symbols.value(block, {self._v: _BLOCK_PROBES_MV / self._mv})
            parts = np.column_stack([np.ones(3), np.exp(-BLOCK_PER_MV * _BLOCK_PROBES_MV) / BLOCK_MM])
            open_part, blocked = np.linalg.solve(parts[:2], divisors[:2])
            if np.isclose(parts[2] @ [open_part, blocked], divisors[2], rtol=1e-3) and open_part > 0 <= round(
                blocked, 9
            ):
                return float(f"{1 / open_part:.10g}"), round(float(blocked / open_part), 9) or None
        raise self._refusal("a conductance that depends on the voltage, other than by Jahr and Stevens's block,")
