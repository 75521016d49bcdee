"""The checks under which compiled code stays valid, as the text of a function."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from adcompiler import origins


@dataclass(frozen=True)
class Checks:
    steps: list[str]  # one that starts with "?" must be true; the others give something a name
    constants: dict[str, Any]

    def lines(self, leave: str, more: Iterable[str] = ()) -> list[str]:
        """Statements that run `leave` unless every check holds."""
        steps = (*self.steps, *more)
        body = (f"    if not ({s[1:]}): {leave}" if s[0] == "?" else f"    {s}" for s in steps)
        return ["try:", *body, "except Exception:", f"    {leave}"]

    def guard(
        self, parameters: str, result: str, miss: object, /, **names: Any
    ) -> Callable[..., Any]:
        """A function that evaluates `result` if every check holds, and else returns `miss`."""
        lines = [f"def guard({parameters}):", *self.lines("return miss"), f"return {result}\n"]
        text = "\n    ".join(lines)
        namespace = {**self.constants, **names, "miss": miss, "__name__": __name__}
        exec(compile(text, origins.register("guard", text, namespace), "exec"), namespace)
        guard: Callable[..., Any] = namespace["guard"]
        return guard
