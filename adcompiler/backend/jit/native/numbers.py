"""Single instructions that Python has no spelling for."""

from typing import Any


def instruction(builder: Any, name: str, args: Any, flags: Any = ()) -> Any:
    from llvmlite import ir

    kind = ir.FunctionType(args[0].type, [x.type for x in args])
    item, lanes = getattr(args[0].type, "element", args[0].type), getattr(args[0].type, "count", 0)
    suffix = f"v{lanes}" * bool(lanes) + item.intrinsic_name
    function = builder.module.declare_intrinsic(f"llvm.{name}.{suffix}", (), kind)
    return builder.call(function, args, fastmath=flags)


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
