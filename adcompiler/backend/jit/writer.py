"""Writing an IR function as a kernel: its loops, branches and tapes, and its calls to NumPy."""

import ast
import inspect
from typing import Any

import numpy as np

from adcompiler import table
from adcompiler.backend.buffers import plan_buffers
from adcompiler.backend.jit import (  # noqa: F401  (some are there to fill the table)
    arithmetic,
    arrays,
    layouts,
    products,
    reductions,
    scalars,
    subscripts,
    words,
)
from adcompiler.backend.jit.call import TRANSLATIONS, Call
from adcompiler.backend.jit.code import (
    Buffer,
    Code,
    Declined,
    Scope,
    Shape,
    Value,
    indented,
    packed,
)
from adcompiler.backend.jit.operands import Field, Items, Operands, Tape
from adcompiler.backend.jit.scalars import BOOL, FLOAT64, INT64
from adcompiler.backend.module import Module
from adcompiler.backend.spelling import Speller, parsed
from adcompiler.errors import Location
from adcompiler.ir import analysis
from adcompiler.ir import primitives as p
from adcompiler.ir.lengths import Length, is_large, value_of
from adcompiler.ir.nodes import (
    Block,
    Function,
    If,
    Loop,
    Op,
    Operand,
    Var,
    definition,
    definitions,
    operands_of,
    operations,
    type_of,
    variables,
)
from adcompiler.ir.types import Dim, Form

SMALL = 1024  # elements, up to which copying an array costs less than allocating one


def is_by_columns(param: Var) -> bool:
    """Whether a large input lies so on this call. The kernel then takes its transpose, uncopied."""
    dims = param.type.dims if param.type.is_array else ()
    strides = [getattr(n, "stride", 0) for n in dims] if is_large(dims) else []
    return len(strides) > 1 and strides == sorted(set(strides)) and strides[0] > 0


class Resized(Exception):
    """On the call that is being compiled, an array changes its shape on the way round a loop."""


class Writer:
    def __init__(self, function: Function, module: Module, resizes: bool) -> None:
        """The function is used up. Unless it `resizes`, an array keeps its shape round a loop."""
        self.resizes = resizes
        self.body = function.body
        self.plan = plan_buffers(function, range(len(self.body.yields)))
        self.memory = _memories(self.body, self.plan.in_place)
        self.code = Code(module)
        self.of = Operands(self.code)
        self.known = self.of.known
        self.lengths: dict[Length, str] = {}
        self.in_numpy: dict[Op, str] = {}  # with the reasons
        self.location: Location | None = None

    def function(self, name: str) -> None:
        code, body = self.code, self.body
        for var in (*body.params, *definitions(body.statements)):
            self.location = var.op.location if var.op else None
            _admit(var, is_input=var in body.params)
            if var.type.unset and var.type.is_array and not self.resizes:
                raise Resized  # from the empty array that stands for it at first
        params = [code.name(var.name or var.hint or "t") for var in body.params]
        for var, param in zip(body.params, params, strict=True):
            self.known[var] = self.existing(var, param, turned=is_by_columns(var))
            if var.type.is_int:
                code.add(scalars.within_range(code, f"{code.type_name(FLOAT64)}({param})"))
                code.bits[param] = scalars.EXACT_BITS
                code.examples[param] = value_of(var.type.length)
        self.statements(body)
        self.location = None
        results = [code.whole(self.of.value(x)) for x in body.yields]
        if code.wide:
            code.add(code.call(words.require_narrow, code.wide))
        if code.pool:
            code.add(code.call(words.release, code.pool))
        code.add(f"return {packed(results)}")
        code.scopes[0].head = f"def {name}({', '.join(params)}):"

    def existing(self, var: Var, name: str, shape: Any = None, turned: bool = False) -> Any:
        """What stands for a variable that `name` holds. Lengths that are None are measured."""
        code, kind = self.code, var.type
        if kind.item:
            code.containers.add(name)
            return Items(name)
        if not kind.rank:
            return Value(kind.dtype, (), name)
        lengths = []
        dims = list(kind.dims)[:: -1 if turned else 1]
        for axis, (n, dim) in enumerate(zip(shape or [None] * kind.rank, dims, strict=True)):
            if n is None:
                n = code.measure(name, axis, value_of(dim) if var in self.body.params else None)
            lengths.append(n if kind.unset else self.recognised(n, dim))
        value = code.array(name, kind.dtype, tuple(lengths), self.memory[var])
        return arrays.transposed(value, [*range(kind.rank)][::-1]) if turned else value

    def recognised(self, n: str, dim: Dim) -> str:
        """Take over what the types know of a length, so that more loops can be fused."""
        code = self.code
        if code.examples.get(n) is None:
            code.examples[n] = value_of(dim)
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
            self.known[op.results[0]] = Tape(code.name("saved"))
        elif op.fn is p.push:
            self.push(self.known[op.subject], op.args[1:])
        elif op.fn is p.pop:
            self.pop(op)
        elif op.fn is p.throw:
            code.add("raise ValueError()")
        else:
            try:
                self.known.update(zip(op.results, self.translated(op), strict=True))
            except Declined as reason:
                self.call_numpy(op, str(reason))

    def translated(self, op: Op) -> list[Any]:
        method = TRANSLATIONS.get(op.fn)
        if scalars.has_formula(op.fn):
            method = arithmetic.in_place if op in self.plan.in_place else arithmetic.elementwise
        if method is None or not op.results:
            raise Declined("it has no translation to loops")
        call = Call(self.of, op, self.memory[op.results[0]])
        try:
            inspect.signature(method).bind(call, *op.args, **op.kwargs)
        except TypeError:
            raise Declined("it has options that are not translated") from None
        found = method(call, *op.args, **op.kwargs)
        pairs = zip(op.results, found if op.packing else [found], strict=True)
        return [self.settled(op, var, x) if isinstance(x, Value) else x for var, x in pairs]

    def settled(self, op: Op, result: Var, found: Value) -> Value:
        """The value with the type and the memory that the result is to have."""
        code = self.code
        if len(found.shape) != result.type.rank:
            raise Declined("the rank of its result is in doubt")
        for n, dim in zip(found.shape, result.type.dims, strict=True):
            self.recognised(n, dim)
        found = arrays.viewed_as(code, found, result.type.dtype)
        sources = (getattr(self.known[var], "source", 0) for var in variables(operands_of(op)))
        source, memories = found.source, [x.memory for x in sources if isinstance(x, Buffer)]
        is_view = not isinstance(source, Buffer) or source.memory in memories
        may_share = (op in self.plan.in_place or op.shares) and result not in self.plan.copied_views
        if callable(source) or (found.shape and is_view and not may_share):
            found, is_view = code.copy(found, result.name or result.hint or "t"), False
        if isinstance(found.source, Buffer) and not is_view:
            found.source.memory = self.memory[result]
        elif isinstance(found.source, str) and not found.shape:
            if result.name:
                code.authors.add(found.source)
            if result.type.is_int and code.examples.get(found.source) is None:
                code.examples[found.source] = value_of(result.type.length)
        return found

    def call_numpy(self, op: Op, reason: str) -> None:
        """Leave compiled code for the time of one operation."""
        code, inputs = self.code, list(dict.fromkeys(variables(operands_of(op))))
        if not op.results or not all(var.type.is_numeric for var in op.results):
            raise Declined(f"{table.name_of(op.fn)} cannot be compiled, as {reason}")
        if _sees_layout(op):
            raise Declined(f"{table.name_of(op.fn)} depends on how an array lies in memory")
        self.in_numpy[op] = reason
        arguments = [self.argument(var) for var in inputs]
        helper = code.helper(
            op,
            f"numpy_{op.fn.__name__.strip('<>')}",
            lambda name: _in_numpy(code, name, op, inputs),
        )
        names = [code.name(var.name or var.hint or "t") for var in op.results]
        code.add(f"{packed(names)} = {helper}({', '.join(arguments)})")
        for var, name in zip(op.results, names, strict=True):
            self.known[var] = self.existing(var, name)
            like = (shape for x in inputs if len(shape := self.shape_of(x)) == var.type.rank)
            for n, other in zip(self.shape_of(var), next(like, ()), strict=False):
                code.estimate(n, other)

    def argument(self, var: Var) -> str:
        found = self.known[var]
        if isinstance(found, Value):
            return self.code.whole(self.of.value(var))
        return found.name if isinstance(found, Items) else packed(self.code.lengths(found))

    def push(self, tape: Tape, values: tuple[Operand, ...]) -> None:
        """Lengths that are the same for the whole call are remembered here, and not saved."""
        code, fields, kinds = self.code, [], list[str]()
        for var in values:
            found = self.known[var] if isinstance(var, Var) else self.of.value(var)
            if isinstance(found, Tape):
                raise Declined("it saves a tape on a tape")
            shape = found if isinstance(found, tuple) else getattr(found, "shape", ())
            tape.fields.append(Field(type_of(var), shape, lengths := self.lasting(shape, 0)))
            if isinstance(found, tuple):
                fields += [n for n, lasts in zip(found, lengths, strict=True) if not lasts]
                kinds += [INT64.char] * lengths.count(None)
            else:
                fields.append(self.of.stored(var, kind := type_of(var)))
                item = kind.item or kind
                kinds.append(f"{item.dtype.char}{item.rank or ''}{'*' * bool(kind.item)}")
        if fields:
            code.new_tape(tape.name, " ".join(kinds))
            code.add(code.call(words.push, tape.name, packed(fields)))

    def pop(self, op: Op) -> None:
        code, tape, fields, found = self.code, self.known[op.subject], [], []
        for var, (_, pushed, lengths) in zip(op.results, tape.fields, strict=True):
            wish = var.name or var.hint or "t"
            if var.type.form is Form.SHAPE:
                self.known[var] = shape = tuple(n or code.name(wish) for n in lengths)
                fields += [n for n, lasts in zip(shape, lengths, strict=True) if not lasts]
            else:
                fields.append(code.name(wish))
                found.append((var, fields[-1], pushed, lengths))
        if fields:
            code.add(f"{packed(fields)} = {code.call(words.pop, tape.name)}")
        for var, name, pushed, lengths in found:
            self.known[var] = self.existing(var, name, lengths)
            for n, earlier in zip(self.shape_of(var), pushed, strict=True):
                code.estimate(n, earlier)

    def assign(self, moves: dict[str, str]) -> None:
        moves = {name: text for name, text in moves.items() if name != text}
        if moves.keys().isdisjoint(moves.values()):
            self.code.add(*(f"{name} = {text}" for name, text in moves.items()))
        else:
            self.code.add(f"{', '.join(moves)} = {', '.join(moves.values())}")

    def passed(self, names: list[str], targets: list[Var], values: list[Operand]) -> dict[str, str]:
        triples = zip(names, targets, values, strict=True)
        return {name: self.of.stored(x, var.type) for name, var, x in triples}

    def buffer(self, x: Operand) -> Buffer | None:
        """The one that a value is known to be all of, through any loops and branches."""
        value = self.known.get(x) if isinstance(x, Var) else None
        if isinstance(value, Value) and isinstance(value.source, Buffer):
            return value.source.root if self.code.contiguous(value) == value.source.name else None
        return None

    def size_of(self, var: Var) -> int:
        """Its typical number of elements, or 0 if that is not known."""
        return self.code.size(self.shape_of(var)) or 0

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
        arms, shapes, buffers = [], [], []
        for head, arm in zip((f"if {test}:", "else:"), statement.arms, strict=True):
            with code.inside(Scope(head, conditional=True)) as scope:
                self.statements(arm)
                if not any(isinstance(s, Op) and s.fn is p.throw for s in arm.statements):
                    self.assign(self.passed(names, results, arm.yields))
                    buffers.append([self.buffer(x) for x in arm.yields])
                    ends = zip(results, map(self.shape_of, arm.yields), strict=True)
                    lengths = [
                        self.lasting(n, depth) or [None] * (x.type.rank or 0) for x, n in ends
                    ]
                    shapes.append(lengths)
            arms.append(scope)
        code.scopes[-1].parts += arms if arms[1].parts else arms[:1]
        for at, (var, name) in enumerate(zip(results, names, strict=True)):
            axes = zip(*(shape[at] for shape in shapes), strict=True)
            self.known[var] = self.existing(
                var, name, [n[0] if len({*n}) == 1 else None for n in axes]
            )
            if len(found := {each[at] for each in buffers}) == 1 and name in code.arrays:
                code.arrays[name].same_as = found.pop()

    def loop(self, loop: Loop) -> None:
        code, body = self.code, loop.body
        bounds = [self.of.integer(bound) for bound in loop.bounds]
        span = _span(code, bounds, loop.reverse) if loop.index else ""
        names = [code.name(var.name or var.hint or "t") for var in body.params]
        shapes = [() if self.resizes else self.shape_of(init) for init in loop.inits]
        going = names[body.params.index(loop.going)] if loop.going else None
        with code.inside(Scope(f"while {going}:", conditional=False)) as scope:
            code.depths |= dict.fromkeys(names, len(code.scopes) - 1)
            if loop.index:
                scope.head = f"for {self.counter(loop.index, bounds)} in {span}:"
                if going:
                    code.add(f"if not {going}:", *indented(["break"]))
            for var, name, shape in zip(body.params, names, shapes, strict=True):
                self.known[var] = self.existing(var, name, shape)
            self.statements(body)
            for shape, value in zip(shapes, body.yields, strict=True):
                for pair in zip(shape, self.shape_of(value), strict=False):
                    if code.seem_to_differ(*pair):
                        raise Resized
                    code.equate(*pair)
            ends = zip(body.params, map(self.buffer, body.yields), strict=True)
            staying = {var for var, end in ends if end and end is self.buffer(var)}
            housed = self.housed(loop, shapes, staying)
            others = [at for at in range(len(names)) if at not in housed]
            self.pass_round(body, names, housed, others)
        for at in housed:
            code.depths[names[at]] = len(code.scopes) - 1
            home = code.allocate(names[at], shapes[at], body.params[at].type.dtype)
            arrays.write(code, home, self.of.value(loop.inits[at]))
        self.assign(self.passed(*_picked(others, names, body.params, loop.inits)))
        code.scopes[-1].parts.append(scope)
        for at, (var, param) in enumerate(zip(loop.results, body.params, strict=True)):
            if (var.type.dtype, var.type.rank) != (param.type.dtype, param.type.rank):
                raise Declined("a variable holds values of different kinds")
            # What is known of an int's name inside the loop is not true of it afterwards.
            name = code.define(names[at], names[at]) if var.type.is_int else names[at]
            self.known[var] = self.existing(var, name, shapes[at])
            if buffer := code.arrays.get(name):
                buffer.is_new = at in housed
                buffer.same_as = self.buffer(loop.inits[at]) if param in staying else None

    def counter(self, index: Var, bounds: list[str]) -> str:
        code, (start, stop, step) = self.code, bounds
        name = code.name(index.name or "i")
        code.bits[name] = max(scalars.bits_of(code, bound) for bound in (start, stop))
        self.known[index] = Value(INT64, (), name)
        code.estimate(name, f"({start} + {stop}) // 2")
        if (start.isdigit() or start in code.natural) and step.isdigit():
            code.stops[name] = stop
            code.natural.add(name)
        return name

    def housed(self, loop: Loop, shapes: list[Shape], staying: set[Var]) -> list[int]:
        """The arrays that are better copied back into one buffer than made anew each pass."""
        groups: dict[object, list[int]] = {}
        for at, var in enumerate(loop.body.params):
            if var.type.is_mutable and var not in staying:
                groups.setdefault(self.memory[var], []).append(at)
        for op in operations(loop.body.statements):
            if op.fn is p.push or any(var.type.item for var in op.results):
                for var in variables(op.args):
                    groups.pop(self.memory[var], None)

        def gains(at: int) -> bool:
            var, end = loop.body.params[at], loop.body.yields[at]
            op = definition(end)  # if that is arithmetic on the old value, the copy melts into it
            is_update = op and scalars.has_formula(op.fn) and var in variables(op.args)
            is_small = (self.code.size(shapes[at]) or SMALL + 1) <= SMALL
            return len(self.shape_of(end)) == len(shapes[at]) > 0 and bool(is_small or is_update)

        return [at for group in groups.values() if all(map(gains, group)) for at in group]

    def pass_round(self, body: Block, names: list[str], housed: list[int], rest: list[int]) -> None:
        code, moves = self.code, self.passed(*_picked(rest, names, body.params, body.yields))
        homes, values = (
            [*map(self.of.value, x)] for x in _picked(housed, body.params, body.yields)
        )
        values = [code.copy(x) if any(arrays.overlap(x, y) for y in homes) else x for x in values]
        for home, value in zip(homes, values, strict=True):
            arrays.write(code, home, value)
        self.assign(moves)


def _picked(slots: list[int], *columns: list[Any]) -> list[list[Any]]:
    return [[column[at] for at in slots] for column in columns]


def _span(code: Code, bounds: list[str], reverse: bool) -> str:
    start, stop, step = bounds
    if not reverse:
        needed = bounds if step != "1" else [stop] if start == "0" else [start, stop]
        return f"range({', '.join(needed)})"
    if step == "1":
        return f"range({stop} - 1, {int(start) - 1 if start.isdigit() else f'{start} - 1'}, -1)"
    last = code.define("last", f"{start} + (len(range({start}, {stop}, {step})) - 1) * {step}")
    return f"range({last}, {start} - {step}, -{step})"


def _sees_layout(op: Op) -> bool:
    """A kernel's arrays all lie by rows, and what it hands to NumPy may be a copy."""
    options = (x for x in (*op.args, *op.kwargs.values()) if isinstance(x, str))
    follows = op.fn in (np.ravel, np.reshape, np.ndarray.flatten) and any(
        x in "KAka" for x in options
    )
    return follows or op.fn in (np.isfortran, np.shares_memory, np.may_share_memory)


def _admit(var: Var, is_input: bool) -> None:
    kind = var.type.item or var.type
    has_a_blank = var.type.is_scalar and kind.dtype in (FLOAT64, INT64)
    if var.type.unset and not (has_a_blank or (var.type.is_array and kind.rank and not is_input)):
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
