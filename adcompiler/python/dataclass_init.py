"""Source for the `__init__` of a dataclass, which Python generates without keeping any."""

import dataclasses
import functools
import types
from typing import Any

from adcompiler import origins


def initialiser(cls: type) -> Any:
    """`cls.__init__`, restated with source where `dataclass` generated it without."""
    owner = next(base for base in cls.__mro__ if "__init__" in vars(base))
    init = vars(owner)["__init__"]
    generated = isinstance(init, types.FunctionType) and init.__code__.co_filename == "<string>"
    return _dataclass_init(owner, init) if generated and dataclasses.is_dataclass(owner) else init


@functools.lru_cache(maxsize=1024)
def _dataclass_init(cls: Any, init: types.FunctionType) -> Any:
    code = init.__code__
    this, *names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    positional = code.co_argcount - 1
    defaults = dict(zip(names[:positional][::-1], (init.__defaults__ or ())[::-1], strict=False))
    defaults |= init.__kwdefaults__ or {}
    namespace: dict[str, Any] = {"__name__": origins.__name__, "_set": object.__setattr__}
    lines = []
    for field in dataclasses.fields(cls):
        name = value = field.name
        if field.default_factory is not dataclasses.MISSING:
            namespace[f"_make_{name}"] = field.default_factory
            value = f"_make_{name}()"
            if field.init:
                defaults[name] = ...
                value += f" if {name} is ... else {name}"
        elif not field.init:
            if field.default is dataclasses.MISSING:
                continue
            value = f"_default_{name}"
            namespace[value] = field.default
        frozen = cls.__dataclass_params__.frozen
        lines.append(f"_set({this}, {name!r}, {value})" if frozen else f"{this}.{name} = {value}")
    if hasattr(cls, "__post_init__"):
        stored = {field.name for field in dataclasses.fields(cls)}
        extra = [name for name in cls.__dataclass_fields__ if name in names and name not in stored]
        lines.append(f"{this}.__post_init__({', '.join(extra)})")
    namespace |= {f"_default_{name}": value for name, value in defaults.items()}
    params = [f"{name}=_default_{name}" if name in defaults else name for name in names]
    params[positional:positional] = ["*"] if code.co_kwonlyargcount else []
    text = "\n    ".join([f"def __init__({', '.join([this, *params])}):", *(lines or ["pass"])])
    filename = origins.register(f"{cls.__name__}.__init__", text + "\n", namespace)
    exec(compile(text, filename, "exec"), namespace)
    return namespace["__init__"]
