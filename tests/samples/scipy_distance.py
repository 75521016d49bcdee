import numpy as np
from scipy.spatial import distance

from adcompiler.rules.scipy_distance import METRICS
from samples import positive, real, sample

A, B = positive(4, 3), positive(5, 3)

for metric in METRICS:
    sample(distance.cdist, A, B, metric)
for metric in ("euclidean", "seuclidean", "mahalanobis", "cityblock"):
    sample(distance.pdist, positive(6, 3), metric)
sample(distance.cdist, A, via=lambda a: distance.cdist(a, a))
sample(distance.cdist, A, B, positive(3), via=lambda a, b, w: distance.cdist(a, b, w=w))
sample(distance.cdist, A, B, 2.5, via=lambda a, b, p: distance.cdist(a, b, "minkowski", p=p))
sample(distance.cdist, A, B, metric=lambda u, v: np.sum(u * v))
sample(distance.pdist, A, metric=lambda u, v: np.sum(u * v))
sample(distance.squareform, real(6))
sample(distance.squareform, real(3, 3), checks=False)
