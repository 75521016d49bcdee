"""Checks against finite differences, which share no code with the compiler's derivatives."""

import contextlib
from unittest import mock

import numpy as np

import adcompiler as ad
from adcompiler import support
from adcompiler.ir import lengths
from adcompiler.modes import entries, gradient
from adcompiler.optimise import blocking, packing
from adcompiler.runtime import sites
from adcompiler.trees.structure import leaves

NO_ENTRY = property(lambda site: site.without_an_entry, lambda site, x: vars(site).update(enter=x))


@contextlib.contextmanager
def one_operation_regions():
    """Run everything through twins, so that no region is larger than one operation."""
    with (
        mock.patch.object(sites.Site, "attempt", lambda *args: sites.MISS),
        mock.patch.object(sites.Site, "enter", NO_ENTRY, create=True),
        mock.patch.object(entries.Entry, "attempt", lambda *args: sites.MISS),
        mock.patch.object(gradient.Gradient, "_one_region", lambda *args: sites.MISS),
    ):
        yield


@contextlib.contextmanager
def as_if_large():
    """Compile afresh, with the passes for large arrays and long tape entries on at every size."""
    with (
        mock.patch.object(lengths, "LARGE", 1),
        mock.patch.multiple(blocking, HUGE=1, BLOCK=2, SPARED=-100),
        mock.patch.object(packing, "FEWEST", 1),
        mock.patch.object(support, "FEW_PRODUCTS", 1),
        mock.patch.object(gradient, "_compiled", {}),
    ):
        yield


def copied(tree):
    return ad.tree_map(lambda x: x.copy("K") if isinstance(x, np.ndarray) else x, tree)


def random_like(tree, seed):
    rng = np.random.default_rng(seed)

    def draw(leaf):
        value = rng.normal(size=np.shape(leaf))
        if np.iscomplexobj(leaf):
            value = value + 1j * rng.normal(size=np.shape(leaf))
        return np.array(value, leaf.dtype) if isinstance(leaf, np.ndarray) else type(leaf)(value)

    return ad.tree_map(draw, tree)


def inner(a, b):
    """The real inner product of two trees."""
    pairs = []
    ad.tree_map(lambda x, y: pairs.append((x, y)), a, b)
    return sum(float(np.sum(np.real(np.conj(x) * y))) for x, y in pairs if y is not None)


def moved(tree, direction, step):
    def move(x, d):
        return np.array(x + step * d) if isinstance(x, np.ndarray) else x + step * d

    return ad.tree_map(move, tree, direction)


def scored(model):
    """A number that depends on each of a model's results in a way of its own, gaps apart."""

    def loss(x):
        values = np.ravel(np.asarray(model(x), float))
        return np.nansum(np.sin(values) * np.arange(1, len(values) + 1))

    return loss


def slope(f, args, direction, step=1e-4):
    """The derivative of a real function of `args` along a direction, by five-point differences."""
    a, b, c, d = (f(*moved(args, direction, k * step)) for k in (-2, -1, 1, 2))
    return (a - 8 * b + 8 * c - d) / (12 * step)


def assert_close(got, want, what, tolerance=1e-6):
    assert abs(got - want) <= tolerance * (1 + abs(want)), f"{what}: {got!r}, expected {want!r}"


def check(f, *args, order=2, jit=False, tolerance=1e-6, step=1e-4):
    """Check a real scalar function in both modes, with respect to all that holds floats."""
    args = tuple(args)
    argnums = tuple(at for at, arg in enumerate(args) if any(True for _ in leaves(arg)))
    u, v = random_like(args, 1), random_like(args, 2)

    def chosen(tree):
        return tuple(tree[at] for at in argnums)

    def tangents(tree):
        return tuple(part if at in argnums else None for at, part in enumerate(tree))

    before, want = copied(args), slope(f, args, u, step)
    value, found = ad.value_and_grad(f, argnums, jit=jit)(*args)
    assert_close(value, f(*copied(args)), "value", tolerance * 1e-3)
    assert_close(inner(chosen(u), found), want, "reverse", tolerance)
    assert_close(ad.jvp(f, args, tangents(u))[1], want, "forward", tolerance)
    for old, new in zip(leaves(before), leaves(args), strict=True):
        np.testing.assert_array_equal(new, old, "an argument was changed")
    if order < 2:
        return
    first, weights = ad.grad(f, argnums), list(leaves(chosen(u)))

    def along_u(*args):
        total = 0.0
        for part, weight in zip(flattened(first(*args)), weights, strict=True):
            total = total + np.sum(np.real(np.conj(weight) * part))
        return total

    want = slope(along_u, args, v, step)
    second = ad.grad(along_u, argnums)(*args)
    assert_close(inner(chosen(v), second), want, "reverse over reverse", 10 * tolerance)
    assert_close(
        ad.jvp(along_u, args, tangents(v))[1], want, "forward over reverse", 10 * tolerance
    )


def flattened(tree):
    """The float leaves, in a form that compiles as part of a region where it can."""
    if isinstance(tree, (list, tuple)):
        return [leaf for part in tree for leaf in flattened(part)]
    if isinstance(tree, (float, complex, np.inexact, np.ndarray)):
        return [tree] if np.issubdtype(np.result_type(tree), np.inexact) else []
    return [] if tree is None or isinstance(tree, (int, np.generic)) else list(leaves(tree))
