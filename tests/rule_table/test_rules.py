"""One routine for every entry of the rule table. The second order is among the slow tests."""

import importlib
import inspect
import itertools
import warnings

import numpy as np
import pytest
import samples
from reference import check, copied, flattened, inner, one_operation_regions, random_like

import adcompiler as ad
from adcompiler import rules, table
from adcompiler.devices.transfers import each_to_device, to_device, to_host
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
    sampled |= {each_to_device, to_device, to_host}  # these need CuPy; see test_devices.py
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


def by_cost(case):
    """Most of SciPy's entries, and all solvers, compile much of SciPy on their way."""
    is_long = case.id.startswith(("scipy.", "solvers.")) and not case.id.startswith("scipy.special")
    return pytest.param(*case.values, id=case.id, marks=[pytest.mark.slow] * is_long)


@pytest.mark.parametrize("one", [by_cost(case) for case in CASES])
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


NARROW = (np.uint8, np.float32)


def narrowed(value, dtype):
    """Such data in this dtype, or None. Whole numbers are large enough to wrap around."""
    kind = np.asarray(value).dtype.kind if isinstance(value, np.ndarray | float | int) else ""
    if kind == "i":
        is_count = np.size(value) and np.min(value) >= 0 and np.max(value) < 128
        return np.asarray(value).astype(np.uint8)[()] if is_count else None
    if kind != "f" or not np.all(np.abs(value) < 5):
        return None
    return np.asarray(25 * np.abs(value) if dtype is np.uint8 else value).astype(dtype)[()]


def operands_of(one):
    """By position or keyword. A float that is given by keyword counts as data."""
    return dict(enumerate(one.args)) | {
        name: x for name, x in one.kwargs.items() if isinstance(x, np.ndarray | float)
    }


def with_narrow_operands():
    """Each operand of each entry, in the first sample that has floats beside it."""
    seen = set()
    for one, case in zip(samples.SAMPLES, CASES, strict=True):
        places = [
            at
            for at, value in operands_of(one).items()
            if (one.target, at) not in seen
            and narrowed(value, np.uint8) is not None
            and any(True for _ in leaves([x for k, x in enumerate(one.args) if k != at]))
        ]
        if places:
            seen.update((one.target, at) for at in places)
            yield pytest.param(one, places, len(seen) % 2, id=case.id)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("one", "places", "turn"), list(with_narrow_operands()))
def test_rule_beside_narrow_data(one, places, turn):
    """The dtype of constant data does not change the derivative, unless it changes the value."""
    f = one.via or one.target
    for (count, at), dtype in itertools.product(enumerate(places, turn), NARROW):
        given = operands_of(one)[at]
        narrow = narrowed(given, dtype)
        if dtype is np.float32 and narrow.dtype != dtype:
            continue
        wide = np.asarray(narrow).astype(np.result_type(given))[()]
        rest = {place: x for place, x in enumerate(one.args) if place != at}
        options = {name: x for name, x in one.kwargs.items() if name != at}

        def call(rest, data, at=at, options=options):
            args = [data if place == at else rest[place] for place in range(len(one.args))]
            return flattened(f(*args, **options, **({at: data} if isinstance(at, str) else {})))

        try:
            plain, want = call(copied(rest), narrow.copy()), call(copied(rest), wide.copy())
            assert list(map(np.result_type, plain)) == list(map(np.result_type, want))
            assert all(np.allclose(a, b, 1e-13, 0) for a, b in zip(plain, want, strict=True))
        except Exception:
            continue  # the library itself takes no such data, or computes something else with it
        weights, direction = random_like(want, 3), random_like(rest, 1)

        def loss(rest, data, call=call, weights=weights):
            total = 0.0
            for part, weight in zip(call(rest, data), weights, strict=True):
                total = total + np.sum(np.real(weight * part))
            return 1e-60 * total  # which single precision would flush to zero

        if one.target is np.tril and at == 1:
            continue  # NumPy negates an unsigned offset, and so takes none but zero
        if count % 2:
            found = [ad.jvp(loss, (rest, x.copy()), (direction, None))[1] for x in (narrow, wide)]
        else:
            found = [inner(direction, ad.grad(loss)(rest, x.copy())) for x in (narrow, wide)]
        np.testing.assert_allclose(*found, rtol=1e-9, err_msg=f"argument {at} as {narrow.dtype}")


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
