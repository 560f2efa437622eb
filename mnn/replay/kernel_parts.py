"""Small parts of the replay's kernels. The compiler does not find the two vector operations by itself."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..numerics.vector_math import inlined, random_bits

_FOUR = ir.VectorType(ir.FloatType(), 4)


@inlined
def random_below(state: np.uint64, limit: int) -> tuple[np.uint64, np.uint64]:
    """Return the random generator's next state, and a random whole number below the limit."""
    state, bits = random_bits(state)
    return state, ((bits >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32)


def _four_at(context: Any, builder: ir.IRBuilder, kind: Any, array: Any, place: Any) -> Any:
    """Return a pointer to four values of a contiguous float32 array, starting at the flat index `place`."""
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [place]), _FOUR.as_pointer())


def _picked(builder: ir.IRBuilder, first: Any, second: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), 4)(places))


@intrinsic
def add_four(_typing: Any, target: Any, at: Any, source: Any, start: Any, weight: Any) -> Any:
    """`target.flat[at : at + 4] += weight * source.flat[start : start + 4]`, without checks."""

    def generate(context: Any, builder: ir.IRBuilder, _signature: Any, arguments: tuple[ir.Value, ...]) -> Any:
        into, added = (
            _four_at(context, builder, kind, *arguments[k : k + 2]) for k, kind in [(0, target), (2, source)]
        )
        weights = builder.insert_element(_FOUR(ir.Undefined), arguments[4], ir.IntType(32)(0))
        product = builder.fmul(builder.load(added, align=4), _picked(builder, weights, weights, [0] * 4))
        builder.store(builder.fadd(builder.load(into, align=4), product), into, align=4)
        return context.get_dummy_value()

    return types.none(target, types.int64, source, types.int64, types.float32), generate


@intrinsic
def transpose_four(_typing: Any, target: Any, at: Any, width: Any, source: Any, start: Any, length: Any) -> Any:
    """Copy four values of four rows of `source` into four rows of `target`, transposed and without checks.

    `at` is a flat index into `target`, whose rows are `width` long. `start` and `length` are the same for `source`.
    """

    def generate(context: Any, builder: ir.IRBuilder, _signature: Any, arguments: tuple[ir.Value, ...]) -> Any:
        def rows_of(kind: Any, array: Any, first: Any, stride: Any) -> list[Any]:
            places = (builder.add(first, builder.mul(stride, stride.type(k))) for k in range(4))
            return [_four_at(context, builder, kind, array, place) for place in places]

        rows = [builder.load(one, align=4) for one in rows_of(source, *arguments[3:])]
        for _ in range(2):  # interleaving twice is a transposition
            rows = [
                _picked(builder, rows[k], rows[k + 2], half) for k in (0, 1) for half in ([0, 4, 1, 5], [2, 6, 3, 7])
            ]
        for row, pointer in zip(rows, rows_of(target, *arguments[:3]), strict=True):
            builder.store(row, pointer, align=4)
        return context.get_dummy_value()

    return types.none(target, types.int64, types.int64, source, types.int64, types.int64), generate
