"""Cutting a long kernel into parts, since the time to compile a function grows as its square."""

import ast
from collections import Counter

from adcompiler.backend.jit import words
from adcompiler.backend.jit.effects import Kernel, assigned, blocks, names, statements, stored

# Lengths, as numbers of loops. A part is optimised twice, so only a very long kernel gains.
LONG, PART, LINE = 280, 36, 0.15


def split(kernel: Kernel) -> list[str]:
    """Gives the texts of the parts, which the kernel now calls."""
    if _length(kernel.body) <= LONG:
        return []
    splitter = _Splitter(kernel)
    splitter.visit(kernel.body, {param.arg for param in kernel.function.args.args})
    return splitter.parts


def _length(block: list[ast.stmt]) -> float:
    return sum(1 if blocks(statement) else LINE for statement in statements(block))


class _Splitter:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.code = kernel, kernel.code
        self.parts: list[str] = []
        self.mentions = Counter(name.id for name in names(*kernel.body))
        self.usual = {
            assigned(s): ast.unparse(s.value.args[1])
            for s in kernel.body
            if isinstance(s, ast.Assign) and isinstance(s.value, ast.Call)
            if self.kernel.calls(s, words.usually)
        }

    def stays(self, statement: ast.stmt) -> bool:
        """Whether it leaves its block, or makes what lives on the stack."""
        match statement:
            case ast.Return() | ast.If(_, [ast.Break()]):
                return True
        return self.kernel.calls(statement, words.new_pool, words.new_tape, words.usually)

    def visit(self, block: list[ast.stmt], defined: set[str]) -> None:
        defined, done, run = set(defined), [], list[ast.stmt]()

        def finish() -> None:
            ends = stored(run)
            done.extend(self.outlined(run, defined) if _length(run) >= PART / 4 else run)
            defined.update(ends)
            run.clear()

        for statement in block:
            if self.stays(statement) or _length([statement]) > 2 * PART:
                finish()
                index = stored([statement.target]) if isinstance(statement, ast.For) else set()
                for inner in () if self.stays(statement) else blocks(statement):
                    self.visit(inner, defined | index)
                done.append(statement)
                defined.update(stored([statement]))
            else:
                run.append(statement)
                if _length(run) >= PART:
                    finish()
        finish()
        block[:] = done

    def outlined(self, run: list[ast.stmt], defined: set[str]) -> list[ast.stmt]:
        code, own = self.code, Counter(name.id for name in names(*run))
        changed = stored(run)
        inputs = [name for name in own if name in defined]
        outputs = [n for n in own if n in changed and (n in defined or own[n] < self.mentions[n])]
        for statement in statements(run):
            if self.kernel.calls(statement, words.scratch) and self.kernel.holders(statement) & {
                *outputs
            }:
                self.kernel.respell(statement, words.fresh)
        name = code.module.claim(f"{self.kernel.function.name}_part_{len(self.parts) + 1}")
        lines = [
            f"{n} = {code.call(words.usually, n, self.usual[n])}" for n in inputs if n in self.usual
        ]
        lines += [
            line for s in run for line in ast.unparse(ast.fix_missing_locations(s)).splitlines()
        ]
        lines += [f"return {', '.join(outputs)}"] if outputs else []
        call = f"{name}({', '.join(inputs)})"
        self.parts.append("\n    ".join([f"def {call}:", *lines]) + f"\n\n\n{name}.is_part = True")
        return ast.parse(f"{', '.join(outputs)} = {call}" if outputs else call).body
