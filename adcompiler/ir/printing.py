"""The IR as text, for `dump --stage ir`."""

from collections import Counter

from adcompiler import table
from adcompiler.ir.nodes import Block, If, Loop, Op, Operand, Var


def show(name: str, body: Block) -> str:
    printer = _Printer()
    printer.block(f"function {name}({printer.declare(body.params)}):", body, 0, "return")
    return "\n".join(printer.lines) + "\n"


class _Printer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.names: dict[Var, str] = {}
        self.counts: Counter[str] = Counter()

    def declare(self, values: list[Var]) -> str:
        for var in values:
            stem = var.name or var.hint or ""
            count = self.counts[stem]
            self.counts[stem] += 1
            self.names[var] = f"%{stem}" + (f".{count}" * bool(count) if stem else str(count))
        return ", ".join(f"{self.names[var]}: {var.type}" for var in values)

    def operand(self, value: Operand) -> str:
        if isinstance(value, Var):
            return self.names[value]
        if isinstance(value, tuple | list):
            items = ", ".join(map(self.operand, value))
            return f"({items})" if isinstance(value, tuple) else f"[{items}]"
        if isinstance(value, slice):
            bounds = (value.start, value.stop, *([] if value.step is None else [value.step]))
            return ":".join("" if bound is None else self.operand(bound) for bound in bounds)
        return value.__name__ if isinstance(value, type) else repr(value)

    def block(self, head: str, block: Block, depth: int, verb: str = "yield") -> None:
        self.lines.append("    " * depth + head)
        indent = "    " * (depth + 1)
        for statement in block.statements:
            results = f"{self.declare(statement.results)} = " if statement.results else ""
            if isinstance(statement, Op):
                self.lines.append(indent + results + self.call(statement))
            elif isinstance(statement, If):
                self.block(
                    f"{results}if {self.operand(statement.test)}:", statement.arms[0], depth + 1
                )
                self.block("else:", statement.arms[1], depth + 1)
            else:
                self.block(results + self.header(statement), statement.body, depth + 1)
        if block.yields or not block.statements:
            self.lines.append(
                f"{indent}{verb} {', '.join(map(self.operand, block.yields))}".rstrip()
            )

    def call(self, op: Op) -> str:
        options = (f"{name}={self.operand(value)}" for name, value in op.kwargs.items())
        name = table.name_of(op.fn)
        short = name.rpartition(".")[2] if name.startswith(("operator.", "adcompiler.")) else name
        return f"{short}({', '.join((*map(self.operand, op.args), *options))})"

    def header(self, loop: Loop) -> str:
        pairs = zip(loop.body.params, loop.inits, strict=True)
        carried = ", ".join(
            f"{self.declare([param])} = {self.operand(init)}" for param, init in pairs
        )
        words = []
        if loop.index:
            span = f"{'reversed ' * loop.reverse}range{self.operand(loop.bounds)}"
            words.append(f"for {self.declare([loop.index])} in {span}")
        if loop.going:
            words.append(f"while {self.operand(loop.going)}")
        return f"{' '.join(words)} carrying ({carried}):"
