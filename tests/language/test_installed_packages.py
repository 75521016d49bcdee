"""A package in site-packages is someone's program too, and may keep state in its globals."""

import importlib.util
import os
import sys

import numpy as np
import pytest
from reference import check, one_operation_regions

import adcompiler as ad
from adcompiler import origins

SOURCE = """
import contextlib

import numpy as np

GAIN = 2.0
WORK = np.zeros(3)
SETTINGS = {"offset": 1.0}


class Model:
    power = 2.0


def energy(x):
    return GAIN * np.sum(x**Model.power)


def stored():
    return GAIN * np.sum(WORK**2)


def offset_squared():
    return SETTINGS["offset"] ** 2


@contextlib.contextmanager
def totalled():
    terms = []
    yield terms
    terms[:] = [sum(term * term for term in terms)]
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.setattr(origins, "_SITES", (*origins._SITES, str(tmp_path) + os.sep))
    (path := tmp_path / "installed.py").write_text(SOURCE)
    spec = importlib.util.spec_from_file_location("installed", path)
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, "installed", module)
    spec.loader.exec_module(module)
    return module


def test_a_changed_parameter_is_seen(package):
    x = np.array([1.0, 2.0, 3.0])
    gradient = ad.grad(lambda x: package.energy(x) + package.GAIN * np.sum(x))
    np.testing.assert_allclose(gradient(x), 4 * x + 2)
    package.GAIN = 5.0
    np.testing.assert_allclose(gradient(x), 10 * x + 5)
    package.Model.power = 3.0
    np.testing.assert_allclose(gradient(x), 15 * x**2 + 5)


def test_active_globals_reach_a_function_without_arguments(package):
    def loss(x):
        package.GAIN, package.WORK[:] = x[0] * x[1], x * x
        return package.stored() * x[2]

    check(loss, np.array([0.5, 0.8, 1.1]))
    with one_operation_regions():
        check(loss, np.array([0.5, 0.8, 1.1]))


def test_an_active_setting_reaches_a_function_without_arguments(package):
    def loss(x):
        package.SETTINGS["offset"] = x * x
        return package.offset_squared() * x

    check(loss, 0.7)


def test_a_context_manager_computes_on_the_way_out(package):
    def loss(x):
        with package.totalled() as terms:
            terms += [x, x * x]
        return terms[0]

    check(loss, 0.7)


def test_an_upgrade_after_import_is_refused(package):
    with open(package.__file__, "w") as file:
        file.write(SOURCE.replace("GAIN * np.sum(x", "GAIN / np.sum(x"))
    with pytest.raises(ad.DifferentiationError, match="has changed"):
        ad.grad(package.energy)(np.ones(3))
