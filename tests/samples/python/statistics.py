import statistics as s

from samples import sample

VALUES = [0.3, 0.9, 0.7]

sample((s.mean, s.variance, s.stdev, s.pvariance, s.pstdev, s.harmonic_mean), VALUES)
sample(s.variance, VALUES, 0.5)
sample(s.harmonic_mean, VALUES, [0.5, 1.0, 0.2])

# These have no entry, and are compiled from their source.
for fn in (s.fmean, s.geometric_mean, s.median, s.quantiles):
    sample(fn, VALUES, via=fn)
for fn in (s.fmean, s.covariance, s.correlation):
    sample(fn, VALUES, [0.5, 0.1, 0.2], via=fn)
