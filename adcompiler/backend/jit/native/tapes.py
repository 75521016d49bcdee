"""Tapes, as pages of a pool. Unlike a list, one is never moved as it grows."""

from typing import Any

import numpy as np

from adcompiler.backend.jit.native.checks import raise_unless
from adcompiler.backend.jit.native.storage import from_pool, unaliased

PAGE_BYTES = 4000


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
                data = unaliased(builder, builder.bitcast(array.data, cgutils.voidptr_t))
                array.data = builder.bitcast(data, array.data.type)
                values[at] = array._getvalue()
        return context.make_tuple(builder, tape.dtype, values)

    return tape.dtype(tape), write


def native_height(typing: Any, tape: Any) -> Any:
    from numba import types

    return types.intp(tape), lambda _, builder, __, args: builder.load(
        tape_words(builder, args[0])[2]
    )
