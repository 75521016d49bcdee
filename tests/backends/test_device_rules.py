"""The rule table on the device, in both modes and to second order, against finite differences."""

import collections
import importlib
import traceback

import numpy as np
import pytest
import samples
from device import ON_GPU, counted, cp, installed, to_host
from device import samples as device_samples
from reference import assert_close, copied, inner, random_like, slope

import adcompiler as ad
from adcompiler import devices, rules, table
from adcompiler.trees.structure import leaves

for library in rules.TOPICS:
    if library.startswith(("numpy", "scipy")):
        importlib.import_module(library)
samples.load()
table.load()

SAMPLES, LACKING = collections.defaultdict(list), {}
with installed():
    for one in (*samples.SAMPLES, *device_samples.SAMPLES):
        name = table.name_of(one.target)
        is_scalar_type = isinstance(one.target, type) and issubclass(one.target, np.generic)
        if name.startswith("operator.") or not (is_scalar_type or devices.lack(one.target)):
            SAMPLES[name].append(one)
        elif name.rpartition(".")[0] in devices.MODULES or name.endswith(("reduce", "accumulate")):
            if not one.via and devices.lack(one.target) and isinstance(one.args[0], np.ndarray):
                LACKING.setdefault(name, one)
# CuPy has these names, but they cannot be given a float array, or give nothing of it back.
USELESS = ("numpy.subtract.at", "numpy.ndarray", "numpy.ndarray.__array__", "numpy.broadcast")
# How much more a rule may wait than the function and one check. docs/gpu.md gives the reasons.
WAITING = {
    "scipy.linalg.expm": 2,
    **dict.fromkeys(("numpy.quantile", "numpy.add.reduceat", "numpy.moveaxis", "numpy.poly"), 1),
    "numpy.real_if_close": 1,
    "numpy.vander": 1,  # at 0, where zero has to win
    # A sample of each has the gradient of an array of the host, made of Python numbers.
    **dict.fromkeys(("numpy.ediff1d", "numpy.fromfunction", "numpy.histogram"), 1),
    **dict.fromkeys(("numpy.meshgrid", "numpy.percentile", "scipy.linalg.block_diag"), 1),
    # What these fetch has its tangent fetched too.
    **{"numpy.ndarray.item": 3, "numpy.ndarray.__add__": 1},
}


@pytest.fixture(autouse=True)
def cupy():
    with installed():
        yield


def uploaded(value):
    if type(value) in (list, tuple):
        return type(value)(map(uploaded, value))
    return cp.array(value) if isinstance(value, np.ndarray) else value


def floats(tree):
    """The float leaves of nested sequences, in a form that compiles as part of a region."""
    if isinstance(tree, (list, tuple)):
        return [leaf for part in tree for leaf in floats(part)]
    return [tree] if tree is not None and np.result_type(tree).kind in "fc" else []


def call_on_device(one):
    """The function and the keywords for CuPy, and how often a call waits; None if it fails."""
    f = one.via or devices.counterpart(one.target) or one.target
    options = {key: uploaded(value) for key, value in one.kwargs.items()}
    try:
        with counted() as counts:
            found = floats(f(*uploaded(one.args), **options))
    except Exception as error:
        if any(text in traceback.format_exc() for text in ("_cusolver.pyx", "cuVS >=")):
            pytest.skip("the plain call needs a library that this CuPy cannot load")
        if isinstance(error, TypeError | NotImplementedError | AttributeError | ValueError):
            return None
        raise
    wanted = floats((one.via or one.target)(*copied(one.args), **one.kwargs))
    # It differs where the device leaves a result undefined.
    same = all(np.allclose(to_host(x), y) for x, y in zip(found, wanted, strict=True))
    return (
        (f, options, counts["syncs"])
        if same and devices.any_device((found, uploaded(one.args)))
        else None
    )


def weighted(f, options, weights):
    def loss(*args):
        total = 0.0
        for part, weight in zip(floats(f(*args, **options)), weights, strict=True):
            total = total + np.sum(np.sin(np.real(weight * part)))
        return total

    return loss


def check_on_device(one, f, options):
    """Gives the most waits that a first derivative took."""
    plain, host, args = one.via or one.target, one.args, uploaded(one.args)
    weights = random_like(floats(plain(*copied(host), **one.kwargs)), 3)
    loss = weighted(f, options, uploaded(weights))
    argnums = tuple(at for at, arg in enumerate(host) if any(True for _ in leaves(arg)))
    u, v = random_like(host, 1), random_like(host, 2)
    first, along = ad.grad(loss, argnums), uploaded(list(leaves(u)))

    def chosen(tree):
        return tuple(tree[at] for at in argnums)

    def tangents(tree):
        return tuple(uploaded(part) if at in argnums else None for at, part in enumerate(tree))

    def along_u(*args):
        total = 0.0
        for part, weight in zip(floats(first(*args)), along, strict=True):
            total = total + np.sum(np.real(np.conj(weight) * part))
        return total

    def require(got, want, what, factor=1):
        assert_close(got, want, what, factor * one.tolerance)

    direction = tangents(u)
    with counted() as reverse:
        gradient = first(*args)
    with counted() as forward:
        tangent = ad.jvp(loss, args, direction)[1]
    want = slope(weighted(plain, one.kwargs, weights), host, u)
    require(inner(chosen(u), to_host(gradient)), want, "reverse")
    require(float(tangent), want, "forward")
    second = ad.grad(along_u, argnums)(*args)
    want = slope(lambda *args: float(along_u(*uploaded(args))), host, v)
    require(inner(chosen(v), to_host(second)), want, "reverse over reverse", 10)
    require(float(ad.jvp(along_u, args, tangents(v))[1]), want, "forward over reverse", 10)
    for x, old, *found in zip(*map(leaves, (args, host, gradient, second)), strict=True):
        np.testing.assert_array_equal(to_host(x), old, "an argument was changed")
        assert not isinstance(x, cp.ndarray) or all(isinstance(d, cp.ndarray) for d in found)
    return max(reverse["syncs"], forward["syncs"])


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLES)
def test_rule(name):
    calls = [(one, found) for one in SAMPLES[name] if (found := call_on_device(one))]
    assert bool(calls) != (name in USELESS), "no sample is a call that CuPy can make"
    for one, (f, options, plain_waits) in calls:
        waits = check_on_device(one, f, options)
        assert ON_GPU or waits <= plain_waits + 1 + WAITING.get(name, 0), "it waits for the device"


@pytest.mark.parametrize("name", LACKING)
def test_what_cupy_lacks_is_refused_by_name(name):
    one = LACKING[name]

    def f(*args):
        return one.target(*args, **one.kwargs)

    with counted() as counts, pytest.raises(ad.DifferentiationError, match=f"CuPy.* {name}"):
        ad.vjp(f, *uploaded(one.args))
    assert not counts["transfers"]
