"""Polynomials, exp and log without calls or branches, so that the loops that use them run as vector code."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from ...sim.checks import Floats
from .kernel_cache import digest_of_shared_files

_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
inlined = njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
"""The decorator for the parts of a kernel. Python must not call them, as they are compiled without a wrapper for it."""

_DOUBLE, _INTEGER = ir.DoubleType(), ir.IntType(64)
_FOUR = ir.VectorType(_DOUBLE, 4)
_LN2_HIGH = 0.693145751953125  # has few bits, so that its multiples are exact
_LN2_LOW = 1.4286068203094173e-06
ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the lowest bits
_ROUNDER_BITS = 0x4338000000000000
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile `function` with Numba at its first call, and cache it on disk if possible. It runs without the GIL.

    `options` are Numba's, and override ours.
    """
    function.__qualname__ += f"_{digest_of_shared_files()}"  # Numba names what it stores after the function
    with suppress(RuntimeError):  # Numba finds no folder that it can write in
        return njit(nogil=True, cache=True, **_OPTIONS | options)(function)
    return njit(nogil=True, **_OPTIONS | options)(function)


def _horner(builder: ir.IRBuilder, coefficients: Sequence[Any], x: Any) -> Any:
    """Emit the LLVM code of a polynomial, whose coefficients begin with that of the lowest power."""
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = builder.fadd(builder.fmul(total, x, flags=["contract"]), coefficient, flags=["contract"])
    return total


def _polynomial(coefficients: Sequence[float]) -> Any:
    """A Numba function of one float, with the coefficients (lowest power first) compiled in.

    Even and odd powers make two Horner chains, which the processor overlaps.
    """

    def generate(_context: Any, builder: ir.IRBuilder, _signature: Any, arguments: tuple[ir.Value, ...]) -> Any:
        constants, square = [_DOUBLE(value) for value in coefficients], builder.fmul(arguments[0], arguments[0])
        return _horner(builder, [_horner(builder, constants[parity::2], square) for parity in (0, 1)], arguments[0])

    return intrinsic(lambda _typing, x: (types.float64(types.float64), generate))


def _economised(function: Any, reach: float, degree: int) -> list[float]:
    """Return the coefficients of the polynomial that interpolates `function` at Chebyshev points in [-reach, reach].

    It needs fewer terms than a Taylor series of the same accuracy.
    """
    series = np.polynomial.Chebyshev.interpolate(function, degree, domain=[-reach, reach])
    return series.convert(kind=np.polynomial.Polynomial).coef.astype(float).tolist()


def piecewise_polynomials(name: str, table: Floats) -> Any:
    """Return a Numba function `(work, pieces, places, results, stride)` for three polynomials at four points.

    Point k lies at `work[places + k]` in the piece `work[pieces + k]`, which is given as a float plus `ROUNDER`, to
    spare a conversion to an integer. The value of the polynomial `table[piece, :, function]` at that point goes to
    `work[results + function * stride + k]`. No index is checked against the bounds of its array.

    The table's last axis is padded to four, so that a point takes one vector instruction for each power.
    """
    n_powers, data = table.shape[1], bytearray(table.astype(np.float64).tobytes())

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: tuple[ir.Value, ...]) -> Any:
        constant = builder.module.globals.get(name)
        if constant is None:
            constant = cgutils.global_constant(builder.module, name, cgutils.make_bytearray(data))
            constant.align = 64
        work = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        pieces, places, results = (builder.gep(work, [offset]) for offset in arguments[1:4])
        of_points = []
        for point in map(_INTEGER, range(4)):
            bits = builder.bitcast(builder.load(builder.gep(pieces, [point])), _INTEGER)
            piece = builder.and_(bits, _INTEGER(0xFFFF))
            first = builder.gep(builder.bitcast(constant, _FOUR.as_pointer()), [builder.mul(piece, _INTEGER(n_powers))])
            rows = [builder.load(builder.gep(first, [_INTEGER(power)])) for power in range(n_powers)]
            place = builder.load(builder.gep(places, [point]))
            x = builder.insert_element(_FOUR(ir.Undefined), place, cgutils.int32_t(0))
            of_points.append(_horner(builder, rows, _picked(builder, (x, x), [0, 0, 0, 0])))
        for function, values in enumerate(_transposed(builder, of_points)[:3]):
            target = builder.gep(results, [builder.mul(arguments[4], _INTEGER(function))])
            builder.store(values, builder.bitcast(target, _FOUR.as_pointer()), align=8)
        return context.get_dummy_value()

    def typing(_typing: Any, work: Any, pieces: Any, places: Any, results: Any, stride: Any) -> Any:
        return types.none(work, *[types.int64] * 4), generate

    return intrinsic(typing)


def _picked(builder: ir.IRBuilder, vectors: Sequence[Any], lanes: list[int]) -> Any:
    """Emit a vector of four of the eight `lanes` that two vectors have together."""
    return builder.shuffle_vector(*vectors, ir.VectorType(cgutils.int32_t, 4)(lanes))


def _transposed(builder: ir.IRBuilder, rows: Sequence[Any]) -> list[Any]:
    """Emit the columns of the matrix that has these four vectors as its rows."""
    even, odd = ([_picked(builder, rows[k : k + 2], lanes) for k in (0, 2)] for lanes in ([0, 4, 2, 6], [1, 5, 3, 7]))
    return [_picked(builder, pair, lanes) for lanes in ([0, 1, 4, 5], [2, 3, 6, 7]) for pair in (even, odd)]


@intrinsic
def fma(_typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""
    signature = types.float64(types.float64, types.float64, types.float64)
    return signature, lambda _context, builder, _signature, arguments: builder.fma(*arguments)


def _reinterpret(source: Any, target: Any, llvm_type: Any) -> Any:
    def generate(_context: Any, builder: ir.IRBuilder, _signature: Any, arguments: tuple[ir.Value, ...]) -> Any:
        return builder.bitcast(arguments[0], llvm_type)

    return intrinsic(lambda _typing, x: (target(source), generate))


_bits_of = _reinterpret(types.float64, types.int64, _INTEGER)
_float_of = _reinterpret(types.int64, types.float64, _DOUBLE)
_exp_series = _polynomial(_economised(np.exp, math.log(2) / 2, 9))
_atanh_series = _polynomial([2 / (2 * k + 1) for k in range(8)])


@inlined
def exp(x: float) -> float:
    """The exponential function, for x from -708 to 709."""
    rounded = x * (1 / math.log(2)) + ROUNDER
    power = rounded - ROUNDER
    return _exp_series(x - power * _LN2_HIGH - power * _LN2_LOW) * _float_of((_bits_of(rounded) + 1023) << 52)


@inlined
def log(x: float) -> float:
    """The natural logarithm, for normal, positive x."""
    power = (_bits_of(x) - _ROOT_HALF_BITS) >> 52
    mantissa = _float_of(_bits_of(x) - (power << 52))
    ratio = (mantissa - 1) / (mantissa + 1)
    return (_float_of(power + _ROUNDER_BITS) - ROUNDER) * math.log(2) + ratio * _atanh_series(ratio * ratio)


@inlined
def random_bits(state: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The next state, and 64 random bits, by the SplitMix generator of Steele, Lea and Flood (2014)."""
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    return state, (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
