"""Where NumPy or SciPy tests a value and then leaves it out, the derivative is right or refused."""

import numpy as np
import pytest
from numpy.polynomial import Polynomial, legendre
from reference import check
from scipy import interpolate, signal, sparse, spatial, special, stats
from scipy.sparse import linalg

import adcompiler as ad

pytestmark = pytest.mark.filterwarnings("ignore:Badly conditioned")
DATA = np.array([0.5, 1.0, 3.0])


def slow(*cases):
    return [pytest.param(case, marks=pytest.mark.slow) for case in cases]


def pruned(diagonal, layout):
    matrix = sparse.csr_array(np.diag(diagonal)).asformat(layout)
    matrix.eliminate_zeros()
    return matrix.sum()


@pytest.mark.parametrize(
    "f",
    [
        lambda z: np.polyval(np.polymul([z, 1.0], [1.0, 2.0]), 3.0),
        lambda z: np.poly1d([z, 1.0])(3.0),
        lambda z: np.polyval(np.polydiv([1.0, z, 2.0], [1.0, 0.0, 1.0])[1], 3.0),
        lambda z: (Polynomial([1.0, z]) * Polynomial([1.0, 2.0]))(3.0),
        lambda z: legendre.legval(3.0, legendre.legint([z])),
        lambda z: legendre.legval(3.0, legendre.legline(1.0, z)),
        lambda z: legendre.legval(3.0, legendre.legmulx([z])),
        lambda z: signal.chirp(0.3, 1.0, 1.0, 1 + z, "hyperbolic"),
        lambda z: abs(np.real_if_close(np.exp(1j * z)) + 1j),
        lambda z: abs(np.polyval(np.poly([z + 1j, -1j]), 2j)),
        *slow(
            lambda z: np.sum(signal.tf2ss([z, 1.0], [1.0, 2.0, 3.0])[2]),
            lambda z: np.sum(signal.bilinear([z, 1.0], [1.0, 2.0])[0] * [1, 2]),
            lambda z: np.sum(signal.lp2hp([1.0], [1.0, 2.0], 1 + z)[1]),
            lambda z: stats.norm.moment(1, z),
            lambda z: stats.expon(loc=z).moment(order=2),
            lambda z: stats.pmean(DATA, z),
            lambda z: stats.iqr(DATA, scale=1 + z),
            lambda z: stats.power_divergence(DATA, lambda_=1 + z)[0],
            lambda z: stats.gennorm.cdf(z, 2.0),
            lambda z: special.roots_jacobi(2, z, 0.0)[0][0],
            lambda z: interpolate.BarycentricInterpolator(DATA, DATA**2)(1 + z)[()],
            lambda z: spatial.distance.minkowski(DATA, 2 * DATA, 2 + z, DATA),
            lambda z: special.roots_jacobi(2, 0.5 + z, 0.5)[0][0],
            lambda z: stats.yeojohnson_llf(0.5, DATA - 1 + z),
            lambda z: signal.lsim(([1.0], [1.0, 2.0]), None, z + np.arange(2), [1.0])[1][0],
            lambda z: pruned([z, 1.0], "csr"),
            lambda z: pruned([z, 1.0], "coo"),
        ),
    ],
)
def test_a_value_that_is_left_out_is_refused(f):
    for derivative in (ad.grad(f), lambda z: ad.jvp(f, (z,), (1.0,))):
        with pytest.raises(ad.DifferentiationError, match="value nearby"):
            derivative(0.0)


@pytest.mark.parametrize(
    "f",
    [
        lambda z: np.polyval(np.polymul([0.0, 1 + z], [1.0, 2.0]), 3.0),
        lambda z: np.real_if_close(np.fft.ifft(np.fft.fft(DATA + z) ** 2))[1],
        lambda z: abs(np.polyval(np.poly([z + 1j, z - 1j]), 1 + 2j)),
        *slow(
            lambda z: np.sum(signal.tf2ss([0.0, 1 + z], [1.0, 2.0, 3.0])[2]),
            lambda z: signal.freqresp(([z, 1.0], [1.0, 0.5, 2.0]), [0.5])[1].real[0],
            lambda z: stats.norm.moment(2, 0.0, 1 + z),
            lambda z: stats.gennorm.cdf(DATA - 1, 2.0, scale=1 + z).sum(),
            lambda z: interpolate.BarycentricInterpolator(DATA, DATA + z)(1.0)[()],
            lambda z: linalg.expm_multiply(z * np.eye(3, k=1), DATA)[0],
            lambda z: pruned([0.0, 1 + z], "csc"),
        ),
    ],
)
def test_what_is_left_out_does_no_harm_if_it_stays_zero(f):
    check(f, 0.0, order=1)
