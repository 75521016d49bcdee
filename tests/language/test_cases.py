"""Every function in cases/, in reverse mode, in forward mode and to second order."""

import importlib
import inspect
import pkgutil
from unittest import mock

import cases
import pytest
from cases import checks
from cases.registry import CASES
from reference import one_operation_regions

import adcompiler as ad
from adcompiler.modes import gradient
from adcompiler.runtime import sites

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


@pytest.mark.slow
@each([case for case in CASES if case.smooth])
def test_second(case):
    right_or_refused(checks.check_second, case)


@each([case for case in CASES if case.fn.__name__.startswith("inlined_")])
def test_it_is_one_region(case):
    assert "compiles as one region" in ad.explain(
        case.fn, *checks.arguments(case), argnums=case.wrt
    )


@each([c for c in CASES if "yield" in inspect.getsource(c.fn) or "inlined_" in c.fn.__name__])
def test_generators_also_run_outside_regions(case):
    with one_operation_regions():
        right_or_refused(checks.check_reverse, case)


@pytest.mark.slow
@each(CASES)
def test_through_entries(case):
    """Regions get their entries as they are run again."""
    with mock.patch.object(gradient.Gradient, "_one_region", lambda *args: sites.MISS):
        for _ in range(3):
            right_or_refused(checks.check_reverse, case)


@pytest.mark.slow
@each(CASES)
def test_through_the_entries_of_single_operations(case):
    with one_operation_regions():
        for _ in range(2):
            right_or_refused(checks.check_reverse, case)
