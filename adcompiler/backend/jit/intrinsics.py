"""What Numba makes of the functions in `words.py`, through its extension interface.

Each gives a signature, and a function that writes the instructions. Numba's own arrays would cost
an allocation and a count of references each, and LLVM could not tell that they never overlap.
"""

import itertools
from typing import Any

import numpy as np

from adcompiler.backend.jit.words import SHORT_ROW, VECTOR_BYTES

STACK_BYTES = 1024  # for each line that makes a scratch array
POOL_BYTES = 65536  # that a pool takes at a time. An array over a sixteenth gets a block to itself
PAGE_BYTES = 4000  # of a tape
ALIGNMENT = 64
BLOCK_ROWS, BLOCK_DEPTH = 4, 64  # of a product: what the registers hold, and the nearest cache


def raise_unless(context: Any, builder: Any, test: Any, error: type[Exception]) -> None:
    with builder.if_then(builder.not_(test), likely=False):
        context.call_conv.return_user_exc(builder, error, ())


def native_require(typing: Any, test: Any) -> Any:
    from numba import types

    def write(context: Any, builder: Any, signature: Any, args: Any) -> None:
        raise_unless(context, builder, args[0], ValueError)

    return types.none(types.boolean), write


def native_require_index(typing: Any, index: Any, length: Any) -> Any:
    from numba import types

    def write(context: Any, builder: Any, signature: Any, args: Any) -> None:
        at, n = args
        below, above = (
            builder.icmp_signed("<", at, n),
            builder.icmp_signed(">=", at, builder.neg(n)),
        )
        raise_unless(context, builder, builder.and_(below, above), ValueError)

    return types.none(types.int64, types.int64), write


def native_require_narrow(typing: Any, has_wide_angle: Any) -> Any:
    from numba import types

    def write(context: Any, builder: Any, signature: Any, args: Any) -> None:
        raise_unless(context, builder, builder.not_(args[0]), FloatingPointError)

    return types.none(types.boolean), write


def native_usually(typing: Any, length: Any, usual: Any) -> Any:
    from numba import types

    def write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        raise_unless(context, builder, builder.icmp_signed("==", *args), BufferError)
        return args[1]

    return types.int64(types.int64, types.int64), write


def opaque_function(builder: Any, name: str, parameters: list[Any]) -> tuple[Any, Any]:
    """One that LLVM does not look into, and that gives memory which nothing else points to.

    Also gives a builder for its body, unless it has one.
    """
    from llvmlite import ir

    if name in builder.module.globals:
        return builder.module.globals[name], None
    kind = ir.FunctionType(ir.IntType(8).as_pointer(), parameters)
    function = ir.Function(builder.module, kind, name)
    function.linkage = "linkonce_odr"
    function.attributes.add("noinline")
    function.attributes.add("nounwind")
    function.return_value.add_attribute("noalias")
    return function, ir.IRBuilder(function.append_basic_block())


def distinct(builder: Any, data: Any) -> Any:
    function, body = opaque_function(builder, "adcompiler_distinct", [data.type])
    if body:
        body.ret(function.args[0])
    data = builder.call(function, [data])
    builder.call(function, [data])  # LLVM now takes it to be known to whatever frees it
    return data


def array_maker(shape: Any, item: Any, memory: Any, *before: Any, after: Any) -> Any:
    """`memory` is given the number of bytes, and gives them and their owner."""
    from numba import types
    from numba.core import cgutils

    kind = types.Array(item, len(shape), "C")

    def write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        size = itemsize = context.get_constant(
            types.intp, context.get_abi_sizeof(context.get_data_type(item))
        )
        lengths, strides = [], []
        for n in cgutils.unpack_tuple(builder, args[len(before)])[::-1]:
            lengths.append(builder.select(builder.icmp_signed("<", n, n.type(0)), n.type(0), n))
            strides.append(size)
            product = builder.smul_with_overflow(size, lengths[-1])
            size, overflows = (builder.extract_value(product, at) for at in (0, 1))
            size = builder.select(overflows, n.type(2**62), size)  # which cannot be had
        data, owner = memory(context, builder, size, args)
        array = context.make_array(kind)(context, builder)
        data = builder.bitcast(data, array.data.type)
        context.populate_array(
            array,
            data=data,
            shape=lengths[::-1],
            strides=strides[::-1],
            itemsize=itemsize,
            meminfo=owner,
        )
        return array._getvalue()

    return kind(*before, types.UniTuple(types.intp, len(shape)), *after), write


def from_heap(context: Any, builder: Any, size: Any, args: Any) -> Any:
    owner = context.nrt.meminfo_alloc_aligned(builder, size, ALIGNMENT)
    return distinct(builder, context.nrt.meminfo_data(builder, owner)), owner


def from_stack(context: Any, builder: Any, size: Any, args: Any) -> Any:
    from llvmlite import ir
    from numba.core import cgutils

    with builder.goto_entry_block():
        room = builder.alloca(ir.ArrayType(ir.IntType(8), STACK_BYTES))
        room.align = ALIGNMENT
    data = cgutils.alloca_once_value(builder, builder.bitcast(room, cgutils.voidptr_t))
    owner = cgutils.alloca_once_value(builder, cgutils.voidptr_t(None))
    with builder.if_then(builder.icmp_signed(">", size, size.type(STACK_BYTES))):
        for value, slot in zip(from_heap(context, builder, size, args), (data, owner), strict=True):
            builder.store(value, slot)
    return builder.load(data), builder.load(owner)


def from_pool(context: Any, builder: Any, size: Any, args: Any) -> Any:
    """A pool is three words: its last block, and the start and the size of what is left there."""
    from numba.core import cgutils

    take, body = opaque_function(builder, "adcompiler_take", [args[0].type, size.type])
    if body:
        word, (pool, wanted) = size.type, take.args
        last, start, left = (body.gep(pool, [word(at)]) for at in range(3))
        wanted = body.and_(body.add(body.or_(wanted, word(1)), word(31)), word(-32))
        with body.if_then(body.icmp_unsigned(">", wanted, body.load(left)), likely=False):
            is_large = body.icmp_unsigned(">", wanted, word(POOL_BYTES // 16))
            span = body.select(is_large, wanted, word(POOL_BYTES))
            block = context.nrt.allocate_unchecked(body, body.add(span, word(2 * ALIGNMENT)))
            with body.if_then(cgutils.is_null(body, block), likely=False):
                body.ret(block)
            body.store(body.load(last), body.bitcast(block, pool.type))  # the blocks form a chain
            body.store(address := body.ptrtoint(block, word), last)
            first = body.and_(body.add(address, word(2 * ALIGNMENT)), word(-ALIGNMENT))
            with body.if_then(is_large):
                body.ret(body.inttoptr(first, block.type))
            body.store(first, start)
            body.store(span, left)
        taken = body.load(start)
        body.store(body.add(taken, wanted), start)
        body.store(body.sub(body.load(left), wanted), left)
        body.ret(body.inttoptr(taken, cgutils.voidptr_t))
    data = builder.call(take, [args[0], size])
    raise_unless(context, builder, cgutils.is_not_null(builder, data), MemoryError)
    return data, None


def native_fresh(typing: Any, shape: Any, dtype: Any) -> Any:
    return array_maker(shape, dtype.instance_type, from_heap, after=[dtype])


def native_scratch(typing: Any, shape: Any, dtype: Any) -> Any:
    return array_maker(shape, dtype.instance_type, from_stack, after=[dtype])


def native_kept(typing: Any, pool: Any, shape: Any, dtype: Any) -> Any:
    return array_maker(shape, dtype.instance_type, from_pool, pool, after=[dtype])


def native_reshaped(typing: Any, array: Any, shape: Any) -> Any:
    def shared(context: Any, builder: Any, size: Any, args: Any) -> Any:
        base = context.make_array(array)(context, builder, args[0])
        fits = builder.icmp_signed("==", size, builder.mul(base.nitems, base.itemsize))
        raise_unless(context, builder, fits, ValueError)
        context.nrt.incref(builder, array, args[0])
        return base.data, base.meminfo

    return array_maker(shape, array.dtype, shared, array, after=[])


def native_new_pool(typing: Any) -> Any:
    from numba import types
    from numba.core import cgutils

    def write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = cgutils.pack_array(builder, [cgutils.intp_t(0)] * 3)
        pool = cgutils.alloca_once_value(builder, words)
        return builder.bitcast(pool, cgutils.intp_t.as_pointer())

    return types.CPointer(types.intp)(), write


def native_release(typing: Any, pool: Any) -> Any:
    from numba import types
    from numba.core import cgutils

    def write(context: Any, builder: Any, signature: Any, args: Any) -> None:
        test, free, done = (builder.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        block = builder.inttoptr(builder.load(args[0]), args[0].type)
        builder.cbranch(cgutils.is_null(builder, block), done, free)
        builder.position_at_end(free)
        builder.store(builder.load(block), args[0])
        context.nrt.free(builder, builder.bitcast(block, cgutils.voidptr_t))
        builder.branch(test)
        builder.position_at_end(done)

    return types.none(pool), write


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

        def address(at: int, *index: Any) -> Any:
            found = cgutils.get_item_pointer(context, builder, kinds[at], arrays[at], index)
            return builder.bitcast(found, vector.as_pointer()) if at else found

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
            totals, is_first = {}, builder.icmp_signed("==", first, word(0))
            for place in itertools.product(rows, columns):
                so_far = builder.select(
                    is_first, vector(None), builder.load(address(2, *place), align=1)
                )
                totals[place] = cgutils.alloca_once_value(builder, so_far)
            with steps(first, within(first, BLOCK_DEPTH, depth, 0), 1) as (k, _):
                xs = {i: repeated(builder.load(address(0, i, k))) for i in rows}
                ys = {j: builder.load(address(1, k, j), align=1) for j in columns}
                for (i, j), total in totals.items():
                    terms = [xs[i], ys[j], builder.load(total)]
                    builder.store(instruction(builder, "fmuladd", terms), total)
            for place, total in totals.items():
                builder.store(builder.load(total), address(2, *place), align=1)

        # Blocks are three vectors wide, and the last ones two, so that none is left on its own.
        count = builder.sdiv(builder.add(width, word(lanes - 1)), word(lanes))
        in_pairs = builder.mul(builder.srem(builder.mul(count, word(2)), word(3)), word(2))
        middle = builder.mul(builder.sub(count, within(in_pairs, 0, count, 0)), word(lanes))
        with steps(word(0), depth, BLOCK_DEPTH) as (first, _):
            with steps(word(0), height, BLOCK_ROWS) as (top, _):
                for start, stop, vectors in ((word(0), middle, 3), (middle, width, 2)):
                    with steps(start, stop, vectors * lanes) as (left, _):
                        add_block(top, left, vectors, first)

    return types.none(a, b, out), write


def native_short_sum(typing: Any, length: Any) -> Any:
    from numba import types

    def write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_short = builder.icmp_signed("<=", args[0], args[0].type(SHORT_ROW))
        raise_unless(context, builder, is_short, BufferError)
        return context.get_constant(types.float32, 0.0)

    return types.float32(types.intp), write


def native_new_tape(typing: Any, pool: Any, fields: Any) -> Any:
    """A tape is a chain of pages, each of which starts with links to the one before and the next.

    It points to four words: its page, the number of entries there and in all, and its pool.
    """
    import numba
    from numba import types
    from numba.core import cgutils

    if not isinstance(fields, types.StringLiteral):
        return None  # Numba then asks again, with the value

    def kind_of(field: str) -> Any:
        item, rank = numba.from_dtype(np.dtype(field[0])), int(field[1:].strip("*") or 0)
        kind = types.Array(item, rank, "C") if rank else item
        return types.List(kind) if "*" in field else kind

    tape = types.CPointer(types.Tuple([*map(kind_of, fields.literal_value.split())]))

    def write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = cgutils.intp_t
        first = cgutils.alloca_once_value(builder, cgutils.pack_array(builder, [word(0)] * 2))
        page, owner = builder.ptrtoint(first, word), builder.ptrtoint(args[0], word)
        words = [page, word(page_entries(context, tape)), word(0), owner]
        state = cgutils.alloca_once_value(builder, cgutils.pack_array(builder, words))
        return builder.bitcast(state, context.get_value_type(tape))

    return tape(pool, fields), write


def page_entries(context: Any, tape: Any) -> int:
    return int(max(PAGE_BYTES // context.get_abi_sizeof(context.get_data_type(tape.dtype)), 1))


def tape_words(builder: Any, tape: Any) -> Any:
    from numba.core import cgutils

    state = builder.bitcast(tape, cgutils.intp_t.as_pointer())
    return [builder.gep(state, [cgutils.intp_t(at)]) for at in range(4)]


def entry_at(context: Any, builder: Any, tape: Any, page: Any, at: Any) -> Any:
    entries = builder.add(builder.load(page), at.type(16))
    return builder.gep(builder.inttoptr(entries, context.get_value_type(tape)), [at])


def native_push(typing: Any, tape: Any, entry: Any) -> Any:
    from numba import types
    from numba.core import cgutils

    def write(context: Any, builder: Any, signature: Any, args: Any) -> None:
        (page, filled, count, pool), word = tape_words(builder, args[0]), cgutils.intp_t
        room = page_entries(context, tape)
        with builder.if_then(builder.icmp_signed("==", builder.load(filled), word(room)), False):
            onward = builder.gep(builder.inttoptr(builder.load(page), page.type), [word(1)])
            with builder.if_then(cgutils.is_null(builder, builder.load(onward))):
                size = 16 + room * context.get_abi_sizeof(context.get_data_type(tape.dtype))
                owner = builder.inttoptr(builder.load(pool), page.type)
                links = builder.bitcast(
                    from_pool(context, builder, word(size), [owner])[0], page.type
                )
                builder.store(builder.load(page), links)
                builder.store(word(0), builder.gep(links, [word(1)]))
                builder.store(builder.ptrtoint(links, word), onward)
            builder.store(builder.load(onward), page)
            builder.store(word(0), filled)
        fields = zip(cgutils.unpack_tuple(builder, args[1]), entry, tape.dtype, strict=True)
        values = [  # an array that is read-only has a type of its own, but the same layout
            x if isinstance(have, types.Array) else context.cast(builder, x, have, want)
            for x, have, want in fields
        ]
        context.nrt.incref(
            builder, tape.dtype, whole := context.make_tuple(builder, tape.dtype, values)
        )
        context.pack_value(
            builder, tape.dtype, whole, entry_at(context, builder, tape, page, builder.load(filled))
        )
        for counter in (filled, count):
            builder.store(builder.add(builder.load(counter), word(1)), counter)

    return types.none(tape, entry), write


def native_pop(typing: Any, tape: Any) -> Any:
    from numba import types
    from numba.core import cgutils

    def write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (page, filled, count, _), word = tape_words(builder, args[0]), cgutils.intp_t
        with builder.if_then(cgutils.is_null(builder, builder.load(filled)), likely=False):
            raise_unless(
                context, builder, cgutils.is_not_null(builder, builder.load(count)), IndexError
            )
            builder.store(builder.load(builder.inttoptr(builder.load(page), page.type)), page)
            builder.store(word(page_entries(context, tape)), filled)
        for counter in (filled, count):
            builder.store(builder.sub(builder.load(counter), word(1)), counter)
        slot = entry_at(context, builder, tape, page, builder.load(filled))
        values = cgutils.unpack_tuple(builder, context.unpack_value(builder, tape.dtype, slot))
        for at, kind in enumerate(tape.dtype):
            if isinstance(kind, types.Array):  # which nothing writes to any more
                array = context.make_array(kind)(context, builder, values[at])
                data = distinct(builder, builder.bitcast(array.data, cgutils.voidptr_t))
                array.data = builder.bitcast(data, array.data.type)
                values[at] = array._getvalue()
        return context.make_tuple(builder, tape.dtype, values)

    return tape.dtype(tape), write


def native_height(typing: Any, tape: Any) -> Any:
    from numba import types

    return types.intp(tape), lambda _, builder, __, args: builder.load(
        tape_words(builder, args[0])[2]
    )


def native_where(typing: Any, test: Any, then: Any, orelse: Any) -> Any:
    from numba import types

    kind = typing.unify_types(then, orelse)
    return kind(types.boolean, kind, kind), lambda _, builder, __, args: builder.select(*args)


def native_plus(typing: Any, total: Any, term: Any) -> Any:
    from numba import types

    def write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not isinstance(total, types.Complex):
            return builder.fadd(*args, flags=["reassoc"])
        result = args[0]
        for at in (0, 1):
            part = builder.fadd(*(builder.extract_value(z, at) for z in args), flags=["reassoc"])
            result = builder.insert_value(result, part, at)
        return result

    return total(total, total), write


def instruction(builder: Any, name: str, args: Any, flags: Any = ()) -> Any:
    from llvmlite import ir

    kind = ir.FunctionType(args[0].type, [x.type for x in args])
    item, lanes = getattr(args[0].type, "element", args[0].type), getattr(args[0].type, "count", 0)
    suffix = f"v{lanes}" * bool(lanes) + item.intrinsic_name
    function = builder.module.declare_intrinsic(f"llvm.{name}.{suffix}", (), kind)
    return builder.call(function, args, fastmath=flags)


def native_highest(typing: Any, top: Any, x: Any) -> Any:
    return top(top, top), lambda _, builder, __, args: instruction(
        builder, "maximum", args, ["nsz"]
    )


def native_lowest(typing: Any, low: Any, x: Any) -> Any:
    return low(low, low), lambda _, builder, __, args: instruction(
        builder, "minimum", args, ["nsz"]
    )


def native_fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    return a(a, a, a), lambda _, builder, __, args: instruction(builder, "fmuladd", args)


def native_polynomial(typing: Any, x: Any, coefficients: Any) -> Any:
    from numba import types
    from numba.core import cgutils

    def write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        """Terms are joined in pairs, and those in pairs, so that few steps wait for each other."""
        power, terms = args[0], cgutils.unpack_tuple(builder, args[1])
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            joined = [instruction(builder, "fmuladd", [high, power, low]) for low, high in pairs]
            power, terms = builder.fmul(power, power), joined + terms[2 * len(joined) :]
        return terms[0]

    return x(x, types.UniTuple(x, len(coefficients))), write


def native_bits(typing: Any, x: Any) -> Any:
    from llvmlite import ir
    from numba import types

    def write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sext(builder.bitcast(args[0], ir.IntType(x.bitwidth)), ir.IntType(64))

    return types.int64(x), write


def native_from_bits(typing: Any, n: Any, like: Any) -> Any:
    from llvmlite import ir
    from numba import types

    def write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.trunc(args[0], ir.IntType(like.bitwidth)), args[1].type)

    return like(types.int64, like), write


NATIVE = {
    f.__name__.removeprefix("native_"): f
    for f in (
        native_require, native_require_index, native_require_narrow, native_usually,
        native_fresh, native_scratch, native_kept, native_reshaped, native_new_pool, native_release,
        native_new_tape, native_push, native_pop, native_height,
        native_multiply, native_short_sum, native_where, native_plus, native_highest, native_lowest,
        native_fma, native_polynomial, native_bits, native_from_bits,
    )
}  # fmt: skip
