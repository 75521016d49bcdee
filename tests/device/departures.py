"""The functions that mean something else in CuPy, or take less, here on arrays of the host."""

import numpy as np
import scipy.fft
import scipy.linalg
import scipy.signal
import scipy.spatial.distance


def histogramdd(sample, bins=10, range=None, weights=None, density=False):
    return np.histogramdd(sample, bins, range, density, weights)


def histogram2d(x, y, bins=10, range=None, weights=None, density=None):
    return np.histogram2d(x, y, bins, range, density, weights)


def histogram(x, bins=10, range=None, density=False, weights=None):
    if isinstance(bins, str):
        raise NotImplementedError("bins cannot be chosen by name")
    return np.histogram(x, bins, range, density, weights)


def _with_dtype(search):
    def located(a, axis=None, dtype=None, out=None, keepdims=False):
        return search(a, axis, out, keepdims=keepdims).astype(dtype or int)

    return located


argmax, argmin, nanargmax, nanargmin = map(
    _with_dtype, (np.argmax, np.argmin, np.nanargmax, np.nanargmin)
)


def roots(p):
    companion = np.polynomial.polynomial.polycompanion(p[::-1])
    if len(companion) > 1 and not np.array_equal(companion, companion.conj().T):
        raise NotImplementedError("only where the companion matrix is Hermitian")
    return np.sort(np.linalg.eigvals(companion)).astype(p.dtype)


def pad(array, pad_width, mode="constant", **kwargs):
    """A margin that is wider than its axis is not NumPy's, and shows here as NaN or 0."""
    padded = np.pad(array, pad_width, mode, **kwargs)
    widths = np.broadcast_to(pad_width, (array.ndim, 2)).max(axis=1)
    if mode == "wrap" and (widths > array.shape).any():
        padded.flat[-1] = np.nan if padded.dtype.kind in "fc" else 0
    return padded


def cross(x1, x2, /, *, axis=-1):
    if x1.shape != x2.shape:
        raise ValueError("x1 and x2 must have the same shape")
    return np.linalg.cross(x1, x2, axis=axis)


def put(a, ind, v, mode="wrap"):
    np.put(a, ind, v, mode)


def choose(a, choices, out=None, mode="raise"):
    if not isinstance(choices, np.ndarray):
        raise AttributeError("the choices have to be one array")
    return np.choose(a, choices, out, mode)


def piecewise(x, condlist, funclist):
    if any(map(callable, funclist)):
        raise NotImplementedError("a piece cannot be a function")
    return np.piecewise(x, condlist, funclist)


def take_along_axis(a, indices, axis):
    return np.take_along_axis(a, indices, axis)


def pinv(a, rcond=1e-15):
    return np.linalg.pinv(a, 1.0 * rcond)


def eig(a):
    return tuple(part.astype(np.result_type(part, 1j)) for part in np.linalg.eig(a))


def eigvals(a):
    return eig(a)[0]


def _of_type_two_or_three(transform):
    def along_one(x, type=2, n=None, axis=-1, norm=None, overwrite_x=False):
        if type not in (2, 3):
            raise NotImplementedError("only types 2 and 3")
        return transform(x, type, n, axis, norm)

    return along_one


dct, dst, idct, idst = map(
    _of_type_two_or_three, (scipy.fft.dct, scipy.fft.dst, scipy.fft.idct, scipy.fft.idst)
)


def toeplitz(c, r=None):
    return scipy.linalg.toeplitz(c.ravel(), None if r is None else r.ravel())


def circulant(c):
    return scipy.linalg.circulant(c.ravel())


def expm(a):
    if a.ndim != 2:
        raise ValueError("one matrix at a time")
    return scipy.linalg.expm(a)


def lu(a, permute_l=False, overwrite_a=False, check_finite=True):
    return scipy.linalg.lu(a, permute_l, check_finite=check_finite)


def solve_triangular(
    a, b, trans=0, lower=False, unit_diagonal=False, overwrite_b=False, check_finite=False
):
    if a.ndim > 2 and a.shape[:-2] != b.shape[: a.ndim - 2]:
        raise ValueError("batches do not broadcast")
    vectors = a.ndim > 2 and b.ndim < a.ndim
    x = scipy.linalg.solve_triangular(
        a, b[..., None] if vectors else b, trans, lower, unit_diagonal, check_finite=check_finite
    )
    return x[..., 0] if vectors else x


def lfilter(b, a, x, axis=-1, zi=None):
    if zi is not None:
        raise NotImplementedError("CuPy's state, of past inputs and outputs, is not imitated")
    return scipy.signal.lfilter(b[:], a[:], x, axis)


def sosfilt(sos, x, axis=-1, zi=None):
    if zi is not None:
        raise NotImplementedError("CuPy's state, of past inputs and outputs, is not imitated")
    return scipy.signal.sosfilt(sos, x, axis)


def cdist(XA, XB, metric="euclidean", out=None, **kwargs):
    """Of the metric's options only `p` is read, and single precision stays single."""
    if metric not in METRICS:
        raise ValueError("Unknown Distance Metric")
    if XA.flags.fnc != XB.flags.fnc:
        raise ValueError("XA and XB must have the same layout")
    options = {"p": kwargs.get("p", 2.0)} if metric == "minkowski" else {}
    return scipy.spatial.distance.cdist(XA, XB, metric, **options).astype(XA.dtype)


def pdist(X, metric="euclidean", *, out=None, **kwargs):
    return cdist(X, X, metric, **kwargs)[np.triu_indices(len(X), 1)]


METRICS = "canberra chebyshev cityblock correlation cosine euclidean minkowski sqeuclidean".split()  # noqa: SIM905
DEPARTURES = {
    "numpy": """argmax argmin nanargmax nanargmin histogram histogram2d histogramdd roots put choose
        piecewise take_along_axis pad""",
    "numpy.linalg": "pinv eig eigvals cross",
    "scipy.fft": "dct dst idct idst",
    "scipy.linalg": "toeplitz circulant expm lu solve_triangular",
    "scipy.signal": "lfilter sosfilt",
    "scipy.spatial.distance": "cdist pdist",
}
