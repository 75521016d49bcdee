"""What the table-wide test cannot see: singular and repeated values, dtypes, regions, refusals."""

import warnings

import numpy as np
import pytest
import scipy.fft
import scipy.linalg
import scipy.signal
from numpy.polynomial import Chebyshev, Polynomial, chebyshev, hermite, legendre, polynomial
from reference import check, slope
from samples import complex_, has_scipy, real

import adcompiler as ad
from adcompiler.frontend.gradient_call import new_whole
from adcompiler.modes.gradient import compile_whole

la = np.linalg
A = real(3, 3) + np.diag([3.0, 5.0, 7.0])
W = real(3, 3, seed=1)

COMMON = {
    "einsum": lambda a: np.einsum("ij,kj,kk", a, a, a, optimize=True),
    "tensordot": lambda a: np.tensordot(a, a, ([0], [1])),
    "kron": lambda a: np.kron(a, a[0]),
    "cross": lambda a: np.cross(a[0] * a[1], a),
    "trace": lambda a: np.trace(a @ a),
    "multi_dot": lambda a: la.multi_dot([a, a, a]),
    "matrix_power": lambda a: la.matrix_power(a, 3),
    "solve": lambda a: la.solve(a, a[0]),
    "det": lambda a: la.det(la.inv(a)) + la.slogdet(a)[1],
    "norm": lambda a: la.norm(a, axis=1) + la.norm(a[0], 3) + la.norm(a, 2) + la.cond(a),
    "cholesky": lambda a: la.cholesky(a),
    "qr": lambda a: la.qr(a).Q,
    "svd": lambda a: la.svd(a[:, :2], full_matrices=False)[0],
    "eigh": lambda a: la.eigh(a)[1] * la.eigvalsh(a),
    "lstsq": lambda a: la.lstsq(a[:, :2], a[2])[0] @ la.pinv(a[:, 1:]),
    "fft": lambda a: np.fft.irfft(np.fft.rfft(a, 4) * np.fft.fft2(a)),
    "convolve": lambda a: np.convolve(a[0], a[1], "same") + np.correlate(a[0], a[2]),
    "interp": lambda a: np.interp(a[0], np.sort(a[1]), a[2]),
    "polyval": lambda a: np.polyval(np.polyder(a[0]), a),
    "cho_solve": lambda a: scipy.linalg.cho_solve(scipy.linalg.cho_factor(a), a[2]),
    "lu_solve": lambda a: scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), a[0]),
    "solve_banded": lambda a: scipy.linalg.solve_banded((1, 1), a, a[0]),
    "expm": lambda a: scipy.linalg.expm(-a),
    "block_diag": lambda a: scipy.linalg.block_diag(a, scipy.linalg.toeplitz(a[0])),
    "dct": lambda a: scipy.fft.dctn(a) * np.abs(scipy.fft.fft(a)),
    "convolve2d": lambda a: scipy.signal.convolve2d(a, a[:2], "same"),
    "lfilter": lambda a: scipy.signal.lfilter(a[1], a[0], a),
}


def summed(f):
    return lambda *args: np.sum(np.log1p(np.square(f(*args) - 0.3)))


def quietly(f, *args):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return f(*args)


@pytest.mark.parametrize("name", COMMON)
def test_common_functions_are_one_region_and_keep_single_precision(name):
    f = summed(COMMON[name])
    compile_whole(new_whole(f), (A,), {}, 0, False, False)
    double, single = ad.grad(f)(A), ad.grad(f)(A.astype(np.float32))
    assert single.dtype == np.float32
    np.testing.assert_allclose(single, double, atol=1e-3 * np.abs(double).max())


@pytest.mark.parametrize("name", COMMON)
def test_exported_modules_carry_their_helpers(name):
    f, namespace = COMMON[name], {}

    def loss(a):
        return np.sum(np.sin(f(a)))

    text = ad.source(loss, A)
    assert "import adcompiler" not in text and "from adcompiler" not in text
    exec(text, namespace)
    np.testing.assert_allclose(namespace["loss_value_and_grad"](A)[1], ad.grad(loss)(A))


def test_scipy_transforms_do_not_share_compiled_code():
    x = complex_(4)
    for transform in (scipy.fft.fft, scipy.fft.ifft):
        check(lambda x, transform=transform: np.real(transform(x)[1]), x, order=1)


def test_determinant_at_a_singular_matrix():
    a = np.array([[1.0, 2.0], [2.0, 4.0]])
    np.testing.assert_allclose(ad.grad(la.det)(a), [[4, -2], [-2, 1]])
    hessian = ad.hessian(la.det)(a).reshape(4, 4)
    np.testing.assert_allclose(hessian, np.fliplr(np.diag([1, -1, -1, 1])), atol=1e-14)


def test_log_determinant_of_a_singular_matrix_that_is_masked_out():
    def f(a):
        sign, log = la.slogdet(a)
        return np.sum(np.where(sign > 0, log, 0.0))

    found = ad.grad(f)(np.stack([np.ones((2, 2)), 2 * np.eye(2)]))
    np.testing.assert_allclose(found, [np.zeros((2, 2)), 0.5 * np.eye(2)])


@pytest.mark.parametrize("order", [None, 1, 2, 3, 2.5, np.inf, "fro", "nuc"])
def test_norms_have_slope_zero_at_zero(order):
    x = np.zeros((2, 2) if isinstance(order, str) else 3)
    assert not ad.grad(la.norm)(x, order).any()
    assert ad.jvp(lambda x: la.norm(x, order), (x,), (x + 1,))[1] == 0


def test_repeated_eigenvalues_spoil_only_what_depends_on_their_vectors():
    q = la.qr(W)[0]
    a = q @ np.diag([1.0, 1.0, 3.0]) @ q.T
    check(lambda a: np.sum(np.exp(la.eigh(a)[0])), a, order=1)
    check(lambda a: (la.eigh(a)[1][:, -1] @ W[0]) ** 2, a, order=1)

    def through_vectors(decompose):
        return lambda a: np.sum(W * decompose(a))

    def root(a):
        w, v = la.eigh(a)
        return (v * np.sqrt(w)) @ v.T

    def polar(a):
        u, _, vh = la.svd(a)
        return u @ vh

    for f in (root, polar):
        assert not np.isfinite(quietly(ad.grad(through_vectors(f)), a)).all()


def test_undetermined_columns_of_a_full_basis_are_not_finite():
    a = real(5, 2)
    for f in (lambda a: la.svd(a)[0][0, -1], lambda a: la.qr(a, "complete")[0][0, -1]):
        assert np.isnan(quietly(ad.grad(f), a)).any()
        assert np.isnan(quietly(ad.jvp, f, (a,), (a**2,))[1])


def test_phases_do_not_disturb_a_result_that_ignores_them():
    a = scipy.linalg.block_diag(1.0, complex_(2, 2) + np.diag([3, 6]))

    def f(a):
        v = la.eigh(a)[1]
        return np.sum(W * np.real(v * np.conj(v)))

    check(f, a)


def test_one_compiled_gradient_follows_the_dtype_of_eig():
    def f(a):
        w, v = la.eig(a)
        out = np.zeros_like(w)
        out += w * v[0] ** 2
        return np.sum(np.abs(out)) * (2.0 if np.iscomplexobj(w) else 1.0)

    for a in (A, np.array([[0.1, 2, 0.3], [-1, 0.2, 0], [0.4, 0, 1]]), A):
        check(f, a, order=1)


def test_scipy_eigh_keeps_the_signs_of_its_driver():
    for options in ({}, {"driver": "evx"}, {"subset_by_index": (0, 1)}):
        found = ad.vjp(lambda a, options=options: scipy.linalg.eigh(a, **options)[1], W)[0]
        np.testing.assert_allclose(found, scipy.linalg.eigh(W, **options)[1])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) >= "2.5.0", reason="it takes only 3 there")
def test_cross_products_in_the_plane():
    f = summed(np.cross)
    for m, n in ((3, 3), (2, 2), (2, 3)):
        check(f, real(4, m), real(n), order=1)


def test_zero_wins_in_einsum():
    def f(x):
        return np.einsum("ij,j->i", np.array([[1.0, 2.0], [np.inf, 1.0]]), x)[0]

    np.testing.assert_array_equal(quietly(ad.grad(f), np.ones(2)), [1, 2])


def test_zero_wins_in_einsum_of_three_operands():
    a, w = np.array([[1.0, 2.0], [np.inf, 1.0]]), np.array([3.0, 5.0])

    def rows(x):
        return np.einsum("ij,j,j->i", a, w, x)

    np.testing.assert_array_equal(quietly(ad.grad(lambda x: rows(x)[0]), np.ones(2)), [3, 10])
    _, tangent = quietly(ad.jvp, rows, (np.ones(2),), (np.array([0.0, 1.0]),))
    np.testing.assert_array_equal(tangent, [10, 5])
    assert quietly(ad.grad(lambda x: rows(x)[1]), np.ones(2)).tolist() == [np.inf, 5]


def test_writing_through_the_diagonal_view_of_einsum():
    def f(a):
        b = a * 1.0
        np.einsum("ii->i", b)[:] *= a[0]
        return np.sum(np.sin(b))

    check(f, A, order=1)


def test_interp_at_its_knots_and_far_beyond_them():
    x, xp = np.array([-np.inf, 0, 1, 3, np.inf]), np.array([0.0, 1, 3])
    dx, dfp = ad.grad(lambda x, fp: np.interp(x, xp, fp).sum(), (0, 1))(x, np.array([0.0, 2, 8]))
    np.testing.assert_allclose(dx, [0, 2, 3, 3, 0])
    np.testing.assert_allclose(dfp, [2, 1, 2])


def test_an_argument_is_never_overwritten():
    def f(a, b):
        factors = scipy.linalg.lu_factor(a.T * 1.0, overwrite_a=True)
        return np.sum(scipy.linalg.solve_triangular(factors[0], b * 1.0, overwrite_b=True))

    check(f, A, real(3), order=1)


SERIES = {
    "chebval": lambda c, x: chebyshev.chebval(x, chebyshev.chebder(c)),
    "legint": lambda c, x: legendre.legval(x, legendre.legint(c)),
    "hermmul": lambda c, x: hermite.hermval(x, hermite.hermmul(c, c)),
    "polyval2d": lambda c, x: polynomial.polyval2d(x, x**2, c.reshape(2, 2)),
    "vander": lambda c, x: chebyshev.chebvander(x, 3) @ c,
    "polyfit": lambda c, x: polynomial.polyfit(x, np.sin(c[0] * x), 2),
    "roots": lambda c, x: np.abs(polynomial.polyroots(c)),
    "object": lambda c, x: (Polynomial(c) ** 2 + 1).deriv()(x),
    "domain": lambda c, x: Chebyshev(c, domain=[0, 2]).integ()(x),
    "fit": lambda c, x: Polynomial.fit(x, np.sin(c[0] * x), 2)(c),
    "poly1d": lambda c, x: (np.poly1d(c) * np.poly1d(x)).deriv()(x),
}


@pytest.mark.parametrize("name", SERIES)
def test_polynomial_modules_compile_through_their_source(name):
    check(summed(SERIES[name]), real(4), real(5), order=1)


@pytest.mark.parametrize(
    "f",
    [
        lambda c: np.polyval(np.polymul(c, c + 1), 0.7),
        lambda c: (Polynomial(c[::-1]) * Polynomial([1, 2]))(0.7),
        lambda c: np.poly1d(c)(0.7),
    ],
)
def test_a_trimmed_coefficient_is_not_given_a_zero_derivative(f):
    c, first = np.array([0.0, 0.5, 0.3]), np.eye(3)[0]
    assert abs(slope(f, (c,), (first,))) > 0.1
    with pytest.raises(ad.DifferentiationError, match="value nearby"):
        ad.grad(f)(c)
    others = np.eye(3)[1]
    np.testing.assert_allclose(ad.jvp(f, (c,), (others,))[1], slope(f, (c,), (others,)))


@pytest.mark.parametrize(
    "f, word",
    [
        (lambda a: la.qr(a, "raw")[0], "mode"),
        (lambda a: np.einsum("ij->ji", a, order="F"), "order"),
        (lambda a: np.fft.rfftn(a, axes=(0, 0)), "axes"),
        (lambda a: scipy.linalg.qr(a, pivoting=True)[0], "pivoting"),
        (lambda a: scipy.linalg.svd(a, lapack_driver="gesvd")[0], "lapack_driver"),
        (lambda a: scipy.linalg.eig(a, left=True)[0], "left"),
        (lambda a: scipy.fft.dct(1j * a, orthogonalize=True), "orthogonalize"),
        pytest.param(
            lambda a: scipy.linalg.lu_factor(np.stack([a, a]))[0],
            "one matrix",
            marks=pytest.mark.skipif(not has_scipy("1.16"), reason="SciPy takes no batch"),
        ),
    ],
)
def test_what_is_not_handled_is_refused_by_name(f, word):
    with pytest.raises(ad.DifferentiationError, match=word):
        ad.grad(lambda a: np.sum(np.abs(f(a))))(A)


@pytest.mark.parametrize("imaginary", [0, 1j])
def test_large_factors_are_solved_by_halves(imaginary):
    def f(a):
        q, r = np.linalg.qr(a)
        factor = np.linalg.cholesky(a @ np.conj(np.swapaxes(a, -1, -2)))
        return np.sum(np.sin(np.real(factor + q + r))) / a.shape[-1]

    real, other = np.random.default_rng(0).normal(size=(2, 2, 101, 101)) / 30
    check(f, np.eye(101) + real + imaginary * other, order=1)
