"""Writing an IR function as a kernel: its loops, branches and tapes, and its calls to NumPy."""

import ast
import inspect
from typing import Any

import numpy as np

from adcompiler import table
from adcompiler.backend import fusible
from adcompiler.backend.buffers import plan_buffers
from adcompiler.backend.jit import arrays, scalars
from adcompiler.backend.jit.code import Buffer, Code, Declined, Scope, Value, indented, packed
from adcompiler.backend.jit.operands import Items, Operands
from adcompiler.backend.jit.operations import TRANSLATIONS, Call
from adcompiler.backend.jit.scalars import BOOL, FLOAT32, FLOAT64, INT64
from adcompiler.backend.module import Module
from adcompiler.backend.spelling import Speller, parsed
from adcompiler.errors import Location
from adcompiler.ir import analysis
from adcompiler.ir import primitives as p
from adcompiler.ir.lengths import Length, size_of, value_of
from adcompiler.ir.nodes import (
    Block,
    Function,
    If,
    Loop,
    Op,
    Operand,
    Var,
    definitions,
    operands_of,
    operations,
    type_of,
    variables,
)
from adcompiler.ir.types import Dim, Form

WORTH_A_CALL = 4096  # elements, beside which the cost of a call to NumPy is small
_VECTORISED: dict[Any, tuple[Any, ...]] = {
    FLOAT64: (np.tanh,),
    FLOAT32: (np.tanh, np.exp, np.log, np.sin, np.cos),
}


def is_worth_a_call(op: Op) -> bool:
    values = (*variables(op.args), *op.results)
    return any((size_of(var.type.dims) or 0) >= WORTH_A_CALL for var in values)


class Resized(Exception):
    """On the call that is being compiled, an array changes its shape on the way round a loop."""


class Writer:
    def __init__(self, function: Function, module: Module, resizes: bool) -> None:
        """The function is used up. Unless it `resizes`, an array keeps its shape round a loop."""
        self.resizes = resizes
        self.body = function.body
        for op in operations(self.body.statements):
            if op.fn is p.throw:
                op.args = op.args[:1]  # NumPy's run will make the message
        analysis.prune(self.body.statements, self.body.yields)
        self.plan = plan_buffers(function, range(len(self.body.yields)))
        self.memory = _memories(self.body, self.plan.in_place)
        self.code = Code(module)
        self.of = Operands(self.code)
        self.known = self.of.known
        self.pushed: dict[Var, list[Any]] = {}
        self.lengths: dict[Length, str] = {}
        self.in_numpy: dict[Op, str] = {}  # with the reasons
        self.location: Location | None = None

    def function(self, name: str) -> str:
        code, body = self.code, self.body
        for var in (*body.params, *definitions(body.statements)):
            self.location = var.op.location if var.op else None
            _admit(var, is_input=var in body.params)
        params = [code.name(var.name or var.hint or "t") for var in body.params]
        for var, param in zip(body.params, params, strict=True):
            self.known[var] = self.existing(var, param)
            if var.type.is_int:
                code.add(*scalars.within_range(f"{code.type_name(FLOAT64)}({param})"))
                code.bits[param] = scalars.EXACT_BITS
        self.statements(body)
        self.location = None
        results = [code.whole(self.of.value(x)) for x in body.yields]
        code.close()
        code.add(f"return {packed(results)}")
        code.scopes[0].head = f"def {name}({', '.join(params)}):"
        return "\n".join(code.scopes[0].lines())

    def existing(self, var: Var, name: str, shape: Any = None) -> Any:
        """What stands for a variable that `name` holds. Lengths that are None are measured."""
        code, kind = self.code, var.type
        if kind.item:
            return Items(name)
        if not kind.rank:
            return Value(kind.dtype, (), name)
        lengths = []
        for axis, (n, dim) in enumerate(zip(shape or [None] * kind.rank, kind.dims, strict=True)):
            if n is None:
                n = code.measure(name, axis)
            lengths.append(self.recognised(n, dim))
        return Value(kind.dtype, tuple(lengths), Buffer(name, self.memory[var]))

    def recognised(self, n: str, dim: Dim) -> str:
        """Take over what the types know of a length, so that more loops can be fused."""
        code = self.code
        code.examples.setdefault(n, value_of(dim))
        if isinstance(dim, Length) and code.depth(n) == 0:
            n = code.equate(n, self.lengths.setdefault(dim, n))
        return code.equate(n, "1") if dim == 1 else n

    def lasting(self, lengths: tuple[str, ...], depth: int) -> list[str | None]:
        """Those of the lengths that are known no deeper than this scope."""
        code = self.code
        return [n if code.depth(n) <= depth else None for n in code.lengths(lengths)]

    def statements(self, block: Block) -> None:
        for statement in block.statements:
            self.location = statement.location or self.location
            if isinstance(statement, If):
                self.branch(statement)
            elif isinstance(statement, Loop):
                self.loop(statement)
            else:
                self.operation(statement)

    def operation(self, op: Op) -> None:
        code = self.code
        if op.fn is p.new_tape:
            self.known[op.results[0]] = code.define("saved", "[]")
        elif op.fn is p.push:
            self.push(op.subject, op.args[1:])
        elif op.fn is p.pop:
            self.pop(op)
        elif op.fn is p.throw:
            code.add("raise ValueError()")
        else:
            try:
                self.known[op.results[0]] = self.translated(op)
            except Declined as reason:
                self.call_numpy(op, str(reason))

    def translated(self, op: Op) -> Any:
        method = TRANSLATIONS.get(op.fn)
        if fusible.is_elementwise(op.fn):
            method = Call.in_place if op in self.plan.in_place else Call.elementwise
        if method is None or op.packing or not op.results:
            raise Declined("it has no translation to loops")
        result = op.results[0]
        if op.fn in _VECTORISED.get(result.type.dtype, ()) and is_worth_a_call(op):
            raise Declined("NumPy computes it with vector instructions")
        call = Call(self.of, op, self.memory[result])
        try:
            inspect.signature(method).bind(call, *op.args, **op.kwargs)
        except TypeError:
            raise Declined("it has options that are not translated") from None
        found = method(call, *op.args, **op.kwargs)
        if not isinstance(found, Value):
            return found
        if len(found.shape) != result.type.rank:
            raise Declined("the rank of its result is in doubt")
        for n, dim in zip(found.shape, result.type.dims, strict=True):
            self.recognised(n, dim)
        found = arrays.conformed(self.code, found, result.type.dtype)
        sources = [getattr(self.known[var], "source", None) for var in variables(operands_of(op))]
        is_view = isinstance(found.source, str) or found.source in sources
        may_share = op in self.plan.in_place or op.shares
        if found.shape and ((is_view and not may_share) or result in self.plan.copied_views):
            found, is_view = self.code.copy(found, call.wish), False
        if isinstance(found.source, Buffer) and not is_view:
            self.code.adopt(found.source, self.memory[result])
        return found

    def call_numpy(self, op: Op, reason: str) -> None:
        """Leave compiled code for the time of one operation."""
        code, inputs = self.code, list(dict.fromkeys(variables(operands_of(op))))
        if not op.results or not all(var.type.is_numeric for var in op.results):
            raise Declined(f"{table.name_of(op.fn)} cannot be compiled, as {reason}")
        self.in_numpy[op] = reason
        arguments = [self.argument(var) for var in inputs]
        code.close()
        helper = code.helper(
            op,
            f"numpy_{op.fn.__name__.strip('<>')}",
            lambda name: _in_numpy(code, name, op, inputs),
        )
        names = [code.name(var.name or var.hint or "t") for var in op.results]
        code.add(f"{packed(names)} = {helper}({', '.join(arguments)})")
        for var, name in zip(op.results, names, strict=True):
            self.known[var] = self.existing(var, name)

    def argument(self, var: Var) -> str:
        found = self.known[var]
        if isinstance(found, Value):
            return self.code.whole(self.of.value(var))
        return found.name if isinstance(found, Items) else packed(self.code.lengths(found))

    def push(self, tape: Var, values: tuple[Operand, ...]) -> None:
        """Lengths that are the same for the whole call are remembered here, and not saved."""
        fields, self.pushed[tape] = [], []
        for var in values:
            found = self.known[var] if isinstance(var, Var) else self.of.value(var)
            if isinstance(found, str):
                raise Declined("it saves a tape on a tape")
            shape = found if isinstance(found, tuple) else getattr(found, "shape", ())
            self.pushed[tape].append(lengths := self.lasting(shape, 0))
            if isinstance(found, tuple):
                fields += [n for n, lasts in zip(found, lengths, strict=True) if not lasts]
            else:
                fields.append(self.of.stored(var, type_of(var)))
        self.code.add(f"{self.known[tape]}.append({packed(fields or ['0'])})")

    def pop(self, op: Op) -> None:
        code, fields, found = self.code, [], []
        for var, lengths in zip(op.results, self.pushed[op.subject], strict=True):
            wish = var.name or var.hint or "t"
            if var.type.form is Form.SHAPE:
                self.known[var] = shape = tuple(n or code.name(wish) for n in lengths)
                fields += [n for n, lasts in zip(shape, lengths, strict=True) if not lasts]
            else:
                fields.append(code.name(wish))
                found.append((var, fields[-1], lengths))
        code.add(f"{packed(fields) + ' = ' if fields else ''}{self.known[op.subject]}.pop()")
        for var, name, lengths in found:
            self.known[var] = self.existing(var, name, lengths)

    def assign(self, names: list[str], targets: list[Var], values: list[Operand]) -> None:
        texts = [self.of.stored(x, var.type) for x, var in zip(values, targets, strict=True)]
        self.code.close()
        moves = {name: text for name, text in zip(names, texts, strict=True) if name != text}
        if moves.keys().isdisjoint(moves.values()):
            self.code.add(*(f"{name} = {text}" for name, text in moves.items()))
        else:
            self.code.add(f"{', '.join(moves)} = {', '.join(moves.values())}")

    def shape_of(self, x: Operand) -> tuple[str, ...]:
        return getattr(self.known[x], "shape", ()) if isinstance(x, Var) else ()

    def test(self, x: Operand) -> str:
        value = self.of.value(x)
        if value.shape:
            raise Declined("it tests the truth of an array")
        return self.code.whole(arrays.conformed(self.code, value, BOOL))

    def branch(self, statement: If) -> None:
        code, results = self.code, statement.results
        test, depth = self.test(statement.test), len(code.scopes) - 1
        names = [code.name(var.name or var.hint or "t") for var in results]
        arms, shapes = [], []
        for head, arm in zip((f"if {test}:", "else:"), statement.arms, strict=True):
            with code.inside(Scope(head, conditional=True)) as scope:
                self.statements(arm)
                if not any(isinstance(s, Op) and s.fn is p.throw for s in arm.statements):
                    self.assign(names, results, arm.yields)
                    shapes.append([self.lasting(self.shape_of(x), depth) for x in arm.yields])
            arms.append(scope)
        code.scopes[-1].parts += arms if arms[1].parts else arms[:1]
        for at, (var, name) in enumerate(zip(results, names, strict=True)):
            axes = zip(*(shape[at] for shape in shapes), strict=True)
            self.known[var] = self.existing(
                var, name, [n[0] if len({*n}) == 1 else None for n in axes]
            )

    def loop(self, loop: Loop) -> None:
        code, body = self.code, loop.body
        bounds = [self.of.integer(bound) for bound in loop.bounds]
        span = _span(code, bounds, loop.reverse) if loop.index else ""
        names = [code.name(var.name or var.hint or "t") for var in body.params]
        self.assign(names, body.params, loop.inits)
        shapes = [() if self.resizes else self.shape_of(init) for init in loop.inits]
        going = names[body.params.index(loop.going)] if loop.going else None
        with code.inside(Scope(f"while {going}:", conditional=False)) as scope:
            code.depths |= dict.fromkeys(names, len(code.scopes) - 1)
            if loop.index:
                index = code.name(loop.index.name or "i")
                code.bits[index] = max(scalars.bits_of(code, bound) for bound in bounds[:2])
                self.known[loop.index] = Value(INT64, (), index)
                if bounds[0].isdigit() and bounds[2].isdigit():
                    code.stops[index] = bounds[1]
                scope.head = f"for {index} in {span}:"
                if going:
                    code.add(f"if not {going}:", *indented(["break"]))
            for var, name, shape in zip(body.params, names, shapes, strict=True):
                self.known[var] = self.existing(var, name, shape)
            self.statements(body)
            self.assign(names, body.params, body.yields)
            for shape, value in zip(shapes, body.yields, strict=True):
                for pair in zip(shape, self.shape_of(value), strict=False):
                    if code.seem_to_differ(*pair):
                        raise Resized
                    code.equate(*pair)
        code.scopes[-1].parts.append(scope)
        for var, param, name, shape in zip(loop.results, body.params, names, shapes, strict=True):
            if (var.type.dtype, var.type.rank) != (param.type.dtype, param.type.rank):
                raise Declined("a variable holds values of different kinds")
            # What is known of an int's name inside the loop is not true of it afterwards.
            name = code.define(name, name) if var.type.is_int else name
            self.known[var] = self.existing(var, name, shape)


def _span(code: Code, bounds: list[str], reverse: bool) -> str:
    start, stop, step = bounds
    if not reverse:
        needed = bounds if step != "1" else [stop] if start == "0" else [start, stop]
        return f"range({', '.join(needed)})"
    if step == "1":
        return f"range({stop} - 1, {int(start) - 1 if start.isdigit() else f'{start} - 1'}, -1)"
    last = code.define("last", f"{start} + (len(range({start}, {stop}, {step})) - 1) * {step}")
    return f"range({last}, {start} - {step}, -{step})"


def _admit(var: Var, is_input: bool) -> None:
    kind = var.type.item or var.type
    if var.type.unset and not (var.type.is_scalar and kind.dtype in (FLOAT64, INT64)):
        raise Declined(f"{var.name or 'a variable'} is not assigned on every path")
    if kind.rank is None:
        raise Declined("the rank of an array is known only at run time")
    if is_input and not (var.type.is_scalar or (var.type.form is Form.ARRAY and kind.rank)):
        raise Declined(f"it takes a value of type {var.type}")
    if kind.is_numeric:
        scalars.supported(kind.dtype)


def _memories(body: Block, in_place: set[Op]) -> dict[Var, object]:
    """A token for each variable, which is the same for those that may overlap."""

    def sources(op: Op) -> Operand:
        listed = any(var.type.item for var in (*op.results, *variables(op.args)))
        return op.args if listed else op.args[:1] if op in in_place else op.shares

    neighbours = analysis.overlaps(body.statements, sources)
    tokens: dict[Var, object] = {}
    for var in (*body.params, *definitions(body.statements)):
        if var not in tokens:
            tokens |= dict.fromkeys(analysis.reachable(neighbours, [var]), object())
    return tokens


def _in_numpy(code: Code, name: str, op: Op, inputs: list[Var]) -> str:
    """A function that compiled code can call, and that runs one operation in the interpreter."""
    params = {var: code.name(var.name or var.hint or "x") for var in inputs}

    def restored(var: Var) -> ast.expr:
        kind, text = var.type, params[var]
        if kind.is_numeric and not kind.rank and kind.form is not Form.PYTHON:
            text = f"{code.type_name(kind.dtype)}({text})"  # Numba hands over a Python number
            text = f"{code.np}.array({text})" if kind.form is Form.ARRAY else text
        return parsed(text)

    call = ast.unparse(Speller(code.module, restored, False).expression(op))
    types = (f"({code.type_name(var.type.dtype)}, {var.type.rank})" for var in op.results)
    return (
        f"def {name}({', '.join(params.values())}):\n"
        f"    return {call if op.packing else packed([call])}\n\n\n"
        f"{name}.gives = [{', '.join(types)}]"
    )
