"""The stand-in's array. It holds a NumPy array, and allows only what CuPy's array allows."""

import collections
import functools
import operator
import sys
import types

import numpy as np

# "transfers" to the host, "syncs" (which include those), "uploads" and "kernels".
COUNTS = collections.Counter()
NUMBERS = (bool, int, float, complex, np.generic)


class MemoryPointer:
    def __init__(self, mem, ptr):
        self.mem, self.ptr = mem, ptr

    def __add__(self, offset):
        return MemoryPointer(self.mem, self.ptr + offset)


def _address(array):
    return array.__array_interface__["data"][0]


def nested(fn, value):
    """`value` with `fn` applied inside its lists and tuples."""
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))([nested(fn, part) for part in value])
    return fn(value)


def found_in(value, kind):
    if isinstance(value, list | tuple):
        return [x for part in value for x in found_in(part, kind)]
    return [value] if isinstance(value, kind) else []


def unwrapped(value):
    return nested(lambda x: x._host if isinstance(x, ndarray) else x, value)


def wrapped(result, sources=()):
    """NumPy's result on the device. Scalars become arrays, and views keep their base."""

    def wrap(host):
        if not isinstance(host, (np.ndarray, *NUMBERS)):
            return host
        if np.asarray(host).dtype.kind not in "biufc":
            raise TypeError(f"Unsupported dtype {np.asarray(host).dtype}")
        new = object.__new__(ndarray)
        for source in sources:
            if host is source._host:
                return source
            if isinstance(host, np.ndarray) and np.may_share_memory(host, source._mem):
                new._host, new._mem = host, source._mem
                new.base = source if source.base is None else source.base
                return new
        COUNTS["kernels"] += 1
        new._host = new._mem = np.array(host)
        new.base = None
        return new

    return nested(wrap, result)


def require_operand(value):
    """Kernels take device arrays and numbers, but no list and no array of the host."""
    if not isinstance(value, (ndarray, *NUMBERS)):
        raise TypeError(f"Unsupported type {type(value)}")


def host_index(index, shape):
    """The index for NumPy. Masks synchronise, and index arrays wrap when out of range."""
    parts = [*index] if isinstance(index, tuple) else [index]
    parts = [np.array(x) if isinstance(x, list | tuple) else x for x in unwrapped(parts)]
    parts = [x.astype(int) if isinstance(x, np.ndarray) and not x.size and x.dtype != bool else x
             for x in parts]  # fmt: skip
    COUNTS["uploads"] += len(found_in(index, np.ndarray))
    masks = [isinstance(x, np.ndarray) and x.dtype == bool for x in parts]
    COUNTS["syncs"] += any(masks)
    widths = [
        x.ndim if mask else int(x is not None and x is not ...)
        for x, mask in zip(parts, masks, strict=True)
    ]
    axis = 0
    for at, part in enumerate(parts):
        if isinstance(part, np.ndarray) and part.dtype.kind in "iu" and axis < len(shape):
            parts[at] = np.array(part % max(shape[axis], 1))
        axis += len(shape) - sum(widths) if part is ... else widths[at]
    return tuple(parts)


def _is_basic(index):
    return not any(isinstance(part, np.ndarray) for part in index)


class ndarray:
    __module__ = "cupy"
    __slots__ = ("__weakref__", "_host", "_mem", "base")
    __array_priority__ = 100
    __hash__ = None

    def __init__(self, shape, dtype=float, memptr=None, strides=None):
        if memptr is None:
            self._host = self._mem = np.empty(shape, dtype)
        else:
            self._mem, offset = memptr.mem, memptr.ptr - _address(memptr.mem)
            self._host = np.ndarray(shape, dtype, memptr.mem.ravel("K"), offset, strides)
        self.base = None

    @property
    def data(self):
        return MemoryPointer(self._mem, _address(self._host))

    @property
    def flags(self):
        names = ("c_contiguous", "f_contiguous", "forc", "fnc", "owndata")
        return types.SimpleNamespace(**{name: getattr(self._host.flags, name) for name in names})

    @property
    def flat(self):
        return flatiter(self)

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __array_ufunc__(self, ufunc, method, *args, **kwargs):
        homes = (sys.modules["cupy"], sys.modules["cupyx.scipy.special"])
        ours = next(filter(None, (getattr(home, ufunc.__name__, None) for home in homes)), None)
        if ours is None:
            return NotImplemented
        # NumPy hands on its scalars as arrays when they are compared.
        args = [x[()] if isinstance(x, np.ndarray) and not x.ndim else x for x in args]
        if "out" in kwargs:
            (kwargs["out"],) = kwargs["out"]
        return getattr(ours, method)(*args, **kwargs)

    def __array_function__(self, function, types, args, kwargs):
        home = sys.modules.get(function.__module__.replace("numpy", "cupy", 1))
        ours = getattr(home, function.__name__, None)
        if ours is None or ours is function or not set(types) <= {ndarray, np.ndarray}:
            return NotImplemented
        if function.__name__ in ("ones", "full", "eye"):
            raise TypeError("like= is not supported")
        return ours(*args, **kwargs)

    def __len__(self):
        return len(self._host)

    def __iter__(self):
        return (self[at] for at in range(len(self)))

    def __getitem__(self, index):
        index = host_index(index, self.shape)
        if not _is_basic(index):
            return wrapped(self._host[index])
        return wrapped(self._host[index if ... in index else (*index, ...)], [self])

    def __setitem__(self, index, value):
        require_operand(value)
        index, value = host_index(index, self.shape), unwrapped(value)
        COUNTS["kernels"] += 1
        undefined = np.nan if self.dtype.kind in "fc" else 0
        if _is_basic(index):
            target = self._host[index if ... in index else (*index, ...)]
            if isinstance(value, np.ndarray) and np.shares_memory(target, value):
                if target.__array_interface__ != value.__array_interface__:
                    value = undefined
            target[...] = value
            return
        places = np.arange(self.size).reshape(self.shape)[index]
        if isinstance(value, np.ndarray) and np.shares_memory(self._host, value):
            value = undefined
        self._host[index] = value
        # Of different values for one element, any may stay: here the first int, or else a NaN.
        lost = (self._host[index] != np.asarray(value).astype(self.dtype)) & (value == value)
        if lost.any():
            losers = np.broadcast_to(value, lost.shape)[lost][::-1]
            where = np.unravel_index(places[lost][::-1], self.shape)
            self._host[where] = undefined if self.dtype.kind in "fc" else losers

    def get(self):
        COUNTS.update(("transfers", "syncs"))
        return self._host.copy("A")

    def __copy__(self):
        return self.copy()

    def __deepcopy__(self, memo):
        return self.copy()

    def __repr__(self):
        return repr(self.get())

    def __format__(self, spec):
        return format(self.get(), spec)


class flatiter:
    """It takes only an int or a slice."""

    def __init__(self, base):
        self.base = base

    def _places(self, index):
        return np.unravel_index(range(self.base.size)[index], self.base.shape)

    def __len__(self):
        return self.base.size

    def __getitem__(self, index):
        return self.base[self._places(index)].copy()

    def __setitem__(self, index, value):
        places = self._places(index)
        self.base[places] = wrapped(np.resize(unwrapped(value), np.shape(places[0])))


class _Compiled:
    """A method that is no Python function, since CuPy's are compiled and cannot be read."""

    def __init__(self, function, name):
        self.function, self.__name__, self.__objclass__ = function, name, ndarray

    def __get__(self, instance, owner=None):
        return self if instance is None else functools.partial(self, instance)

    def __call__(self, *args, **kwargs):
        return self.function(*args, **kwargs)


def _fetching(convert):
    return lambda self, *args: convert(self.get(), *args)


def _operator(op, reflected=False, in_place=False):
    def method(self, *others):
        if any(getattr(other, "__array_ufunc__", True) is None for other in others):
            return NotImplemented
        for other in others:
            require_operand(other)
        operands = unwrapped((*others, self) if reflected else (self, *others))
        with np.errstate(all="ignore"):
            result = op(*operands)
        COUNTS["kernels"] += in_place
        return self if in_place else wrapped(result)

    return method


def _own_method(name):
    def method(self, *args, **kwargs):
        if name == "fill" and found_in(args, ndarray):
            raise TypeError("fill takes a number")
        result = getattr(self._host, name)(*unwrapped(args), **kwargs)
        return wrapped(result, [self])

    return method


def _function_as_method(name):
    return lambda self, *args, **kwargs: getattr(sys.modules["cupy"], name)(self, *args, **kwargs)


def _view(name):
    return property(
        lambda self: wrapped(getattr(self._host, name), [self]),
        lambda self, value: getattr(self, name).__setitem__(..., value),
    )


_BINARY = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
_OWN = "astype copy flatten view reshape transpose fill sort conj conjugate"
_SHARED = """all any argmax argmin argsort argpartition choose clip cumprod cumsum diagonal dot max
mean min nonzero prod put ravel repeat round searchsorted squeeze std sum swapaxes take trace var"""
_members = {}
for _name in ("shape", "ndim", "size", "dtype", "strides", "itemsize", "nbytes"):
    _members[_name] = property(operator.attrgetter(f"_host.{_name}"))
for _kind in (bool, int, float, complex):
    _members[f"__{_kind.__name__}__"] = _fetching(_kind)
for _name in ("tolist", "tobytes"):
    _members[_name] = _fetching(getattr(np.ndarray, _name))
_members["item"] = lambda self: self.get().item()  # it takes no index
for _name in _BINARY.split():
    _members[f"__{_name}__"] = _operator(getattr(operator, f"__{_name}__"))
    _members[f"__r{_name}__"] = _operator(getattr(operator, f"__{_name}__"), reflected=True)
    if _name != "matmul":
        _members[f"__i{_name}__"] = _operator(getattr(operator, f"__i{_name}__"), in_place=True)
for _name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "pos", "abs", "invert"):
    _members[f"__{_name}__"] = _operator(getattr(operator, _name))
_members |= {name: _view(name) for name in ("T", "mT", "real", "imag")}
_members |= {name: _own_method(name) for name in _OWN.split()}
_members |= {name: _function_as_method(name) for name in _SHARED.split()}
for _name, _member in (dict(vars(ndarray)) | _members).items():
    if isinstance(_member, types.FunctionType):
        setattr(ndarray, _name, _Compiled(_member, _name))
    elif isinstance(_member, property):
        setattr(ndarray, _name, _member)
