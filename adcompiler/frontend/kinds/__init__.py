"""One class for each kind of value. To add a kind, write its class and name it here."""

import types

from adcompiler.frontend.kind import Kind
from adcompiler.frontend.kinds import (
    classes,
    constants,
    dicts,
    functions,
    instances,
    iterators,
    lists,
    numbers,
    tuples,
    variables,
)
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import (
    DICTS,
    Bound,
    Builtin,
    Closure,
    Container,
    External,
    Maybe,
    OneShot,
    Super,
    Value,
    Walk,
    is_numeric,
)
from adcompiler.ir.nodes import Var
from adcompiler.ir.types import Form


def kind_of(ctx: Lowering, value: Value) -> Kind:
    match value:
        case Container() | External():
            if value.cls in DICTS:
                return dicts.Dict(ctx, value)
            return (lists.List if value.cls in (list, tuple) else instances.Instance)(ctx, value)
        case Builtin() | Bound() | Closure():
            return functions.Function(ctx, value)
        case types.ModuleType():
            return constants.Module(ctx, value)
        case _ if is_numeric(value):
            return numbers.NumberOrArray(ctx, value)
        case tuple():
            return tuples.Tuple(ctx, value)
        case Var():
            return (tuples.Tuple if value.type.form is Form.SHAPE else variables.Opaque)(ctx, value)
        case type():
            return classes.Class(ctx, value)
        case Super():
            return classes.Superclass(ctx, value)
        case OneShot():
            return iterators.OneShotIterator(ctx, value)
        case Walk():
            return iterators.RangeOrView(ctx, value)
        case Maybe():
            return variables.Optional(ctx, value)
    return constants.Constant(ctx, value)
