"""Reading and setting attributes, as twins do."""

from __future__ import annotations

import types
from typing import Any

from adcompiler import devices, origins, table
from adcompiler.python.dataclass_init import initialiser
from adcompiler.python.protocols import MISSING, find
from adcompiler.runtime.levels import catching
from adcompiler.runtime.reach import is_active, reaches_active
from adcompiler.runtime.reports import refusal, running_file
from adcompiler.twin.dispatch import ON_DEVICE, call, special
from adcompiler.twin.operators import is_plain, set_item

# These describe an array or are views of it, and views are tracked by their memory.
_HARMLESS_ATTRIBUTES = frozenset(
    {"shape", "ndim", "size", "dtype", "strides", "flags", "itemsize", "nbytes", "base", "device"}
    | {"T", "mT", "__class__", "__doc__", "__array_priority__"}
)


def attribute(owner: Any, name: str, default: Any = MISSING) -> Any:
    if default is not MISSING:
        try:
            with catching():
                return attribute(owner, name)
        except AttributeError:
            return default
    if isinstance(owner, type) and (getter := special(member := find(owner, name)[1], "__get__")):
        return call(getter, member, None, owner)
    if type(owner) is type or isinstance(owner, types.ModuleType):
        return getattr(owner, name)
    if is_plain(owner):
        return _numeric_attribute(owner, name)
    if test := table.fragility_test(type(owner), name):
        if not origins.is_library(running_file()) and reaches_active(owner):
            if reason := test(owner):
                raise refusal(f"{name} would differ from that of a plain call", reason)
    if type(owner) is super:
        return _inherited(owner, name)
    try:
        getter = special(owner, "__getattribute__")
        return call(getter, owner, name) if getter else plain_attribute(owner, name)
    except AttributeError:
        if not (fallback := getattr(type(owner), "__getattr__", None)):
            raise
    return call(fallback, owner, name)


def _inherited(proxy: Any, name: str) -> Any:
    receiver = proxy.__self__
    if isinstance(receiver, type):
        return getattr(proxy, name)
    base, member = find(type(receiver), name, proxy.__thisclass__)
    if base and name == "__init__" and isinstance(member, types.FunctionType):
        return types.MethodType(initialiser(base), receiver)
    if getter := special(member, "__get__"):
        return call(getter, member, receiver, type(receiver))
    return call(member.fget, receiver) if isinstance(member, property) else getattr(proxy, name)


def plain_attribute(owner: Any, name: str) -> Any:
    member = find(type(owner), name)[1]
    if isinstance(member, property) and member.fget and not special(member, "__get__"):
        return call(member.fget, owner)
    if getter := special(member, "__get__"):
        if hasattr(member, "__set__") or name not in getattr(owner, "__dict__", ()):
            return call(getter, member, owner, type(owner))
    base = object if special(owner, "__getattribute__") else type(owner)
    return find(base, "__getattribute__")[1](owner, name)


def _numeric_attribute(owner: Any, name: str) -> Any:
    value = getattr(owner, name)
    if callable(value) and name != "__class__" and devices.is_device(owner):
        return ON_DEVICE.bound(owner, name)
    is_view = name in ("real", "imag") and devices.is_plain_array(owner)
    if name in _HARMLESS_ATTRIBUTES or is_view or callable(value) or not is_active(owner):
        return value
    if name in table.ATTRIBUTES:
        return call(table.ATTRIBUTES[name], owner)
    raise refusal(f"no derivative is known for the attribute {name} of an active value")


def set_attribute(owner: Any, name: str, value: Any) -> None:
    if method := special(owner, "__setattr__"):
        if method.__code__.co_filename != "<string>":  # a frozen dataclass's, which only raises
            call(method, owner, name, value)
            return
    set_plainly(owner, name, value, setattr)


def delete_attribute(owner: Any, name: str) -> None:
    member = find(type(owner), name)[1]
    if method := special(owner, "__delattr__"):
        call(method, owner, name)
    elif isinstance(member, property) and member.fdel:
        call(member.fdel, owner)
    elif method := special(member, "__delete__"):
        call(method, member, owner)
    else:
        delattr(owner, name)


def _is_stock_module(value: Any) -> bool:
    """What such a module holds is compiled in as a constant."""
    is_module = isinstance(value, types.ModuleType)
    return is_module and not origins.is_users_module(value, origins.is_stock)


def set_plainly(owner: Any, name: str, value: Any, setter: Any = object.__setattr__) -> None:
    member = find(type(owner), name)[1]
    if devices.is_array(owner) and name in ("real", "imag"):
        set_item(getattr(owner, name), ..., value)
    elif (
        devices.is_array(owner)
        and member is not MISSING
        and name != "shape"
        and reaches_active(owner, value)
    ):
        raise refusal(f"no derivative is known for setting the attribute {name} of an array")
    elif _is_stock_module(owner) and reaches_active(value):
        raise refusal(f"an active value is kept in {owner.__name__}", "Keep it in your own module.")
    elif isinstance(member, property) and member.fset:
        call(member.fset, owner, value)
    elif method := special(member, "__set__"):
        call(method, member, owner, value)
    else:
        setter(owner, name, value)
