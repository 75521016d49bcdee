"""Print each way in which the stand-in differs from the real CuPy. It needs no GPU."""

import importlib
import inspect
import sys
from unittest import mock

import cupy
import cupyx.scipy.special
import numpy as np

import adcompiler
from adcompiler import devices
from device import modules

# None of these reads or allocates memory.
EXPRESSIONS = """
    a[0, 1]; a[1]; a[...]; a[()]; a[:, ::-2]; a[0, 0][()]; a[None, 1:]; a.T; a.reshape(8); a.real
    next(iter(a[1])); a.diagonal(); a.view('c16').imag; a.ravel(); a.swapaxes(0, 1); a[1:][0][2:]
    np.broadcast_to(a, (3, 2, 4)); np.reshape(a, (4, 2)); np.transpose(a); np.expand_dims(a, 0)
    np.split(a, 2)[1]; np.moveaxis(a, 0, 1); np.flip(a, 1); np.squeeze(a[:1]); np.real(a)
    cp.lib.stride_tricks.as_strided(a, (2,), (16,)); cp.ndarray((2,), 'f8', a.data + 8, (16,))
    cp.ndarray((2,), 'f8', a.data + 24, (-16,)); cp.ndarray((3, 2), 'f8', a.data, (0, 8))[...]
    np.shape(a); np.ndim(a); np.size(a); np.result_type(a, 0.0); np.iscomplexobj(a); len(a)
    np.isscalar(a[0, 0]); np.may_share_memory(a, a[0]); np.may_share_memory(a, np.ones(2))
    a.flags.c_contiguous; a.T.flags.forc; a.flags.writeable; hash(a); a[0, 0].__index__
    a[0, 0].__round__; np.asarray(a); np.array([a[0, 0]]); cp.sum(2.0); cp.reshape(2.0, ())
    cp.broadcast_to(2.0, (3,)); cp.add(a, a, where=True); a.sum(initial=0); np.ones(2, like=a)
    np.insert(a, 0, 1.0); np.linalg.vector_norm(a); cp.maximum.reduce(a)
"""


def outcome(expression, cp, a):
    try:
        value = eval(expression, {"np": np, "cp": cp, "a": a})
    except (TypeError, AttributeError, NotImplementedError):
        return "rejected"
    if not isinstance(value, cp.ndarray):
        return value
    strides = [stride for stride, n in zip(value.strides, value.shape, strict=True) if n > 1]
    offset, same = value.data.ptr - a.data.ptr, value.data.mem is a.data.mem
    return value.shape, strides, offset, same, value is a, value.base is a


def unreadable_array():
    memory = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(4096, 64, None, 0), 0)
    return cupy.ndarray((2, 4), "f8", memory)


def differences_in_behaviour():
    real, fake = unreadable_array(), modules.MODULES["cupy"]
    for expression in filter(None, map(str.strip, EXPRESSIONS.replace("\n", ";").split(";"))):
        theirs = outcome(expression, cupy, real)
        with mock.patch.dict(sys.modules, modules.MODULES):
            ours = outcome(expression, fake, fake.ndarray((2, 4)))
        if ours != theirs:
            yield f"{expression}: {ours}, but {theirs} in CuPy"
    for name in dir(fake.ndarray):
        of_python = ("__weakref__", "__firstlineno__", "__static_attributes__")
        if name not in (*of_python, "_host", "_mem") and not hasattr(cupy.ndarray, name):
            yield f"CuPy's array has no {name}"


def keywords(function):
    """The optional parameters by name; None if there is no telling."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    if any(p.kind is p.VAR_KEYWORD for p in parameters):
        return None
    return {p.name for p in parameters if p.default is not p.empty and p.kind > p.POSITIONAL_ONLY}


def differences_in_names():
    for home, fake in modules.MODULES.items():
        real = importlib.import_module(home)
        for name, ours in vars(fake).items():
            if name[0] != "_" and not hasattr(real, name):
                yield f"{home} has no {name}"
            elif inspect.isfunction(ours) and inspect.isfunction(theirs := getattr(real, name)):
                taken = keywords(theirs)
                required = set(inspect.signature(theirs).parameters)
                if taken is not None and (extra := (keywords(ours) or set()) - required):
                    yield f"{home}.{name} does not take {sorted(extra)}"
    lacking = {
        f"{home}.{name}" for home, names in modules.LACKING.items() for name in names.split()
    }
    for name in sorted(lacking | devices.LACKING):
        home, _, last = name.replace("numpy", "cupy").rpartition(".")
        if last in vars(importlib.import_module(home)):
            yield f"CuPy does have {name}"


def differences_in_translation():
    """The product has to find each function of the real package, and to spell it again."""
    for home, fake in modules.MODULES.items():
        for name, ours in vars(fake).items():
            if isinstance(ours, modules.ufunc) or hasattr(ours, "__signature__"):
                theirs = getattr(importlib.import_module(home), name, None)
                original = devices.original(theirs)
                if original is None or (name != "round" and not devices.counterpart(original)):
                    yield f"{home}.{name} is not translated"
    if devices.original(cupy.add.at) != np.add.at:
        yield "cupy.add.at is not translated"


def model(x):
    y = cupy.zeros(x.shape) + cupyx.scipy.special.expit(x)
    cupy.add.at(y, [0, 0], x)
    return cupy.sum(np.tanh(y[1:] @ x.T)) + cupy.max(x) + cupy.linalg.norm(x[0])


def differences_in_source():
    """Compiling needs only the types of the arguments."""
    text = adcompiler.source(model, unreadable_array())
    for spelling in ("cp.zeros(", "cp.tanh(", "cp_special.expit(", "cp.add.at("):
        if spelling not in text:
            yield f"the source for the real package has no {spelling}"


if __name__ == "__main__":
    found = *differences_in_behaviour(), *differences_in_names(), *differences_in_translation()
    for line in (*found, *differences_in_source()):
        print(line)
