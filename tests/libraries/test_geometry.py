"""SciPy's resampling, trees and splines, beyond the samples of their rules."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import check
from samples import has_scipy, positive, real
from scipy import interpolate, ndimage, sparse, spatial

import adcompiler as ad

MODES = ("constant", "nearest", "reflect", "mirror", "wrap", "grid-wrap", "grid-constant")


def scored(model):
    return lambda *args: np.sum(np.sin(3 * model(*args)))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "order", [pytest.param(n, marks=() if n == 3 else pytest.mark.slow) for n in range(6)]
)
def test_each_way_to_extend_a_line(mode, order):
    def model(line, points, cval):
        return ndimage.map_coordinates(line, [points], order=order, mode=mode, cval=cval)

    for n in (1, 2, 7, 70):
        check(scored(model), real(n), (n + 20) * real(200), 0.4, order=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        lambda image, p: ndimage.rotate(image, 20 * p[0], reshape=False),
        lambda image, p: ndimage.rotate(image * p[0], 90),
        lambda image, p: ndimage.zoom(image * p[0], (1.5, 0.7), mode="nearest", grid_mode=True),
        lambda image, p: ndimage.zoom(image * p[0], 2, order=1),
        lambda image, p: ndimage.shift(image, p, mode="reflect"),
        lambda image, p: ndimage.affine_transform(image, p, 0.3, mode="mirror"),
        lambda image, p: abs(ndimage.shift(image * (1 + 2j), p)),
        lambda image, p: ndimage.shift(np.stack([image, image**2]), [0.2, *p], mode="nearest"),
    ],
)
def test_transforms_of_an_image(model):
    check(scored(model), real(5, 6), positive(2), order=1)


def test_an_image_of_whole_numbers_gives_steps():
    image = np.arange(9, dtype=np.uint8).reshape(3, 3)

    def total(by):
        return by * ndimage.shift(image, by).sum()

    assert_allclose(ad.value_and_grad(total)(0.3), (total(0.3), total(0.3) / 0.3))


@pytest.mark.parametrize(
    "model",
    [
        lambda data, x: spatial.cKDTree(data).query(x)[0],
        lambda data, x: spatial.KDTree(data.T.copy().T, copy_data=True).query(x, 3, p=1)[0],
        lambda data, x: spatial.KDTree(data).query(x[0])[0],
        lambda data, x: spatial.cKDTree(data, boxsize=2.0).query(x + 1, [2])[0],
        lambda data, x: np.minimum(spatial.cKDTree(data).query(x, 9, 0, 2, 0.6)[0], 5),
        lambda data, x: data[spatial.cKDTree(data).query_ball_point(x[0], 0.5)] * x[1],
    ],
)
def test_nearest_neighbours(model):
    check(scored(model), positive(7, 2), positive(3, 2))


def test_the_bounds_of_an_active_tree_are_refused():
    with pytest.raises(ad.DifferentiationError, match="maxes"):
        ad.grad(lambda data: spatial.cKDTree(data).maxes[0])(real(4, 2))


def test_a_cubic_grid():
    x = np.cumsum(positive(5))

    def model(values, at):
        solver = sparse.linalg.spsolve
        return interpolate.RegularGridInterpolator((x, x), values, "cubic", solver=solver)(at)

    check(scored(model), real(5, 5), 1 + positive(3, 2))


def test_a_refusal_names_what_the_user_called():
    x = np.arange(9.0)
    with pytest.raises(ad.DifferentiationError, match="scipy.interpolate.splrep.*smooths"):
        ad.grad(lambda y: interpolate.splev(2.0, interpolate.splrep(x, y, s=0.1)))(real(9))
    with pytest.raises(ad.DifferentiationError, match="call of scipy.interpolate.griddata"):
        ad.grad(lambda v: interpolate.griddata(real(9, 2), v, [0.0, 0.0])[0])(real(9))


@pytest.mark.skipif(not has_scipy("1.17"), reason="Rotation is compiled code throughout")
def test_the_hessian_of_a_rotation_at_the_identity():
    def height(v):
        return spatial.transform.Rotation.from_rotvec(v).apply([0.0, 0.0, 1.0])[2]

    with np.testing.assert_no_warnings():
        assert_allclose(ad.hessian(height)(np.zeros(3)), np.diag([-1.0, -1.0, 0.0]), atol=1e-14)


@pytest.mark.skipif(not has_scipy("1.17"), reason="Rotation is compiled code throughout")
def test_quaternions_are_copied_and_shared_as_the_kernels_do():
    def model(v):
        rotations = spatial.transform.Rotation.from_rotvec(v)
        rotations.as_quat()[:] = 0.5
        (rotations**1)[0] = rotations[1]
        return rotations.as_matrix()

    check(scored(model), real(2, 3), order=1)


@pytest.mark.parametrize("kind", [sparse.lil_matrix, sparse.lil_array, sparse.dok_array])
def test_assembling_entry_by_entry(kind):
    def model(k):
        matrix = kind((4, 4))
        for element in range(3):
            for i, j in np.ndindex(2, 2):
                matrix[element + i, element + j] += k[element] * (1 if i == j else -1)
        matrix[-1, 0] = float(matrix[1, 1] * k[0])
        return matrix.tocsr() @ np.arange(4.0) ** 2

    check(scored(model), np.array([0.3, 0.0, 0.2]))
