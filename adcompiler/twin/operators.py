"""Operators and subscripts, as twins use them."""

from __future__ import annotations

import collections
import collections.abc
import operator
from typing import Any

import numpy as np
from numpy import ndarray

from adcompiler import devices
from adcompiler.devices import is_array, is_plain_array
from adcompiler.python import protocols
from adcompiler.python.protocols import MISSING, method_names
from adcompiler.runtime.by_value import compared
from adcompiler.runtime.levels import state
from adcompiler.runtime.reach import is_active, reaches, reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.twin import allow_list
from adcompiler.twin.callbacks import hashed, watched
from adcompiler.twin.dispatch import call, iterable, operate, special

_OPERATORS = vars(operator)
_ARRAY_LIKE = (list, tuple, range, collections.deque)
PLAIN_OF = {in_place: op for op, in_place in protocols.IN_PLACE.items()}


def is_plain(value: Any) -> bool:
    """Whether it is a number or an array with no behaviour of a subclass."""
    if type(value) in (float, ndarray, int, bool, complex) or isinstance(value, np.generic):
        return True
    return is_plain_array(value)


def _operate(op: Any, *operands: Any) -> Any:
    assert state.level
    return operate(state.level, op, operands, {})


def unary(name: str, a: Any) -> Any:
    op = _OPERATORS[name]
    if method := special(a, method_names(op)[0]):
        return call(method, a)
    return _operate(op, a) if is_active(a) else op(a)


def binary(name: str, a: Any, b: Any) -> Any:
    op = _OPERATORS[name]
    if is_plain(a) and is_plain(b):
        return _operate(op, a, b) if is_active(a) or is_active(b) else op(a, b)
    result = _overloaded(op, a, b)
    if result is not MISSING:
        return result
    arrays = [x for x in (a, b) if is_array(x) or isinstance(x, np.inexact)]
    if isinstance(a, str | bytes):
        return watched(op, a, b)
    if not (reaches_active(a, b) if arrays else is_active(a) or is_active(b)):
        return op(a, b)
    return _operate(op, *(call(np.array, x) if isinstance(x, _ARRAY_LIKE) else x for x in (a, b)))


def compare(name: str, a: Any, b: Any) -> Any:
    op = _OPERATORS[name]
    if is_plain(a) and is_plain(b):
        return op(a, b)
    result = _overloaded(op, a, b)
    if result is not MISSING:
        return result
    if type(a) is type(b):
        compared(a, b)
    return watched(op, a, b)


def contains(item: Any, collection: Any) -> bool:
    if method := special(collection, "__contains__"):
        return truth(call(method, collection, item))
    compared(item)
    return bool(watched(operator.contains, collection, item))


def truth(value: Any = False) -> bool:
    method = special(value, "__bool__") or special(value, "__len__")
    return bool(call(method, value) if method else value)


def _overloaded(op: Any, a: Any, b: Any) -> Any:
    """The result of a method written in Python, or MISSING if none gives one."""
    forward, reflected = method_names(op)
    tries = [(special(a, forward), a, b)]
    if _yields_to(a, b) or op in protocols.COMPARISONS:
        tries.append((special(b, reflected), b, a))
    if (
        type(a) is not type(b)
        and isinstance(b, type(a))
        and special(b, reflected) is not special(a, reflected)
    ):
        tries.reverse()
    for method, receiver, other in tries:
        if method and method.__code__.co_filename != "<string>":  # a dataclass's comparisons
            if (result := call(method, receiver, other)) is not NotImplemented:
                return result
    return MISSING


def _yields_to(a: Any, b: Any) -> bool:
    """Whether `a`'s operator leaves the work to `b`'s reflected one."""
    if is_array(a) or isinstance(a, np.generic):
        hook = getattr(type(b), "__array_ufunc__", MISSING)
        ranks_higher = hook is MISSING and getattr(b, "__array_priority__", -1e9) > 0
        is_sequence = hasattr(b, "__len__") or hasattr(b, "__array__")
        return (
            hook is None
            or ranks_higher
            or isinstance(b, ndarray)
            or (isinstance(a, np.generic) and not is_sequence)
        )
    return type(a) is not type(b)


def augmented(name: str, a: Any, b: Any) -> Any:
    op = _OPERATORS[name]
    plain = PLAIN_OF[op]
    if method := special(a, f"__{name}__"):
        if (result := call(method, a, b)) is not NotImplemented:
            return result
    elif is_array(a):
        if not reaches_active(a, b):
            return op(a, b)
        _require_ordinary(a)
        if is_plain(b) or isinstance(b, _ARRAY_LIKE) or not _yields_to(a, b):
            _operate(op, a, _apart(b, a))
            return a
    elif isinstance(a, list | collections.deque) and op is operator.iadd:
        a += iterable(b)
        return a
    elif hasattr(type(a), f"__{name}__"):
        return call(getattr(a, f"__{name}__"), b)
    return binary(plain.__name__, a, b)


def _require_ordinary(target: Any) -> None:
    if not is_plain_array(target):
        reason = f"an active value is written to a {type(target).__name__}"
        raise refusal(reason, "Write it to an ordinary array instead.")


def _apart(value: Any, target: ndarray) -> Any:
    """The value in memory that a write to the target cannot reach."""
    overlaps = is_array(value) and devices.may_share_memory(value, target)
    needs_copy = overlaps or isinstance(value, _ARRAY_LIKE)
    return call(devices.namespace(target).array, value) if needs_copy else value


def _is_view(array: ndarray, index: Any) -> bool:
    parts = index if type(index) is tuple else (index,)
    ints = sum(type(part) is int or isinstance(part, np.integer) for part in parts)
    others = sum(part is None or part is ... or type(part) is slice for part in parts)
    # On the device, even an element is a view.
    is_element = not others and ints >= array.ndim and isinstance(array, ndarray)
    return ints + others == len(parts) and not is_element


def _index(index: Any, target: ndarray) -> Any:
    """Lists as arrays, so that compiled code does not depend on their lengths."""
    if isinstance(index, tuple):
        return tuple(
            _index(list(part) if isinstance(part, tuple) else part, target) for part in index
        )
    if isinstance(index, list | range):
        return np.array(index) if len(index) else np.zeros(0, int)
    return index.copy() if is_array(index) and devices.may_share_memory(index, target) else index


def item(owner: Any, index: Any) -> Any:
    if type(owner) in (list, tuple):
        return owner[index]
    if is_plain(owner):
        if not is_active(owner) or (is_plain_array(owner) and _is_view(owner, index)):
            return owner[index]
        return _operate(operator.getitem, owner, _index(index, owner))
    if method := special(owner, "__getitem__"):
        return call(method, owner, index)
    if isinstance(owner, dict):
        check_key(owner, index)
        if index not in owner and hasattr(owner, "__missing__"):
            return call(owner.__missing__, index)
    elif is_array(owner):
        if is_active(owner):
            raise refusal(f"a {type(owner).__name__} that holds active values is indexed")
    elif not isinstance(owner, (*allow_list.OWNERS, type)):
        return call(owner.__getitem__, index) if hasattr(owner, "__getitem__") else owner[index]
    return owner[index]


def set_item(owner: Any, index: Any, value: Any) -> None:
    if is_plain_array(owner):
        if not (is_active(owner) or reaches_active(value)):
            owner[index] = value
        elif not _is_same_view(owner, index, value):
            _operate(operator.setitem, owner, _index(index, owner), _apart(value, owner))
    elif method := special(owner, "__setitem__"):
        call(method, owner, index, value)
    elif isinstance(owner, allow_list.CONTAINERS) or not hasattr(owner, "__setitem__"):
        check_key(owner, index)
        owner[index] = iterable(value) if type(index) is slice else value
    else:
        if is_array(owner) and reaches_active(owner, value):
            _require_ordinary(owner)
        call(owner.__setitem__, index, value)


def delete_item(owner: Any, index: Any) -> None:
    method = special(owner, "__delitem__")
    call(method, owner, index) if method else operator.delitem(owner, index)


def _is_same_view(owner: ndarray, index: Any, value: Any) -> bool:
    """Whether this is the store that ends `owner[index] += ...`, which has nothing left to do."""
    if type(value) is not type(owner) or value.base is None or not _is_view(owner, index):
        return False
    layouts = [(devices.address(x), x.shape, x.strides, x.dtype) for x in (owner[index], value)]
    return layouts[0] == layouts[1]


def check_key(mapping: Any, index: Any) -> None:
    level = state.level
    if isinstance(mapping, dict):
        hashed(index)
    if level and type(index) not in (str, int) and id(mapping) not in level.local_keys:
        if isinstance(mapping, dict) and reaches_active(index):
            if reaches([outer.roots for outer in level.chain], lambda value: value is mapping):
                raise refusal(
                    "an active value is the key of a dict that outlives the call",
                    "A later call would find results without their derivatives. Make the dict "
                    "inside the function, or pass the key through adcompiler.stop_gradient.",
                )
            level.local_keys[id(mapping)] = mapping
