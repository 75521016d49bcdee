import numpy as np

from samples import real, sample

sample(np.median, real(2, 3))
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
