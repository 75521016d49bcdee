"""What products of vectors, matrices and tensors become in a kernel: loops, or calls of BLAS."""

import importlib.util
import operator
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.backend.jit import arrays, indexing, layouts
from adcompiler.backend.jit.call import Call, axes_of, constant, translates
from adcompiler.backend.jit.code import TINY, Code, Declined, Index, Shape, Value
from adcompiler.ir.nodes import Operand
from adcompiler.ir.shapes import explicit_subscripts

WORTH_BLAS = 512  # multiplications in a product of two matrices
WORTH_NUMPY = 100_000  # those in a contraction that NumPy would hand to BLAS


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
    products = arrays.combined(code, "*", call.dtype, *spread)
    # The loops follow the largest operand through memory, inside those over its missing axes.
    largest = max(spread, key=lambda value: (code.size(value.shape) or 0, len({*value.shape})))
    order = largest.order
    if (
        (code.example(products.shape[order[0]]) or TINY + 1)
        <= TINY
        < (code.size(largest.shape) or 0)
    ):
        order.sort(key=lambda axis: code.length(largest.shape[axis]) == "1")
    summed = set(range(len(output), len(labels)))
    if not summed:
        return products
    return arrays.reduced(code, "sum", products, summed, call.dtype, call.wish, order)


@translates(operator.matmul, np.matmul, np.dot)
def matmul(call: Call, x: Operand, y: Operand) -> Value:
    code, a, b = call.code, call.of.value(x), call.of.value(y)
    if not (a.shape and b.shape) or call.dtype.kind not in "fc":
        raise Declined("its operands are not arrays of floats")
    code.equate(a.shape[-1], b.shape[max(len(b.shape) - 2, 0)])
    if len(b.shape) == 2 < len(a.shape) and _is_for_blas(
        code, (code.count(a.shape[:-1]), *b.shape)
    ):
        rows = layouts.reshaped(code, a, (code.count(a.shape[:-1]), a.shape[-1]), "rows")
        return layouts.reshaped(
            code, _by_blas(call, rows, b), (*a.shape[:-1], b.shape[1]), call.wish
        )
    if min(len(a.shape), len(b.shape)) > 1 and _is_for_blas(code, (a.shape[-2], *b.shape[-2:])):
        return _by_blas(call, a, b)
    left = [*range(2 - len(a.shape), 0), *["row", "k"][-len(a.shape) :]]
    right = [*range(2 - len(b.shape), 0), *["k", "column"][: len(b.shape)]]
    batch = range(2 - max(len(a.shape), len(b.shape)), 0)
    output = [*batch, *(label for label in ("row", "column") if label in left + right)]
    return contracted(call, [a, b], [left, right], output)


def _is_for_blas(code: Code, sides: Shape) -> bool:
    """A product with a vector is left to loops, which can merge with their neighbours."""
    work = code.size(sides)
    return 1 not in map(code.example, sides) and (work is None or work > WORTH_BLAS)


def _by_blas(call: Call, a: Value, b: Value) -> Value:
    code = call.code
    if not importlib.util.find_spec("scipy"):
        raise Declined("Numba needs SciPy to multiply matrices")
    code.assume(f"{code.length(a.shape[-1])} > 0")
    batch = arrays.common_shape(code, [Value(x.dtype, x.shape[:-2], "") for x in (a, b)])
    result = arrays.allocated(code, (*batch, a.shape[-2], b.shape[-1]), call.dtype, call.wish)
    operands = [arrays.conformed(code, x, call.dtype) for x in (a, b)]
    operands = [
        x if _matrix(code, x, ("0",) * len(x.shape[2:])) else code.copy(x) for x in operands
    ]
    stacks = [arrays.broadcast(code, x, (*batch, *x.shape[-2:])) for x in (*operands, result)]

    def product(index: Index) -> list[str]:
        return [f"{code.np}.dot({', '.join(str(_matrix(code, x, index)) for x in stacks)})"]

    code.add(*code.nest(batch, product))
    return result


def _matrix(code: Code, stack: Value, index: Index) -> str | None:
    """An expression for one of its matrices, if that lies in memory by rows or by columns."""
    matrix = stack.view(stack.shape[-2:], lambda last: index + last)
    by_columns = code.contiguous(arrays.transposed(matrix, [1, 0]))
    return code.contiguous(matrix) or (by_columns and f"{by_columns}.T")


@translates(support.sum_of_outers)
def sum_of_outers(call: Call, pairs: Operand) -> Value:
    code, tape = call.code, call.of.held(pairs)
    left, right = (
        indexing.stacked(code, tape.name, f"[{at}]", kind.dtype, 1, "rows", lengths)
        for at, (kind, lengths) in enumerate(tape.fields)
    )
    return _by_blas(call, arrays.transposed(left, [1, 0]), right)


@translates(np.einsum)
def einsum(call: Call, subscripts: Any, *operands: Operand, optimize: Any = False) -> Value:
    values = call.values(operands)
    terms, output = explicit_subscripts(subscripts, tuple(len(value.shape) for value in values))
    if optimize is not False or len(values) > 2:
        _require_small(call.code, values, terms)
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
    _require_small(call.code, [a, b], [left, right])
    return contracted(call, [a, b], [left, right], [n for n in left + right if n not in ours])


def _require_small(code: Code, values: list[Value], terms: list[Any]) -> None:
    pairs = (zip(term, value.shape, strict=True) for term, value in zip(terms, values, strict=True))
    work = code.size(dict(pair for found in pairs for pair in found).values())
    if work is None or work > max(
        WORTH_NUMPY, TINY**2 * max(code.size(x.shape) or 0 for x in values)
    ):
        raise Declined("NumPy hands so large a product to BLAS")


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
