from numpy.polynomial import polynomial, polyutils

from samples import real, sample

sample(polyutils.trimseq, real(3))
sample((polynomial.polyval2d, polynomial.polygrid2d), real(3), real(3, seed=1), real(2, 3))
