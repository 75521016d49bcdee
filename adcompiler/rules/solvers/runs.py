"""One call of a solver: SciPy gives the value, and a rule adds the derivatives."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from adcompiler.api.controls import stop_gradient
from adcompiler.api.implicit import NO_SIMPLE_ROOT, ROOT_ADVICE
from adcompiler.api.linearisation import NoRootError
from adcompiler.api.side_outputs import Watch, aside, failed, withheld
from adcompiler.rules.shared.scipy_private import as_written, present
from adcompiler.runtime.reach import reaches_active
from adcompiler.table import native, refuse, restate
from adcompiler.twin.dispatch import run_twin

IMPLICIT_ADVICE = "Wrap the call in adcompiler.implicit, with the equation that it solves."
_signature = functools.cache(inspect.signature)


class Run:
    """`run[name]` is an argument, given or by default."""

    def __init__(self, solver: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.solver, self.name = solver, solver.__name__
        self.args, self.kwargs = args, kwargs
        try:
            self.given = _signature(solver).bind(*args, **kwargs).arguments
        except TypeError:
            solver(*args, **kwargs)  # for SciPy's own message
            raise
        self.watch: Watch | None = None
        self.converged = True
        self.may_follow_steps = False
        self.result: Any = None  # of the call as it was given

    def __getitem__(self, name: str) -> Any:
        if name in self.given:
            return self.given[name]
        parameter = _signature(self.solver).parameters[name]
        return {} if parameter.kind is parameter.VAR_KEYWORD else parameter.default

    def get(self, name: str) -> Any:
        """An argument that only some of the solvers, or some releases, have."""
        return self[name] if name in _signature(self.solver).parameters else None

    @property
    def function(self) -> Any:
        """The first argument, whatever its name."""
        return next(iter(self.given.values()))

    @property
    def extras(self) -> tuple[Any, ...]:
        """The arguments for the function, where a single one need not be in a tuple."""
        args = self.get("args")
        return args if isinstance(args, tuple) else (args,) if "args" in self.given else ()

    def solve(self, watched: bool = True, **changes: Any) -> Any:
        """SciPy's result, as a constant. `changes` must not alter what the solver does."""
        bound = inspect.BoundArguments(_signature(self.solver), self.given | changes)
        self.watch = Watch(self.name, self.args, self.kwargs) if watched else None
        with aside():
            result = self.solver(*bound.args, **bound.kwargs)
        if self.watch:
            self.watch.withhold_changes()
        result = stop_gradient(result) if reaches_active(result) else result
        self.result = None if changes else result
        return result

    def as_it_ran(self) -> Any:
        """The result, with the derivatives of the solver's steps."""
        return run_twin(as_written(self.solver), self.args, self.kwargs)

    def without_a_solution(self) -> Any:
        """The result. A caller that sees the failure and drops it still has a derivative."""
        fault = f"{self.name} {NO_SIMPLE_ROOT}", ROOT_ADVICE
        if not self.converged:
            fault = f"{self.name} stopped short of a solution", "Let it converge."
        return failed(self.solve() if self.result is None else self.result, *fault)

    def ended(self, converged: Any, in_python: bool) -> None:
        """One that is written in Python, and stopped short, is differentiated as it ran."""
        self.converged, self.may_follow_steps = bool(converged), in_python and not converged

    def require_convergence(self, is_solution: Any) -> None:
        if not is_solution:
            raise NoRootError

    @property
    def reach(self) -> float:
        """How far from a solution the result may lie, relative to its size.

        Solvers often report failure at a solution, when rounding keeps them from their tolerance.
        """
        return 0.1 if self.converged else 1e-8 if self.may_follow_steps else 1e-5

    def side_outputs(self, tree: Any) -> Any:
        return withheld(tree, f"no derivative is known for this side output of {self.name}")

    def answer(self, result: Any, known: dict[Any, Any]) -> Any:
        """The result, with these parts by index or name. All its other floats are withheld."""
        if isinstance(result, tuple):
            rest = self.side_outputs([None if at in known else x for at, x in enumerate(result)])
            return tuple(known.get(at, part) for at, part in enumerate(rest))
        if 0 in known:
            return known[0]
        parts = result if isinstance(result, dict) else vars(result)
        parts.update(self.side_outputs({k: x for k, x in parts.items() if k not in known}))
        parts.update(known)
        return result


Rule = Callable[[Run], Any]


def solves(owner: Any, *names: str) -> Callable[[Rule], Rule]:
    """Give a rule to those that exist. It runs as plain Python, and computes by `dispatch.call`."""

    def register(rule: Rule) -> Rule:
        for solver in present(owner, *names):
            restate(solver)(_restatement(solver, rule))
        return rule

    return register


def unsolved(module: Any, *names: str) -> None:
    """Left alone, these would be refused from deep inside, or be differentiated by their steps."""
    refuse(*present(module, *names), reason="wrap it in adcompiler.implicit, with its equation")


def _restatement(solver: Any, rule: Rule) -> Callable[..., Any]:
    def solved(*args: Any, **kwargs: Any) -> Any:
        return _applied(solver, rule, args, kwargs)

    return solved


def _applied(solver: Any, rule: Rule, args: Any, kwargs: Any) -> Any:
    run = Run(solver, args, kwargs)
    try:
        result = rule(run)
    except NoRootError:
        return run.as_it_ran() if run.may_follow_steps else run.without_a_solution()
    if run.watch:
        run.watch.withhold_changes()
    return result


native(_applied)
