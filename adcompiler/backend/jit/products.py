"""What products of vectors, matrices and tensors become in a kernel: loops, or calls of BLAS."""

import importlib.util
import math
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.backend.jit import arrays, indexing, layouts, scalars, words
from adcompiler.backend.jit.call import Call, axes_of, constant, translates
from adcompiler.backend.jit.code import (
    TINY,
    USUAL_LENGTH,
    Code,
    Declined,
    Index,
    Shape,
    Value,
    packed,
)
from adcompiler.ir.nodes import Operand
from adcompiler.ir.shapes import explicit_subscripts
from adcompiler.optimise.outer_products import with_outers

WORTH_BLOCKS = 512  # multiplications in a product of two matrices
THIN = 4096  # elements of the second factor or the result, up to which BLAS mostly arranges
WORTH_NUMPY = 100_000  # multiplications for which NumPy's choice of an order is worth a call


def _size(code: Code, shape: Iterable[str]) -> int:
    return math.prod(code.size([n]) or USUAL_LENGTH for n in shape)


def contracted(call: Call, values: list[Value], terms: list[Any], output: Any) -> Value:
    """As `einsum`, with any labels for the axes."""
    code, labels = call.code, list(dict.fromkeys([*output, *(x for term in terms for x in term)]))
    spread = []
    for value, term in zip(values, terms, strict=True):
        lengths: dict[Any, str] = {}
        for label, n in zip(term, value.shape, strict=True):
            lengths[label] = code.equate(lengths.get(label, n), n)
        shape = tuple(lengths.get(label, "1") for label in labels)
        spread.append(arrays.rearranged(value, shape, [labels.index(label) for label in term]))
    return _summed(call, spread, set(range(len(output), len(labels))))


def _summed(call: Call, factors: list[Value], axes: set[int], whole: Shape | None = None) -> Value:
    """The sum along some axes of the product of arrays of one rank, spread to a `whole` shape."""
    code = call.code
    products = arrays.combined(code, "*", call.dtype, *factors)
    products = arrays.broadcast(code, products, whole or products.shape)
    if not axes:
        return products
    shape = code.lengths(products.shape)
    owned = [{at for at, n in enumerate(x.shape) if code.length(n) != "1"} for x in factors]
    if len(factors) == 2 and all(
        n == "1" or at in owned[0] | owned[1] for at, n in enumerate(shape)
    ):
        if axes.isdisjoint(owned[0] ^ owned[1]) and (call.dtype.kind == "f" or _has_blas()):
            shared = owned[0] & owned[1]
            groups = [
                sorted(x)
                for x in (shared - axes, owned[0] - shared, owned[1] - shared, shared & axes)
            ]
            if _is_for_blocks(*(_size(code, (shape[at] for at in group)) for group in groups[1:])):
                return _as_matrices(call, factors, shape, groups, axes)
    # The loops follow the largest factor through memory, inside those over the axes that it lacks.
    # But the shortest are unrolled, and do best innermost.
    order = max(factors, key=lambda value: _size(code, value.shape)).order
    order.sort(key=lambda at: _size(code, [shape[at]]) <= TINY and (1 + (at in axes)))
    return arrays.reduced(code, "sum", products, axes, call.dtype, call.wish, order)


def _has_blas() -> bool:
    """Numba reaches it through SciPy."""
    return bool(importlib.util.find_spec("scipy"))


def _is_for_blocks(rows: int, columns: int, inner: int) -> bool:
    """The others are left to loops, which can merge with their neighbours."""
    return min(rows, columns) > 1 and inner > TINY and rows * columns * inner > WORTH_BLOCKS


def _as_matrices(
    call: Call, factors: list[Value], shape: Shape, groups: list[list[int]], axes: set[int]
) -> Value:
    code, (batch, rows, columns, inner) = call.code, groups
    if columns[-1] < rows[-1]:  # so that the result lies in memory as NumPy's would
        factors, rows, columns = factors[::-1], columns, rows

    def matrices(value: Value, first: list[int], second: list[int]) -> Value:
        """Its axes in two groups, each as one. The order of the two in memory does not matter."""
        order = value.order
        if order.index(first[0]) > order.index(second[0]):
            return arrays.transposed(matrices(value, second, first), [*range(len(batch)), -1, -2])
        used = batch + first + second
        places = [used.index(at) if at in used else None for at in range(len(shape))]
        value = arrays.rearranged(value, tuple(shape[at] for at in used), places)
        sides = (code.count(shape[at] for at in group) for group in (first, second))
        value = arrays.conformed(code, value, call.dtype)
        if len(used) == len(batch) + 2:
            return value
        return layouts.reshaped(code, value, (*value.shape[: len(batch)], *sides), "matrix")

    product = _multiplied(
        call, matrices(factors[0], rows, inner), matrices(factors[1], inner, columns)
    )
    made = batch + rows + columns
    product = layouts.reshaped(code, product, tuple(shape[at] for at in made), call.wish)
    kept = [at for at in range(len(shape)) if at not in axes]
    return arrays.rearranged(
        product, tuple(shape[at] for at in kept), [kept.index(at) for at in made]
    )


def _multiplied(call: Call, a: Value, b: Value) -> Value:
    """The products of two stacks of matrices, in blocks or by BLAS."""
    code, batch, sides = call.code, a.shape[:-2], (*a.shape[-2:], b.shape[-1])
    lanes, first = words.VECTOR_BYTES // call.dtype.itemsize, ("0",) * len(batch)
    is_thin = (
        min(_size(code, sides[1:]), _size(code, sides[::2])) <= THIN and call.dtype.kind == "f"
    )
    in_blocks = (is_thin and (code.example(sides[2]) or 0) >= lanes) or not _has_blas()
    code.assume(f"{code.length(sides[1])} > 0")
    a = a if _matrix(code, a, first) else code.copy(a)
    layout = _matrix(code, b, first)
    b = b if layout and not (in_blocks and layout.endswith(".T")) else code.copy(b)
    result = arrays.allocated(code, (*batch, sides[0], sides[2]), call.dtype, call.wish)
    function = code.module.reference(words.multiply) if in_blocks else f"{code.np}.dot"
    code.multiplying.add(function)
    code.left_to_blas += 0 if in_blocks else _size(code, batch + sides)

    def product(index: Index) -> list[str]:
        return [f"{function}({', '.join(str(_matrix(code, x, index)) for x in (a, b, result))})"]

    code.add(*code.nest(batch, product))
    return result


def _matrix(code: Code, stack: Value, index: Index) -> str | None:
    """An expression for one of its matrices, if that lies in memory by rows or by columns."""
    matrix = stack.view(stack.shape[-2:], lambda last: index + last)
    by_columns = code.contiguous(arrays.transposed(matrix, [1, 0]))
    return code.contiguous(matrix) or (by_columns and f"{by_columns}.T")


@translates(operator.matmul, np.matmul, np.dot)
def matmul(call: Call, x: Operand, y: Operand) -> Value:
    a, b = call.of.value(x), call.of.value(y)
    if not (a.shape and b.shape):
        raise Declined("an operand is a scalar")
    call.code.equate(a.shape[-1], b.shape[max(len(b.shape) - 2, 0)])
    left = [*range(2 - len(a.shape), 0), *["row", "k"][-len(a.shape) :]]
    right = [*range(2 - len(b.shape), 0), *["k", "column"][: len(b.shape)]]
    batch = range(2 - max(len(a.shape), len(b.shape)), 0)
    output = [*batch, *(label for label in ("row", "column") if label in left + right)]
    return contracted(call, [a, b], [left, right], output)


@translates(with_outers)
def add_outers(call: Call, total: Operand, pairs: Operand) -> Value:
    code, start, tape = call.code, call.of.value(total), call.of.held(pairs)
    count = code.define("count", code.call(words.height, tape.name))
    rows = code.define("rows", f"{count} + 1")  # the last is of zeros, so that there is always one
    stacks = [
        arrays.allocated(code, (rows, n), field.kind.dtype, "factors")
        for n, field in zip(code.lengths(start.shape), tape.fields, strict=True)
    ]

    def take(row: Index) -> list[str]:
        names = [code.name("factor") for _ in stacks]
        lines = [f"{packed(names)} = {code.call(words.pop, tape.name)}"]
        for name, stack in zip(names, stacks, strict=True):
            lines += indexing.item_copied(code, name, stack, row)
        return lines

    code.add(*code.nest((count,), take))
    for stack in stacks:
        zero = Value(stack.dtype, (), scalars.constant(code, 0, stack.dtype))
        arrays.write(code, indexing.window(stack, 0, count, "1"), zero)
    return arrays.combined(
        code, "+", call.dtype, start, contracted(call, stacks, ["ki", "kj"], "ij")
    )


def _aligned(call: Call, *factors: Operand) -> list[Value]:
    values = call.values(factors)
    rank = max(len(value.shape) for value in values)
    return [arrays.with_unit_axes(x, set(range(rank - len(x.shape)))) for x in values]


@translates(support.shape_of_product)
def shape_of_product(call: Call, a: Operand, b: Operand) -> Shape:
    return call.code.lengths(arrays.common_shape(call.code, call.values((a, b))))


@translates(support.sum_of_product)
def sum_of_product(call: Call, a: Operand, b: Operand, axes: Any) -> Value:
    return _summed(call, _aligned(call, a, b), set(axes))


@translates(support.unbroadcast_product)
def unbroadcast_product(call: Call, a: Operand, b: Operand, whole: Any, shape: Operand) -> Value:
    code, factors, wanted = call.code, _aligned(call, a, b), call.of.shape(shape)
    extra = len(factors[0].shape) - len(wanted)
    axes = {at for at, n in enumerate(("1",) * extra + code.lengths(wanted)) if n == "1"}
    total = _summed(call, factors, axes, whole and call.of.shape(whole))
    return arrays.unbroadcast(code, arrays.with_unit_axes(total, axes), wanted, call.wish)


@translates(np.einsum)
def einsum(call: Call, subscripts: Any, *operands: Operand, optimize: Any = False) -> Value:
    values = call.values(operands)
    terms, output = explicit_subscripts(subscripts, tuple(len(value.shape) for value in values))
    lengths = {
        x: n
        for term, v in zip(terms, values, strict=True)
        for x, n in zip(term, v.shape, strict=True)
    }
    if optimize is not False and values[2:] and _size(call.code, lengths.values()) > WORTH_NUMPY:
        raise Declined("NumPy finds a better order for its products")
    return contracted(call, values, terms, output)


@translates(np.tensordot)
def tensordot(call: Call, x: Operand, y: Operand, axes: Any = 2) -> Value:
    a, b = call.of.value(x), call.of.value(y)
    if not isinstance(axes, tuple | list):
        axes = tuple(range(-constant(axes), 0)), tuple(range(axes))
    ours, theirs = axes_of(axes[0], len(a.shape)), axes_of(axes[1], len(b.shape))
    partners = dict(zip(theirs, ours, strict=True))
    for one, other in partners.items():
        call.code.equate(b.shape[one], a.shape[other])
    left = list(range(len(a.shape)))
    right = [partners.get(axis, axis + len(left)) for axis in range(len(b.shape))]
    return contracted(call, [a, b], [left, right], [n for n in left + right if n not in ours])


@translates(np.vdot)
def vdot(call: Call, x: Operand, y: Operand) -> Value:
    code, a, b = call.code, call.of.value(x), call.of.value(y)
    if len(a.shape) != len(b.shape) or not a.shape:
        raise Declined("its operands differ in rank")
    for pair in zip(a.shape, b.shape, strict=True):
        code.equate(*pair)
    if a.dtype.kind == "c":
        a = arrays.formula(code, a.dtype, lambda z: f"{z}.conjugate()", a)
    return contracted(call, [a, b], [range(len(a.shape))] * 2, [])


@translates(np.outer)
def outer(call: Call, x: Operand, y: Operand) -> Value:
    vectors = [call.of.value(operand) for operand in (x, y)]
    a, b = (layouts.reshaped(call.code, v, (call.code.count(v.shape),), "flat") for v in vectors)
    return arrays.combined(call.code, "*", call.dtype, arrays.with_unit_axes(a, {1}), b)


@translates(np.linalg.cross)
def cross(call: Call, x: Operand, y: Operand) -> Value:
    code, values = call.code, [call.of.value(operand) for operand in (x, y)]
    for value in values:
        code.equate(value.shape[-1], "3")
    a, b = (
        [indexing.window(value, len(value.shape) - 1, str(at), "1") for at in range(3)]
        for value in values
    )

    def component(i: int, j: int) -> Value:
        terms = (arrays.combined(code, "*", call.dtype, a[m], b[n]) for m, n in ((i, j), (j, i)))
        return arrays.combined(code, "-", call.dtype, *terms)

    parts = [component(1, 2), component(2, 0), component(0, 1)]
    return indexing.joined(code, parts, call.rank - 1, call.dtype, call.wish)
