"""Broadcasts, reductions, products and writes, as loops over elements."""

import importlib.util
import math
from typing import Any

import numpy as np

from adcompiler.backend.jit.code import Buffer, Code, Declined, Shape, Value
from adcompiler.backend.jit.scalars import BOOL, FLOAT64, INT64, constant, converted

# How each reduction takes in one more element, and what it starts from.
_REDUCTIONS: dict[str, tuple[str, Any]] = {
    "sum": ("{0} + {1}", 0),
    "mean": ("{0} + {1}", 0),
    "max": ("{np}.maximum({0}, {1})", -math.inf),
    "min": ("{np}.minimum({0}, {1})", math.inf),
    "any": ("{0} | {1}", False),
    "all": ("{0} & {1}", True),
}
_PLUS = '''def {name}(total, term):
    """The one addition that may be reordered, so that sums can use vector instructions."""
    return total + term


{name}.fastmath = {{"reassoc"}}'''


def common_shape(code: Code, values: list[Value]) -> Shape:
    """The shape of a broadcast, assuming that only lengths known to be 1 are stretched."""
    shape = ["1"] * max(len(value.shape) for value in values)
    for value in values:
        for axis, n in enumerate(value.shape, len(shape) - len(value.shape)):
            code.meet(n, shape[axis])
            code.meet(shape[axis], n)
            if code.length(n) != "1":
                shape[axis] = n if code.length(shape[axis]) == "1" else code.equate(shape[axis], n)
    return tuple(shape)


def broadcast(code: Code, value: Value, shape: Shape) -> Value:
    """A view with this shape. As in an assignment, leading axes of length 1 may be dropped."""
    extra = len(shape) - len(value.shape)
    axes: list[int | None] = []
    for axis, n in enumerate(value.shape, extra):
        code.meet(n, shape[axis] if axis >= 0 else "1")
        stretched = code.length(n) == "1" and (axis < 0 or code.length(shape[axis]) != "1")
        if not stretched:
            code.equate(n, shape[axis] if axis >= 0 else "1")
        axes.append(None if stretched or axis < 0 else axis)
    return rearranged(value, shape, axes)


def rearranged(value: Value, shape: Shape, axes: list[int | None]) -> Value:
    """A view in which each of the value's axes is the one named, or else held at zero."""
    if axes == list(range(len(shape))):
        return value
    return value.view(shape, lambda index: tuple("0" if a is None else index[a] for a in axes))


def transposed(value: Value, order: list[int]) -> Value:
    shape = tuple(value.shape[axis] for axis in order)
    view = rearranged(value, shape, [order.index(axis) for axis in range(len(order))])
    if order == [1, 0]:
        return value.transposed or Value(view.dtype, shape, view.source, view.locate, value)
    return view


def cast(code: Code, value: Value, dtype: np.dtype[Any], wish: str = "t") -> Value:
    """A copy with this dtype."""
    converted(code, "", value.dtype, dtype)  # declines before anything is added
    return code.compute(
        wish,
        dtype,
        value.shape,
        [value],
        lambda y, x: [f"{y} = {converted(code, x[0], value.dtype, dtype)}"],
    )


def conformed(code: Code, value: Value, dtype: np.dtype[Any]) -> Value:
    return value if value.dtype == dtype else cast(code, value, dtype)


def combined(code: Code, sign: str, a: Value, b: Value, dtype: np.dtype[Any]) -> Value:
    """The sum or the product of two arrays of floats."""
    if dtype.kind != "f":
        raise Declined(f"it multiplies arrays of {dtype.name} values")
    shape = common_shape(code, [a, b])
    operands = [broadcast(code, conformed(code, value, dtype), shape) for value in (a, b)]
    return code.compute("t", dtype, shape, operands, lambda y, x: [f"{y} = {x[0]} {sign} {x[1]}"])


def allocated(code: Code, shape: Shape, dtype: np.dtype[Any], wish: str, fill: Any = None) -> Value:
    name = code.define(wish, code.allocation(shape, dtype))
    if fill is not None:  # which Numba compiles more quickly than `np.zeros`
        code.add(f"{name}.fill({constant(code, fill, dtype)})")
    return Value(dtype, shape, Buffer(name, object()))


def overlap(a: Value, b: Value) -> bool:
    one, other = a.source, b.source
    return isinstance(one, Buffer) and isinstance(other, Buffer) and one.memory is other.memory


def write(code: Code, target: Value, value: Value, sign: str = "") -> None:
    """`target[...] = value`, or the augmented assignment with this sign."""
    converted(code, "", value.dtype, target.dtype)
    if sign and target.dtype.kind != "f":
        raise Declined(f"it adds to an array of {target.dtype.name} values")
    if overlap(value, target):
        value = code.copy(value)  # NumPy reads all of it before it writes any
    value = broadcast(code, value, target.shape)
    if target.shape:
        nest = code.enter(target.shape, [value], target)
        index, lines = nest.index, nest.body.append
    else:
        code.close()
        index, lines = (), code.add
    text = converted(code, code.element(value, index), value.dtype, target.dtype)
    lines(f"{code.element(target, index)} {sign}= {text}")


def reduced(
    code: Code, how: str, value: Value, axes: set[int], dtype: np.dtype[Any], wish: str = "t"
) -> Value:
    """A reduction over these axes, which are dropped. Floats are summed in double precision."""
    counts = how == "sum" and value.dtype == BOOL and dtype == INT64
    if not (axes and (dtype.kind == "f" or counts or how in ("any", "all"))):
        raise Declined(f"it takes the {how} of {value.dtype.name} values")
    template, start = _REDUCTIONS[how]
    working = FLOAT64 if dtype.kind == "f" else dtype
    first = constant(code, start, working)
    count = " * ".join(value.shape[axis] for axis in sorted(axes))
    if how in ("max", "min"):
        code.assume(f"{count} > 0")
    if dtype.kind == "f" and how in ("sum", "mean"):
        plus = code.helper("plus", "plus", lambda f: _PLUS.format(name=f))
        template = f"{plus}({{0}}, {{1}})"
    nest = code.enter(value.shape, [value])
    term = converted(code, code.element(value, nest.index), value.dtype, working)

    def taking(total: str, term: str) -> str:
        return f"{total} = {template.format(total, term, np=code.np)}"

    def finished(total: str) -> str:
        return converted(code, f"{total} / ({count})" if how == "mean" else total, working, dtype)

    kept = [axis for axis in range(len(value.shape)) if axis not in axes]
    if not kept:
        total, name = code.define("total", first), code.name(wish)
        nest.body.append(taking(total, term))
        nest.after.append(f"{name} = {finished(total)}")
        nest.totals.add(name)
        return Value(dtype, (), name)
    shape = tuple(value.shape[axis] for axis in kept)
    totals = allocated(code, shape, working, wish, start)
    slot = code.element(totals, tuple(nest.index[axis] for axis in kept))
    if len(value.shape) - 1 in axes:
        nest.before_row.append(f"{(total := code.name('total'))} = {first}")
        nest.body.append(taking(total, term))
        nest.after_row.append(taking(slot, total))
    else:
        nest.body.append(taking(slot, term))
    assert isinstance(totals.source, Buffer)
    totals.source.nest = nest
    if working == dtype and how != "mean":
        return totals
    return code.compute(wish, dtype, shape, [totals], lambda y, x: [f"{y} = {finished(x[0])}"])


def accumulated(code: Code, value: Value, wish: str) -> Value:
    """The running sum of a vector of floats."""
    total = code.define("total", constant(code, 0, value.dtype))
    return code.compute(
        wish,
        value.dtype,
        value.shape,
        [value],
        lambda y, x: [f"{total} += {x[0]}", f"{y} = {total}"],
    )


def with_unit_axes(value: Value, units: set[int]) -> Value:
    """A view with new axes of length 1 at these positions."""
    kept = [axis for axis in range(len(value.shape) + len(units)) if axis not in units]
    lengths = dict(zip(kept, value.shape, strict=True))
    shape = tuple(lengths.get(axis, "1") for axis in range(len(kept) + len(units)))
    return rearranged(value, shape, list(kept))


def unbroadcast(code: Code, value: Value, shape: Shape, wish: str) -> Value:
    extra = len(value.shape) - len(shape)
    for n, other in zip(shape[::-1], value.shape[::-1], strict=False):
        code.meet(n, other)
    have, want = code.lengths(value.shape), code.lengths(shape)
    units = {a for a in range(max(extra, 0), len(have)) if want[a - extra] == "1" != have[a]}
    if summed := units | set(range(extra)):
        value = reduced(code, "sum", value, summed, value.dtype, wish)
        value = with_unit_axes(value, {axis - max(extra, 0) for axis in units})
    value = with_unit_axes(value, set(range(-extra)))
    for a, b in zip(value.shape, shape, strict=True):
        code.equate(a, b)
    return value


def product(code: Code, a: Value, b: Value, dtype: np.dtype[Any], wish: str) -> Value:
    """`a @ b`. A product of two matrices goes to BLAS, and the others join a nest."""
    ranks = len(a.shape), len(b.shape)
    if not {*ranks} <= {1, 2} or dtype.kind != "f":
        raise Declined("its operands are not vectors or matrices of floats")
    code.equate(a.shape[-1], b.shape[0])
    if ranks == (2, 2):
        if not importlib.util.find_spec("scipy"):
            raise Declined("Numba needs SciPy to multiply matrices")
        left, right = (_for_blas(code, conformed(code, value, dtype)) for value in (a, b))
        code.assume(f"{code.length(b.shape[0])} > 0")
        result = allocated(code, (a.shape[0], b.shape[1]), dtype, wish)
        code.add(f"{code.np}.dot({left}, {right}, {code.whole(result)})")
        return result
    if a.transposed or b.transposed:  # go along the rows in memory
        a, b = b.transposed or b, a.transposed or a
    if len(b.shape) == 2:
        return reduced(
            code, "sum", combined(code, "*", with_unit_axes(a, {1}), b, dtype), {0}, dtype, wish
        )
    return reduced(code, "sum", combined(code, "*", a, b, dtype), {len(a.shape) - 1}, dtype, wish)


def _for_blas(code: Code, matrix: Value) -> str:
    return f"{code.whole(matrix.transposed)}.T" if matrix.transposed else code.whole(matrix)
