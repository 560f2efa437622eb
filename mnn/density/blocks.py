"""Vector instructions on blocks of sixteen single-precision numbers.

Positions are offsets into an array's flat memory, and no bounds are checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .layout import BLOCK

_VECTOR = ir.VectorType(ir.FloatType(), BLOCK)
_FUSED = ["contract"]


def _pointer(context: Any, builder: Any, kind: Any, array: Any, place: Any, offset: int = 0) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.gep(data, [builder.add(place, place.type(offset))])


def _block(context: Any, builder: Any, kind: Any, array: Any, place: Any, offset: int = 0) -> Any:
    return builder.bitcast(_pointer(context, builder, kind, array, place, offset), _VECTOR.as_pointer())


def _times(builder: Any, block: Any, factor: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), factor, ir.IntType(32)(0))
    spread = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), BLOCK)([0] * BLOCK))
    return builder.fmul(builder.load(block, align=4), spread, flags=_FUSED)


@intrinsic
def combine(_typing: Any, target: Any, at: Any, source: Any, starts: Any, weights: Any, offset: Any) -> Any:
    """Set the block of `target` at `at` to a weighted sum of the blocks of `source` at `starts[k] + offset`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total = None
        for k in range(len(starts)):
            place = builder.add(builder.extract_value(arguments[3], k), arguments[5])
            weight = context.cast(builder, builder.extract_value(arguments[4], k), weights[k], types.float32)
            term = _times(builder, _block(context, builder, source, arguments[2], place), weight)
            total = term if total is None else builder.fadd(total, term, flags=_FUSED)
        builder.store(total, _block(context, builder, target, *arguments[:2]), align=4)
        return context.get_dummy_value()

    return types.none(
        target, types.int64, source, types.UniTuple(types.int64, len(starts)), weights, types.int64
    ), generate


@intrinsic
def add_product(_typing: Any, work: Any, at: Any, matrix: Any, vector: Any, kept: Any) -> Any:
    """Multiply a 16 x 16 matrix, stored column by column, with a block, and write the result to the block at `at`.

    `at`, `matrix` and `vector` are offsets into `work`. If `kept` is true, the result is added to what is at `at`.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        into = _block(context, builder, work, *arguments[:2])
        terms = [
            _times(
                builder,
                _block(context, builder, work, arguments[0], arguments[2], k * BLOCK),
                builder.load(_pointer(context, builder, work, arguments[0], arguments[3], k)),
            )
            for k in range(BLOCK)
        ]
        sums = [builder.select(arguments[4], builder.load(into, align=4), _VECTOR([0.0] * BLOCK)), *terms[:3]]
        for k, term in enumerate(terms[3:]):  # four independent sums, which the processor runs in parallel
            sums[k % 4] = builder.fadd(sums[k % 4], term, flags=_FUSED)
        builder.store(builder.fadd(builder.fadd(*sums[:2]), builder.fadd(*sums[2:])), into, align=4)
        return context.get_dummy_value()

    return types.none(work, types.int64, types.int64, types.int64, types.boolean), generate
