"""Reading and setting attributes, as twins do."""

from __future__ import annotations

import types
from typing import Any

import numpy as np

from adcompiler import devices, origins, table
from adcompiler.caches import Recent
from adcompiler.python.dataclass_init import initialiser
from adcompiler.python.protocols import BUILT_IN, FIELD, MISSING, NUMBERS, find
from adcompiler.runtime.levels import catching, state
from adcompiler.runtime.reach import is_active, reaches_active
from adcompiler.runtime.reports import refusal, running_file
from adcompiler.trees.subclasses import is_subclassed, plain_view
from adcompiler.twin import finalisers
from adcompiler.twin.dispatch import ON_DEVICE, call, special
from adcompiler.twin.operations import NUMERIC
from adcompiler.twin.operators import is_plain, set_item
from adcompiler.twin.subclasses import viewed

# These describe an array or are views of it, and views are tracked by their memory.
_HARMLESS_ATTRIBUTES = frozenset(
    {"shape", "ndim", "size", "dtype", "strides", "flags", "itemsize", "nbytes", "base", "device"}
    | {"T", "mT", "__class__", "__doc__", "__array_priority__"}
)
_MOVERS = (BUILT_IN - NUMBERS - {np.ndarray}) | {types.ModuleType}
# Reading or replacing a class attribute of these types runs no Python code.
_INERT_MEMBERS = BUILT_IN | {
    types.FunctionType, types.MemberDescriptorType, types.MethodDescriptorType, classmethod,
    staticmethod, FIELD,
}  # fmt: skip
_ordinary: Recent[type, tuple[Any, ...]] = Recent()


def _namespaces(cls: type) -> tuple[Any, ...]:
    """The live namespaces of a class and its bases. Empty, if its instances need more care."""
    table.load()
    unusual = (type, super, types.ModuleType, *NUMERIC, *table.FRAGILE_ATTRIBUTES)
    is_ordinary = type(cls).__hash__ is type.__hash__ and not issubclass(cls, unusual)
    is_ordinary &= not hasattr(cls, "__del__") and not hasattr(cls, "__cuda_array_interface__")
    _ordinary[cls] = found = tuple(map(vars, cls.__mro__)) if is_ordinary else ()
    return found


def _is_inert(cls: type, name: str) -> bool:
    """Whether the class leaves this attribute of its instances to compiled code."""
    namespaces = _ordinary.get(cls)
    for namespace in _namespaces(cls) if namespaces is None else namespaces:
        if name in namespace:
            return type(namespace[name]) in _INERT_MEMBERS
    return bool(namespaces)


def attribute_or(owner: Any, name: str, default: Any = MISSING) -> Any:
    if default is MISSING:
        return attribute(owner, name)
    try:
        with catching():
            return attribute(owner, name)
    except AttributeError:
        return default


def attribute(owner: Any, name: str) -> Any:
    cls = type(owner)
    if cls in _MOVERS or (cls is np.ndarray and name in _HARMLESS_ATTRIBUTES):
        return getattr(owner, name)
    if cls in BUILT_IN:
        return _numeric_attribute(owner, name)
    if type(getter := cls.__getattribute__) is types.WrapperDescriptorType and _is_inert(cls, name):
        try:
            return getter(owner, name)
        except AttributeError:
            pass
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
    if base is np.ndarray:
        return _array_attribute(receiver, name)
    return call(member.fget, receiver) if isinstance(member, property) else getattr(proxy, name)


def plain_attribute(owner: Any, name: str) -> Any:
    member = find(type(owner), name)[1]
    if isinstance(member, property) and member.fget and not special(member, "__get__"):
        return call(member.fget, owner)
    if getter := special(member, "__get__"):
        if hasattr(member, "__set__") or name not in getattr(owner, "__dict__", ()):
            return call(getter, member, owner, type(owner))
    if hasattr(member, "fget") and (getter := table.stand_in_for(type(member).__get__)):
        return getter(member, owner, type(owner))
    if is_subclassed(owner) and member is vars(np.ndarray).get(name, None):
        return _array_attribute(owner, name)
    base = object if special(owner, "__getattribute__") else type(owner)
    return find(base, "__getattribute__")[1](owner, name)


def _array_attribute(array: Any, name: str) -> Any:
    """What `ndarray` defines, for an instance of a subclass."""
    member = vars(np.ndarray)[name]
    is_view = name in ("T", "mT", "real", "imag")
    if not (state.level and is_active(array)) or callable(member):
        return member.__get__(array, type(array)) if hasattr(member, "__get__") else member
    if is_view:
        return viewed(state.level, getattr(plain_view(array), name), type(array), array)
    if name in _HARMLESS_ATTRIBUTES:
        return member.__get__(array) if hasattr(member, "__get__") else member
    return _numeric_attribute(plain_view(array), name)


def _numeric_attribute(owner: Any, name: str) -> Any:
    value = getattr(owner, name)
    if callable(value):
        is_method = name != "__class__" and devices.is_device(owner)
        return ON_DEVICE.bound(owner, name) if is_method else value
    is_view = name in ("real", "imag") and devices.is_plain_array(owner)
    if name in _HARMLESS_ATTRIBUTES or is_view or not is_active(owner):
        return value
    if name in table.ATTRIBUTES:
        return call(table.ATTRIBUTES[name], owner)
    raise refusal(f"no derivative is known for the attribute {name} of an active value")


def set_attribute(owner: Any, name: str, value: Any) -> None:
    cls = type(owner)
    if type(cls.__setattr__) is types.WrapperDescriptorType and _is_inert(cls, name):
        setattr(owner, name, value)
        return
    if state.level:
        finalisers.follow(state.level, cls)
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
        and member is getattr(np.ndarray, name, MISSING if is_subclassed(owner) else member)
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
