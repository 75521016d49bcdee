"""The product of two thin matrices, on which BLAS spends as long arranging as multiplying."""

import itertools
from typing import Any

from adcompiler.backend.jit.native.numbers import instruction
from adcompiler.backend.jit.words import VECTOR_BYTES

BLOCK_ROWS = 4  # which the registers hold
BLOCK_DEPTH = 64  # terms, which the nearest cache holds


def native_multiply(typing: Any, a: Any, b: Any, out: Any) -> Any:
    from llvmlite import ir
    from numba import types
    from numba.core import cgutils

    word, lanes = cgutils.intp_t, 8 * VECTOR_BYTES // out.dtype.bitwidth

    def write(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = ir.VectorType(context.get_value_type(out.dtype), lanes)
        kinds = a, b, out
        arrays = [context.make_array(kinds[at])(context, builder, args[at]) for at in range(3)]
        height, width = cgutils.unpack_tuple(builder, arrays[2].shape)
        depth = builder.extract_value(arrays[1].shape, 0)

        def element(at: int, *index: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, kinds[at], arrays[at], index)

        def address(at: int, *index: Any) -> Any:
            return builder.bitcast(element(at, *index), vector.as_pointer())

        def within(start: Any, offset: int, stop: Any, room: int) -> Any:
            wanted, last = builder.add(start, word(offset)), builder.sub(stop, word(room))
            return builder.select(builder.icmp_signed("<", wanted, last), wanted, last)

        def repeated(x: Any) -> Any:
            one = builder.insert_element(vector(ir.Undefined), x, word(0))
            return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), lanes)(None))

        def steps(start: Any, stop: Any, step: int) -> Any:
            return cgutils.for_range_slice(builder, start, stop, word(step))

        def add_block(top: Any, left: Any, vectors: int, first: Any) -> None:
            """What would stick out is moved back, and so computed twice within the block."""
            rows = [within(top, at, height, 1) for at in range(BLOCK_ROWS)]
            columns = [within(left, at * lanes, width, lanes) for at in range(vectors)]
            places = list(itertools.product(rows, columns))
            totals = {place: cgutils.alloca_once_value(builder, vector(None)) for place in places}
            with steps(first, within(first, BLOCK_DEPTH, depth, 0), 1) as (k, _):
                xs = {i: repeated(builder.load(element(0, i, k))) for i in rows}
                ys = {j: builder.load(address(1, k, j), align=1) for j in columns}
                for (i, j), total in totals.items():
                    terms = [xs[i], ys[j], builder.load(total)]
                    builder.store(instruction(builder, "fmuladd", terms), total)
            with builder.if_then(builder.icmp_signed(">", first, word(0))):
                for place, total in totals.items():
                    so_far = builder.load(address(2, *place), align=1)
                    builder.store(builder.fadd(so_far, builder.load(total)), total)
            for place, total in totals.items():
                builder.store(builder.load(total), address(2, *place), align=1)

        # Blocks are three vectors wide, and the last ones two, so that none is left on its own.
        count = builder.sdiv(builder.add(width, word(lanes - 1)), word(lanes))
        in_pairs = builder.mul(builder.srem(builder.mul(count, word(2)), word(3)), word(2))
        middle = builder.mul(builder.sub(count, within(in_pairs, 0, count, 0)), word(lanes))
        with builder.if_else(builder.icmp_signed("<", width, word(lanes))) as (narrow, wide):
            with narrow, steps(word(0), height, 1) as (i, _), steps(word(0), width, 1) as (j, _):
                total = cgutils.alloca_once_value(builder, vector.element(0))
                with steps(word(0), depth, 1) as (k, _):
                    x, y = builder.load(element(0, i, k)), builder.load(element(1, k, j))
                    builder.store(
                        instruction(builder, "fmuladd", [x, y, builder.load(total)]), total
                    )
                builder.store(builder.load(total), element(2, i, j))
            with (
                wide,
                steps(word(0), depth, BLOCK_DEPTH) as (first, _),
                steps(word(0), height, BLOCK_ROWS) as (top, _),
            ):
                for start, stop, vectors in ((word(0), middle, 3), (middle, width, 2)):
                    with steps(start, stop, vectors * lanes) as (left, _):
                        add_block(top, left, vectors, first)

    return types.none(a, b, out), write
