"""The `case` marker: registers a plain function as a case and returns it unchanged."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Case:
    fn: Callable[..., Any]
    args: Callable[[Any], tuple[Any, ...]]
    wrt: tuple[int, ...]
    exact: Callable[..., tuple[Any, ...]] | None
    may_refuse: bool
    smooth: bool
    rtol: float


CASES: list[Case] = []


def case(
    args: Callable[[Any], tuple[Any, ...]],
    wrt: tuple[int, ...] = (0,),
    *,
    exact: Callable[..., tuple[Any, ...]] | None = None,
    may_refuse: bool = False,
    smooth: bool = True,
    rtol: float = 1e-6,
) -> Callable[[Any], Any]:
    """Mark a real-valued function as a case.

    args:       builds the arguments from a `numpy.random.Generator`.
    wrt:        positions to differentiate.
    exact:      the gradients in closed form, one per `wrt`, where finite differences cannot judge.
    may_refuse: a `DifferentiationError` is acceptable; a wrong number never is.
    smooth:     False skips the second-order check.
    """

    def register(fn: Any) -> Any:
        CASES.append(Case(fn, args, wrt, exact, may_refuse, smooth, rtol))
        return fn

    return register
