"""The small functions that kernels are written with, as Numba compiles them."""

import itertools
import types

import numba
import numpy as np
import pytest

import adcompiler as ad
from adcompiler import support, table
from adcompiler.backend.jit import launch, maths, words
from adcompiler.backend.module import Module

RNG = np.random.default_rng(0)
SPECIAL = np.array([
    0.0, np.inf, np.nan, 5e-324, 1e-310, 2.3e-308, 1e-17, 1.0, 20.0, 40.0, 88.7, 88.8, 103.9,
    708.5, 709.7, 709.9, 710.4, 711.0, 745.1, 745.2, 1.7e308,
])  # fmt: skip
SPECIAL = np.concatenate([SPECIAL, -SPECIAL])
POINTS = np.concatenate([
    *(RNG.uniform(-size, size, 50_000) for size in (1, 30, 750)),
    RNG.choice([-1, 1], 50_000) * 10 ** RNG.uniform(-320, 308, 50_000),
    1 + 1e-3 * RNG.normal(size=10_000),
    np.arange(1, 600_000, 37) * np.pi / 2,
    SPECIAL,
])  # fmt: skip


def elementwise(function, *arrays):
    helper = launch.helper_for(function, {})

    def unary(out, x):
        for i in range(len(out)):
            out[i] = helper(x[i])

    def binary(out, x, y):
        for i in range(len(out)):
            out[i] = helper(x[i], y[i])

    loop = numba.njit(binary if arrays[1:] else unary, error_model="numpy")
    loop(out := np.empty_like(arrays[0]), *arrays)
    return out


NAMES = "exp exp_single expm1 log log1p sinh cosh tanh sin cos arctan arctan2 hypot"


@pytest.mark.parametrize("name", NAMES.split())
@np.errstate(all="ignore")
def test_an_inlined_function_is_within_three_ulp(name):
    ufunc, x = getattr(np, name.removesuffix("_single")), POINTS
    x = x[~maths.is_wide(x)] if name in ("sin", "cos") else x
    arrays = [x.astype(np.float32 if "single" in name else float)]
    if ufunc.nin == 2:
        firsts, seconds = np.meshgrid(SPECIAL, SPECIAL)
        arrays = [np.append(x, firsts), np.append(np.roll(x, 1), seconds)]
    got = elementwise(getattr(maths, name), *arrays)
    exact = ufunc(*(array.astype(np.longdouble) for array in arrays))
    want = exact.astype(got.dtype)
    is_plain = np.isfinite(want) & (want != 0)
    assert np.max((abs(got - exact) / np.spacing(abs(want)))[is_plain]) <= 3
    np.testing.assert_array_equal(got[~is_plain], want[~is_plain])
    assert np.array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


@np.errstate(all="ignore")
def test_logaddexp_is_numpys():
    a, b = (np.append(x, RNG.normal(size=1000)) for x in np.meshgrid(SPECIAL, SPECIAL))
    got = elementwise(maths.logaddexp, a, b)
    np.testing.assert_allclose(got, np.logaddexp(a, b), rtol=1e-15, atol=3e-16)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_blocks_cover_a_product_of_any_shape_and_nothing_else(dtype):
    multiply = launch.helper_for(words.multiply, {})
    product = numba.njit(lambda a, b, out: multiply(a, b, out))
    lanes = words.VECTOR_BYTES // np.dtype(dtype).itemsize
    for m, k, n in itertools.product([0, 1, 4, 7], [1, 64, 131], range(8 * lanes)):
        a, b = (RNG.integers(-9, 9, shape).astype(dtype) for shape in ((m, k), (k, n)))
        for left in (a, np.asfortranarray(a)):
            out = np.full((m + 2, n), np.nan, dtype)
            product(left, b, out[1:-1])
            assert np.array_equal(out[1:-1], a @ b)
            assert np.isnan(out[[0, -1]]).all()


@pytest.mark.parametrize("edges", [np.linspace(-1, 2, 31), np.array([-1, 0, 0, 0.1, 0.11, 2, 2])])
def test_a_guess_at_a_bin_is_put_right(edges):
    x = np.concatenate([RNG.uniform(-1.5, 2.5, 2000), edges, np.nextafter(edges, -9), SPECIAL])
    want = np.histogram(x[~np.isnan(x)], edges)[0]
    for found in (support.bins_of(x, edges), [words.bin_of(one, edges) for one in x]):
        assert np.array_equal(np.bincount(found)[:-1], want)


def test_no_two_helpers_of_an_exported_module_share_a_name():
    ad.grad(lambda x: x * x)(1.0)  # which loads the table
    known = [
        rule.target
        for rule in table.RULES.values()
        if rule.vjps or rule.kind is table.Kind.CONSTANT
    ]
    texts = {}
    for f in (*known, launch.compiled, *vars(words).values(), *vars(maths).values()):
        if isinstance(f, types.FunctionType) and f.__module__.startswith("adcompiler."):
            (module := Module("")).reference(f)
            for name, text in module._helpers.items():
                assert texts.setdefault(name, text) == text
    assert {"compiled", "exp", "unaliased", "half_triangle"} <= texts.keys()
