"""One routine for every entry of the rule table. The second order is among the slow tests."""

import importlib
import inspect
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


def loss_of(one):
    """A real function of all the results of a sample call."""
    f, options = one.via or one.target, one.kwargs
    weights = list(leaves(random_like(flattened(f(*copied(one.args), **options)), 3)))
    assert weights, "the sample has no float result"

    def loss(*args):
        total = 0.0
        for part, weight in zip(flattened(f(*args, **options)), weights, strict=True):
            total = total + np.sum(np.sin(np.real(weight * part)))
        return total

    return loss


@pytest.mark.parametrize("one", CASES)
def test_rule(one):
    f, options, args = one.via or one.target, one.kwargs, read_only(one.args)
    check(loss_of(one), *args, order=1, tolerance=one.tolerance)
    with one_operation_regions():
        assert_same_results(f, one.args, options)
    if not one.via:
        result = read_only(f(*copied(one.args), **options))
        call_partials_directly(table.lookup(one.target), args, options, result)


@pytest.mark.slow
@pytest.mark.parametrize("one", CASES)
def test_rule_to_second_order_and_outside_regions(one):
    loss, args = loss_of(one), read_only(one.args)
    check(loss, *args, order=2, tolerance=one.tolerance)
    with one_operation_regions():
        check(loss, *args, order=1, tolerance=one.tolerance)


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
