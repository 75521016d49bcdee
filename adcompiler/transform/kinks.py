"""Kinks, as a derivative has to treat them when it will itself be differentiated.

A slope jumps at a kink, which its own derivative cannot see. Where the kink is only in the
spelling, as in `norm(w) ** 2`, a smooth spelling is differentiated instead. Elsewhere a zero is
added to the derivative, and differentiating that zero warns. First derivatives get neither.
"""

import contextlib
import contextvars
import functools
import linecache
import math
import operator
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from adcompiler import origins, support, table
from adcompiler.devices import is_device
from adcompiler.errors import Location
from adcompiler.frontend.lowering import inline
from adcompiler.ir import primitives as p
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Op, Statement, Var, map_leaves, operations, replaced, variables

PullBack = Callable[[Builder, Op, Any, set[Var]], list[tuple[Var, Any]]]
_POWERS = (operator.pow, np.power, math.pow, support.power)
_PRODUCTS = (operator.mul, operator.imul, np.multiply, support.times)
_QUOTIENTS = (operator.truediv, operator.itruediv, np.divide, support.over)
_SUMS = (operator.add, operator.iadd, np.add)
_KEEP_ZEROS = (*_PRODUCTS, *_QUOTIENTS, *_SUMS, float, np.where, np.maximum, p.larger)
FARTHEST_LOOK = 6  # operations between a root and the squares under it
_watch: contextvars.ContextVar[tuple[Any, ...] | None]
_watch = contextvars.ContextVar("watch", default=None)
_is_followed = contextvars.ContextVar("is_followed", default=True)


@contextlib.contextmanager
def watched(place: tuple[Any, ...] | None = ()) -> Iterator[None]:
    """Around a transform whose result is differentiated again, unless `place` is None.

    For code that quotes no line, `place` holds the file, the line and the function.
    """
    token = _watch.set(place)
    try:
        yield
    finally:
        _watch.reset(token)


@contextlib.contextmanager
def followed(is_followed: bool = True) -> Iterator[None]:
    """Around the lowering of code, to say whether a derivative of it may be taken afterwards."""
    token = _is_followed.set(is_followed)
    try:
        yield
    finally:
        _is_followed.reset(token)


def watched_if_followed() -> contextlib.AbstractContextManager[None]:
    return watched(() if _is_followed.get() else None)


def is_watched() -> bool:
    return _watch.get() is not None


def has_kinks(statements: list[Statement]) -> bool:
    """Whether `watched` could change the derivative of this code."""
    return any(_may_be_root(op) or _entry(op).kinks for op in operations(statements))


def described(location: Location | None) -> str:
    """The user's own line that is nearest to this place, as a warning quotes it."""
    if not location and (running := _watch.get()):
        location = Location(*running)
    places = list(location.chain())[::-1] if location else []
    for place in sorted(places, key=lambda place: origins.is_library(place.filename)):
        if not place.filename.startswith(origins.GENERATED):
            return f" in {place.label}: {place.text}"
        for text in reversed(linecache.getlines(place.filename)[: place.line]):
            if text.lstrip().startswith("# "):  # generated code quotes the line that it serves
                return f" in {text.strip()[2:]}"
            if text.startswith("def "):
                break
    return ""


def _entry(op: Op) -> table.Rule:
    return table.lookup(op.fn) or table.Rule(op.fn, table.Kind.REFUSED)


def _exponent(op: Op) -> Any:
    if op.fn in _POWERS:
        return op.args[1] if isinstance(op.args[1], int | float) else None
    return 2 if op.fn is np.square else 0.5 if op.fn in (np.sqrt, math.sqrt) else None


def _has_unknown_exponent(op: Op) -> bool:
    exponent = op.args[1] if op.fn in _POWERS else None
    return isinstance(exponent, Var) and exponent.type.is_inexact and not exponent.type.is_complex


def _may_be_root(op: Op) -> bool:
    return 0 < (_exponent(op) or 0) < 1 or _has_unknown_exponent(op) or bool(_entry(op).radicand)


def _definition(b: Builder, x: Any, active: set[Var]) -> Op | None:
    """The operation that gives `x`, if the block being differentiated can reach its operands."""
    if not (isinstance(x, Var) and x in active and x.op and x.block in (b.block, b.block.mirror)):
        return None
    return x.op if not x.op.packing and active.intersection(variables(x.op.args)) else None


def shielded(b: Builder, operands: Any) -> Any:
    """Each float as a new variable, so that code built from them shares nothing with old code."""

    def shield(x: Any) -> Any:
        return b.apply(p.same, x) if isinstance(x, Var) and x.type.is_inexact else x

    return map_leaves(shield, operands)


def smoothed(b: Builder, op: Op, active: set[Var]) -> Any:
    """The result of an operation that squares a length, built without the root; else None."""

    def is_length(x: Any) -> bool:
        made = _definition(b, x, active)
        if made and made.fn in (*_PRODUCTS, *_QUOTIENTS, float):
            return any(map(is_length, made.args))
        return bool(made and (_exponent(made) == 0.5 or _entry(made).square))

    def square(x: Any) -> Any:
        made = _definition(b, x, active)
        if not made or not is_length(x):
            x = b.apply(operator.mul, shielded(b, x), 1.0)  # a narrow int would overflow
            return b.apply(operator.mul, x, x)
        if _exponent(made) == 0.5:
            return shielded(b, made.args[0])
        rule = _entry(made)
        if rule.square is table.sum_of_squares:
            return functools.reduce(
                functools.partial(b.apply, operator.add), map(square, made.args)
            )
        if rule.square:
            return inline(b, rule.square, *shielded(b, made.args), **shielded(b, made.kwargs))
        return b.apply(p.AUGMENTED.get(made.fn, made.fn), *map(square, made.args))

    def factors(x: Any) -> list[Any]:
        made = _definition(b, x, active)
        return [x, *made.args] if made and made.fn in _PRODUCTS else [x]

    if _exponent(op) == 2 and is_length(op.args[0]):
        return square(op.args[0])
    if op.fn in _PRODUCTS:  # `r * r`, or `k * r * r`
        for x, other in (op.args, op.args[::-1]):
            if other is x and is_length(x):
                return square(x)
            if is_length(x) and len(parts := factors(other)[1:]) == 2:
                for scale, same in (parts, parts[::-1]):
                    if same is x:
                        return b.apply(operator.mul, shielded(b, scale), square(x))
    return None


def gaps(b: Builder, op: Op, active: set[Var], pull_back: PullBack) -> list[Any]:
    """Triples of a quantity, the elements at which it must not move, and whether it is opaque.

    An opaque one may be a sum of squares, which leaves zero too slowly for a tangent to show it.
    """
    if kinks := _entry(op).kinks:
        args, kwargs = shielded(b, (op.args, op.kwargs))
        pairs: Any = inline(b, kinks, op.value, *args, **kwargs)
        return [(*pair, False) for pair in pairs]
    if not _may_be_root(op) or not active.intersection(variables(op.args[:1])):
        return []

    def behind(x: Var, weights: Any, depth: int, opaque: bool) -> Iterator[Any]:
        """`weights` is not zero where `x` goes into a root of zero."""
        mask = inline(b, _both_at_zero, x, weights)
        made = _definition(b, x, active) if depth else None
        if not made or not (_exponent(made) == 2 or _keeps_zeros(made)):
            yield from _at_end(b, x, mask, opaque)
            return
        if made.fn in _SUMS and any(isinstance(y, int | float) and y for y in made.args):
            return
        operands = [var for var in variables(made.args) if var in active]
        rule = _entry(made)
        bilinear = made.fn in _PRODUCTS or (rule.kind is table.Kind.LINEAR and not rule.jointly)
        is_square = _exponent(made) == 2 or (bilinear and len(operands) > len({*operands}))
        is_product = is_square or (bilinear and len(operands) > 1)
        ones: Any = {var: b.apply(p.same, inline(b, _ones, var)) for var in dict.fromkeys(operands)}
        at_ones = replace(made, args=replaced(made.args, ones))
        sources = {one: var for var, one in ones.items()}
        for one, part in pull_back(b, at_ones, b.apply(operator.mul, 1.0, mask), {*sources}):
            if is_product:
                yield sources[one], inline(b, _both_at_zero, sources[one], part), False
            if not is_square:
                yield from behind(sources[one], part, depth - 1, opaque and not is_product)

    under: Any = op.args[0]
    is_root = inline(b, _where_fractional, *op.args) if _has_unknown_exponent(op) else True
    if radicand := _entry(op).radicand:
        under = inline(b, radicand, shielded(b, under))
    return list(behind(under, is_root, FARTHEST_LOOK, True))


def _at_end(b: Builder, x: Var, mask: Any, opaque: bool) -> Iterator[Any]:
    """The gaps for a zero whose making is unknown. It is taken to stay only on a diagonal."""
    if not opaque or x.type.rank in (0, 1):
        yield x, mask, opaque
        return
    yield x, mask, False
    yield x, b.apply(operator.and_, mask, b.apply(off_zero_diagonal, x)), True


def _where_fractional(x: Any, exponent: Any) -> Any:
    is_root = (x == 0) & (exponent > 0) & (exponent < 1)
    return support.unbroadcast(1.0 * is_root, np.shape(x))


def _keeps_zeros(op: Op) -> bool:
    is_linear = _entry(op).kind is table.Kind.LINEAR and op.fn not in p.UPDATES
    plain = all(var.type.is_numeric for var in variables((op.args, op.results)))
    return plain and (is_linear or op.fn in _KEEP_ZEROS)


def _both_at_zero(x: Any, weights: Any) -> Any:
    return (x == 0) & (weights != 0)


def _ones(x: Any) -> Any:
    return np.ones_like(x) if isinstance(x, np.ndarray) else 1.0


def marker(gap: Any, mask: Any, place: str, moved: bool) -> Any:
    """Zeros like `gap`, whose derivative warns. Code that lands on no kink pays for one test."""
    if is_device(gap):  # the test would wait
        return kink(gap, mask, place, moved)
    if not isinstance(gap, np.ndarray):
        return kink(gap, mask, place, moved) if mask else 0.0
    return kink(gap, mask, place, moved) if np.any(mask) else np.zeros_like(gap)


def tangent_marker(gap: Any, tangent: Any, mask: Any, place: str, opaque: bool) -> Any:
    """The same as one number, for a first derivative whose direction is known."""
    zeros = marker(gap, mask if opaque else mask & moving(tangent), place, True)
    return np.real(np.sum(zeros)) if np.iscomplexobj(zeros) else np.sum(zeros)


# Exported modules carry these four.


def off_zero_diagonal(x: Any) -> Any:
    """False only on the diagonal of a matrix such as that of distances within one set of points."""
    if np.ndim(x) < 2 or not x.size or not x.shape[-1] == x.shape[-2] > 1:
        return x == x
    at, sizes = np.arange(x.shape[-1], like=x), abs(x)
    off, rounding = at != at[:, None], np.sqrt(np.finfo(x.dtype).eps) * sizes.max()
    return off | (~off & (sizes > rounding)).any(axis=(-2, -1), keepdims=True)


def kink(gap: Any, mask: Any, place: str, moved: bool) -> Any:
    return np.zeros_like(gap) if hasattr(gap, "shape") and not isinstance(gap, np.generic) else 0.0


def moving(step: Any) -> Any:
    """Which elements of a direction are more than the rounding left by the others."""
    sizes = abs(step)
    largest = np.where(np.isfinite(sizes), sizes, 0).max() if np.size(step) else 0
    return sizes > 1e-12 * largest


def crossing(step: Any, mask: Any, place: str, moved: bool) -> Any:
    """The derivative of `kink`. In either mode, `step` is the direction in which the gap moves."""
    if np.any(mask if moved else mask & moving(step)):
        message = f"a second derivative is taken exactly at a kink{place}, and may be wrong"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return kink(step, mask, place, moved)
