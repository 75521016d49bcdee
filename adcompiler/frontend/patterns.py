"""Lowering `match`, as a chain of `if`."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence

import gast

from adcompiler.errors import Unsupported
from adcompiler.frontend import operators
from adcompiler.frontend.expressions import Runner, assign, condition, evaluate, locate
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import (
    UNSET,
    Container,
    Value,
    is_constant,
    is_dict,
    is_numeric,
    is_sequence,
)
from adcompiler.ir.nodes import Operand

Bindings = list[tuple[str, Value]]
Parts = list[tuple[gast.pattern, Value]]
_MATCH_THEMSELVES = (bool, bytes, dict, float, frozenset, int, list, set, str, tuple)


def lower_match(ctx: Lowering, node: gast.Match, run: Runner) -> None:
    subject = evaluate(ctx, node.subject)

    def from_case(at: int) -> None:
        if at == len(node.cases):
            return
        case, bindings = node.cases[at], Bindings()

        def accepted() -> Operand:
            for name, value in bindings:
                assign(ctx, gast.Name(name, gast.Store(), None, None), value)
            return condition(ctx, case.guard) if case.guard else True

        locate(ctx, case.pattern)
        fits = functools.partial(_fits, ctx, case.pattern, subject, bindings)
        test = _all(ctx, [fits, accepted])
        ctx.branch(test, lambda: run(ctx, case.body), lambda: from_case(at + 1))

    from_case(0)


def _all(ctx: Lowering, steps: Sequence[Callable[[], Operand]]) -> Operand:
    if not steps:
        return True
    return ctx.truth(ctx.branch(steps[0](), lambda: _all(ctx, steps[1:]), lambda: False))


def _fits(ctx: Lowering, pattern: gast.pattern, value: Value, bindings: Bindings) -> Operand:
    """Whether the value fits. What the pattern would bind is added to `bindings`."""
    if isinstance(pattern, gast.MatchValue):
        return ctx.truth(operators.binary(ctx, operator.eq, value, evaluate(ctx, pattern.value)))
    if isinstance(pattern, gast.MatchSingleton):
        return operators.identical(ctx, value, pattern.value)
    if isinstance(pattern, gast.MatchAs | gast.MatchStar):
        bindings += [(pattern.name, value)] if pattern.name else []
        inner = getattr(pattern, "pattern", None)
        return _fits(ctx, inner, value, bindings) if inner else True
    if isinstance(pattern, gast.MatchOr):
        return _fits_one(ctx, pattern.patterns, value)
    if isinstance(pattern, gast.MatchSequence):
        parts = _items(ctx, pattern.patterns, value)
    elif isinstance(pattern, gast.MatchClass):
        parts = _attributes(ctx, pattern, value)
    else:
        raise Unsupported("a pattern for a mapping is not compiled")
    if parts is None:
        return False
    return _all(ctx, [functools.partial(_fits, ctx, *part, bindings) for part in parts])


def _fits_one(ctx: Lowering, patterns: list[gast.pattern], value: Value) -> Operand:
    if not patterns:
        return False
    fits = _fits(ctx, patterns[0], value, bindings := Bindings())
    if bindings:
        raise Unsupported("alternatives that bind names are not compiled")
    return ctx.truth(ctx.branch(fits, lambda: True, lambda: _fits_one(ctx, patterns[1:], value)))


def _items(ctx: Lowering, patterns: list[gast.pattern], value: Value) -> Parts | None:
    if not is_sequence(value):
        if is_numeric(value) or value is None or type(value) is str or is_dict(value):
            return None
        raise Unsupported(
            f"matching a {ctx.class_of(value).__name__} as a sequence is not compiled"
        )
    items = list(ctx.static_items(value))
    spare = len(items) - len(patterns)
    for at, pattern in enumerate(patterns):
        if isinstance(pattern, gast.MatchStar) and spare >= -1:
            items[at : at + spare + 1] = [Container(list, items[at : at + spare + 1])]
    return list(zip(patterns, items, strict=True)) if len(items) == len(patterns) else None


def _attributes(ctx: Lowering, pattern: gast.MatchClass, value: Value) -> Parts | None:
    cls = evaluate(ctx, pattern.cls)
    if not ctx.call(isinstance, value, cls):
        return None
    if cls in _MATCH_THEMSELVES and len(pattern.patterns) == 1 and not pattern.kwd_attrs:
        return [(pattern.patterns[0], value)]
    names = ctx.find_attribute(cls, "__match_args__") if pattern.patterns else ()
    if not is_constant(names) or not isinstance(names, tuple) or len(names) < len(pattern.patterns):
        raise Unsupported("the pattern has more parts than its class")
    names = (*names[: len(pattern.patterns)], *pattern.kwd_attrs)
    found = [ctx.find_attribute(value, name) for name in names]
    if any(part is UNSET for part in found):
        return None
    return list(zip((*pattern.patterns, *pattern.kwd_patterns), found, strict=True))
