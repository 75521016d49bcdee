"""The stand-in's modules: NumPy's and SciPy's functions, cut down to what CuPy has and takes."""

import importlib
import inspect
import types

import numpy as np

from device import departures, kernels
from device.arrays import (
    COUNTS,
    NUMBERS,
    MemoryPointer,
    found_in,
    host_index,
    ndarray,
    nested,
    require_operand,
    unwrapped,
    wrapped,
)

LACKING = {
    "numpy": """False_ ScalarType True_ asmatrix block bmat busday_count busday_offset
        busdaycalendar bytes_ char character clongdouble complex256 core ctypeslib datetime64
        datetime_as_string datetime_data dtypes einsum_path emath errstate f2py flexible float128
        frompyfunc fromregex geomspace get_include getbufsize geterr geterrcall histogram_bin_edges
        info insert is_busday isnat little_endian longdouble ma matrix matvec memmap nanpercentile
        nanquantile ndenumerate nditer nested_iters object_ polyder polydiv polyint rec recarray
        record sctypeDict setbufsize seterr seterrcall show_runtime spacing str_ strings test
        timedelta64 typecodes unstack vecdot vecmat void""",
    "numpy.linalg": "diagonal matrix_norm multi_dot outer svdvals test trace vecdot vector_norm",
    "numpy.fft": "test",
    "numpy.lib.stride_tricks": "",
}
# Of SciPy, CuPy has the smaller part. Here is all of it that has a rule, and a little more.
PRESENT = {
    "scipy.special": """agm bdtr bdtrc bdtri beta betainc betaincinv betaln binom boxcox boxcox1p
        cbrt chdtr chdtrc chdtri cosdg cosm1 cotdg dawsn digamma ellipeinc ellipj ellipk ellipkinc
        ellipkm1 entr erf erfc erfcinv erfcx erfi erfinv exp1 exp10 exp2 expi expit expm1 expn
        exprel fdtr fdtrc fdtri gamma gammainc gammaincc gammainccinv gammaincinv gammaln gammasgn
        gdtr gdtrc huber i0 i0e i1 i1e inv_boxcox inv_boxcox1p j0 j1 k0 k0e k1 k1e kl_div lambertw
        log1p log_expit log_ndtr log_softmax loggamma logit logsumexp multigammaln ndtr ndtri
        ndtri_exp owens_t pdtr pdtrc pdtri poch polygamma pseudo_huber psi radian rel_entr rgamma
        round shichi sici sinc sindg softmax spherical_yn tandg voigt_profile wofz xlog1py xlogy
        y0 y1 yn zeta zetac""",
    "scipy.fft": """dct dctn dst dstn fft fft2 fftfreq fftn fftshift hfft idct idctn idst idstn ifft
        ifft2 ifftn ifftshift ihfft irfft irfft2 irfftn rfft rfft2 rfftfreq rfftn hfft2 hfftn
        ihfft2 ihfftn""",
    "scipy.linalg": """block_diag circulant companion expm hankel khatri_rao lu lu_factor lu_solve
        solve_triangular toeplitz""",
    "scipy.signal": """convolve convolve2d correlate correlate2d detrend fftconvolve hilbert lfilter
        oaconvolve savgol_filter sosfilt""",
    "scipy.ndimage": """convolve convolve1d correlate correlate1d gaussian_filter gaussian_filter1d
        gaussian_gradient_magnitude gaussian_laplace laplace median_filter prewitt sobel
        uniform_filter uniform_filter1d""",
    "scipy.spatial.distance": "cdist euclidean pdist",
    "numpy.polynomial.polynomial": "polyval polyvander",
}
# Keywords that no function takes, and those that only some functions lack.
NEVER = {
    "where",
    "initial",
    "like",
    "device",
    "stable",
    "correction",
    "subok",
    "ndmax",
    "check_bounds",
}
NEVER |= {"workers", "orthogonalize", "writeable"}
ABSENT = {
    "clip": "min max", "take": "mode", "sort": "order", "argsort": "order", "cholesky": "upper",
    "partition": "kind order", "argpartition": "kind order", "pinv": "hermitian rtol",
    "svd": "hermitian", "matrix_rank": "hermitian rtol", "count_nonzero": "keepdims",
    "indices": "sparse", "isin": "kind", "lexsort": "axis", "percentile": "weights",
    "quantile": "weights", "trim_zeros": "axis", "unique": "sorted", "unpackbits": "count",
    "load": "encoding fix_imports max_header_size", "show_config": "mode",
    "gaussian_filter1d": "radius", "euclidean": "w", "fftfreq": "xp", "rfftfreq": "xp",
    "einsum": "out", **dict.fromkeys(("std", "var", "nanstd", "nanvar"), "mean"),
}  # fmt: skip
SAME = """broadcast_shapes get_printoptions isdtype issubdtype iterable mintypecode printoptions
    promote_types set_printoptions typename""".split()  # noqa: SIM905
# How often each waits at the least with its default options, as read in CuPy's source.
WAITS = {
    name: count
    for count, names in {
        1: """nonzero flatnonzero argwhere unique unique_all unique_counts unique_inverse
            unique_values union1d histogram interp average compress extract delete nanmax nanmin
            multigammaln asarray_chkfinite place real_if_close ix_ unravel_index ravel_multi_index
            choose roots pinv lstsq lu lu_factor lu_solve""",
        2: "bincount expm polymul polyfit trim_zeros",
        3: "setdiff1d setxor1d intersect1d histogram2d histogramdd",
    }.items()
    for name in names.split()
}
# Parameters whose values are tested, which waits too.
CHECKED = {"quantile": "q", "percentile": "q", "cov": "aweights"}
# These answer on the host, and take anything.
QUERIES = """shape ndim size result_type iscomplexobj isrealobj isscalar can_cast common_type
    may_share_memory shares_memory isfortran""".split()  # noqa: SIM905
# These take data of the host.
CONVERTING = """array asarray asanyarray ascontiguousarray asfortranarray fromiter atleast_1d
    atleast_2d atleast_3d""".split()  # noqa: SIM905
# Parameters that may be arrays of the host.
LENGTHS = {"indices_or_sections", "pad_width", "shape", "axes"}  # and these have to be
ON_HOST = LENGTHS | {"indices", "obj", "ind", "q", "bins", "range"}
# The first argument of all other functions has to be on the device.
FROM_NOTHING = """zeros ones empty full eye identity tri arange linspace logspace indices einsum
    tril_indices triu_indices diag_indices fftfreq rfftfreq kaiser bartlett blackman hamming
    hanning polygamma apply_along_axis apply_over_axes real imag sinc i0 zeta
    spherical_yn isclose allclose""".split()  # noqa: SIM905


def _run(function, args, kwargs):
    sources = found_in([args, list(kwargs.values())], ndarray)
    with np.errstate(all="ignore"):
        result = function(*unwrapped(args), **{k: unwrapped(v) for k, v in kwargs.items()})
    return wrapped(result, sources)


class ufunc:
    __module__ = "cupy._core._kernel"

    def __init__(self, host):
        self._host, self.__name__ = host, f"cupy_{host.__name__}"

    def __call__(self, *args, out=None, dtype=None, casting="same_kind"):
        for arg in args if out is None else (*args, out):
            require_operand(arg)
        given = {k: v for k, v in {"out": out, "dtype": dtype}.items() if v is not None}
        return _run(self._host, args, given | {"casting": casting})

    def outer(self, a, b):
        return self(a[(..., *[None] * b.ndim)], b)

    def at(self, a, indices, b=None):
        dtypes = {np.add: "iIlLefd", np.maximum: "iIlLfd", np.minimum: "iIlLfd", np.subtract: "iI"}
        dtypes |= dict.fromkeys((np.bitwise_and, np.bitwise_or, np.bitwise_xor), "iIlL")
        if self._host not in dtypes:
            raise NotImplementedError(f"`{self.__name__}.at` is not supported yet")
        if not (isinstance(a, ndarray) and a.dtype.char in dtypes[self._host]):
            raise TypeError(f"{self.__name__}.at does not support {a.dtype}")
        require_operand(b)
        COUNTS["kernels"] += 1
        index = host_index(indices, a.shape)
        self._host.at(a._host, index, unwrapped(b))
        if self._host in (np.maximum, np.minimum) and a.dtype == float:
            a._host[index] = a._host[index].astype(np.float32)  # its atomics call `fmaxf`

    def _folding(self, method, *args, **kwargs):
        if self._host is not np.add and (self._host is not np.multiply or method == "reduceat"):
            raise NotImplementedError(f"`{self.__name__}.{method}` is not supported yet")
        require_operand(args[0])
        return _run(getattr(self._host, method), args, kwargs)

    def reduce(self, array, axis=0, dtype=None, out=None, keepdims=False):
        return self._folding("reduce", array, axis, dtype, out, keepdims)

    def accumulate(self, array, axis=0, dtype=None, out=None):
        return self._folding("accumulate", array, axis, dtype, out)

    def reduceat(self, array, indices, axis=0, dtype=None, out=None):
        return self._folding("reduceat", array, indices, axis, dtype, out)


def _signature(name, host, lacks_out):
    try:
        parameters = inspect.signature(host).parameters.values()
    except ValueError:
        return inspect.signature(lambda *args, **kwargs: None)
    absent = NEVER | set(ABSENT.get(name, "").split()) | ({"out"} if lacks_out else set())
    absent -= {"subok"} if name == "array" or name.endswith("_like") else set()
    absent -= {"subok", "writeable"} if name == "sliding_window_view" else set()
    kept = [p for p in parameters if p.name not in absent and (name, p.name) != ("clip", "kwargs")]
    return inspect.Signature(kept)


def _function(name, host, home):
    signature = _signature(name, host, lacks_out=home == "numpy.fft")

    def function(*args, **kwargs):
        given = signature.bind(*args, **kwargs).arguments
        if name in QUERIES:
            if "share" in name and len(found_in(args, ndarray)) < 2:
                raise TypeError("both arguments have to be device arrays")
            return host(*unwrapped(args), **kwargs)
        first = next(iter(given.values()), None)
        if name in CONVERTING:
            on_device = found_in(first, ndarray)
            if on_device and found_in(first, (np.ndarray, *NUMBERS)):
                raise TypeError("Implicit conversion to a NumPy array is not allowed.")
            COUNTS["uploads"] += not on_device
        else:
            if found_in([v for k, v in given.items() if k not in ON_HOST], np.ndarray):
                raise TypeError(f"Unsupported type {np.ndarray}")
            if found_in([given.get(k) for k in LENGTHS], ndarray):
                raise TypeError("lengths have to be on the host")
            if name == "pad" and found_in(kwargs.get("constant_values"), ndarray):
                raise TypeError("Implicit conversion to a NumPy array is not allowed.")
            if name not in FROM_NOTHING and not found_in(first, ndarray):
                raise TypeError(f"{name} needs a device array, not {type(first)}")
        COUNTS["syncs"] += WAITS.get(name, name == "where" and len(args) == 1)
        COUNTS["syncs"] += isinstance(given.get(CHECKED.get(name)), ndarray)
        try:
            result = _run(host, args, kwargs)
        except np.linalg.LinAlgError:
            if name == "svd":
                return nested(lambda part: part * np.nan, function(_run(np.nan_to_num, args, {})))
            if name not in ("inv", "solve", "cholesky"):
                raise
            return wrapped(np.full(args[-1].shape, np.nan))  # a solver's failure is ignored
        if name in ("as_strided", "sliding_window_view"):
            result.base = None
        return tuple(result) if isinstance(result, tuple) and home == "numpy.linalg" else result

    function.__name__ = function.__qualname__ = name
    function.__signature__, function.__module__ = signature, "cupy"
    return function


def _module(home):
    host = importlib.import_module(home)
    module = types.ModuleType(home.replace("numpy", "cupy").replace("scipy", "cupyx.scipy"))
    public = {name for name in dir(host) if name[0] != "_"}
    names = PRESENT[home].split() if home in PRESENT else public - set(LACKING[home].split())
    made = {}
    for name in sorted(names):
        departs = name in departures.DEPARTURES.get(home, "").split()
        value = getattr(departures if departs else host, name)
        if isinstance(value, np.ufunc):
            value = made.setdefault(value, ufunc(value))
        elif inspect.ismodule(value) or type(value).__module__.startswith("numpy.lib"):
            continue
        elif callable(value) and not isinstance(value, type) and name not in SAME:
            value = _function(name, value, home)
        setattr(module, name, value)
    return module


def asnumpy(a):
    return a.get() if isinstance(a, ndarray) else np.asarray(a)


def put_along_axis(arr, indices, values, axis):
    """Through an assignment, so that a repeated index has no defined result."""
    places = np.arange(arr.size).reshape(arr.shape)
    arr[np.unravel_index(np.take_along_axis(places, unwrapped(indices), axis), arr.shape)] = values


def fromfunction(function, shape, *, dtype=float, **kwargs):
    """The function runs on the host."""
    return wrapped(np.fromfunction(function, shape, dtype=dtype, **kwargs))


def get_array_module(*args):
    return MODULES["cupy"] if found_in(args, ndarray) else np


MODULES = {module.__name__: module for module in map(_module, (*LACKING, *PRESENT))}
_PARENTS = "cupy.lib cupy.cuda cupy.polynomial cupyx cupyx.scipy cupyx.scipy.spatial"
for _name in _PARENTS.split():
    MODULES[_name] = types.ModuleType(_name)
for _name, _child in MODULES.items():
    _parent, _, _last = _name.rpartition(".")
    if _parent:
        setattr(MODULES[_parent], _last, _child)
MODULES["cupy.cuda"].MemoryPointer = MemoryPointer
vars(MODULES["cupy"]).update(
    ElementwiseKernel=kernels.ElementwiseKernel, ReductionKernel=kernels.ReductionKernel
)
vars(MODULES["cupy"]).update(put_along_axis=put_along_axis, fromfunction=fromfunction)
vars(MODULES["cupy"]).update(
    ndarray=ndarray, ufunc=ufunc, asnumpy=asnumpy, get_array_module=get_array_module
)
