"""Functions that are made in the region."""

import types
from dataclasses import dataclass

from adcompiler.frontend import calls, inlining
from adcompiler.frontend.kind import Kind
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import Args, Bound, Builtin, Closure, Keywords, Value, evaluate_now
from adcompiler.python import protocols


@dataclass
class Function(Kind):
    ctx: Lowering
    value: Closure | Bound | Builtin
    cls = types.FunctionType

    def call(self, args: Args, kwargs: Keywords) -> Value:
        ctx, function = self.ctx, self.value
        if isinstance(function, Bound):
            args = evaluate_now(protocols.partial_arguments, function.args, args)
            return ctx.call(function.function, *args, **function.kwargs | kwargs)
        if isinstance(function, Builtin):
            return calls.checked(function.run, *map(ctx.sure, args), **kwargs)
        return inlining.inline(ctx, function, function.node, args, kwargs)
