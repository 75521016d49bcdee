"""Running a solver out of the levels' sight, so that nothing it leaves is a silent constant."""

from __future__ import annotations

import contextlib
import functools
import types
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from adcompiler import origins, table
from adcompiler.api.controls import stop_gradient
from adcompiler.api.coordinates import flat
from adcompiler.errors import DifferentiationError, Location
from adcompiler.modes.user_rules import UserRule
from adcompiler.runtime.levels import ReverseLevel, entered, state
from adcompiler.runtime.reach import is_active, reachable
from adcompiler.runtime.reports import current_location, refusal
from adcompiler.runtime.ties import tie
from adcompiler.trees import structure
from adcompiler.twin.dispatch import call

CONSTANT_ADVICE = "Pass it through adcompiler.stop_gradient if it is meant to be constant."
_KEPT_ADVICE = "Compute that again from the solver's result."


@contextlib.contextmanager
def aside(place: Location | None = None) -> Iterator[None]:
    """A block in which all values are constants. A refusal in it stands for the levels too."""
    try:
        with entered(None):
            yield
    except DifferentiationError as error:
        outer = refusal(error.reason, error.advice)
        outer.location = _below(error.location, place or outer.location)
        raise outer from None


def _below(inner: Location | None, place: Location | None) -> Location | None:
    if inner and place and next(inner.chain()) != next(place.chain()):
        return inner.called_from(place)
    return inner or place


class _Unseen:
    """A rule of ours, which has its own copy of every active value that it seems to reach."""

    functions: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()

    def __init__(self, function: Any) -> None:
        self.functions[self] = function

    def __call__(self, *args: Any) -> Any:
        return call(self.functions[self], *args)


def by_rule(target: Any, reverse: Any, forward: Any, *args: Any) -> Any:
    """`target(*args)` under these rules, whose pullback may run again unnoticed."""
    level = state.level
    assert level
    was_repeatable = isinstance(level, ReverseLevel) and level.repeatable
    result = UserRule(*map(_Unseen, (target, reverse, forward))).apply(level, args, {})
    if isinstance(level, ReverseLevel):
        level.repeatable = was_repeatable
    return result


def withheld(tree: Any, reason: str, advice: str = CONSTANT_ADVICE) -> Any:
    """A copy whose floats have no known derivative. It is refused only if that is needed."""
    return _held(tree, DifferentiationError(reason, current_location(), advice))


def failed(tree: Any, reason: str, advice: str, location: Location | None = None) -> Any:
    """The same for a result that should have had a derivative, and so is listed by `explain`."""
    error = DifferentiationError(reason, _below(location, current_location()), advice)
    if state.observer:
        state.observer.refusals.append(error)
    return _held(tree, error)


def _held(tree: Any, error: DifferentiationError) -> Any:
    leaves: list[Any] = []
    structure.tree_map(leaves.append, tree)
    if not (leaves and state.level):
        return tree
    anchor = np.float64(0.0)  # a rule runs only if it is given something active
    for level in state.level.chain:
        level.activate(anchor)
    unknown = iter(_unknown(stop_gradient(leaves), error, anchor))
    return structure.tree_map(lambda _: next(unknown), tree)


def _unknown(leaves: list[Any], error: DifferentiationError, anchor: Any) -> Any:
    level = state.level
    if level is None:
        return leaves
    again = functools.partial(_unknown, leaves, error)

    def forward(primals: Any, tangents: Any) -> Any:
        return again(*primals), [np.full(np.shape(leaf), np.nan) for leaf in leaves]

    # Forward mode cannot know yet what the result needs. It raises this if a NaN arrives there.
    if not isinstance(level, ReverseLevel):
        level.withheld = level.withheld or error
    return by_rule(again, lambda x: (again(x), functools.partial(_needed, error)), forward, anchor)


def _needed(error: DifferentiationError, cotangents: list[Any]) -> tuple[None]:
    if any(map(np.any, cotangents)):
        raise DifferentiationError(*error.args)
    if moving := [call(flat, g) for g in cotangents if is_active(g)]:  # they have to stay zero
        tie(call(_mixed, call(np.concatenate, moving)), 0.0, error.reason, error.advice)
    return (None,)


def _mixed(vector: Any) -> Any:
    return vector @ (2 + np.sin(np.arange(len(vector)) ** 2))


def withheld_along(x: Any, directions: Any, reason: str, advice: str) -> Any:
    """A vector whose derivative is unknown along these orthonormal rows, for one level.

    Reverse mode can tell whether the result depends on that. Forward mode cannot.
    """
    if not isinstance(state.level, ReverseLevel):
        return withheld(x, reason, advice)
    error = DifferentiationError(reason, current_location(), advice)
    pullback = functools.partial(_across, directions, error)
    return by_rule(np.copy, lambda x: (x.copy(), pullback), None, x)


def _across(directions: Any, error: DifferentiationError, g: Any) -> tuple[Any]:
    if is_active(g) or np.linalg.norm(directions @ g) > 1e-5 * np.linalg.norm(g):
        raise DifferentiationError(*error.args)
    return (g,)


class Watch:
    """The floats within reach of a solver's arguments, to tell which of them it left behind."""

    def __init__(self, name: str, *roots: Any) -> None:
        self.reason = f"the function that {name} calls keeps what it computes"
        self.roots = roots
        self._remember(list(reachable(roots)))

    def _remember(self, nodes: list[Any]) -> None:
        self.seen = {id(x): (x, _contents(x)) for x in nodes if structure.is_leaf(x)}

    def _is_view(self, leaf: Any) -> bool:
        return isinstance(leaf, np.ndarray) and (id(leaf.base) in self.seen or is_active(leaf))

    def withhold_changes(self) -> None:
        """A history or a warm start lacks its derivatives, and so is refused when they matter."""
        nodes = list(reachable(self.roots))
        leaves = [x for x in nodes if structure.is_leaf(x)]
        new = {id(x): x for x in leaves if id(x) not in self.seen and not self._is_view(x)}
        written = [x for x in leaves if id(x) in self.seen and self.seen[id(x)][1] != _contents(x)]
        if not (new or written):
            return
        for array in written:
            call(_overwrite, array, withheld(array, self.reason, _KEPT_ADVICE))
        places = [place for node in nodes for place in _places(node) if _holds(place[2], new)]
        held = withheld([part for _, _, part in places], self.reason, _KEPT_ADVICE)
        for (node, key, _), part in zip(places, held, strict=True):
            structure.refill(node, {key: part})
        nodes = list(reachable(self.roots))
        machinery = {id(x) for x in reachable(filter(_is_machinery, nodes))}
        if any(id(x) in new and id(x) not in machinery for x in nodes):
            raise refusal(self.reason, _KEPT_ADVICE)
        self._remember(nodes)


def _contents(leaf: Any) -> bytes | None:
    return leaf.tobytes() if isinstance(leaf, np.ndarray) else None


def _overwrite(array: Any, value: Any) -> None:
    array[...] = value


def _places(node: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Each holder, key and value that `structure.refill` could change."""
    if not isinstance(node, tuple | functools.partial | types.MethodType):
        yield from ((node, key, part) for key, part in structure.children(node).items())
    if isinstance(node, types.FunctionType):
        yield from ((node.__globals__, name, part) for name, part in named_globals(node).items())


def named_globals(function: types.FunctionType) -> dict[str, Any]:
    """The globals that a function of the user's mentions."""
    pending, names = [function.__code__], set[str]()
    while pending and not origins.is_stock(function.__code__.co_filename):
        names.update((code := pending.pop()).co_names)
        pending += (inner for inner in code.co_consts if isinstance(inner, types.CodeType))
    return {name: function.__globals__[name] for name in names if name in function.__globals__}


def _holds(value: Any, leaves: dict[int, Any]) -> bool:
    if isinstance(value, tuple):
        return any(_holds(part, leaves) for part in value)
    return id(value) in leaves


def _is_machinery(node: Any) -> bool:
    """Whether it is a logger, a figure or the like, from which no model reads numbers back."""
    is_data = type(node).__module__ in ("builtins", "functools", "numpy", "weakref")
    return not is_data and structure.is_opaque(type(node))


table.native(_Unseen.__call__, _unknown, _needed, _across, withheld)
