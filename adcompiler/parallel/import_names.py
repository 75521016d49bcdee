"""The name by which another process can import an object, if there is one."""

from __future__ import annotations

import sys
import types
from typing import Any

from adcompiler import origins

_WRAPPED = ("stands_for", "__wrapped__", "fget")  # where a decorator keeps what it decorates
_found: dict[int, tuple[Any, str | None]] = {}  # holds each, so that its id stays its own


def address_of(target: Any) -> str | None:
    """In the form `module:name`, which `pkgutil.resolve_name` takes."""
    if isinstance(target, types.MethodType):
        owner = address_of(target.__self__)
        return owner and f"{owner}.{target.__name__}"
    if id(target) not in _found:
        _found[id(target)] = target, address_by_name(target) or _by_search(target)
    return _found[id(target)][1]


def is_users(module: types.ModuleType) -> bool:
    return not origins.is_library(vars(module).get("__file__") or "<frozen >")


def _importable() -> dict[str, types.ModuleType]:
    main, modules = sys.modules["__main__"], list(sys.modules.items())
    return {key: m for key, m in modules if isinstance(m, types.ModuleType) and m is not main}


def address_by_name(target: Any) -> str | None:
    home = getattr(getattr(target, "__objclass__", target), "__module__", "")
    path = getattr(target, "__qualname__", "").split(".")
    found: Any = _importable().get(home)
    for name in path:
        found = getattr(found, name, None)
    while found is not target and len(path) < 20:
        if not (inside := next((name for name in _WRAPPED if hasattr(found, name)), None)):
            break
        found, path = getattr(found, inside), [*path, inside]
    return f"{home}:{'.'.join(path)}" if found is target else None


def _by_search(target: Any) -> str | None:
    """A library comes first, since a worker is likelier to have it."""
    for key, module in sorted(_importable().items(), key=lambda m: (is_users(m[1]), len(m[0]))):
        for name, value in list(vars(module).items()):
            if value is target:
                return f"{key}:{name}"
    return None
