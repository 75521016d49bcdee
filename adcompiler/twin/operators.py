"""Operators and subscripts, as twins use them."""

from __future__ import annotations

import collections
import collections.abc
import operator
from sys import modules
from typing import Any

import numpy as np
from numpy import ndarray

from adcompiler import devices
from adcompiler.devices import is_array, is_plain_array
from adcompiler.python import protocols
from adcompiler.python.protocols import BUILT_IN, NUMBERS, UFUNCS, method_names
from adcompiler.runtime.by_value import compared
from adcompiler.runtime.levels import state
from adcompiler.runtime.reach import CLEARED, forget, is_active, reaches_active
from adcompiler.runtime.sites import MISS, Operation
from adcompiler.trees.subclasses import is_subclassed
from adcompiler.twin import allow_list, device_mixing
from adcompiler.twin.array_likes import converted, is_boxed, is_number_like, is_unusual
from adcompiler.twin.callbacks import is_simple_key, watched
from adcompiler.twin.dispatch import RUNNING, call, iterable, special
from adcompiler.twin.functions import site_for
from adcompiler.twin.keys import check_key
from adcompiler.twin.operations import operate

_ARRAY_LIKE = (list, tuple, range, collections.deque)
_PLAIN = NUMBERS | {ndarray}
_EXACT = frozenset({int, bool, str, type(None)})  # they hold no float, and call no code
_SEQUENCES = frozenset({list, tuple, str, range, collections.deque})
_DICTS = frozenset({dict, collections.defaultdict, collections.OrderedDict})
_NO_KEYWORDS: dict[str, Any] = {}
_arithmetic: dict[tuple[Any, type, type], Operation] = {}  # a short way to the commonest sites
PLAIN_OF = {in_place: op for op, in_place in protocols.IN_PLACE.items()}


def is_plain(value: Any) -> bool:
    """Whether it is a number or an array with no behaviour of a subclass or of objects."""
    if type(value) is ndarray:
        return bool(value.dtype != object)
    return type(value) in NUMBERS or isinstance(value, np.generic) or is_plain_array(value)


def _is_special_array(value: Any) -> bool:
    return is_subclassed(value) or is_boxed(value)


def _operate(op: Any, *operands: Any) -> Any:
    assert state.level
    return operate(state.level, op, operands, _NO_KEYWORDS)


def unary(op: Any, a: Any) -> Any:
    if type(a) not in _PLAIN and (method := special(a, method_names(op)[0])):
        return call(method, a)
    if _is_special_array(a) and op in UFUNCS:
        return call(UFUNCS[op], a)
    return _operate(op, a) if is_active(a) else op(a)


def binary(op: Any, a: Any, b: Any) -> Any:
    if type(a) in _EXACT and type(b) in _EXACT:
        return op(a, b)
    if type(a) in _PLAIN and type(b) in _PLAIN and not (is_boxed(a) or is_boxed(b)):
        if not (is_active(a) or is_active(b)):
            return op(a, b)
        site = _arithmetic.get(key := (op, type(a), type(b)))
        if site and (result := site.enter(op, (a, b), _NO_KEYWORDS)) is not MISS:
            return result
        _arithmetic[key] = site_for(key, op.__name__, Operation)
        return _operate(op, a, b)
    if is_plain(a) and is_plain(b):
        if is_active(a) or is_active(b):
            return _operate(op, a, b)
        return device_mixing.operate(op, a, b) if "cupy" in modules else op(a, b)
    if (result := _overloaded(op, a, b)) is not NotImplemented:
        return result
    if isinstance(a, str | bytes):
        return watched(op, a, b)
    computes = any(is_array(x) or isinstance(x, np.generic) for x in (a, b))
    if not (reaches_active(a, b) if computes else is_active(a) or is_active(b)):
        return device_mixing.operate(op, a, b) if "cupy" in modules else op(a, b)
    if op is operator.mul and (_repeats(a, b) or _repeats(b, a)):
        return op(a, b)
    if op is operator.matmul and isinstance(a, _ARRAY_LIKE) != isinstance(b, _ARRAY_LIKE):
        if isinstance(a, np.generic) or isinstance(b, np.generic):
            return op(a, b)  # which raises
    if not computes:
        return _operate(op, a, b)
    if op in UFUNCS and (is_unusual(a) or is_unusual(b)):
        return call(UFUNCS[op], a, b)
    return _operate(op, *(call(np.array, x) if isinstance(x, _ARRAY_LIKE) else x for x in (a, b)))


def _repeats(items: Any, count: Any) -> bool:
    """A NumPy scalar leaves its product with a sequence to the sequence, which wants an int."""
    return isinstance(items, list | tuple | collections.deque) and isinstance(count, np.generic)


def _overloaded(op: Any, a: Any, b: Any) -> Any:
    if type(a) in BUILT_IN and type(b) in BUILT_IN:
        return NotImplemented
    return protocols.overloaded(RUNNING, op, a, b)


def compare(op: Any, a: Any, b: Any) -> Any:
    if type(a) in _EXACT or type(a) in _PLAIN or is_plain(a):
        if type(b) in _EXACT or type(b) in _PLAIN or is_plain(b):
            return device_mixing.operate(op, a, b) if "cupy" in modules else op(a, b)
    if is_simple_key(a) and is_simple_key(b):
        return op(a, b)
    if (result := _overloaded(op, a, b)) is not NotImplemented:
        return result
    if is_subclassed(a) or is_subclassed(b):  # the result's `__array_finalize__` may keep defaults
        return op(a, b)
    if type(a) is type(b):
        compared(a, b)
    return watched(op, a, b)


def contains(item: Any, collection: Any) -> bool:
    if is_simple_key(item) and (type(collection) in (dict, set) or is_simple_key(collection)):
        return item in collection
    if method := special(collection, "__contains__"):
        return truth(call(method, collection, item))
    compared(item)
    return bool(watched(operator.contains, collection, item))


def truth(value: Any = False) -> bool:
    method = special(value, "__bool__") or special(value, "__len__")
    return bool(call(method, value) if method else value)


def augmented(op: Any, a: Any, b: Any) -> Any:
    plain, name = PLAIN_OF[op], f"__{op.__name__}__" if type(a) not in NUMBERS else ""
    if not name:
        return binary(plain, a, b)
    if method := special(a, name):
        if (result := call(method, a, b)) is not NotImplemented:
            return result
    elif is_array(a):
        if "cupy" in modules:
            b = device_mixing.beside(a, b)
        if not reaches_active(a, b):
            return op(a, b)
        if is_plain(b) or not protocols.leaves_it_to(RUNNING, a, b) or is_subclassed(b):
            if plain in UFUNCS and (is_unusual(a) or is_unusual(b)):
                return call(UFUNCS[plain], a, b, out=(a,))
            _operate(op, a, _apart(b, a))
            return a
    elif isinstance(a, list | collections.deque):
        return _update_sequence(op, a, b)
    elif hasattr(type(a), name) and (result := call(getattr(a, name), b)) is not NotImplemented:
        return result
    return binary(plain, a, b)


def _update_sequence(op: Any, items: Any, value: Any) -> Any:
    """Python offers `+=` and `*=` to the other operand before a list gets them."""
    plain = PLAIN_OF[op]
    is_own = type(items) not in BUILT_IN and op is operator.iadd  # a subclass takes this one first
    if not is_own and (result := _overloaded(plain, items, value)) is not NotImplemented:
        return result
    is_numpy = is_array(value) or isinstance(value, np.generic)
    if is_numpy and not is_own and not (op is operator.imul and _repeats(items, value)):
        return binary(plain, items, value)
    return op(items, iterable(value) if op is operator.iadd else value)


def _apart(value: Any, target: ndarray) -> Any:
    """The value in memory that a write to the target cannot reach."""
    overlaps = is_array(value) and devices.may_share_memory(value, target)
    needs_copy = overlaps or isinstance(value, _ARRAY_LIKE)
    return call(devices.namespace(target).array, value) if needs_copy else value


def _is_view(array: ndarray, index: Any) -> bool:
    if type(index) is int and type(array) is ndarray:
        return array.ndim > 1
    parts = index if type(index) is tuple else (index,)
    ints = sum(type(part) is int or isinstance(part, np.integer) for part in parts)
    others = sum(part is None or part is ... or type(part) is slice for part in parts)
    # On the device, even an element is a view.
    is_element = not others and ints >= array.ndim and isinstance(array, ndarray)
    return ints + others == len(parts) and not is_element


def _index(index: Any, target: ndarray) -> Any:
    """Lists as arrays, so that compiled code does not depend on their lengths."""
    if is_simple_key(index):
        return index
    if isinstance(index, tuple):
        return tuple(
            _index(list(part) if isinstance(part, tuple) else part, target) for part in index
        )
    if isinstance(index, list | range):
        return np.array(index) if len(index) else np.zeros(0, int)
    if is_unusual(index):
        return _index(np.asarray(index), target)
    return index.copy() if is_array(index) and devices.may_share_memory(index, target) else index


def item(owner: Any, index: Any) -> Any:
    if type(owner) in _SEQUENCES:
        return owner[index]
    if type(owner) in _DICTS and is_simple_key(index):
        if index in owner or getattr(owner, "default_factory", int) in (float, int, list):
            return owner[index]
    if is_plain(owner):
        if not is_active(owner) or (is_plain_array(owner) and _is_view(owner, index)):
            return device_mixing.item(owner, index) if "cupy" in modules else owner[index]
        return _operate(operator.getitem, owner, _index(index, owner))
    if type(owner) not in BUILT_IN and (method := special(owner, "__getitem__")):
        return call(method, owner, index)
    if isinstance(owner, dict):
        check_key(owner, index)
        if index not in owner and hasattr(owner, "__missing__"):
            return call(owner.__missing__, index)
    elif not isinstance(owner, (*allow_list.OWNERS, type)):
        return call(owner.__getitem__, index) if hasattr(owner, "__getitem__") else owner[index]
    return owner[index]


def set_item(owner: Any, index: Any, value: Any) -> None:
    if CLEARED:
        forget(owner)
    if type(owner) is list and type(index) is int or type(owner) in _DICTS and is_simple_key(index):
        owner[index] = value
    elif is_plain_array(owner) and is_plain(owner):
        if "cupy" in modules:
            index, value = device_mixing.index_for(owner, index), device_mixing.beside(owner, value)
        if not (is_active(owner) or reaches_active(value)):
            owner[index] = value
        elif not _is_same_view(owner, index, value):
            if is_unusual(value) and state.level:
                if is_number_like(value) and not is_array(owner[index]):
                    value = call(complex if owner.dtype.kind == "c" else float, value)
                else:
                    value = converted(state.level, value, owner.dtype)
            _operate(operator.setitem, owner, _index(index, owner), _apart(value, owner))
    elif method := special(owner, "__setitem__"):
        call(method, owner, index, value)
    elif isinstance(owner, allow_list.CONTAINERS) or not hasattr(owner, "__setitem__"):
        check_key(owner, index, reads=False)
        owner[index] = iterable(value) if type(index) is slice else value
    else:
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
