import numpy as np

from adcompiler.rules.ordering import reordered
from samples import complex_, real, sample


def sorted_in_place(a):
    b = 2 * a
    b.sort(axis=0)
    b[0].partition(1)
    return b


sample((np.sort, np.sort_complex, np.unique, np.unique_values, np.median), real(2, 3))
sample(np.sort, real(3, 4), 0)
sample(np.sort, complex_(3, 2), axis=None, kind="stable")
sample(np.sort, real(3, 4), via=sorted_in_place)
sample(np.partition, real(40), 20)
sample(np.partition, real(5, 3), (1, 3), axis=0)
sample(reordered, real(4), real(4, seed=1), real(4, seed=2), 0)

sample(np.unique, real(3), via=lambda a: np.unique(a[[0, 2, 1, 0]], return_counts=True))
sample(np.unique, real(3, 4), True, True, axis=1)
for fn in (np.unique_all, np.unique_counts, np.unique_inverse):
    sample(fn, real(2, 2), via=lambda a, fn=fn: fn(a).values)

sample((np.median, np.nanmedian), real(5))
sample(np.median, real(3, 4), 1, keepdims=True)
sample(np.median, real(2, 3, 2), axis=(0, -1))
sample((np.quantile, np.nanquantile), real(6), 0.33)
sample((np.percentile, np.nanpercentile), real(6, 2), [33.0, 71.0], axis=0)
sample(np.quantile, real(2, 6), np.array([[0.33], [0.71]]), -1, keepdims=True)
sample(np.percentile, real(6), via=lambda a: np.percentile(a, [0, 25, 100]))
METHODS = (
    "interpolated_inverted_cdf hazen weibull median_unbiased normal_unbiased "
    "inverted_cdf averaged_inverted_cdf closest_observation lower higher midpoint nearest"
)
for method in METHODS.split():
    sample(np.quantile, real(6), np.array([0.02, 0.37, 0.97]), method=method)
