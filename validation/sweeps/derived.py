"""Fields of a model that a sweep computes from named parameters, so that several fields can share one."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

from ...sim import checks
from ...sim.errors import InputError
from .design import Design, flattened

_LONGEST = 200
_OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[[float], float]] = {"sqrt": math.sqrt, "exp": math.exp, "log": math.log, "round": round}
_GRAMMAR = f"numbers, the names under [grid] and [sample], + - * / **, brackets, and {', '.join(_FUNCTIONS)}"


class Derived:
    """The fields of a sweep that follow from formulas. `table` has the formula of each field.

    The formulas are read as arithmetic, and are never run as code.
    """

    def __init__(self, table: Any, design: Design) -> None:
        self._formulas = {key: _parsed(key, text) for key, text in flattened(table, "derived", "")}
        self._parameters = set[str]()
        for key, formula in self._formulas.items():
            if key in design.fields:
                raise InputError(f"{key} stands both under [derived] and among the fields that vary")
            names = {node.id for node in ast.walk(formula) if isinstance(node, ast.Name)} - _FUNCTIONS.keys()
            for name in sorted(names):
                checks.require_known(f"parameter in derived.{key}:", name, design.fields)
                for value in design.fields[name]:
                    checks.number(name, value)
            self._parameters |= names

    def fields_at(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """Return the point's model fields, with the named parameters replaced by the fields derived from them."""
        fields = {key: value for key, value in point.items() if key not in self._parameters}
        for key, formula in self._formulas.items():
            try:
                fields[key] = _value(formula, point)
            except (ArithmeticError, ValueError) as error:
                at = ", ".join(f"{name} = {point[name]:g}" for name in sorted(self._parameters))
                raise InputError(f"derived.{key} has no value{f' at {at}' if at else ''}: {error}") from None
        return fields


def _parsed(key: str, text: Any) -> ast.expr:
    if not isinstance(text, str) or len(text) > _LONGEST:
        raise InputError(f'derived.{key} must be a formula of at most {_LONGEST} characters, such as "-0.1 * g"')
    try:
        return ast.parse(text.strip().lower(), mode="eval").body
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        raise InputError(f"derived.{key} is {text!r}, but a formula has {_GRAMMAR}") from None


def _value(node: ast.expr, point: Mapping[str, Any]) -> float:
    match node:
        case ast.Constant(value=int() | float() as number):
            return float(number)
        case ast.Name(id=name) if name in point:
            return float(point[name])
        case ast.UnaryOp(op=sign, operand=operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(operand, point))
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(left, point), _value(right, point))
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]) if name in _FUNCTIONS:
            return _FUNCTIONS[name](_value(argument, point))
    raise ValueError(f"{ast.unparse(node)!r} is not allowed; a formula has {_GRAMMAR}")
