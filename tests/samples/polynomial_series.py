from numpy.polynomial import polyutils

from samples import real, sample

sample(polyutils.trimseq, real(3))
