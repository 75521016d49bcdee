"""What a kernel assumes, as tests that raise."""

from typing import Any

from adcompiler.backend.jit.words import SHORT_ROW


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


def native_short_sum(typing: Any, length: Any) -> Any:
    from numba import types

    def write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_short = builder.icmp_signed("<=", args[0], args[0].type(SHORT_ROW))
        raise_unless(context, builder, is_short, BufferError)
        return context.get_constant(types.float32, 0.0)

    return types.float32(types.intp), write
