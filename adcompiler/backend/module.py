"""A generated module: its text, and the objects that the names in it stand for."""

import ast
import builtins
import functools
import importlib
import inspect
import itertools
import keyword
import re
import struct
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from adcompiler import devices, origins, support, table
from adcompiler.devices import device_support

# Generated code uses these freely, so a local of the author's with such a name is renamed.
RESERVED = frozenset(
    {"np", "math", "cmath", "scipy", "operator", "range", "len", "reversed", "abs", "bool", "int"}
    | {"float", "complex", "min", "max", "type", "slice", "print", "round", "__debug__"}
    | {name for name, value in vars(support).items() if isinstance(value, types.FunctionType)}
    | {name for name in vars(device_support) if name.startswith("device_")}
    | set(keyword.kwlist)
)
_FACTOR = re.compile(r"factor\d+_")  # a parameter of a lambda in the careful pass


class Module:
    def __init__(self, title: str, summary: str = "", is_read_again: bool = False) -> None:
        self.title, self.summary = title, summary
        self.is_read_again = is_read_again  # by an outer derivative, which compiles its text
        self.namespace: dict[str, Any] = {"__name__": "adcompiler.generated"}
        self.functions: list[str] = []
        self.checks = ""  # the part of them that only an exported module needs, having no guard
        self.locals: set[str] = set()
        self.locations: dict[str, Any] = {}  # of the author's line, by the comment that quotes it
        self._imports: dict[str, None] = {}
        self._helpers: dict[str, str] = {}
        self._names: dict[int, str] = {}
        self._device_names: dict[str, str] = {}
        self._defined: list[object] = []
        self._packers: dict[str, str] = {}

    def is_taken(self, name: str) -> bool:
        return name in RESERVED or name in self.namespace or bool(_FACTOR.fullmatch(name))

    def claim(self, name: str, value: Any = None) -> str:
        """A global name like this one that nothing else uses."""
        while name in self.namespace or name in self.locals or keyword.iskeyword(name):
            name += "_"
        self.namespace[name] = value
        return name

    def module(self, name: str, module: Any) -> str:
        if id(module) not in self._names:
            top, dotted = name.partition(".")[0], name.startswith("scipy.")
            if dotted:
                self.namespace[top], alias = sys.modules[top], name
            else:
                wish = "np" if name == "numpy" else name.rpartition(".")[2]
                known = sys.modules.get(name) is module and wish in RESERVED
                alias = self.claim(wish if known or wish not in RESERVED else f"{wish}_", module)
            self._imports[f"import {name}" + (f" as {alias}" if alias != name else "")] = None
            self._names[id(module)] = alias
        return self._names[id(module)]

    def globals_of(self, namespace: dict[str, Any]) -> str:
        """A name whose attributes are the globals of one of the author's modules."""
        name = str(namespace.get("__name__"))
        module = sys.modules.get(name)
        if getattr(module, "__dict__", None) is not namespace:
            module = type("Globals", (), {})()
            module.__dict__ = namespace
        return self.module(name if all(map(str.isidentifier, name.split("."))) else "model", module)

    def reference(self, value: Any) -> str:
        """An expression for a function or a class."""
        if id(value) not in self._names:
            self._names[id(value)] = self._spell(value)
        return self._names[id(value)]

    def shared(self, home: types.ModuleType, name: str) -> str:
        """The name for a helper or a constant of adcompiler's, of which the text gets a copy."""
        value = getattr(home, name)
        if id(value) not in self._names:
            self._carry(home.__name__, name)
            self._names[id(value)] = self._alias(name, value)
        return self._names[id(value)]

    def define(self, wish: str, value: Callable[[str], str]) -> Callable[..., Any]:
        """Add a global, given its text by its name. The result stands for it in the IR."""

        def stand_in() -> None: ...

        taken = self.namespace.keys() | self.locals
        names = (f"{wish}_{serial}" for serial in itertools.count(1))
        name = self.claim(next(name for name in names if name not in taken))
        self.functions.append(f"{name} = {value(name)}")
        self._defined.append(stand_in)  # which keeps its id its own
        self._names[id(stand_in)] = name
        return stand_in

    def packer(self, layout: str) -> str:
        """The name of the `Struct` for tape entries of this layout."""
        if layout not in self._packers:
            floats = sum(map(int, re.findall(r"(\d+)d", layout)))
            name = self.claim(f"ENTRY_OF_{floats}_FLOATS", struct.Struct(layout))
            self._helpers[name] = f"{name} = {self.module('struct', struct)}.Struct({layout!r})"
            self._packers[layout] = name
        return self._packers[layout]

    def device_reference(self, function: Any) -> str:
        """An expression for the form that a function has on the device."""
        place = devices.location(function)
        if place is None or function in devices.HELPERS:
            return self.reference(devices.HELPERS.get(function, function))
        home, name = place
        top, _, rest = home.partition(".")
        if top == "cupy":
            return ".".join(filter(None, (self.cupy(), rest, name)))
        return f"{self._device_module(home, 'cp_' + home.rpartition('.')[2])}.{name}"

    def cupy(self) -> str:
        return self._device_module("cupy", "cp")

    def _device_module(self, name: str, wish: str) -> str:
        """Source can be printed without CuPy, though it cannot then be run."""
        if name not in self._device_names:
            alias = self.claim(wish, devices.cupy() and importlib.import_module(name))
            self._imports[f"import {name} as {alias}"] = None
            self._device_names[name] = alias
        return self._device_names[name]

    def _spell(self, value: Any) -> str:
        if isinstance(value, types.FunctionType) and origins.is_own(value.__code__.co_filename):
            self._carry(value.__globals__["__name__"], value.__name__)
            return self._alias(value.__name__, value)
        home, _, name = table.name_of(value).rpartition(".")
        if not home:
            return self._alias(name, value)
        top = home.partition(".")[0]
        if top == "numpy":
            spelling = self.module(top, sys.modules[top]) + home[len(top) :] + f".{name}"
        elif home in sys.modules:
            spelling = f"{self.module(home, sys.modules[home])}.{name}"
        else:
            spelling = ""
        try:
            if eval(spelling, dict(self.namespace)) == value:
                return spelling
        except (AttributeError, SyntaxError):
            pass
        owner = getattr(value, "__self__", None)
        if type(owner).__name__ == "RandomState":
            return f"{self.module('numpy', sys.modules['numpy'])}.random.{name}"
        return self.claim(name if name.isidentifier() else "constant", value)

    def _alias(self, name: str, value: Any) -> str:
        alias = self.claim(name, value)
        if alias != name:
            self._helpers[alias] = f"{alias} = {name}"
        return alias

    def _carry(self, module: str, name: str) -> None:
        """Copy a helper of adcompiler's into the text, with all that it needs."""
        statements = _definitions(module).get(name)
        if not statements or name in self._helpers:
            return
        statement = statements[0]
        if isinstance(statement, ast.ImportFrom) and statement.module in sys.modules:
            if statement.module.startswith("adcompiler"):
                self._carry(statement.module, name)
                return
        text, needed = _text_and_names(statements)
        if isinstance(statement, ast.Import | ast.ImportFrom):
            self._imports[text] = None
            return
        self._helpers[name] = text
        for other in needed:
            self._carry(module, other)
        if isinstance(statement, ast.Assign):  # it runs at once, so it follows what it needs
            self._helpers[name] = self._helpers.pop(name)

    def add_import(self, text: str, name: str, value: Any) -> str:
        self._imports[text] = None
        self.namespace[name] = value
        return name

    def _head(self) -> str:
        summary = self.summary.replace("\\", "\\\\").replace('"', '\\"')
        imports = "\n".join(
            sorted(self._imports, key=lambda line: ("numpy" in line, "\n" in line, line))
        )
        return "\n\n".join(part for part in (summary and f'"""{summary}"""', imports) if part)

    @property
    def text(self) -> str:
        # Helpers are not there to be read, so they take little room.
        runs = itertools.groupby(self._helpers.values(), lambda text: text.startswith("def "))
        helpers = "\n\n".join(
            "\n\n".join(run) if is_def else "\n".join(run) for is_def, run in runs
        )
        parts = (self._head(), *self.functions, helpers)
        return "\n\n\n".join(part for part in parts if part) + "\n"

    def load(self) -> dict[str, Any]:
        """Run the functions' text. What the rest of the text would import is already bound."""
        head = self._head()
        filename = origins.register(self.title, self.text, self.namespace)
        text = "\n" * (head.count("\n") + 3 if head else 0) + "\n\n\n".join(self.functions)
        text = text.replace(self.checks, "\n" * self.checks.count("\n"), 1)
        self.namespace |= {"__builtins__": builtins, "__locations__": self.locations}
        exec(compile(text, filename, "exec", dont_inherit=True), self.namespace)
        return self.namespace


@functools.cache
def _definitions(module: str) -> dict[str, tuple[ast.stmt, ...]]:
    """The top-level statements behind each name of a module, without annotations."""
    found: dict[str, tuple[ast.stmt, ...]] = {}
    for name, statement in _named(ast.parse(inspect.getsource(sys.modules[module])).body):
        found[name] = (*found.get(name, ()), statement)
    return found


@functools.cache
def _text_and_names(statements: tuple[ast.stmt, ...]) -> tuple[str, list[str]]:
    names = (node.id for s in statements for node in ast.walk(s) if isinstance(node, ast.Name))
    return "\n".join(map(ast.unparse, statements)), list(dict.fromkeys(names))


def _named(statements: list[ast.stmt]) -> Iterator[tuple[str, ast.stmt]]:
    for node in statements:
        match node:
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))):  # which sets a constant up
                yield name, node
        if isinstance(node, ast.FunctionDef):
            node.body = node.body[1:] or node.body if ast.get_docstring(node) else node.body
            node.returns, node.decorator_list = None, []
            for argument in ast.walk(node.args):
                if isinstance(argument, ast.arg):
                    argument.annotation = None
            yield node.name, node
        elif isinstance(node, ast.Import):
            yield from ((a.asname or a.name.partition(".")[0], ast.Import([a])) for a in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (
                (a.asname or a.name, ast.ImportFrom(node.module, [a], 0)) for a in node.names
            )
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name):
                yield target.id, ast.Assign([target], node.value, lineno=0)
