"""Polynomials, exp and log without calls or branches, so that LLVM vectorises the loops that use them."""

import math
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

inlined = njit(error_model="numpy", forceinline=True, fastmath={"contract"})
kernel = njit(error_model="numpy", cache=True, nogil=True, fastmath={"contract"})

_DOUBLE, _INTEGER = ir.DoubleType(), ir.IntType(64)
_LN2_HIGH = 0.693145751953125  # has few bits, so that its multiples are exact
_LN2_LOW = 1.4286068203094173e-06
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the lowest bits


def _call(builder: Any, name: str, arguments: Sequence[Any]) -> Any:
    signature = ir.FunctionType(_DOUBLE, [_DOUBLE] * len(arguments))
    return builder.call(builder.module.declare_intrinsic(name, [_DOUBLE], signature), arguments)


def polynomial(coefficients: Sequence[float]) -> Any:
    """A Numba function of one float, with the coefficients (lowest power first) compiled in."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        # Even and odd powers make two chains, which the processor overlaps.
        square = builder.fmul(arguments[0], arguments[0])
        halves = []
        for half in (coefficients[0::2], coefficients[1::2]):
            total = _DOUBLE(half[-1])
            for coefficient in half[-2::-1]:
                total = _call(builder, "llvm.fmuladd", [total, square, _DOUBLE(coefficient)])
            halves.append(total)
        return _call(builder, "llvm.fmuladd", [halves[1], arguments[0], halves[0]])

    return intrinsic(lambda _typing, x: (types.float64(types.float64), generate))


@intrinsic
def fma(_typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""
    signature = types.float64(types.float64, types.float64, types.float64)
    return signature, lambda _context, builder, _signature, arguments: _call(builder, "llvm.fma", arguments)


def _reinterpret(source: Any, target: Any, llvm_type: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], llvm_type)

    return intrinsic(lambda _typing, x: (target(source), generate))


_bits_of = _reinterpret(types.float64, types.int64, _INTEGER)
_float_of = _reinterpret(types.int64, types.float64, _DOUBLE)
_exp_series = polynomial([1 / math.factorial(k) for k in range(13)])
_atanh_series = polynomial([2 / (2 * k + 1) for k in range(10)])
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_ROUNDER_BITS = 0x4338000000000000


@inlined
def exp(x: float) -> float:
    """For x from -708 to 709."""
    rounded = x * (1 / math.log(2)) + _ROUNDER
    power = rounded - _ROUNDER
    return _exp_series(x - power * _LN2_HIGH - power * _LN2_LOW) * _float_of((_bits_of(rounded) + 1023) << 52)


@inlined
def log(x: float) -> float:
    """For normal, positive x."""
    power = (_bits_of(x) - _ROOT_HALF_BITS) >> 52
    mantissa = _float_of(_bits_of(x) - (power << 52))
    ratio = (mantissa - 1) / (mantissa + 1)
    return (_float_of(power + _ROUNDER_BITS) - _ROUNDER) * math.log(2) + ratio * _atanh_series(ratio * ratio)
