import numpy as np
from scipy import interpolate as ip
from scipy.interpolate import _fitpack2, _fitpack_impl

from samples import positive, real, sample

X, Y, Z = np.cumsum(positive(6)), real(6), real(6, 6)
AT = np.array([X[1] + 0.1, X[4] + 0.3, X[5] + 0.1])


def through(cls, f, *args):
    sample(cls.__init__, *args, via=lambda *args: f(cls, *args))


through(ip.UnivariateSpline, lambda cls, y, w: cls(X, y, w, s=1e9)(AT), Y, positive(6))
through(ip.InterpolatedUnivariateSpline, lambda cls, x, y: cls(x, y, k=2)(AT), X, Y)
through(ip.LSQUnivariateSpline, lambda cls, y, t: cls(X, y, [t]).get_residual(), Y, X[2] + 0.2)
through(ip.RectBivariateSpline, lambda cls, x, z: cls(x, X, z, ky=1)(AT, AT[:2]), X, Z)
SURFACE = ip.RectBivariateSpline(X, X, Z)
sample(_fitpack2._BivariateSplineBase.__call__, AT, AT[::-1], via=SURFACE.ev)
sample(_fitpack_impl.bisplev, AT, via=lambda x: ip.bisplev(x, x[0], (*SURFACE.tck, 3, 3), 1))
sample(_fitpack_impl.splrep, X, Y, via=lambda x, y: ip.splev(AT, ip.splrep(x, y)))
sample(_fitpack_impl.splint, Y, AT, via=lambda y, at: ip.splint(*at[::2], ip.splrep(X, y)))
sample(_fitpack_impl.splprep, Y, via=lambda y: ip.splev(0.4, ip.splprep([X, y], s=0)[0]))
KNOTS = np.repeat([0.0, 3.0, 7.0], [3, 1, 3])
sample(ip.make_lsq_spline, X, Y, via=lambda x, y: ip.make_lsq_spline(x, y, KNOTS, 2)(AT))
