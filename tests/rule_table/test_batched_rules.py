"""Every rule in a batch against its loop, and its pattern against its entries."""

import importlib

import numpy as np
import pytest
import samples
from batches import check_jacobians, check_vmap
from reference import flattened

from adcompiler import rules, table
from adcompiler.transform.batching import patterns
from adcompiler.transform.batching.rules import RULES
from adcompiler.trees.structure import is_leaf

for library in rules.TOPICS:
    importlib.import_module(library)
table.load()
samples.load()


def cases():
    """The first sample that reaches each rule of these passes is always run."""
    quick = {target: rule for target, (rule, *_) in RULES.items()} | patterns._MIXERS
    seen = {None}
    for one in samples.SAMPLES:
        marks = pytest.mark.slow if (rule := quick.get(one.target)) in seen else ()
        seen.add(rule)
        yield pytest.param(one, id=f"{one.topic}-{table.name_of(one.target)}", marks=marks)


def layout_of(tree, parts):
    """How to make a tree again from a real vector, which is collected in `parts`."""
    if type(tree) in (list, tuple):
        return "list" if type(tree) is list else "tuple", [layout_of(x, parts) for x in tree]
    if not is_leaf(tree):
        return "fixed", tree
    start, size = sum(map(len, parts)), np.size(tree)
    parts += [np.ravel(np.real(tree))] + [np.ravel(np.imag(tree))] * np.iscomplexobj(tree)
    form = "array" if isinstance(tree, np.ndarray) else "number"
    return form, (start, size, np.shape(tree), np.result_type(tree))


def from_vector(x, layout):
    form, details = layout
    if form == "fixed":
        return details
    if form in ("list", "tuple"):
        items = [from_vector(x, part) for part in details]
        return items if form == "list" else tuple(items)
    start, size, shape, dtype = details
    values = x[start : start + size]
    if dtype.kind == "c":
        values = values + 1j * x[start + size : start + 2 * size]
    values = values.astype(dtype)
    return values[0] if form == "number" else np.reshape(values, shape)


@pytest.mark.parametrize("one", list(cases()))
def test_rule_in_batches(one):
    call, options, parts = one.via or one.target, one.kwargs, []
    layout = layout_of(one.args, parts)
    if not parts:
        pytest.skip("its floats are inside objects")

    def f(x):
        found = []
        for y in flattened(call(*from_vector(x, layout), **options)):
            found.append(np.ravel(np.real(y)))
            if np.iscomplexobj(y):
                found.append(np.ravel(np.imag(y)))
        return np.concatenate(found)

    x = np.concatenate(parts).astype(float)
    check_jacobians(f, x, one.tolerance)
    if not one.topic.endswith("random"):
        check_vmap(f, np.stack([x, x * (1 - 2**-10), x]), one.tolerance)
