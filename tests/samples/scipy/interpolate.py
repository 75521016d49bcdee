import numpy as np
import scipy.linalg
from scipy import interpolate as ip
from scipy.interpolate import _fitpack_impl, _ppoly, _rgi, _rgi_cython

from adcompiler.rules.scipy.interpolate import _dierckx
from adcompiler.rules.shared.scipy_private import present
from samples import positive, real, sample

X, Y = np.cumsum(positive(6)), real(6)
AT = np.array([X[0] - 0.2, X[1] + 0.1, X[4] + 0.3, X[5] + 0.1])
KNOTS = np.cumsum(positive(10)) - 2


def through(owner, name, f, *args):
    sample(tuple(present(owner, name)), *(args or (X, Y, AT)), via=f)


through(_ppoly, "evaluate", lambda x, y, at: ip.CubicSpline(x, y)(at))
through(_ppoly, "evaluate", lambda x, y, at: ip.PchipInterpolator(x, y)(at[1:3], 1, False))
through(_ppoly, "evaluate", lambda x, c, at: ip.PPoly(c, x[::-1])(at), X, real(3, 5, 2), AT)
through(_ppoly, "fix_continuity", lambda x, y, at: ip.CubicSpline(x, y).antiderivative(2)(at))
through(_ppoly, "integrate", lambda x, y, at: ip.CubicSpline(x, y).integrate(at[2], at[0]))

through(_dierckx, "evaluate_spline", lambda t, c, at: ip.BSpline(t, c, 3)(at, 2), KNOTS, Y, AT)
for name in ("_coloc", "_colloc"):
    through(_dierckx, name, lambda x, y, at: ip.interp1d(x, y, "quadratic")(at[1:3]))
for name in ("evaluate_all_bspl", "_handle_lhs_derivatives"):
    through(_dierckx, name, lambda x, y, at: ip.make_interp_spline(x, y, bc_type="natural")(at))
through(
    _dierckx,
    "data_matrix",
    lambda t, at: ip.BSpline.design_matrix(at, t, 2, extrapolate=True).toarray(),
    KNOTS,
    AT,
)
sample(scipy.linalg.lapack.dgbsv, real(6, 2), via=lambda y: ip.make_interp_spline(X, y)(AT))
for der, ext in ((1, 0), (0, 1), (0, 3), (1, 3)):
    sample(_fitpack_impl.splev, AT, (KNOTS, real(10), 3), der, ext, via=ip.splev)

through(_rgi, "_ndim_coords_from_arrays", lambda at: ip.interpn([X], Y, (at,)), AT[1:3])
through(_rgi_cython, "find_indices", lambda x, y, at: ip.interpn([x], y, at[1:3]))
through(
    _rgi_cython,
    "evaluate_linear_2d",
    lambda x, z, at: ip.RegularGridInterpolator((x, x), z)((at[1:3], at[2:0:-1])),
    X,
    real(6, 6),
    AT,
)
through(ip.BarycentricInterpolator, "_evaluate", ip.BarycentricInterpolator(X, Y), AT)
if rational := getattr(ip, "FloaterHormannInterpolator", None):
    sample(rational.__call__, AT, via=rational(X, Y))
sample(
    ip.NdBSpline.__call__,
    real(6, 7, 2),
    2 + real(3, 2),
    via=lambda c, at: ip.NdBSpline((KNOTS, KNOTS), c, (3, 2))(at, nu=(0, 1)),
)
