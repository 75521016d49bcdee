from numpy.polynomial import polynomial, polyutils

from adcompiler.rules.numpy.polynomial_series import BASES
from samples import real, sample

sample(polyutils.trimseq, real(3))
sample((polynomial.polyval2d, polynomial.polygrid2d), real(3), real(3, seed=1), real(2, 3))
for prefix, basis in BASES.items():
    sample(getattr(basis, f"{prefix}line"), 0.3, 0.4)
    sample(getattr(basis, f"{prefix}int"), real(3))
    sample(getattr(basis, f"{prefix}mulx"), real(3))
