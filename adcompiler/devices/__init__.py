"""What is known of CuPy. It is found in `sys.modules`, so that adcompiler never imports it first.

The IR and the rule table speak only of NumPy and SciPy. CuPy's functions are translated to those
on the way in, and back again when source is printed.
"""

import contextlib
import functools
import importlib
import inspect
import sys
import threading
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from adcompiler import support, table
from adcompiler.devices import device_support
from adcompiler.devices.transfers import to_host

MODULES = {
    **{
        f"numpy{part}": f"cupy{part}"
        for part in ("", ".linalg", ".fft", ".lib.stride_tricks", ".polynomial.polynomial")
    },
    **{
        f"scipy.{part}": f"cupyx.scipy.{part}"
        for part in ("special", "linalg", "fft", "signal", "ndimage", "spatial.distance")
    },
}
# What CuPy 14 lacks. An imported CuPy is asked instead.
LACKING = frozenset(
    f"numpy.{name}"
    for name in (
        "block", "geomspace", "histogram_bin_edges", "insert", "matvec", "nanpercentile",
        "nanquantile", "polyder", "polydiv", "polyint", "spacing", "unstack", "vecdot", "vecmat",
        "linalg.diagonal", "linalg.matrix_norm", "linalg.multi_dot", "linalg.outer",
        "linalg.svdvals", "linalg.trace", "linalg.vecdot", "linalg.vector_norm",
    )
)  # fmt: skip
# CuPy has these, but not with all of NumPy's meaning.
MENDED: dict[Any, Any] = {
    np.lib.stride_tricks.sliding_window_view: device_support.device_windows,
    np.pad: device_support.device_pad,
    np.linalg.cross: device_support.device_cross,
}
# CuPy has these, but the host's rules for them do not carry over.
ONLY_ON_HOST = frozenset(
    f"scipy.{name}"
    for name in (
        "special.sph_harm_y", "signal.freqresp", "signal.lfilter_zi", "signal.lfiltic",
        "signal.lp2hp", "signal.lsim", "signal.normalize", "signal._polyutils.poly",
        "spatial.distance.minkowski",
    )
)  # fmt: skip
# What generated source calls on the device in place of a function that CuPy does not have.
HELPERS: dict[Any, Any] = {
    **MENDED,
    support.unbroadcast: support.unbroadcast,
    support.add_items: support.add_items,
    support.power: support.power,
    support.spread: device_support.device_spread,
    support.last_writes: device_support.device_last_writes,
    support.zeros_like_items: device_support.device_zeros_like_items,
    support.times: device_support.device_times,
    support.over: device_support.device_over,
    support.contract: device_support.device_contract,
    support.multilinear: device_support.device_multilinear,
    support.copied: device_support.device_copied,
    support.sum_of_outers: device_support.device_sum_of_outers,
    device_support.device_places: device_support.device_places,
    np.histogram_bin_edges: device_support.device_bin_edges,
    np.linalg.svdvals: device_support.device_svdvals,
}
# These have no operand that says where the result lives. In a rule, it is where the rule's are.
MAKERS = frozenset(
    {np.zeros, np.ones, np.empty, np.full, np.eye, np.identity, np.tri, np.arange, np.linspace}
    | {np.broadcast_to, support.spread, support.last_writes}
)
ANSWERED_ON_HOST = frozenset(
    {to_host, np.shape, np.size, np.ndim, np.isscalar, np.iscomplexobj, np.isrealobj, np.can_cast}
)
# Parameters that CuPy reads on the host, or would have to fetch again.
READ_ON_HOST = frozenset(
    {"bins", "range", "q", "indices_or_sections", "pad_width", "shape", "axes", "reps", "shift"}
)
_UFUNC_METHODS = ("at", "reduce", "accumulate", "reduceat", "outer")
_UFUNC_METHODS_PRESENT = frozenset(
    {np.add.reduce, np.add.accumulate, np.add.reduceat, np.multiply.reduce, np.multiply.accumulate}
    | {f.at for f in (np.add, np.subtract, np.maximum, np.minimum)}
    | {f.at for f in (np.bitwise_and, np.bitwise_or, np.bitwise_xor)}
)
_originals: dict[Any, Any] = {}
_modules_seen: tuple[int, Any] = (0, None)
_indexed: set[Any] = set()
OWNERS = device_support.OWNERS


class _Mode(threading.local):
    in_rule = False  # whether the twin that is running restates a function of device arrays


mode = _Mode()


@contextlib.contextmanager
def in_rule(value: bool) -> Iterator[None]:
    outer, mode.in_rule = mode.in_rule, value
    try:
        yield
    finally:
        mode.in_rule = outer


def cupy() -> Any:
    return sys.modules.get("cupy")


def is_device(value: Any) -> bool:
    return "cupy" in sys.modules and isinstance(value, getattr(cupy(), "ndarray", ()))


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or is_device(value)


def is_plain_array(value: Any) -> bool:
    """Whether it is an array with no behaviour of a subclass."""
    return type(value) is np.ndarray or (is_device(value) and type(value) is cupy().ndarray)


def any_device(values: Iterable[Any]) -> bool:
    """Whether there is a device array among these, or in their lists and tuples."""
    return "cupy" in sys.modules and any(
        any_device(x) if isinstance(x, list | tuple) else is_device(x) for x in values
    )


def namespace(value: Any) -> Any:
    """The module that makes arrays where this value lives."""
    return cupy() if is_device(value) else np


def may_share_memory(a: Any, b: Any) -> bool:
    return is_device(a) == is_device(b) and bool(np.may_share_memory(a, b))


def finite(*values: Any) -> bool:
    return (device_support.device_finite if any_device(values) else support.finite)(*values)


def contents(value: Any) -> Any:
    """A record of what an array holds now, for `differ`."""
    return value.copy() if is_device(value) else np.asarray(value).tobytes()


def differ(a: Any, b: Any) -> Any:
    """Whether two results of `contents` do. On the device, the answer stays there."""
    if is_device(a) and is_device(b):
        return a.shape != b.shape or ((a != b) & ((a == a) | (b == b))).any()
    return type(a) is not type(b) or a != b


def address(array: Any) -> int:
    return int(array.data.ptr if is_device(array) else array.__array_interface__["data"][0])


def strided(owner: Any, shape: Any, dtype: Any, offset: int, strides: Any) -> Any:
    """A view of a device array's memory, from which `.base` and `OWNERS` lead back to it."""
    view = cupy().ndarray(shape, dtype, owner.data + offset, strides)
    return device_support.device_owned(view, owner)


def original(function: Any) -> Any:
    """The function of the host that one of CuPy's stands for; None for anything else."""
    global _modules_seen
    if "cupy" not in sys.modules or not callable(function) or hashes_in_python(function):
        return None
    if _modules_seen != (len(sys.modules), cupy()):
        _index()
        _modules_seen = len(sys.modules), cupy()
    try:
        return _originals.get(function)
    except TypeError:  # it is unhashable
        return None


def hashes_in_python(value: Any) -> bool:
    """Whether looking it up in a table would run the user's code, which may compute and keep."""
    return inspect.isfunction(type(value).__hash__)


def compiled_as(original: Any) -> Any:
    """What to compile for a function of CuPy's; None where the host's source is all there is."""
    if table.name_of(original) in ONLY_ON_HOST:
        return None
    is_known = table.lookup(original) or not inspect.isfunction(original)
    return table.DEVICE_FORMS.get(original, original if is_known else None)


def _index() -> None:
    for host, ours in HELPERS.items():
        # A copy may be of a number, which has to stay one.
        if ours is not host and host is not support.copied and table.lookup(host):
            _originals[ours] = host
    _originals[cupy().asnumpy] = to_host
    for name in ("astype", "copy", "flatten", "view"):
        _originals[getattr(cupy().ndarray, name)] = getattr(np.ndarray, name)
    _originals[cupy().ndarray.__copy__] = np.ndarray.copy
    for host_name, device_name in MODULES.items():
        module = sys.modules.get(device_name)
        if module is None or module in _indexed:
            continue
        _indexed.add(module)
        with contextlib.suppress(ImportError):  # CuPy does not need SciPy
            _pair(importlib.import_module(host_name), module)


def _pair(host: Any, device: Any) -> None:
    for name, ours in vars(device).items():
        theirs = vars(host).get(name)
        if name[0] == "_" or ours is theirs or not callable(theirs) or isinstance(theirs, type):
            continue
        _originals.setdefault(ours, theirs)
        for method in _UFUNC_METHODS if isinstance(theirs, np.ufunc) else ():
            if hasattr(ours, method):
                _originals.setdefault(getattr(ours, method), getattr(theirs, method))


def location(function: Any) -> tuple[str, str] | None:
    """The module and the name under which CuPy would have a function of NumPy or SciPy."""
    name = table.name_of(function)
    if name.startswith("numpy.random."):  # the same seed would give other numbers there
        return None
    for home in sorted(MODULES, key=len, reverse=True):
        if name.startswith(f"{home}."):
            return MODULES[home], name[len(home) + 1 :]
    return None


def counterpart(function: Any) -> Any:
    """CuPy's form of a function of NumPy or SciPy, or None."""
    if getattr(function, "__objclass__", None) is np.ndarray:
        return getattr(cupy().ndarray, function.__name__, None)
    if not (place := location(function)):
        return None
    try:
        return functools.reduce(getattr, place[1].split("."), importlib.import_module(place[0]))
    except (ImportError, AttributeError):
        return None


def is_from_library(function: Any) -> bool:
    return table.name_of(function).startswith(("numpy.", "scipy."))


def lack(function: Any, keywords: Iterable[str] = ()) -> str | None:
    """Why this call of NumPy or SciPy cannot be made on the device, if it cannot."""
    name = table.name_of(function)
    if function is np.lib.stride_tricks.as_strided:
        return f"CuPy's form of {name} does not say whose memory its result is"
    if name in ONLY_ON_HOST:
        return f"no derivative is known for CuPy's form of {name}"
    ours = counterpart(function) if cupy() else name not in LACKING and location(function)
    is_method = isinstance(getattr(function, "__self__", None), np.ufunc)
    if is_method and function.__name__ != "outer" and function not in _UFUNC_METHODS_PRESENT:
        ours = None  # it is there, but only to raise
    if not ours:
        return f"CuPy has no form of {name}"
    if cupy() and isinstance(function, np.ufunc) and "where" in keywords:
        return f"CuPy's form of {name} does not take where="
    if inspect.isfunction(ours):
        for keyword in keywords:
            try:
                inspect.signature(ours).bind_partial(**{keyword: None})
            except TypeError:
                return f"CuPy's form of {name} does not take {keyword}="
    return None
