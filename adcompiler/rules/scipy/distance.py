"""Distances between the rows of matrices. Like `norm`, a distance of zero has slope zero."""

from typing import Any

import numpy as np
from scipy import spatial, special
from scipy.spatial import distance

from adcompiler.api.controls import stop_gradient
from adcompiler.rules.shared.scipy_private import as_written
from adcompiler.rules.shared.shortcuts import refuse_limits
from adcompiler.table import device_form, general, portable, restate


def centred(a: Any, b: Any) -> tuple[Any, Any]:
    """Both moved near the origin, where expanding their differences into products loses least."""
    centre = np.sum(stop_gradient(b), axis=0) / max(len(b), 1)
    return a - centre, b - centre


def squares_vjp(g: Any, a: Any, b: Any) -> Any:
    a, b = centred(a, b)
    return 2 * (np.sum(g, axis=1)[:, None] * a - g @ b)


def squares_jvp(t: Any, a: Any, b: Any) -> Any:
    a, b = centred(a, b)
    return 2 * (np.sum(t * a, axis=1)[:, None] - t @ b.T)


# The restatement leaves only "sqeuclidean" to these, which never hold all pairs of coordinates.
general(
    distance.cdist,
    {
        "XA": (
            lambda g, y, XA, XB, metric: squares_vjp(g, XA, XB),
            lambda t, y, XA, XB, metric: squares_jvp(t, XA, XB),
        ),
        "XB": (
            lambda g, y, XA, XB, metric: squares_vjp(g.T, XB, XA),
            lambda t, y, XA, XB, metric: squares_jvp(t, XB, XA).T,
        ),
    },
)


def distances(squares: Any, a: Any, b: Any) -> Any:
    """The roots of squared distances between the rows of `a` and of `b`."""
    return np.sqrt(squares)


def through_root(g: Any, y: Any, squares: Any, a: Any, b: Any) -> Any:
    return 0.5 * g / np.where(y == 0, np.inf, y)


def at_contact(y: Any, squares: Any, a: Any, b: Any) -> Any:
    """Rows that part do so along almost any direction, so one stands for all their coordinates."""
    direction = np.sin(np.arange(1.0, a.shape[1] + 1))
    return [(np.sum(a * direction, axis=1)[:, None] - np.sum(b * direction, axis=1), y == 0)]


general(
    distances,
    {"squares": (through_root, through_root)},
    shape="same",
    steps=frozenset("ab"),
    kinks=at_contact,
    square=lambda squares, a, b: squares,
)
portable(distances)


def gaps(a: Any, b: Any) -> Any:
    return a[:, None] - b[None]


def summed(terms: Any, w: Any) -> Any:
    return np.sum(terms if w is None else terms * np.asarray(w, float), axis=-1)


def sqeuclidean(a: Any, b: Any, w: Any = None) -> Any:
    return distance.cdist(a, b, "sqeuclidean") if w is None else summed(gaps(a, b) ** 2, w)


def chebyshev(a: Any, b: Any, w: Any = None) -> Any:
    sizes = abs(gaps(a, b))
    return np.max(sizes if w is None else sizes * (np.asarray(w) > 0), axis=-1)


def minkowski(a: Any, b: Any, p: Any = 2.0, w: Any = None) -> Any:
    if p == np.inf:
        return chebyshev(a, b, w)
    return distances(summed(abs(gaps(a, b)) ** p, w), a, b) ** (2 / float(p))


def cosine(a: Any, b: Any, w: Any = None) -> Any:
    products = (a if w is None else a * np.asarray(w)) @ b.T
    return 1 - products / np.sqrt(np.outer(summed(a * a, w), summed(b * b, w)))


def correlation(a: Any, b: Any, w: Any = None) -> Any:
    total = summed(np.ones(a.shape[1]), w)
    return cosine(a - summed(a, w)[:, None] / total, b - summed(b, w)[:, None] / total, w)


def canberra(a: Any, b: Any, w: Any = None) -> Any:
    sizes = abs(a)[:, None] + abs(b)[None]
    return summed(abs(gaps(a, b)) / np.where(sizes == 0, 1.0, sizes), w)


def braycurtis(a: Any, b: Any, w: Any = None) -> Any:
    return summed(abs(gaps(a, b)), w) / summed(abs(gaps(a, -b)), w)


def jensenshannon(a: Any, b: Any) -> Any:
    a, b = a / np.sum(a, axis=1, keepdims=True), b / np.sum(b, axis=1, keepdims=True)
    middle = (a[:, None] + b) / 2
    terms = special.rel_entr(a[:, None], middle) + special.rel_entr(b, middle)
    return distances(np.sum(terms, axis=-1) / 2, a, b)


def mahalanobis(a: Any, b: Any, VI: Any) -> Any:
    differences = gaps(a, b)
    return distances(np.sum(differences @ np.asarray(VI) * differences, axis=-1), a, b)


METRICS: dict[str, Any] = {
    "sqeuclidean": sqeuclidean,
    "euclidean": lambda a, b, w=None: distances(sqeuclidean(a, b, w), a, b),
    "seuclidean": lambda a, b, V: distances(sqeuclidean(a, b, 1 / np.asarray(V, float)), a, b),
    "cityblock": lambda a, b, w=None: summed(abs(gaps(a, b)), w),
    "chebyshev": chebyshev,
    "minkowski": minkowski,
    "cosine": cosine,
    "correlation": correlation,
    "canberra": canberra,
    "braycurtis": braycurtis,
    "jensenshannon": jensenshannon,
    "mahalanobis": mahalanobis,
}
other_cdist, other_pdist = as_written(distance.cdist), as_written(distance.pdist)


def completed(metric: str, options: dict[str, Any], sets: Any) -> dict[str, Any]:
    """The options, with the scale that two of the metrics otherwise estimate from the points."""
    if metric == "seuclidean" and options.get("V") is None:
        return {"V": np.var(np.concatenate(sets), axis=0, ddof=1)}
    if metric == "mahalanobis" and options.get("VI") is None:
        return {"VI": np.linalg.inv(np.atleast_2d(np.cov(np.concatenate(sets).T)))}
    return options


@restate(distance.cdist)
def cdist(XA: Any, XB: Any, metric: Any = "euclidean", **options: Any) -> Any:
    if not isinstance(metric, str) or metric not in METRICS:
        return other_cdist(XA, XB, metric, **options)
    if metric == "sqeuclidean" and not options:
        return NotImplemented
    a, b = np.asarray(XA, float), np.asarray(XB, float)
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[1]:
        raise ValueError("XA and XB must be matrices with the same number of columns")
    return METRICS[metric](a, b, **completed(metric, options, (a, b)))


@restate(distance.pdist)
def pdist(X: Any, metric: Any = "euclidean", **options: Any) -> Any:
    if not isinstance(metric, str) or metric not in METRICS:
        return other_pdist(X, metric, **options)
    x = np.asarray(X, float)
    square = distance.cdist(x, x, metric, **completed(metric, options, (x,)))
    return square[np.triu_indices(len(x), 1)]


@restate(distance.squareform)
def squareform(X: Any, force: str = "no", checks: bool = True) -> Any:
    x = np.asarray(X)
    if x.ndim != 1:
        distance.squareform(stop_gradient(x), force, checks)  # for its errors
        return x[np.triu_indices(len(x), 1)]
    positions = distance.squareform(np.arange(1, len(x) + 1), force, checks)
    return np.concatenate([np.zeros(1, x.dtype), x])[positions]


def weighted_order(u: Any, v: Any, p: Any = 2, w: Any = None) -> list[Any]:
    return [p - p] if w is not None and p in (1, 2) else []


def whole_arc(start: Any, end: Any, *args: Any, **options: Any) -> list[Any]:
    return [np.subtract(start, end)] if np.array_equal(start, end) else []


refuse_limits(distance, "minkowski", weighted_order)
refuse_limits(spatial, "geometric_slerp", whole_arc)
for name in ("minkowski_distance", "minkowski_distance_p"):
    refuse_limits(spatial, name, lambda x, y, p=2: [p - 1] if p == 1 else [])

ON_DEVICE = (
    "canberra",
    "chebyshev",
    "cityblock",
    "correlation",
    "cosine",
    "euclidean",
    "minkowski",
    "sqeuclidean",
)


@device_form(distance.cdist)
def device_cdist(XA: Any, XB: Any, metric: str = "euclidean", *, p: Any = 2.0) -> Any:
    """CuPy's ignores every option but `p`, and keeps single precision."""
    if metric not in ON_DEVICE or XA.dtype.kind != "f":
        return NotImplemented
    options = {"p": p} if metric == "minkowski" else {}
    found = distance.cdist(np.asarray(XA, float), np.asarray(XB, float), metric, **options)
    return found.astype(XA.dtype)


@device_form(distance.pdist)
def device_pdist(X: Any, metric: str = "euclidean", *, p: Any = 2.0) -> Any:
    square = device_cdist(X, X, metric, p=p)
    return square if square is NotImplemented else square[np.triu_indices(len(X), 1)]


device_form(distance.euclidean)(lambda u, v: np.linalg.norm(u - v))
