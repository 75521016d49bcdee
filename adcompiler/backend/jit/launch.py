"""Compiling a kernel at its first call, and giving it up if it keeps failing.

An exported module carries copies of these functions, so they rely only on their neighbours
`cache` and `native`, and on `support`.
"""

import dis
import gc
import hashlib
import sys
import types
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler.backend.jit.cache import attach, pickled
from adcompiler.backend.jit.native import NATIVE
from adcompiler.support import finite

MOST_FAILURES = 8
# What a kernel raises where a call departs from the usual, and the helpers that then take over.
WAIVERS: dict[type, dict[str, Any]] = {
    BufferError: {"usually": lambda length, usual: length, "short_sum": lambda length: 0.0},
    FloatingPointError: {
        "sin": lambda x: np.sin(x),
        "cos": lambda x: np.cos(x),
        "is_wide": lambda angle: False,
    },
}
HELPERS: dict[Any, Any] = {}  # which all kernels share


def compiled(function: Any) -> Callable[..., Any]:
    """A kernel's compiled form, which gives its results, or None if NumPy has to take the call."""
    if not hasattr(function, "compiled"):
        function.compiled = guarded(function)
    kernel: Callable[..., Any] = function.compiled
    return kernel


def dispatcher_of(kernel: Any, waived: dict[str, Any]) -> Any:
    function = linked(kernel, waived)
    recipe = [outline(f.__code__) for f in (dispatcher_of, helper_for, interpreted)]
    renamed(function, kernel.__name__, (fingerprint(function), recipe))
    # Numba's rewrites are slow, and explicit loops need only that `raise` be given an instance.
    try:
        dispatcher = jitted(function, no_cfunc_wrapper=True, no_rewrites=True)
        if hasattr(dispatcher, "py_func"):  # which it has not under NUMBA_DISABLE_JIT
            attach(dispatcher)
    except Exception as error:
        return without_internals(function, error)
    return dispatcher


def linked(function: Any, waived: dict[str, Any]) -> Any:
    """A copy of a function, in which the functions that it calls are ready for Numba."""
    names = globals_of(function.__code__, function.__globals__)
    helpers = {n: helper_for(f, waived) for n, f in names.items() if type(f) is types.FunctionType}
    return types.FunctionType(function.__code__, function.__globals__ | helpers)


def helper_for(function: Any, waived: dict[str, Any]) -> Any:
    import numba

    if hasattr(function, "gives"):
        return interpreted(function)
    name, is_part = function.__name__, hasattr(function, "is_part")
    function = waived.get(name, function)
    if numba.config.DISABLE_JIT:
        return linked(function, waived)
    if (key := (function, *waived)) not in HELPERS:
        native, function = NATIVE.get(function.__name__), linked(function, waived)
        identity = name, hashlib.sha256(repr(fingerprint(native or function)).encode()).hexdigest()
        HELPERS[key] = HELPERS.get(identity) or (
            numba.extending.intrinsic(native)
            if native
            else jitted(renamed(function, name, identity), forceinline=not is_part, **spare_steps())
        )
        HELPERS[key].identity, HELPERS[identity] = identity, HELPERS[key]
    return HELPERS[key]


def spare_steps() -> dict[str, bool]:
    """What Numba can leave out for a function that only kernels call, while it has the options."""
    known = getattr(sys.modules.get("numba.core.cpu"), "CPUTargetOptions", None)
    names = "no_cpython_wrapper", "no_cfunc_wrapper", "no_rewrites"
    return {name: True for name in names if hasattr(known, name)}


def jitted(function: Any, **options: bool) -> Any:
    return sys.modules["numba"].njit(function, error_model="numpy", nogil=True, **options)


def without_internals(function: Any, error: Exception) -> Any:
    """The kernel by Numba's public interface alone."""
    version = sys.modules["numba"].__version__
    message = f"kernels are not cached on disk, since Numba {version} has changed: {error!r}"
    warnings.warn(message, RuntimeWarning, stacklevel=2)
    return jitted(function)


def guarded(function: Any) -> Callable[..., Any]:
    import numba

    failures: list[str] = []
    waived: dict[str, Any] = {}
    dispatcher = dispatcher_of(function, waived)
    has_answered = False

    def fail(record: str, reason: str) -> None:
        failures.append(record)
        if len(failures) == MOST_FAILURES:
            name = function.__name__.removesuffix("_kernel")
            message = f"jit=True runs {name} in NumPy from now on, since too often {reason}"
            warnings.warn(message, RuntimeWarning, stacklevel=3)

    def kernel(*args: Any) -> Any:
        nonlocal dispatcher, has_answered
        if len(failures) >= MOST_FAILURES:
            return None
        try:
            results = dispatcher(*args) if has_answered else first_call(dispatcher, args)
        except Exception as error:
            if (waiver := WAIVERS.get(type(error), {})).keys() - waived.keys():
                waived.update(waiver)
                dispatcher, has_answered = dispatcher_of(function, waived), False
                vars(kernel).update(dispatcher=dispatcher)
                return kernel(*args)
            is_compiled = getattr(dispatcher, "signatures", True)  # none under NUMBA_DISABLE_JIT
            is_refused = isinstance(error, numba.NumbaError)
            if not (is_compiled or is_refused) and "no_rewrites" in dispatcher.targetoptions:
                dispatcher = without_internals(dispatcher.py_func, error)
                return kernel(*args)
            if is_refused or not is_compiled:
                failures.extend([repr(error)] * MOST_FAILURES)
                message = f"jit=True runs NumPy, since Numba cannot compile the kernel: {error}"
                warnings.warn(message, RuntimeWarning, stacklevel=2)
            else:  # a kernel leaks what it holds when it raises, so that must not go on for ever
                fail(repr(error), "an index, a shape or an int is not as the kernel assumes")
            return None
        if finite(*results):
            has_answered = True
            return results
        if not has_answered:
            fail("not finite", "the kernel's results are not finite")  # as with NaNs in the data
        return None

    vars(kernel).update(dispatcher=dispatcher, failures=failures)
    return kernel


def first_call(dispatcher: Any, args: Any) -> Any:
    """Compile without warnings, and without the collector, which would add a tenth to the time."""
    collects = gc.isenabled()
    gc.disable()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", sys.modules["numba"].NumbaWarning)
            return dispatcher(*args)
    finally:
        if collects:
            gc.enable()


def interpreted(function: Any) -> Any:
    """A way for a kernel to call a Python function, given the dtypes and ranks that it `gives`."""
    import numba

    items = [(numba.from_dtype(np.dtype(dtype)), rank) for dtype, rank in function.gives]
    kind = numba.types.Tuple([numba.types.Array(t, rank, "C") if rank else t for t, rank in items])

    def call(args: Any) -> Any:
        arrays: list[Any] = []
        for result, (dtype, _) in zip(function(*args), function.gives, strict=True):
            # What is new is taken as it is. Anything else may be a view of the kernel's own memory.
            is_new = type(result) is np.ndarray and result.base is None and result.flags.writeable
            is_new = is_new and not any(result is other for other in (*args, *arrays))
            arrays.append(np.array(result, dtype, order="C", copy=None if is_new else True))
        return tuple(array if array.ndim else array.item() for array in arrays)

    def bridge(*args: Any) -> Any:
        with numba.objmode(results=kind):
            results = call(args)
        return results

    return numba.njit(renamed(bridge, function.__name__, (fingerprint(function), items)))


def renamed(function: Any, name: str, identity: Any) -> Any:
    """Numba links by name, so code that differs must not share one, even across processes."""
    function.__qualname__ = f"{name}_{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}"
    function.__module__ = "builtins"  # loading from the cache imports the module
    return function


def fingerprint(value: Any, seen: tuple[Any, ...] = ()) -> Any:
    """What a function's behaviour rests on: its code, and the globals that it names."""
    if isinstance(identity := getattr(value, "identity", None), tuple):
        return identity
    if hasattr(value, "py_func"):
        return value.py_func.__qualname__, outline(value.py_func.__code__)
    if isinstance(value, types.ModuleType):
        return value.__name__
    if not isinstance(value, types.FunctionType):
        return pickled(value)
    named = {} if value in seen else globals_of(value.__code__, value.__globals__)
    return outline(value.__code__), [fingerprint(x, (*seen, value)) for x in named.values()]


def globals_of(code: types.CodeType, namespace: dict[str, Any]) -> dict[str, Any]:
    """Those that the code reads."""
    names = (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    found = {name: namespace[name] for name in names if name in namespace}
    for inner in (c for c in code.co_consts if isinstance(c, types.CodeType)):
        found |= globals_of(inner, namespace)
    return found


def outline(code: types.CodeType) -> Any:
    constants = [outline(c) if isinstance(c, types.CodeType) else c for c in code.co_consts]
    return code.co_code, code.co_names, code.co_argcount, constants
