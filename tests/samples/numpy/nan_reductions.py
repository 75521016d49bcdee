import numpy as np

from samples import real, sample

HOLES = np.where(np.eye(3, 5) + np.eye(3, 5, 3), np.nan, 0.0)


def with_holes(fn, *args, **options):
    sample(fn, real(3, 5), via=lambda a: fn(a + HOLES, *args, **options))


for fn in (np.nansum, np.nanprod, np.nanmean, np.nanvar, np.nanstd, np.nanmax, np.nanmedian):
    sample(fn, real(4))
    with_holes(fn, 1, keepdims=True)
with_holes(np.nancumsum)
with_holes(np.nancumprod, axis=1)
with_holes(np.nanstd, ddof=1, where=np.arange(5) > 0)
with_holes(np.nanpercentile, [20, 70], axis=1)
with_holes(np.nanquantile, 0.4, axis=1, method="midpoint")
