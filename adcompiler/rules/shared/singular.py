"""Warnings for derivatives that are taken at a kink, or through tied eigenvalues."""

import operator
import warnings
from typing import Any

import numpy as np

from adcompiler import table
from adcompiler.devices import is_device
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Var
from adcompiler.rules.shared.axes import flat
from adcompiler.table import constant, general, linear, portable
from adcompiler.transform.kinks import crossing, described, kink, moving, off_zero_diagonal

# Values this many rounding errors apart are taken to be equal.
TIE = 16


def through_kink(step: Any, y: Any, gap: Any, mask: Any, place: str, moved: bool) -> Any:
    if is_device(gap):  # it would have to wait, so it leaves a NaN for the final test to warn of
        return np.where(mask if moved else mask & moving(step), np.nan, np.zeros_like(step))
    return crossing(step, mask, place, moved)


general(kink, {"gap": (through_kink, through_kink)}, holomorphic=False, shape="same")
constant(crossing, moving, off_zero_diagonal, shape="same")


def at_equal_values(a: Any, axis: Any) -> Any:
    """The kinks of anything that puts `a` in order."""
    if axis is None or isinstance(axis, (tuple, list)):
        a, axis = flat(np.asarray(a)), -1
    steps = np.diff(np.sort(a, axis), axis=axis)
    return [(steps, steps == 0)]


def here() -> str:
    """The user's line that the rule is being applied to."""
    return ""


def in_use(g: Any) -> Any:
    """Zero where no code reads the value that `g` belongs to, whatever the numbers are."""
    return np.ones(np.shape(g))


def _in_use(ctx: Any, g: Any) -> Any:
    def pattern(x: Any) -> Any:
        fn, args = (x.op.fn, x.op.args) if isinstance(x, Var) and x.op else (None, ())
        if fn is p.add_item:
            return ctx.apply(fn, pattern(args[0]), args[1], pattern(args[2]))
        if fn in (np.transpose, np.swapaxes):
            return ctx.apply(fn, pattern(args[0]), *args[1:], **x.op.kwargs)
        if fn in (operator.add, operator.iadd):
            return ctx.apply(operator.add, *map(pattern, args))
        return ctx.apply(np.zeros if fn is np.zeros else np.ones, ctx.builder.shape(x))

    return ctx.wrap(pattern(ctx.operand(g)))


table.intrinsics({here: lambda ctx: described(ctx.builder.location), in_use: _in_use})


def distinct(w: Any) -> Any:
    """Which pairs of values differ by more than rounding."""
    scale = np.abs(w).max(-1, keepdims=True)[..., None] if w.size else 0
    return np.abs(w[..., None, :] - w[..., None]) > TIE * np.finfo(w.dtype).eps * scale


def tied_pairs(w: Any) -> Any:
    at = np.arange(w.shape[-1], like=w)
    return ~distinct(w) & (at != at[:, None]) & np.isfinite(w)[..., None]


def may_be_tied(tied: Any) -> bool:
    """Asking the device would mean waiting for it."""
    return bool(tied.any() if isinstance(tied, np.ndarray) else tied.size)


def in_doubt(x: Any, spoilt: Any, place: str) -> Any:
    """`x`, after a warning if it is spoilt. On the device, a NaN makes the final test warn."""
    if not isinstance(spoilt, np.ndarray):
        return np.where(spoilt.any(), np.nan, x)
    if spoilt.any():
        message = f"a derivative passes through tied eigenvalues or singular values{place}"
        warnings.warn(f"{message}, and may be wrong", RuntimeWarning, stacklevel=3)
    return x


def check_ties(g: Any, w: Any, vectors: Any, place: str) -> Any:
    """`g`, the cotangent of `w`. Tied values must count alike, and their vectors not at all."""
    if not may_be_tied(tied := tied_pairs(w)):
        return g
    unlike = np.abs(g[..., None, :] - g[..., None]) > 1e-6 * np.abs(g).max()
    return in_doubt(g, tied & (unlike | (np.asarray(vectors, like=w)[..., None] != 0)), place)


def check_splitting(change: Any, w: Any, place: str) -> Any:
    """`change`, a tangent of the matrix in the basis of its vectors. It must not part a tie."""
    if not may_be_tied(tied := tied_pairs(w)):
        return change
    rates = change.diagonal(0, -2, -1)
    parting = np.abs(change) + np.abs(rates[..., None, :] - rates[..., None])
    return in_doubt(change, tied & (parting > 1e-6 * np.abs(change).max()), place)


def at_any_tie(w: Any, a: Any) -> Any:
    """The kinks of a decomposition of `a`."""
    return [(a, np.any(tied_pairs(w), axis=(-2, -1), keepdims=True))]


constant(distinct, tied_pairs)
linear(
    check_ties,
    {"g": lambda h, g, w, vectors, place: h},
    jointly=True,
    shape="same",
    steps=frozenset({"w", "vectors"}),
)
linear(
    check_splitting,
    {"change": lambda h, change, w, place: h},
    jointly=True,
    shape="same",
    steps=frozenset({"w"}),
)
portable(kink, crossing, moving, off_zero_diagonal)
portable(distinct, tied_pairs, check_ties, check_splitting)
