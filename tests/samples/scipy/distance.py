import numpy as np
from scipy import spatial
from scipy.spatial import distance

from adcompiler.rules.scipy.distance import METRICS, distances
from adcompiler.rules.shared.scipy_private import present
from samples import positive, real, sample

A, B = positive(4, 3), positive(5, 3)

for metric in METRICS:
    sample(distance.cdist, A, B, metric)
for metric in ("euclidean", "seuclidean", "mahalanobis", "cityblock"):
    sample(distance.pdist, positive(6, 3), metric)
sample(distance.cdist, A, via=lambda a: distance.cdist(a, a))
for metric in ("euclidean", "chebyshev", "correlation"):
    sample(distance.cdist, A, positive(3), via=lambda a, w, m=metric: distance.cdist(a, B, m, w=w))
sample(distance.cdist, A, B, 2.5, via=lambda a, b, p: distance.cdist(a, b, "minkowski", p=p))
sample(distance.cdist, A, B, metric=lambda u, v: np.sum(u * v))
sample(distance.pdist, A, metric=lambda u, v: np.sum(u * v))
sample(distance.squareform, real(6))
sample(distance.squareform, real(3, 3), checks=False)
sample(distances, positive(3, 4), real(3, 2), real(4, 2))
sample(distance.cdist, A, B, 2.0, via=lambda a, b, p: distance.cdist(a, b, "minkowski", p=p))
sample(distance.minkowski, A[0], B[0], 2.5, B[1], via=distance.minkowski)
for f in present(spatial, "minkowski_distance", "minkowski_distance_p"):
    sample(f, A, B[0], 2.0, via=f)
sample(
    spatial.geometric_slerp,
    0.4,
    via=lambda t: spatial.geometric_slerp([1, 0], [np.cos(t), np.sin(t)], [0.3, 0.6]),
)
