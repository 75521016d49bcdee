"""A whole call with any tree as its result, as one region, and the functions made from it."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.backend import jit as numba_backend
from adcompiler.backend.emit import Style, emit
from adcompiler.backend.module import Module
from adcompiler.backend.spelling import tuple_of
from adcompiler.driver.lock import COMPILING
from adcompiler.driver.standalone import title_of
from adcompiler.errors import Unsupported, contained
from adcompiler.frontend import gradient_call
from adcompiler.frontend.inputs import Inputs
from adcompiler.ir import analysis
from adcompiler.ir.builder import Builder
from adcompiler.ir.nodes import Block, Function, Operand, Var, operations, type_of
from adcompiler.optimise import pipeline
from adcompiler.optimise.batches import items_innermost
from adcompiler.optimise.unboxing import has_only_doubles
from adcompiler.transform.adjoint import tidy
from adcompiler.transform.ranks import settle_ranks


class AsAux:
    """A function with its result as auxiliary output, which may be any tree."""

    differentiates = True

    def __init__(self, function: Any) -> None:
        self.function = function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return 0.0, self.function(*args, **kwargs)


def _any_call(*args: Any, **kwargs: Any) -> None:
    """Lends its parameters to a callable that has none to show."""


class Whole:
    """The guard reaches its inputs from `f`, which is an `AsAux`, and `args` and `kwargs`."""

    def __init__(self, f: AsAux) -> None:
        named: Any = gradient_call.innermost(f)
        self.name = title_of(named).rstrip("_") or "f"
        self.inputs = Inputs(Block())
        self.body = self.inputs.block
        named = named if isinstance(named, types.FunctionType) else _any_call
        self.call = gradient_call.GradientCall(f, named, self.inputs)

    def lower(self, args: Any, kwargs: Any, by_value: Sequence[int]) -> None:
        """The body then yields each number and array of the result."""
        gradient_call.lower_whole(self.call, tuple(args), kwargs, tuple(by_value), True)
        self.result: Any = self.call.aux
        self.body.yields = numbers_in(self.result)
        settle_ranks(Builder(self.body), 0)
        tidy(self.body)
        for value in self.body.yields:
            if isinstance(value, Var) and value not in self.body.params:
                value.name = value.name or "result"

    def takes_kernels(self, jit: bool) -> bool:
        if takes := jit or self.inputs.wants_kernels:
            self.inputs.rely_on_sizes()
        return takes

    def require_plain(self) -> None:
        """That it can run again unnoticed, and that its types say all about its results."""
        statements = self.body.statements
        if analysis.has_side_effects(statements):
            raise Unsupported("it has side effects")
        kinds = [type_of(x) for x in (*self.call.leaves, *self.body.yields)]
        if any(op.on_device for op in operations(statements)) or any(t.device for t in kinds):
            raise Unsupported("it runs on the device")
        if not all(t.is_numeric and not t.unset and t.narrowest is None for t in kinds):
            raise Unsupported("its arguments or results are not all plain numbers and arrays")

    def spelled(self, tree: Any, leaf: Callable[[Operand], str]) -> str:
        """An expression for a part of the result, given one for each leaf."""
        if isinstance(tree, dict):
            pairs = (f"{self.inputs.constant(k)}: {self.spelled(v, leaf)}" for k, v in tree.items())
            return "{" + ", ".join(pairs) + "}"
        if isinstance(tree, list | tuple):
            items = [self.spelled(item, leaf) for item in tree]
            return tuple_of(items) if isinstance(tree, tuple) else f"[{', '.join(items)}]"
        return leaf(tree)

    def spelled_result(self) -> str:
        """The result, from a tuple `o` that starts with what the body yields."""
        places = iter(range(len(numbers_in(self.result))))
        return self.spelled(
            self.result, lambda x: f"o[{next(places)}]" if numbers_in(x) else repr(x)
        )

    def builder(self, text: str) -> Callable[[Sequence[Any]], Any]:
        made: Callable[[Sequence[Any]], Any] = eval(f"lambda o: {text}", {**self.inputs.constants})
        return made


def numbers_in(tree: Any) -> list[Operand]:
    if isinstance(tree, dict | list | tuple):
        parts = tree.values() if isinstance(tree, dict) else tree
        return [leaf for part in parts for leaf in numbers_in(part)]
    return [] if tree is None or isinstance(tree, str) else [tree]


class Program:
    """A pure function of the IR, loaded. Its first `shown` results share memory with nothing."""

    def __init__(
        self,
        function: Function,
        jit: bool = False,
        shown: int | None = None,
        is_batched: bool = False,
    ) -> None:
        self.function, self.jit, self.is_batched = function, jit, is_batched
        self.shown = len(function.body.yields) if shown is None else shown
        self.module = Module(function.name)

    def emit(self) -> tuple[str, str | None]:
        """Write the fast pass. Gives its name, and that of the way into its kernel, if any."""
        module, body = self.module, self.function.body
        faster = pipeline.for_values(has_only_doubles(body.statements), False, self.shown)
        faster += (items_innermost,) if self.is_batched else ()
        name = self._emitted(module, Style(False, tuple(range(self.shown)), 0, rewrites=faster))
        if not self.jit:
            return name, None
        arguments = [module.claim(var.name or var.hint or "x") for var in body.params]
        targets, failed = [module.claim("y") for _ in body.yields], ["return None"]
        lines, _ = numba_backend.kernel(module, Function(name, body), arguments, targets, failed)
        if lines == failed:
            return name, None
        head = f"def {(entry := module.claim(f'compiled_{name}'))}({', '.join(arguments)}):"
        module.functions.append("\n    ".join([head, *lines, f"return {tuple_of(targets)}"]))
        return name, entry

    def _emitted(self, module: Module, style: Style) -> str:
        name = module.claim(self.function.name)
        module.functions.append(emit(replace(self.function, name=name), module, style).text)
        return name

    @functools.cached_property
    def _loaded(self) -> list[Any]:
        with COMPILING, contained():
            names, namespace = self.emit(), self.module.load()
            return [name and namespace[name] for name in names]

    def fast(self, *inputs: Any) -> Any:
        plain, kernel = self._loaded
        return (kernel and kernel(*inputs)) or plain(*inputs)

    def fastest(self, *examples: Any) -> Callable[..., Any]:
        """For a caller that tests the results itself, and gives `fast` a call that fails."""
        plain, kernel = self._loaded
        is_compiled = kernel and support.quietly(kernel, examples)
        return (is_compiled and numba_backend.bare(kernel)) or (self.fast if kernel else plain)

    @functools.cached_property
    def careful(self) -> Any:
        """Zero wins in it, and an outer derivative can compile its text."""
        with COMPILING, contained():
            module = Module(self.function.name, is_read_again=True)
            name = self._emitted(module, Style(True, tuple(range(self.shown)), 0))
            return module.load()[name]

    def attempt(self, inputs: Sequence[Any]) -> Any:
        """The results of the fast pass, or None if it met an infinity or a NaN."""
        plain, kernel = self._loaded
        try:
            if kernel and (results := support.quietly(kernel, inputs)):  # which tests its own
                return results
            results = support.quietly(plain, inputs)
        except (ArithmeticError, ValueError):
            return None
        return results if support.finite(*results) else None

    def run(self, inputs: Sequence[Any], values: int, given: Sequence[Any] = ()) -> Any:
        """The results. It warns unless they are finite, if the first `values` and `given` are."""
        results = self.attempt(inputs)
        if results is None:
            support.ORIGIN.set(None)
            with np.errstate(all="ignore"):
                results = self.careful(*inputs)
            support.warn_unless_finite([*results[:values], *given], *results[values:])
        return results
