"""The text of a group's kernel, and the statements that launch it."""

import operator
import re
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler.backend.cuda import elements, windows
from adcompiler.backend.cuda.elements import C_TYPES
from adcompiler.backend.cuda.groups import Group
from adcompiler.backend.cuda.sums import Sum
from adcompiler.backend.module import Module
from adcompiler.devices.device_support import device_operand
from adcompiler.ir.nodes import Op, Operand, Statement, Var, definition, type_of, variables
from adcompiler.ir.types import INT, Form, Type

# A product that is rounded in one use and not in another would spoil tests such as `x == max(x)`.
_OPTIONS = 'options=("--fmad=false",)'


class Kernel:
    def __init__(self, group: Group, module: Module, careful: bool) -> None:
        self.group, self.module, self.careful = group, module, careful
        self.ops = [op for op in group.statements if isinstance(op, Op)]
        self.names: dict[Var, str] = {}
        self.raw: dict[Var, str] = {}
        self.taken: set[str] = set()
        self.parameters: list[tuple[str, np.dtype[Any], str]] = []  # `raw` or not, dtype, name
        self.arguments: list[Operand] = []
        self.statements: list[Statement] = []  # which prepare the arguments

    def launch(self, title: str) -> list[Statement]:
        last, found = self.ops[-1], self.group.sum
        fields = self.reduction(found) if found else self.elementwise()
        maker = f"{self.module.cupy()}.{'Reduction' if found else 'Elementwise'}Kernel"
        kernel = self.module.define(
            f"{title}_kernel",
            lambda name: (
                "\n    ".join(
                    [f"{maker}(", *(f"{x}," for x in (*fields, f'name="{_in_c(name)}"', _OPTIONS))]
                )
                + "\n)"
            ),
        )
        location = next((op.location for op in self.ops if op.location), None)
        options, outputs = dict(found.options if found else {}), self.group.outputs
        op = Op(kernel, tuple(self.arguments), options, outputs, location, last.derived)
        op.packing = tuple if len(outputs) > 1 else None
        for result in outputs:
            result.op = op
        return [*self.statements, op]

    def elementwise(self) -> list[str]:
        dims, outputs = self.group.dims, self.group.outputs
        lines = [self.assignment(op) for op in self.ops]
        declared = ", ".join(f"{var.type.dtype.name} {self.names[var]}" for var in outputs)
        options, shape = [], None
        if written := [op for op in self.ops if op.fn in windows.WRITES]:
            shape = self.shape_of(written[0].subject)
            rank = written[0].subject.type.rank or 0
            for axis in range(rank):
                self.parameter(self.apply(operator.getitem, INT, shape, axis), f"n{axis}")
            lines[:0] = windows.coordinates(rank)
            options = ["reduce_dims=False", f"preamble={_quoted(windows.PREAMBLE)}"]
        inputs = (x for x in variables(self.arguments) if x in self.names)
        if not any(x.type.form is Form.ARRAY and x.type.dims == dims for x in inputs):
            # Then the outputs have to say how many elements there are.
            shapes = (self.shape_of(op.results[0]) for op in self.ops if self.fills(op))
            shape = next(shapes, None) if shape is None else shape
            for var in outputs if shape is not None else ():
                self.arguments.append(self.apply(np.empty, var.type, shape, var.type.dtype))
        return [self.declared(), f'"{declared}"', _quoted("\n".join(lines)), *options]

    def reduction(self, found: Sum) -> list[str]:
        dtype = self.group.outputs[0].type.dtype
        total = "double" if dtype.kind == "f" else C_TYPES[dtype]
        lines = [self.assignment(op) for op in self.ops[:-1]]
        lines.append(f"return {' * '.join(self.spell(x, dtype) for x in found.factors)};")
        typed = ", ".join(f"{C_TYPES[kind]} {name}" for _, kind, name in self.parameters)
        body = textwrap.indent("\n".join(lines), "    ")
        function = f"__device__ {total} term({typed}) {{\n{body}\n}}"
        result = "a / (_in_ind.size() / _out_ind.size())" if found.is_mean else "a"
        return [
            self.declared(),
            f'"{dtype.name} total"',
            f'map_expr="term({", ".join(name for _, _, name in self.parameters)})"',
            f'reduce_expr="a + b", post_map_expr="total = {result}", identity="0"',
            f'reduce_type="{total}"',
            f"preamble={_quoted(function)}",
        ]

    def assignment(self, op: Op) -> str:
        result = op.results[0]
        if filling := elements.filling(op):
            text: str | None = self.spell(filling[0], result.type.dtype)
        elif op.fn in windows.WRITES:
            text = windows.element(op, self.spell, self.whole(op.args[2]))
        else:
            text = elements.element(op, self.spell, self.careful)
        self.names[result] = name = self.new_name(result)
        kind = "" if result in self.group.outputs else f"const {C_TYPES[result.type.dtype]} "
        return f"{kind}{name} = {text};"

    def spell(self, x: Operand, dtype: np.dtype[Any]) -> str:
        if not isinstance(x, Var):
            return elements.constant(x, dtype)
        if x not in self.names:
            self.names[x] = self.parameter(x, self.new_name(x))
        return self.names[x] if x.type.dtype == dtype else f"({C_TYPES[dtype]}){self.names[x]}"

    def whole(self, x: Operand) -> str | None:
        if not isinstance(x, Var) or not x.type.rank:
            return None
        if x not in self.raw:
            self.raw[x] = self.parameter(x, self.new_name(x), "raw ")
        return self.raw[x]

    def parameter(self, x: Var, name: str, raw: str = "") -> str:
        dtype = x.type.dtype
        self.parameters.append((raw, dtype, name))
        is_exact = x.type.form is not Form.ANY
        self.arguments.append(x if is_exact else self.apply(device_operand, x.type, x, dtype))
        return name

    def declared(self) -> str:
        return '"' + ", ".join(f"{raw}{t.name} {name}" for raw, t, name in self.parameters) + '"'

    def new_name(self, var: Var) -> str:
        """The underscore keeps it apart from the words of C++, CUDA and CuPy."""
        wish = _in_c(var.name or var.hint or "t")
        name, serial = f"{wish}_", 1
        while name in self.taken:
            name = f"{wish}_{(serial := serial + 1)}_"
        self.taken.add(name)
        return name

    def fills(self, op: Op) -> bool:
        return bool(elements.filling(op)) and op.results[0].type.dims == self.group.dims

    def shape_of(self, array: Var) -> Operand:
        """The shape of an array of the loop's shape, from what exists before the launch."""
        op, kind = definition(array), Type(Form.SHAPE, dims=array.type.dims)
        if op is None or op not in self.ops:
            return self.apply(np.shape, kind, array)
        if filling := elements.filling(op):
            return (filling[1],) if type_of(filling[1]).is_int else filling[1]
        arrays = [x for x in variables(op.args) if x.type.is_array]
        if alike := [x for x in arrays if x.type.dims == array.type.dims]:
            return self.shape_of(alike[0])
        return self.apply(np.broadcast_shapes, kind, *map(self.shape_of, arrays))

    def apply(self, fn: Callable[..., Any], kind: Type, *args: Operand) -> Var:
        result = Var(kind, self.ops[0].results[0].block)
        result.op = Op(fn, args, {}, [result], None)
        self.statements.append(result.op)
        return result


def _in_c(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_").lstrip("0123456789_") or "t"


def _quoted(code: str) -> str:
    return '"""\n' + textwrap.indent(code, "    ") + '\n    """'
