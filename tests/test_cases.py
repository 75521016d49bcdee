"""Every function in cases/, in reverse mode, in forward mode and to second order."""

import importlib
import pkgutil

import cases
import pytest
from cases import checks
from cases.registry import CASES

import adcompiler as ad

for module in pkgutil.iter_modules(cases.__path__):
    importlib.import_module(f"cases.{module.name}")


def each(chosen):
    names = [f"{case.fn.__module__.removeprefix('cases.')}.{case.fn.__name__}" for case in chosen]
    return pytest.mark.parametrize("case", chosen, ids=names)


def right_or_refused(check, case):
    try:
        check(case)
    except ad.DifferentiationError:
        if not case.may_refuse:
            raise


@each(CASES)
def test_the_reference_can_judge(case):
    checks.check_reference(case)


@each(CASES)
def test_reverse(case):
    right_or_refused(checks.check_reverse, case)


@each(CASES)
def test_forward(case):
    right_or_refused(checks.check_forward, case)


@each([case for case in CASES if case.smooth])
def test_second(case):
    right_or_refused(checks.check_second, case)
