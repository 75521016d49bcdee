"""One routine for every entry of the rule table.

The first sample of each function gets every check. Its other samples get the first derivatives in
both modes, and every check if ADCOMPILER_ALL is set.
"""

import importlib
import inspect
import os
import warnings

import numpy as np
import pytest
import samples
from reference import check, copied, flattened, one_operation_regions, random_like

import adcompiler as ad
from adcompiler import rules, table
from adcompiler.devices.transfers import to_device, to_host
from adcompiler.table import Kind
from adcompiler.trees.structure import leaves

for library in rules.TOPICS:
    importlib.import_module(library)
table.load()

samples.load()
FIRST = {one.target: one for one in reversed(samples.SAMPLES)}
CASES = [
    pytest.param(one, id=f"{one.topic}-{table.name_of(one.target)}") for one in samples.SAMPLES
]


def read_only(tree):
    tree = copied(tree)
    for leaf in leaves(tree):
        if isinstance(leaf, np.ndarray):
            leaf.flags.writeable = False
    return tree


def test_every_differentiable_entry_has_a_sample():
    sampled = {one.target for one in samples.SAMPLES}
    sampled |= {to_device, to_host}  # these need CuPy; see test_devices.py
    missing = [
        r.name for r in table.RULES.values() if r.is_differentiable and r.target not in sampled
    ]
    assert missing == []


@pytest.mark.parametrize("one", CASES)
def test_rule(one):
    f, options = one.via or one.target, one.kwargs
    result = f(*copied(one.args), **options)
    weights = list(leaves(random_like(flattened(result), 3)))
    assert weights, "the sample has no float result"

    def loss(*args):
        total = 0.0
        for part, weight in zip(flattened(f(*args, **options)), weights, strict=True):
            total = total + np.sum(np.sin(np.real(weight * part)))
        return total

    args = read_only(one.args)
    thorough = FIRST[one.target] is one or os.environ.get("ADCOMPILER_ALL")
    check(loss, *args, order=2 if thorough else 1, tolerance=one.tolerance)
    with one_operation_regions():
        if thorough:
            check(loss, *args, order=1, tolerance=one.tolerance)
        assert_same_results(f, one.args, options)
    if not one.via:
        call_partials_directly(table.lookup(one.target), args, options, read_only(result))


def assert_same_results(f, args, options):
    """Types, shapes, dtypes and whether a result is a view are all as in a plain call."""

    @ad.nondifferentiable
    def describe(result, args):
        arrays = [x for x in leaves(args) if isinstance(x, np.ndarray)]
        return [
            (np.shape(y), np.result_type(y), any(np.may_share_memory(y, x) for x in arrays))
            for y in flattened(result)
        ]

    def probe(*args):
        return 0.0, describe(f(*args, **options), args)

    assert ad.vjp(probe, *args, has_aux=True)[2] == probe(*copied(args))[1]


def call_partials_directly(rule, args, options, y):
    """As plain Python on read-only arrays, where a write raises."""
    if not rule.vjps or rule.restatement or any(isinstance(x, list) for x in args):
        return
    g, bound = read_only(random_like(y, 4)), rule.bind(args, options)
    for key in rule.vjps.keys() & bound.keys():
        vjp = rule.vjps[key]
        if rule.kind is Kind.ELEMENTWISE:
            known = {"g": g, "y": y, "x": args[0], **dict(zip("abcd", args, strict=False))}
            with np.errstate(all="ignore"):
                vjp(*(known[name] for name in inspect.signature(vjp).parameters))
        elif rule.kind is Kind.LINEAR:
            vjp(g, *args, **options)
        else:
            vjp(g, y, *args, **options)
            rule.jvps[key](read_only(random_like(bound[key], 5)), y, *args, **options)


def test_constant_entries_really_are_constant():
    """A wrong entry here would be a silent zero, so each is tried on a few kinds of argument."""
    a, v = samples.positive(3, 3), samples.positive(3)
    tried, varying = 0, []
    for rule in table.RULES.values():
        if rule.kind not in (Kind.CONSTANT, Kind.TYPE_QUERY) or rule.restatement:
            continue
        if rule.target.__name__ in ("detached", "empty", "empty_like"):
            continue
        for args in ((0.73,), (v,), (a,), (0.73, 0.31), (v, 1.1 * v[::-1]), (a, v)):
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    nearby = ad.tree_map(lambda x: x * (1 + 1e-9), args)
                    results = [list(leaves(rule.target(*copied(x)))) for x in (args, nearby)]
            except Exception:
                continue
            tried += 1
            if not all(np.array_equal(x, y, equal_nan=True) for x, y in zip(*results, strict=True)):
                varying.append(rule.name)
    assert tried > 50
    assert varying == []
