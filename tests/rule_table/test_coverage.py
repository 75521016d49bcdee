"""Every public callable of the installed NumPy, math and cmath is in exactly one class."""

import cmath
import math

import numpy as np
import pytest
from reference import check
from samples import real

import adcompiler as ad
from adcompiler import table
from adcompiler.table import Kind

MODULES = (np, np.linalg, np.fft, math, cmath)

# Classes that need no entry, each with a use of it that is checked below.
THROUGH_PYTHON = {
    np.poly1d: lambda x: (np.poly1d(x) * np.poly1d(x).deriv())(x[0]),
    np.matrix: lambda x: (np.matrix(x) * np.matrix(x).T)[0, 0],
    np.asmatrix: lambda x: (np.asmatrix(x) * np.asmatrix(x).T)[0, 0],
    np.bmat: lambda x: (np.bmat([[x[None], x[None] ** 2]]).T * x[None]).sum(),
    np.vectorize: lambda x: np.sum(np.vectorize(lambda item: item * x[0])(x)),
    np.linalg.LinAlgError: lambda x: np.linalg.LinAlgError(x[0] * x[1]).args[0],
}
# These describe an array, or are a view of it, so the runtime reads them as they are.
DESCRIPTIVE = ("base", "dtype", "flags", "strides", "__array_priority__")
# Python's machinery for classes and attributes, which never gives the elements.
MACHINERY = {"__class_getitem__"} | set(dir(object))


def public_callables():
    found = {}
    for module in MODULES:
        for name in getattr(module, "__all__", dir(module)):
            if not name.startswith("_") and callable(value := getattr(module, name)):
                found[f"{module.__name__}.{name}"] = value
    return found


def classes_of(function):
    found = ["through Python"] if function in THROUGH_PYTHON else []
    if rule := table.lookup(function):
        if rule.is_differentiable:
            found.append("differentiable")
        elif rule.kind is Kind.REFUSED or rule.reason:
            found += ["refused"] if rule.reason else []
        else:
            found.append("constant")
    return found


def members():
    """What an array has, but for the names that NumPy keeps only to say that they are gone."""
    square = np.zeros((2, 2))
    public = [name for name in dir(square) if name.startswith("__") or not name.startswith("_")]
    return [name for name in public if hasattr(square, name)]


def test_every_function_is_in_exactly_one_class():
    classes = {name: classes_of(function) for name, function in public_callables().items()}
    assert len(classes) > 500
    assert {name: found for name, found in classes.items() if len(found) != 1} == {}


def test_at_least_300_functions_are_differentiable():
    """Each is counted once, however many names it has, and methods are not counted."""
    distinct = set(public_callables().values())
    assert sum(classes_of(function) == ["differentiable"] for function in distinct) >= 300


def test_every_method_and_attribute_is_in_exactly_one_class():
    table.load()
    groups = table.METHODS, table.ATTRIBUTES, DESCRIPTIVE, MACHINERY - set(table.METHODS)
    assert [name for name in members() if sum(name in group for group in groups) != 1] == []


def test_every_method_leads_to_an_entry_or_to_python():
    table.load()
    entries = table.METHODS | table.ATTRIBUTES
    stray = [
        name
        for name in members()
        if name in entries
        and not name.startswith("__")
        and len(classes_of(entries[name])) != 1
        and not getattr(entries[name], "__module__", "").startswith("adcompiler.rules.")
    ]
    assert stray == []


@pytest.mark.parametrize("cls", THROUGH_PYTHON, ids=lambda cls: cls.__name__)
def test_classes_without_an_entry_compile_through_python(cls):
    check(THROUGH_PYTHON[cls], real(3))


@pytest.mark.parametrize("name", DESCRIPTIVE)
def test_a_description_of_an_active_array_can_be_read(name):
    def f(x):
        view = (x * x)[::2]
        return np.sum(view) if getattr(view, name) is not None else 0.0

    np.testing.assert_array_equal(ad.grad(f)(np.ones(3)), [2, 0, 2])
