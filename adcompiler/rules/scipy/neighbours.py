"""K-d trees. A search gives indices, which are steps, and the distances are computed again."""

import functools
import operator
from typing import Any

import numpy as np
from scipy.spatial import KDTree, cKDTree

from adcompiler import table
from adcompiler.runtime.reach import is_active, reaches_active
from adcompiler.runtime.reports import refusal
from adcompiler.twin.dispatch import call


def planted(cls: type, data: Any, *args: Any, **kwargs: Any) -> Any:
    if reaches_active(*args, *kwargs.values()):
        raise refusal("no derivative is known for the box of a k-d tree")
    tree = cls(data := call(np.asarray, data), *args, **kwargs)
    if is_active(data) and not is_active(tree.data):  # it has made a copy
        kept, was_writeable = tree.data, tree.data.flags.writeable  # not since SciPy 1.18
        kept.setflags(write=True)
        call(operator.setitem, kept, ..., data)
        kept.setflags(write=was_writeable)
    return tree


def _distances(x: Any, data: Any, nearest: Any, box: Any, p: Any, found: Any) -> Any:
    is_found = nearest < len(data)
    x = x[..., None, :] if np.ndim(nearest) == x.ndim else x
    gaps = data[nearest * is_found] - x
    if box is not None:  # a length of zero means that the axis is not periodic
        gaps = gaps - box * np.rint(gaps / np.where(box > 0, box, np.inf))
    return np.where(is_found, np.linalg.norm(gaps, p, axis=-1), found)


def query(
    tree: Any, x: Any, k: Any = 1, eps: Any = 0.0, p: Any = 2.0, *args: Any, **kwargs: Any
) -> Any:
    x = call(np.asarray, x, float)
    found, nearest = cKDTree.query(tree, x, k, eps, p, *args, **kwargs)
    if not reaches_active(x, tree.data, p):
        return found, nearest
    distances = call(_distances, x, tree.data, np.asarray(nearest), tree.boxsize, p, found)
    return distances if np.ndim(found) else call(float, distances), nearest


table.outside_regions(cKDTree, KDTree, cKDTree.query)
table.stand_ins({cls: functools.partial(planted, cls) for cls in (cKDTree, KDTree)})
table.stand_ins({cKDTree.query: query})
table.native(cKDTree.query_ball_point, cKDTree.query_ball_tree, cKDTree.query_pairs)
table.FRAGILE_ATTRIBUTES[cKDTree] = (
    frozenset({"maxes", "mins", "tree"}),
    lambda tree: "Compute it from the tree's data.",
)
