"""How the entry of a module meets its caller: its parameters, its checks, and what it returns."""

import enum
import inspect
import operator
import re
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.backend.module import Module
from adcompiler.backend.spelling import literal, tuple_of
from adcompiler.frontend.gradient_call import ArgumentNode, GradientCall
from adcompiler.frontend.values import Path
from adcompiler.ir.nodes import Nest, Var
from adcompiler.ir.types import FLOAT, Form
from adcompiler.python.definitions import is_name
from adcompiler.trees import structure

_ROOT = "\0[^\0]*\0"  # in the spelling of a path: an argument, or one of the author's modules
_TANGENT = """try:
    from adcompiler import Tangent
except ImportError:
    from types import SimpleNamespace as Tangent"""


class Interface:
    def __init__(self, whole: GradientCall, module: Module) -> None:
        self.whole, self.module = whole, module
        self.spellings: dict[str, str] = {}
        self.captured: dict[Path, str] = {}
        self.left_on_device: set[Var] = set()  # numbers whose gradients are not fetched
        for name in whole.arguments:
            self.spellings[f"\0{name}\0"] = self.local(name)
        for path in whole.inputs.paths.values():
            self.spelt(_root(path))

    def local(self, name: str) -> str:
        while self.module.is_taken(name) or name in self.spellings.values():
            name += "_"
        self.module.locals.add(name)
        self.spellings[f"\0local {name}\0"] = name
        return name

    def spell(self, path: Path) -> str:
        if path.spelling is None:
            if path not in self.captured:
                self.captured[path] = self.local(path.label)
            return self.captured[path]
        return re.sub(_ROOT, lambda match: self.spelt(match[0]), path.spelling)

    def spelt(self, root: str) -> str:
        if root in self.whole.inputs.modules and root not in self.spellings:
            self.spellings[root] = self.module.globals_of(self.whole.inputs.modules[root])
        return self.spellings.get(root, "")

    def is_still(self, path: Path, value: object) -> str | None:
        """A test that what lies at the path is the constant that was compiled in."""
        reference, is_global = self.module.reference, _root(path) in self.whole.inputs.modules
        if type(value) in (bool, int, str, type(None)):
            return f"{self.spell(path)} {'is' if value is None else '=='} {value!r}"
        if isinstance(value, enum.Enum | range | np.dtype | bytes):
            return f"{reference(repr)}({self.spell(path)}) == {repr(value)!r}"
        if isinstance(value, frozenset):
            items = f"{{{reference(repr)}(x) for x in {self.spell(path)}}}"
            return f"{items} == {{*{sorted(map(repr, value))}}}"
        if not hasattr(value, "__name__") or "__" in str(path.spelling):
            return None
        if is_global and (inspect.ismodule(value) or value.__name__ == path.label):
            return None  # it is code, which is frozen, and not a setting
        # The module cannot always name a function, and None stands for it as a default.
        field = "__code__.co_name" if inspect.isfunction(value) else "__name__"
        own, name = self.spell(path), operator.attrgetter(field)(value)
        return f"({own} is None or {own}.{field} == {name!r})"

    def checks(self, used: list[Var]) -> list[str]:
        """What the code was specialised on, for callers who have only this module."""
        inputs = self.whole.inputs
        roots = {f"\0{name}\0" for name in self.whole.arguments}
        # A module that reads no global data is frozen whole, and need not import the author's.
        if any(_root(inputs.paths[var]) in inputs.modules for var in used):
            roots |= set(inputs.modules)

        def given(path: Path) -> bool:
            return _root(path) in roots or path in self.captured

        tests = [
            test
            for path, value in inputs.pinned.items()
            if given(path) and (test := self.is_still(path, value))
        ]
        tests += [test.format(self.spell(path)) for path, test in inputs.tests if given(path)]
        for var in used:
            if var.type.is_array and given(path := inputs.paths[var]):
                if var.type.rank is not None:
                    tests.append(f"{self.spell(path)}.ndim == {var.type.rank}")
                tests.append(f"{self.spell(path)}.dtype.char == {var.type.dtype.char!r}")
            elif var.type == FLOAT and given(path := inputs.paths[var]):
                is_instance = self.module.reference(isinstance)
                tests.append(f"{is_instance}({self.spell(path)}, (float, int))")
        paths = {path.local: path for path in inputs.paths.values()}
        for equality in inputs.facts.equalities:
            tests.append(re.sub(r"{(\w+)}", lambda match: self.spell(paths[match[1]]), equality))
        if not tests:
            return []
        test = " and ".join(tests)
        head = (
            [f"if not ({test}):"]
            if len(test) < 80
            else ["if not (", f"    {tests[0]}", *(f"    and {t}" for t in tests[1:]), "):"]
        )
        return [
            *head,
            '    raise TypeError("this gradient was made for other kinds of argument or global")',
        ]

    def signature(self) -> tuple[str, str]:
        """The entry's parameters, and the guard's arguments for them."""
        declared, passed, starred, last = [], [], False, []
        for name, parameter in inspect.signature(
            self.whole.named, follow_wrapped=False
        ).parameters.items():
            own, text = self.spellings[f"\0{name}\0"], self.whole.arguments[name]
            if parameter.kind is parameter.VAR_KEYWORD:
                last = [f"**{own}"]
                passed.append(text)
                continue
            keyword_only = parameter.kind is parameter.KEYWORD_ONLY
            if keyword_only and not starred:
                declared.append("*")
            starred |= keyword_only or parameter.kind is parameter.VAR_POSITIONAL
            default = parameter.default
            shown = "" if default is parameter.empty else f"={self.default(name, default)}"
            declared.append(
                ("*" if parameter.kind is parameter.VAR_POSITIONAL else "") + own + shown
            )
            passed.append(f"{own}={text}" if keyword_only else text)
        if self.captured:
            declared += [*([] if starred else ["*"]), *self.captured.values()]
            passed += [f"{name}={path.local}" for path, name in self.captured.items()]
        return ", ".join(declared + last), ", ".join(filter(None, passed))

    def default(self, parameter: str, value: Any) -> str:
        """A literal, or the global that holds the data. Failing those, a caller has to give it."""
        if _is_literal(value):
            return literal(value, self.module)
        namespace, paths = self.whole.named.__globals__, self.whole.inputs.paths.values()
        if any(f"\0{parameter}\0" in (path.spelling or "") for path in paths):
            for name, candidate in list(namespace.items()):
                if candidate is value and is_name(name):
                    return f"{self.module.globals_of(namespace)}.{name}"
        return "None"

    def gradient(self, tree: ArgumentNode | Var | None, names: dict[Var, str]) -> str:
        """An expression that mirrors a differentiated argument."""
        if tree is None:
            return "None"
        if isinstance(tree, Var):
            kind = tree.type.item or tree.type
            if not kind.is_scalar or tree in self.left_on_device:
                return names[tree]
            cls = self.module.reference(
                type(kind.dtype.type(0).item()) if kind.form is Form.PYTHON else kind.dtype.type
            )
            return (
                f"[{cls}(d) for d in {names[tree]}]" if tree.type.item else f"{cls}({names[tree]})"
            )
        live = tree.live
        parts = {key: self.gradient(child, names) for key, child in tree.children.items()}
        if isinstance(live, dict):
            return (
                "{" + ", ".join(f"{literal(k, self.module)}: {v}" for k, v in parts.items()) + "}"
            )
        if isinstance(live, list):
            return f"[{', '.join(parts.values())}]"
        if isinstance(live, tuple):
            items = tuple_of(list(parts.values()))
            return items if type(live) is tuple else f"{self.spell(tree.path)}._make({items})"
        fields = ", ".join(
            f"{k}={v}" if is_name(k) else f"**{{{k!r}: {v}}}" for k, v in parts.items()
        )
        if structure.keeps_its_class(live):
            return (
                f"{self.module.reference(support.with_fields)}({self.spell(tree.path)}, {fields})"
            )
        return f"{self.module.add_import(_TANGENT, 'Tangent', structure.Tangent)}({fields})"

    def aux(self, value: Nest, names: dict[Var, str]) -> str:
        if isinstance(value, dict):
            return (
                "{"
                + ", ".join(
                    f"{literal(k, self.module)}: {self.aux(v, names)}" for k, v in value.items()
                )
                + "}"
            )
        if isinstance(value, list | tuple):
            items = [self.aux(item, names) for item in value]
            return tuple_of(items) if isinstance(value, tuple) else f"[{', '.join(items)}]"
        return names[value] if isinstance(value, Var) else literal(value, self.module)


def _root(path: Path) -> str:
    match = re.match(_ROOT, path.spelling or "")
    return match[0] if match else ""


def _is_literal(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_literal, value))
    return value is None or isinstance(value, int | float | complex | str)
