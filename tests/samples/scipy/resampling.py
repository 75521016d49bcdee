import numpy as np
from scipy import ndimage

from adcompiler.rules.scipy.resampling import kernels, prefiltered
from samples import real, sample

IMAGE = real(4, 5)

sample(prefiltered, IMAGE, 3, 1, 3, False)
sample(kernels.spline_filter1d, IMAGE, via=ndimage.spline_filter)
sample(kernels.geometric_transform, IMAGE, 2 + real(2, 3), via=ndimage.map_coordinates)
sample(
    kernels.geometric_transform,
    real(2, 2),
    real(2),
    via=lambda a, b: ndimage.affine_transform(IMAGE, a + np.eye(2), b, order=2, mode="mirror"),
)
sample(kernels.zoom_shift, real(5), 0.3, via=lambda x, by: ndimage.shift(x, by, mode="grid-wrap"))
