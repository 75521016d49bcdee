"""Print each way in which the stand-in differs from the real CuPy. It needs no GPU."""

import ast
import importlib
import inspect
import itertools
import pathlib
import sys
import types
from unittest import mock

import cupy
import cupyx.scipy.special
import numpy as np

import adcompiler
from adcompiler import devices
from device import modules

NEED_CUBLAS = ("cupyx.scipy.linalg", "cupyx.scipy.signal")
# None of these reads or allocates memory.
EXPRESSIONS = """
    a[0, 1]; a[1]; a[...]; a[()]; a[:, ::-2]; a[0, 0][()]; a[None, 1:]; a.T; a.reshape(8); a.real
    next(iter(a[1])); a.diagonal(); a.view('c16').imag; a.ravel(); a.swapaxes(0, 1); a[1:][0][2:]
    np.broadcast_to(a, (3, 2, 4)); np.reshape(a, (4, 2)); np.transpose(a); np.expand_dims(a, 0)
    np.split(a, 2)[1]; np.moveaxis(a, 0, 1); np.flip(a, 1); np.squeeze(a[:1]); np.real(a)
    cp.lib.stride_tricks.as_strided(a, (2,), (16,)); cp.ndarray((2,), 'f8', a.data + 8, (16,))
    a.item(0); cp.linalg.cross(a[:, :3], a[0, :3])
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
    except (TypeError, AttributeError, NotImplementedError, ValueError):
        return "rejected"
    if not isinstance(value, cp.ndarray):
        return value
    strides = [stride for stride, n in zip(value.strides, value.shape, strict=True) if n > 1]
    offset, same = value.data.ptr - a.data.ptr, value.data.mem is a.data.mem
    return value.shape, strides, offset, same, value is a, value.base is a


def unreadable_array(dtype="f8"):
    memory = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(4096, 64, None, 0), 0)
    return cupy.ndarray((2, 4), dtype, memory)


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


def positions(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return {}
    return {p.name: at for at, p in enumerate(parameters) if p.kind <= p.POSITIONAL_OR_KEYWORD}


def real_module(home):
    """Two modules cannot be imported without cuBLAS, so their signatures are read from source."""
    if home not in NEED_CUBLAS:
        return importlib.import_module(home)
    module = types.ModuleType(home)
    for path in (pathlib.Path(cupyx.scipy.__path__[0]) / home.rpartition(".")[2]).glob("_*.py"):
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.FunctionDef) and node.name in vars(modules.MODULES[home]):
                exec(f"def {node.name}({ast.unparse(node.args)}): ...", vars(module))
    return module


def differences_in_ufunc_methods():
    """What CuPy does implement gets as far as asking for the driver."""
    fake = modules.MODULES["cupy"]

    def is_implemented(method, *args):
        try:
            method(*args)
        except (NotImplementedError, TypeError, cupy.cuda.runtime.CUDARuntimeError) as error:
            return not isinstance(error, NotImplementedError)
        return True

    for name, ours in vars(fake).items():
        if isinstance(ours, modules.ufunc) and isinstance(theirs := vars(cupy)[name], cupy.ufunc):
            calls = {"reduce": (), "accumulate": (), "reduceat": ([0],), "at": ([0], 1.0)}
            for method, rest in calls.items():
                answers = (
                    is_implemented(getattr(theirs, method), unreadable_array(), *rest),
                    is_implemented(getattr(ours, method), fake.ones((2, 4)), *rest),
                    not devices.lack(getattr(getattr(np, name), method)),
                )
                if len(set(answers)) > 1:
                    yield f"{name}.{method} in CuPy, the stand-in and the product: {answers}"


def differences_in_scatters():
    def takes(at, make, dtype):
        try:
            at(make(dtype)[0], make("l")[0], make(dtype)[0])
        except (TypeError, cupy.cuda.runtime.CUDARuntimeError) as error:
            return not isinstance(error, TypeError)
        return True

    fake = modules.MODULES["cupy"]
    for name, dtype in itertools.product(("add", "subtract", "maximum", "minimum"), "?hiIlLefdD"):
        theirs = takes(getattr(cupy, name).at, unreadable_array, dtype)
        if theirs != takes(getattr(fake, name).at, lambda dtype: fake.ones((2, 4), dtype), dtype):
            yield f"{name}.at on {np.dtype(dtype)} is {'taken' if theirs else 'rejected'} by CuPy"


def differences_in_names():
    for home, fake in modules.MODULES.items():
        real = real_module(home)
        for name, ours in vars(fake).items():
            if name[0] == "_" or f"{home}.{name}" in NEED_CUBLAS:
                continue
            if not hasattr(real, name):
                yield f"{home} has no {name}"
            elif inspect.isfunction(ours) and inspect.isfunction(theirs := getattr(real, name)):
                taken = keywords(theirs)
                required = set(inspect.signature(theirs).parameters)
                if taken is not None and (extra := (keywords(ours) or set()) - required):
                    yield f"{home}.{name} does not take {sorted(extra)}"
                here, there = positions(ours), positions(theirs)
                if moved := [key for key in here if there.get(key, here[key]) != here[key]]:
                    yield f"{home}.{name} takes {moved} at other positions"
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
        for name, ours in () if home in NEED_CUBLAS else vars(fake).items():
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
    methods = *differences_in_ufunc_methods(), *differences_in_scatters()
    for line in (*found, *methods, *differences_in_source()):
        print(line)
