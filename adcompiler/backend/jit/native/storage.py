"""Arrays on the heap, on the stack and in a pool.

Numba's own would each cost an allocation and a count of references, and LLVM could not tell that
they never overlap.
"""

from typing import Any

from adcompiler.backend.jit.native.checks import raise_unless

STACK_BYTES = 1024  # for each line that makes a scratch array
POOL_BYTES = 65536  # that a pool takes at a time. An array over a sixteenth gets a block to itself
ALIGNMENT = 64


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


def unaliased(builder: Any, data: Any) -> Any:
    function, body = opaque_function(builder, "adcompiler_unaliased", [data.type])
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
    return unaliased(builder, context.nrt.meminfo_data(builder, owner)), owner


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
    def taken(context: Any, builder: Any, size: Any, args: Any) -> Any:
        return unaliased(builder, from_pool(context, builder, size, args)[0]), None

    return array_maker(shape, dtype.instance_type, taken, pool, after=[dtype])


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
