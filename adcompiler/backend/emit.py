"""Writing an IR function as Python that reads like the author's: their names, loops and lines."""

import ast
import itertools
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.backend.buffers import Plan, plan_buffers
from adcompiler.backend.liveness import Liveness
from adcompiler.backend.module import Module
from adcompiler.backend.spelling import BINARY, Speller, range_arguments, tuple_of
from adcompiler.backend.temporaries import fold
from adcompiler.devices import device_support
from adcompiler.errors import Location
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import (
    Block,
    Function,
    If,
    Loop,
    Nest,
    Op,
    Operand,
    Var,
    blocks_of,
    clone,
    definitions,
    operands_of,
    operations,
    reads,
    type_of,
    variables,
    walk,
)
from adcompiler.ir.shapes import names_each_once
from adcompiler.ir.simplify import made_by

_LOOK_BACK = 16  # names


@dataclass(frozen=True)
class Style:
    careful: bool = False  # zero wins over an infinity or a NaN
    private: tuple[int, ...] = ()  # results that must share memory with nothing
    grouped: int | None = None  # the results from this position on are returned as one tuple
    quiet: bool = False  # NumPy's warnings are off
    rewrites: tuple[Callable[[Block], None], ...] = ()  # last passes, for speed in NumPy alone


@dataclass
class Emitted:
    text: str
    names: list[str]  # of the results
    unshared: list[int]  # the large results that the caller may overwrite


def emit(
    function: Function, module: Module, style: Style, names: list[str] | None = None
) -> Emitted:
    """The source of a function. `names` are wishes for its parameters."""
    mapping: dict[Var, Var] = {}
    body = clone(function.body, mapping)
    for rewrite in style.rewrites:
        rewrite(body)
    own = Function(function.name, body, {mapping[var] for var in function.owned})
    return _Emitter(own, module, style).function(names)


class _Emitter:
    def __init__(self, function: Function, module: Module, style: Style) -> None:
        self.source, self.module, self.style = function, module, style
        self.plan = plan_buffers(function, style.private, reuses=not style.careful)
        _drop_spent_spreads(function.body)
        _share_names(function.body, self.plan)
        self.folded = fold(function.body, self.plan, set(function.body.params) - function.owned)
        self.live = Liveness(function.body, self.reads)
        self.speller = Speller(module, self.variable, style.careful)
        self.names: dict[Var, str] = {}
        self.holders: dict[str, Var] = {}
        self.wishes: dict[Var, str] = {}
        self.highest: Counter[str | None] = Counter()  # the last number that each name was given
        self.authors_names = {
            var.name or var.hint
            for var in (*function.body.params, *definitions(function.body.statements))
        }
        self.lines: list[str] = []
        self.depth = 1
        self.quoted: tuple[str, range] | None = None

    def reads(self, operands: Nest) -> Iterator[Var]:
        for var in variables(operands):
            yield from self.reads(operands_of(self.folded[var])) if var in self.folded else (var,)

    def variable(self, var: Var) -> ast.expr:
        return self.value_of(self.folded[var]) if var in self.folded else ast.Name(self.names[var])

    def value_of(self, op: Op) -> ast.expr:
        node = self.speller.expression(op)
        if op.packing and self.plan.copied_views.intersection(op.results):
            return self.speller.call(self.speller.placed(support.copied, op.on_device), node)
        copied = op.results and op.results[0] in self.plan.copied_views
        return self.speller.copy(node, op.results[0]) if copied else node

    def text(self, operand: Operand) -> str:
        return ast.unparse(self.speller.operand(operand))

    def line(self, text: str) -> None:
        self.lines.append("    " * self.depth + text)

    def quote(self, location: Location | None) -> None:
        """Show the author's line above the first statement that comes from it."""
        if location and (location.filename, location.statement) != self.quoted and location.text:
            self.quoted = location.filename, location.statement
            comment = f"{location.label}: " * self.style.careful + location.quotation
            comment = "# " + "".join(c if c.isprintable() else " " for c in comment)
            self.module.locations.setdefault(comment, location)
            self.line(comment)

    def name(self, var: Var, avoid: Iterable[str] = (), busy: Any = None) -> str:
        """Give a variable the first name like its own that holds nothing still needed."""
        wish = var.name or self.wishes.get(var) or var.hint
        busy, avoid = busy or self.live.is_needed, set(avoid)
        # Trying every name that is taken would make the time quadratic in a long function.
        recent = max(self.highest[wish] - _LOOK_BACK, _LOOK_BACK)
        for n in itertools.chain(range(_LOOK_BACK), itertools.count(recent)):
            name = f"t{n or ''}" if wish is None else f"{wish}_{n}" if n else wish
            holder = self.holders.get(name)
            is_taken = self.module.is_taken(name) or (wish is None and name in self.authors_names)
            if not (name in avoid or is_taken or (holder and busy(holder))):
                break
        self.highest[wish] = max(self.highest[wish], n)
        return self.take(var, name)

    def take(self, var: Var, name: str) -> str:
        self.names[var], self.holders[name] = name, var
        self.module.locals.add(name)
        return name

    def name_all(self, values: list[Var], busy: Any = None) -> list[str]:
        names: list[str] = []
        for var in values:
            names.append(self.name(var, names, busy))
        return names

    def function(self, wishes: list[str] | None) -> Emitted:
        body, style = self.source.body, self.style
        for param, wish in zip(body.params, wishes or (), strict=False):
            param.name = wish or param.name
        with self.live.inside(body):
            params = self.name_all(body.params)
            for op in operations(body.statements):
                if (
                    op.fn is p.pop
                    and op.args[0] in body.params
                    and op.args[0] not in self.source.owned
                ):
                    self.line(f"{self.text(op.args[0])} = {self.text(op.args[0])}.copy()")
            self.statements(body)
        results = [self.text(value) for value in body.yields]
        returned = list(results)
        if style.grouped is not None:
            returned[style.grouped :] = [tuple_of(results[style.grouped :])]
        self.line(f"return {', '.join(returned) or '()'}")
        head = [f'@{self.module.reference(np.errstate)}(all="ignore")'] if style.quiet else []
        head.append(f"def {self.source.name}({', '.join(params)}):")
        names = [result if result.isidentifier() else "" for result in results]
        return Emitted("\n".join(head + self.lines), names, self.plan.unshared)

    def statements(self, block: Block) -> None:
        for at, statement in enumerate(block.statements):
            self.live.move_to(at)
            if isinstance(statement, If):
                self.branch(statement)
            elif isinstance(statement, Loop):
                self.loop(statement)
            else:
                self.quote(statement.location)
                self.operation(statement)
        self.live.move_to(len(block.statements))

    def nested(self, block: Block, targets: list[str]) -> list[str]:
        """The lines of an inner block, which ends by assigning what it yields."""
        outer, holders, self.lines = self.lines, dict(self.holders), []
        self.wishes |= {
            v: t for v, t in zip(block.yields, targets, strict=True) if isinstance(v, Var)
        }
        self.depth += 1
        with self.live.inside(block):
            self.statements(block)
            self.assign_all(targets, block.yields)
        self.depth -= 1
        lines, self.lines, self.holders = self.lines, outer, holders
        return [] if all(line.lstrip().startswith("#") for line in lines) else lines

    def assign(self, target: str, op: Op | None, text: str) -> None:
        """`target = text`, as an augmented assignment where that means the same."""
        fn = op and p.AUGMENTED.get(op.fn, op.fn)
        if op and fn in p.AUGMENTED.values() and op.results[0].type.is_scalar:
            sides = (op.args, op.args[::-1]) if fn in (operator.add, operator.mul) else (op.args,)
            for own, other in sides if isinstance(self.value_of(op), ast.BinOp) else ():
                if isinstance(own, Var) and own.type.is_scalar and self.names.get(own) == target:
                    self.augment(ast.Name(target), fn, other)
                    return
        if text != target:
            self.line(f"{target} = {text}")

    def augment(self, target: ast.expr, fn: Any, value: Operand) -> None:
        if (
            fn is operator.add
            and (negated := made_by(value, operator.neg))
            and value in self.folded
        ):
            fn, value = operator.sub, negated[0]
        self.line(ast.unparse(ast.AugAssign(target, BINARY[fn](), self.speller.operand(value))))  # type: ignore[arg-type]

    def assign_all(self, targets: list[str], values: list[Operand]) -> None:
        """Assign all at once: one by one in a safe order, and what is left as a tuple."""
        moves = {t: v for t, v in zip(targets, values, strict=True) if self.text(v) != t}
        needs = {t: {self.names[var] for var in self.reads(v)} for t, v in moves.items()}
        while free := [t for t in moves if not any(t in needs[o] for o in moves if o != t)]:
            value = moves.pop(free[0])
            op = self.folded.get(value) if isinstance(value, Var) else None
            self.quote(op.location if op else None)
            self.assign(free[0], op, self.text(value))
        if moves:
            self.line(f"{', '.join(moves)} = {', '.join(map(self.text, moves.values()))}")

    def operation(self, op: Op) -> None:
        if op in self.plan.in_place:
            array, old = op.subject, self.names[op.subject]
            if op in self.plan.reusing:
                self.names[array] = self.handed_on(op, old)
            self.write(op)
            self.take(op.results[0], self.names[array])
            self.names[array] = old  # for the other arm of a branch
        elif op.fn is p.push:
            tape, *values = op.args
            entry = self.speller.operand(values[0] if len(values) == 1 else tuple(values))
            if op.kwargs:
                entry = self.speller.method(self.packer(op), "pack", *values)
            self.line(ast.unparse(self.speller.method(tape, "append", entry)))
        elif op.fn is p.pop:
            entry = self.speller.method(op.args[0], "pop")
            if op.kwargs:
                entry = self.speller.method(self.packer(op), "unpack", entry)
            self.line(f"{', '.join(self.name_all(op.results))} = {ast.unparse(entry)}")
        elif op.fn is p.throw:
            self.line(f"raise {ast.unparse(self.speller.call(*op.args))}")
        else:
            text = ast.unparse(self.value_of(op))
            names = self.name_all(op.results)
            if op.packing or not names:
                self.line(f"{tuple_of(names)} = {text}" if names else text)
            else:
                self.assign(names[0], op, text)

    def packer(self, op: Op) -> ast.expr:
        return ast.Name(self.module.packer(str(op.kwargs["layout"])))

    def handed_on(self, op: Op, old: str) -> str:
        """The name of a spent array that is about to hold something else."""
        result = op.results[0]
        wish = result.name or self.wishes.get(result) or result.hint
        if not wish or old.startswith(wish):
            return old
        new = self.name(result, [self.names[var] for var in self.reads(op.args)])
        self.line(f"{new} = {old}")
        return new

    def write(self, op: Op) -> None:
        array, rest = op.subject, op.args[1:]
        if op.fn in p.AUGMENTED:
            self.augment(self.variable(array), p.AUGMENTED[op.fn], rest[0])
        elif op.fn in (p.append_item, p.drop_last):
            self.line(ast.unparse(self.speller.method(array, "append" if rest else "pop", *rest)))
        elif op.fn is p.add_shifted:
            self.line(ast.unparse(self.speller.call(support.add_to_windows, *op.args)))
        else:
            index, value = rest
            target = self.speller.subscript(array, index)
            if op.fn is p.set_item and array.type.device and _may_clash(index, value):
                shape = ast.Attribute(self.variable(array), "shape")
                last = self.speller.call(device_support.device_last_values, value, shape, index)
                self.line(f"{ast.unparse(target)} = {ast.unparse(last)}")
            elif op.fn is p.set_item:
                self.line(f"{ast.unparse(target)} = {self.text(value)}")
            elif array.type.item and (array.type.item.is_array or op.on_device):
                total = ast.BinOp(target, ast.Add(), self.speller.operand(value))
                self.line(f"{ast.unparse(target)} = {ast.unparse(total)}")
            elif names_each_once(index):
                self.augment(target, operator.add, value)
            elif array.type.device:
                self.scatter_on_device(array, index, value)
            elif op.derived and (array.type.rank != 1 or type_of(value).rank not in (0, 1)):
                self.line(ast.unparse(self.speller.call(support.add_at, *op.args)))
            else:
                at = ast.Attribute(ast.Name(self.module.reference(np.add)), "at")
                self.line(ast.unparse(self.speller.call(at, array, index, value)))

    def scatter_on_device(self, array: Var, index: Operand, value: Operand) -> None:
        """CuPy's `add.at` takes no complex values, so their parts are added one by one."""
        speller = self.speller
        at = ast.Attribute(speller.placed(np.add, True), "at")
        for part in (np.real, np.imag) if array.type.is_complex else (None,):
            target, term = (speller.call(part, x) if part else x for x in (array, value))
            self.line(ast.unparse(speller.call(at, target, index, term)))

    def branch(self, statement: If) -> None:
        self.quote(statement.location)
        test = self.speller.operand(statement.test)
        before = dict(self.holders)
        targets = self.name_all(statement.results)
        after, self.holders = self.holders, before
        (then, orelse), quoted = statement.arms, self.quoted
        if len(targets) == 1 and not then.statements and not orelse.statements:
            options = [self.speller.operand(arm.yields[0]) for arm in statement.arms]
            if targets[0] not in map(ast.unparse, options):
                self.line(f"{targets[0]} = {ast.unparse(ast.IfExp(test, *options))}")
                self.holders = after
                return
        first = self.nested(then, targets)
        self.quoted = quoted
        second = self.nested(orelse, targets)
        self.holders = after
        if not first:
            negated = isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not)
            test = test.operand if negated else ast.UnaryOp(ast.Not(), test)  # type: ignore[attr-defined]
            first, second = second, first
        if first:
            self.line(f"if {ast.unparse(test)}:")
            self.lines += first
        if second:
            self.line("else:")
            self.lines += second

    def loop(self, loop: Loop) -> None:
        body, bounds = loop.body, set(self.reads(loop.bounds))

        def busy(var: Var) -> bool:
            return var in bounds or self.live.is_needed_by(loop, var)

        targets: list[str] = []
        for param, init in zip(body.params, loop.inits, strict=True):
            if isinstance(init, Var) and init in self.names and not param.name:
                self.wishes[param] = self.names[init]
            targets.append(self.name(param, targets, busy))
        self.assign_all(targets, loop.inits)
        going = loop.going and self.names[loop.going]
        if loop.index:
            span = self.speller.call(range, *range_arguments(loop.bounds))
            span = self.speller.call(reversed, span) if loop.reverse else span
            used = loop.index in self.live.last_use[body]
            spare = next((name for name in "ijkmn" if name not in self.authors_names), "i")
            loop.index.name = (loop.index.name or spare) if used else "_"
            self.line(f"for {self.name(loop.index, targets, busy)} in {ast.unparse(span)}:")
        else:
            self.quote(loop.location)
            self.line(f"while {going}:")
        self.quoted = None
        self.lines += self.nested(body, targets) or ["    " * (self.depth + 1) + "pass"]
        if going and loop.index:
            self.line(f"    if not {going}:")
            self.line("        break")
        self.quoted = None
        for result, target in zip(loop.results, targets, strict=True):
            self.take(result, target)


def _may_clash(index: Operand, value: Operand) -> bool:
    """Whether an assignment might bring different values to one element."""
    return type_of(value).rank != 0 and not names_each_once(index)


def _drop_spent_spreads(body: Block) -> None:
    """Remove broadcasts whose only use was replaced by a filled array."""
    used = {*reads(body.statements), *variables(body.yields)}
    for block in (body, *(inner for s in walk(body.statements) for inner in blocks_of(s))):
        block.statements = [
            s
            for s in block.statements
            if not (isinstance(s, Op) and s.fn is support.spread and s.results[0] not in used)
        ]


def _share_names(body: Block, plan: Plan) -> None:
    """A value that goes on under a name, in a write or a loop, has that name from the start."""
    uses = Counter(reads(body.statements))
    for statement in reversed(list(walk(body.statements))):
        pairs: Iterable[tuple[Operand, Var]] = ()
        if isinstance(statement, Loop):
            pairs = zip(statement.inits, statement.body.params, strict=True)
        elif isinstance(statement, Op) and statement in plan.in_place:
            pairs = [(statement.args[0], statement.results[0])]
        for earlier, later in pairs:
            if isinstance(earlier, Var) and not earlier.name and (later.name or later.hint):
                keeps_meaning = isinstance(statement, Op) and statement not in plan.reusing
                if uses[earlier] == 1 or keeps_meaning:
                    earlier.hint = later.name or later.hint
