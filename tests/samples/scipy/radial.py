import scipy.linalg
from scipy.interpolate import RBFInterpolator

from adcompiler.rules.scipy.radial import PROFILES, kernels
from adcompiler.rules.shared.scipy_private import present
from samples import real, sample

POINTS, VALUES, AT = real(7, 2), real(7), real(3, 2)

for name in PROFILES:
    sample(
        tuple(present(kernels, "_build_evaluation_coefficients")),
        AT,
        via=RBFInterpolator(POINTS, VALUES, kernel=name, epsilon=2.0).__call__,
    )
sample(
    tuple(present(kernels, "_build_system")),
    POINTS,
    0.1,
    1.5,
    via=lambda y, s, e: RBFInterpolator(y, VALUES, None, s, "gaussian", e)(AT),
)
sample(scipy.linalg.lapack.dgesv, VALUES, via=lambda d: RBFInterpolator(POINTS, d)(AT))
