"""Writing an IR function as Python that reads like the author's: their names, loops and lines."""

import ast
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.backend.buffers import Plan, plan_buffers
from adcompiler.backend.conditions import find_conditions
from adcompiler.backend.exits import restore_exits
from adcompiler.backend.lines import Line, as_else, commented
from adcompiler.backend.liveness import Liveness, jumps_away
from adcompiler.backend.module import Module
from adcompiler.backend.names import Names, share_names
from adcompiler.backend.spelling import BINARY, Speller, opposite, range_arguments, tuple_of
from adcompiler.backend.temporaries import fold
from adcompiler.devices import device_support
from adcompiler.errors import Location
from adcompiler.ir import primitives as p
from adcompiler.ir.builder import MEASURES
from adcompiler.ir.labels import label
from adcompiler.ir.lengths import is_large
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
    conditions = find_conditions(body)
    for rewrite in style.rewrites:
        rewrite(body)
    own = Function(function.name, body, {mapping[var] for var in function.owned})
    plan = plan_buffers(own, style.private, reuses=not style.careful)
    _drop_spent_spreads(body)
    restore_exits(body, plan, conditions)
    return _Emitter(own, plan, module, style).function(names)


class _Emitter:
    def __init__(self, function: Function, plan: Plan, module: Module, style: Style) -> None:
        self.source, self.plan, self.module, self.style = function, plan, module, style
        body = function.body
        share_names(body, plan)
        label(body.statements)
        self.authors_names = {var.name for var in (*body.params, *definitions(body.statements))}
        self.folded = fold(body, plan, set(body.params) - function.owned)
        self.live = Liveness(body, self.reads)
        self.speller = Speller(module, self.variable, style.careful)
        self.names = Names(module, self.live.is_needed)
        self.lines: list[Line] = []
        self.depth = 1
        self.location: Location | None = None  # of the statement that is being written
        self.deleted: set[Var] = set()
        self.loops: list[list[str]] = []  # the variables of each open loop

    def reads(self, operands: Nest) -> Iterator[Var]:
        for var in variables(operands):
            yield from self.reads(operands_of(self.folded[var])) if var in self.folded else (var,)

    def variable(self, var: Var) -> ast.expr:
        return (
            self.value_of(self.folded[var]) if var in self.folded else ast.Name(self.names.of[var])
        )

    def value_of(self, op: Op) -> ast.expr:
        node = self.speller.expression(op)
        if op.packing and self.plan.copied_views.intersection(op.results):
            return self.speller.call(self.speller.placed(support.copied, op.on_device), node)
        copied = op.results and op.results[0] in self.plan.copied_views
        return self.speller.copy(node, op.results[0]) if copied else node

    def text(self, operand: Operand) -> str:
        return ast.unparse(self.speller.operand(operand))

    def line(self, text: str) -> None:
        self.lines.append(Line(self.depth, text, self.location))

    def origin(self, operands: Nest) -> Location | None:
        """The author's line behind an expression."""
        ops = [self.folded[var] for var in variables(operands) if var in self.folded]
        ops = [op for op in ops if op.fn not in MEASURES]
        return next(filter(None, (op.location or self.origin(op.args) for op in ops)), None)

    def function(self, wishes: list[str] | None) -> Emitted:
        body, style = self.source.body, self.style
        for param, wish in zip(body.params, wishes or (), strict=False):
            param.name = wish or param.name
        with self.live.inside(body):
            params = self.names.give_all(body.params)
            for op in operations(body.statements):
                if (
                    op.fn is p.pop
                    and op.args[0] in body.params
                    and op.args[0] not in self.source.owned
                ):
                    self.line(f"{self.text(op.args[0])} = {self.text(op.args[0])}.copy()")
            self.statements(body)
        self.location = None
        self.give_back(body.yields)
        head = [f'@{self.module.reference(np.errstate)}(all="ignore")'] if style.quiet else []
        head.append(f"def {self.source.name}({', '.join(params)}):")
        text = "\n".join([*head, *commented(self.lines, self.module, style.careful)])
        names = [self.names.of.get(y, "") if isinstance(y, Var) else "" for y in body.yields]
        return Emitted(text, names, self.plan.unshared)

    def give_back(self, values: Sequence[Operand]) -> None:
        results, grouped = [self.text(value) for value in values], self.style.grouped
        if grouped is not None and (grouped or len(results) < 2):
            results[grouped:] = [tuple_of(results[grouped:])]
        self.line(f"return {', '.join(results) or '()'}")

    def statements(self, block: Block, start: int = 0) -> None:
        for at, statement in enumerate(block.statements[start:], start):
            self.live.move_to(at)
            self.location = statement.location or self.origin(operands_of(statement))
            if isinstance(statement, If):
                self.branch(statement)
            elif isinstance(statement, Loop):
                self.loop(statement)
            else:
                self.operation(statement)
                self.release(statement, block)
        self.live.move_to(len(block.statements))

    def release(self, op: Op, block: Block) -> None:
        """Each temporary has a name of its own, so large ones would pile up unless deleted."""
        if op is block.statements[-1] or op in self.plan.in_place:
            return
        if any(map(_is_large_temporary, op.results)):
            spent = [
                name
                for name, var in self.names.holders.items()
                if _is_large_temporary(var) and self.live.home.get(var) is block
                if var.op and var not in self.deleted and not self.live.is_needed(var)
            ]
            if spent:
                # An outer block may think that one of these names still holds a value of its own.
                self.deleted.update(var for var, name in self.names.of.items() if name in spent)
                self.line(f"del {', '.join(spent)}")

    def nested(self, block: Block, targets: list[str], start: int = 0) -> list[Line]:
        """The lines of an inner block, which ends by assigning what it yields."""
        outer, holders, self.lines = self.lines, dict(self.names.holders), []
        self.names.wishes |= {
            v: t for v, t in zip(block.yields, targets, strict=True) if isinstance(v, Var)
        }
        self.depth += 1
        with self.live.inside(block):
            self.statements(block, start)
            if not jumps_away(block):
                self.assign_all(targets, block.yields)
        self.depth -= 1
        lines, self.lines, self.names.holders = self.lines, outer, holders
        return lines

    def assign(self, target: str, op: Op | None, text: str) -> None:
        """`target = text`, as an augmented assignment where that means the same."""
        fn = op and p.AUGMENTED.get(op.fn, op.fn)
        if op and fn in p.AUGMENTED.values() and op.results[0].type.is_scalar:
            sides = (op.args, op.args[::-1]) if fn in (operator.add, operator.mul) else (op.args,)
            for own, other in sides if isinstance(self.value_of(op), ast.BinOp) else ():
                if isinstance(own, Var) and own.type.is_scalar and self.names.of.get(own) == target:
                    self.augment(ast.Name(target), fn, other)
                    return
        if text != target:
            self.line(f"{target} = {text}")

    def augment(self, target: ast.Name | ast.Subscript, fn: Any, value: Operand) -> None:
        if (
            fn is operator.add
            and (negated := made_by(value, operator.neg))
            and value in self.folded
        ):
            fn, value = operator.sub, negated[0]
        self.line(ast.unparse(ast.AugAssign(target, BINARY[fn](), self.speller.operand(value))))

    def assign_all(self, targets: list[str], values: Sequence[Operand]) -> None:
        """Assign all at once: one by one in a safe order, and what is left as a tuple."""
        moves = {t: v for t, v in zip(targets, values, strict=True) if self.text(v) != t}
        needs = {t: {self.names.of[var] for var in self.reads(v)} for t, v in moves.items()}
        while free := [t for t in moves if not any(t in needs[o] for o in moves if o != t)]:
            value = moves.pop(free[0])
            op = self.folded.get(value) if isinstance(value, Var) else None
            self.location = self.origin(value)
            self.assign(free[0], op, self.text(value))
        if moves:
            self.location = self.origin(list(moves.values()))
            self.line(f"{', '.join(moves)} = {', '.join(map(self.text, moves.values()))}")

    def operation(self, op: Op) -> None:
        if op in self.plan.in_place:
            array, old = op.subject, self.names.of[op.subject]
            if op in self.plan.reusing:
                self.names.of[array] = self.handed_on(op, old)
            self.write(op)
            self.names.take(op.results[0], self.names.of[array])
            self.names.of[array] = old  # for the other arm of a branch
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
            self.line(f"{', '.join(self.names.give_all(op.results))} = {ast.unparse(entry)}")
        elif op.fn is p.give_back:
            self.give_back(op.args)
        elif op.fn in p.JUMPS:
            self.assign_all(self.loops[-1], op.args)
            self.line(p.JUMPS[op.fn])
        elif op.fn is p.throw:
            self.line(f"raise {ast.unparse(self.speller.call(*op.args))}")
        else:
            text = ast.unparse(self.value_of(op))
            names = self.names.give_all(op.results)
            if op.packing or not names:
                self.line(f"{tuple_of(names)} = {text}" if names else text)
            else:
                self.assign(names[0], op, text)

    def packer(self, op: Op) -> ast.expr:
        return ast.Name(self.module.packer(str(op.kwargs["layout"])))

    def handed_on(self, op: Op, old: str) -> str:
        """The name of a spent array that is about to hold something else."""
        result = op.results[0]
        has_name = op.subject.name or result.name or result in self.names.wishes
        if not has_name or old.startswith(self.names.wish(result)):
            return old
        new = self.names.give(result, [self.names.of[var] for var in self.reads(op.args)])
        self.line(f"{new} = {old}")
        return new

    def write(self, op: Op) -> None:
        array, rest = op.subject, op.args[1:]
        if op.fn in p.AUGMENTED:
            self.augment(ast.Name(self.names.of[array]), p.AUGMENTED[op.fn], rest[0])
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
        test, location = self.speller.test(statement.test), self.location
        before = dict(self.names.holders)
        targets = self.names.give_all(statement.results)
        after, self.names.holders = self.names.holders, before
        then, orelse = statement.arms
        if len(targets) == 1 and not then.statements and not orelse.statements:
            options = [self.speller.operand(arm.yields[0]) for arm in statement.arms]
            if targets[0] not in map(ast.unparse, options):
                self.line(f"{targets[0]} = {ast.unparse(ast.IfExp(test, *options))}")
                self.names.holders = after
                return
        first, second = self.nested(then, targets), self.nested(orelse, targets)
        self.names.holders = after
        if not first:
            test, first, second = opposite(test), second, first
        if first:
            self.lines += [Line(self.depth, f"if {ast.unparse(test)}:", location), *first]
        if second:
            self.lines += as_else(second)

    def loop(self, loop: Loop) -> None:
        body, bounds = loop.body, set(self.reads(loop.bounds))

        def is_busy(var: Var, own: Operand = None) -> bool:
            return (var in bounds and var is not own) or self.live.is_needed_by(loop, var)

        for param, init in zip(body.params, loop.inits, strict=True):
            if isinstance(init, Var) and init in self.names.of and not param.name:
                self.names.wishes[param] = self.names.of[init]
        targets: list[str] = []
        for param, init in zip(body.params, loop.inits, strict=True):
            # The range is made before the first pass, so it may read a variable that is carried.
            busy = functools.partial(is_busy, own=init)
            targets.append(self.names.give(param, targets, busy))
        self.assign_all(targets, loop.inits)
        self.location, test = loop.location, _leading_test(loop)
        if loop.index:
            span = self.speller.call(range, *range_arguments(loop.bounds))
            span = self.speller.call(reversed, span) if loop.reverse else span
            used = loop.index in self.live.last_use[body]
            spare = next((name for name in "ijkmn" if name not in self.authors_names), "i")
            loop.index.name = (loop.index.name or spare) if used else "_"
            if loop.location and " in range(" in loop.location.text:
                self.location = None  # the comment would only say the same again
            self.line(
                f"for {self.names.give(loop.index, targets, is_busy)} in {ast.unparse(span)}:"
            )
        else:
            self.line(f"while {ast.unparse(self.speller.test(test or True))}:")
        self.loops.append(targets)
        lines = self.nested(body, targets, start=1 if test else 0)
        self.lines += lines or [Line(self.depth + 1, "pass")]
        self.loops.pop()
        for result, target in zip(loop.results, targets, strict=True):
            self.names.take(result, target)


def _leading_test(loop: Loop) -> Var | None:
    """The condition of a `while` that starts by leaving, with nothing changed, unless it holds."""
    match loop.body.statements[:1]:
        case [If(Var() as test, (Block(statements=[]), Block(statements=[Op() as jump])))]:
            if not loop.index and jump.fn is p.leave_loop and [*jump.args] == loop.body.params:
                return test
    return None


def _is_large_temporary(var: Var) -> bool:
    return not var.name and var.type.is_array and is_large(var.type.dims)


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
