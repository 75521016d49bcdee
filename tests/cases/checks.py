"""Checks of one case against finite differences, or against its gradient in closed form."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

import adcompiler as ad
from cases import oracle
from cases.registry import Case


def arguments(case: Case) -> tuple[Any, ...]:
    return case.args(np.random.default_rng(0))


def chosen(case: Case) -> tuple[Any, ...]:
    args = arguments(case)
    return tuple(args[position] for position in case.wrt)


def moved(case: Case, direction: oracle.Direction, step: float) -> list[Any]:
    args = list(arguments(case))
    for position, value in zip(
        case.wrt, oracle.shifted(chosen(case), direction, step), strict=True
    ):
        args[position] = value
    return args


def slope(case: Case, direction: oracle.Direction) -> tuple[float, float]:
    if case.exact:
        return oracle.inner(case.exact(*arguments(case)), direction), 0.0
    return oracle.derivative(lambda step: float(case.fn(*moved(case, direction, step))))


def expect(what: str, got: float, want: float, error: float, rtol: float) -> None:
    if not (got == want or abs(got - want) <= rtol * abs(want) + 10 * error + 1e-9):
        raise AssertionError(f"{what}: got {got!r}, expected {want!r}")


def directions(case: Case, count: int) -> list[oracle.Direction]:
    rng = np.random.default_rng(1)
    return [oracle.random_direction(chosen(case), rng) for _ in range(count)]


def single_leaves(direction: oracle.Direction) -> list[oracle.Direction]:
    """Up to eight directions that move one leaf each, so that a large leaf hides no small one."""
    paths = list(direction)[:: -(-len(direction) // 8)] if len(direction) > 1 else []
    return [{p: step if p == path else 0 * step for p, step in direction.items()} for path in paths]


def check_layout(args: tuple[Any, ...], before: tuple[Any, ...], gradients: Any) -> None:
    for path, leaf in oracle.leaves(before):
        found = oracle.at(gradients, path)
        if np.shape(found) != np.shape(leaf):
            raise AssertionError(f"gradient shape {np.shape(found)}, expected {np.shape(leaf)}")
        if isinstance(leaf, np.ndarray) and np.asarray(found).dtype != leaf.dtype:
            raise AssertionError(f"gradient dtype {np.asarray(found).dtype}, expected {leaf.dtype}")
        if not np.array_equal(oracle.at(args, path), leaf, equal_nan=True):
            raise AssertionError("a differentiated argument was changed")


def check_gradient(case: Case, value_and_grad: Callable[..., Any]) -> None:
    first, second, away = directions(case, 3)
    points = [
        ("first call", case, [first, *single_leaves(second)]),
        ("second call", case, [second]),
    ]
    if not case.exact:
        nearby = replace(case, args=lambda rng: tuple(moved(case, away, 1e-3)))
        points.append(("nearby point", nearby, [first]))
    for label, point, probes in points:
        args = arguments(point)
        before = oracle.rebuild(chosen(point), lambda path, leaf: oracle.like(leaf, leaf))
        value, gradients = value_and_grad(*args)
        check_layout(tuple(args[position] for position in case.wrt), before, gradients)
        expect(f"value, {label}", float(value), float(case.fn(*arguments(point))), 0.0, case.rtol)
        for probe in probes:
            got = oracle.inner(gradients, probe)
            expect(f"gradient, {label}", got, *slope(point, probe), case.rtol)


def check_reverse(case: Case) -> None:
    check_gradient(case, ad.value_and_grad(case.fn, argnums=case.wrt))


def check_forward(case: Case) -> None:
    (direction,) = directions(case, 1)
    tangents: list[Any] = [None] * len(arguments(case))
    steps = oracle.rebuild(chosen(case), lambda path, leaf: direction[path])
    for position, step in zip(case.wrt, steps, strict=True):
        tangents[position] = step
    _, tangent = ad.jvp(case.fn, arguments(case), tuple(tangents))
    expect("tangent", float(tangent), *slope(case, direction), case.rtol)


def check_second(case: Case) -> None:
    u, v = directions(case, 2)
    gradient = ad.grad(case.fn, argnums=case.wrt)
    pairs = list(u.items())

    def along_u(*args: Any) -> Any:
        gradients = gradient(*args)
        total = 0.0
        for path, step in pairs:
            total = total + np.sum(np.real(np.conj(oracle.at(gradients, path)) * step))
        return total

    got = oracle.inner(ad.grad(along_u, argnums=case.wrt)(*arguments(case)), v)
    want, error = oracle.derivative(lambda step: float(along_u(*moved(case, v, step))))
    expect("second derivative", got, want, min(error, 1e-3 * (1 + abs(want))), 10 * case.rtol)


def check_reference(case: Case) -> None:
    first, again = float(case.fn(*arguments(case))), float(case.fn(*arguments(case)))
    expect("repeatability", again, first, 0.0, 1e-12)
    for direction in directions(case, 2):
        want, error = slope(case, direction)
        if not direction or math.isnan(want) or error > case.rtol * abs(want) + 1e-10:
            raise AssertionError(f"the reference cannot judge this case: {want!r} +- {error!r}")
        if abs(want) < 1e-6 and not case.exact:
            raise AssertionError("the gradient is zero, so a dropped gradient would pass")
