from scipy import ndimage
from scipy.ndimage import _nd_image as kernels

from adcompiler.rules.scipy.ndimage import sliding_sums
from samples import complex_, real, sample

IMAGE = real(4, 5)

sample(sliding_sums, IMAGE, real(2, 3))

for mode in ("reflect", "constant", "nearest", "mirror", "wrap", "grid-constant", "grid-wrap"):
    sample(kernels.correlate, IMAGE, real(2, 3), via=ndimage.convolve, mode=mode, origin=(0, 1))
sample(kernels.correlate1d, IMAGE, real(11), via=ndimage.correlate1d, mode="mirror", axis=0)
sample(kernels.correlate, complex_(4), complex_(3), via=ndimage.correlate)
sample(kernels.correlate, IMAGE, real(3, 3), None, "constant", 0.4, via=ndimage.correlate)
sample(kernels.correlate1d, IMAGE, 0.8, via=ndimage.gaussian_filter, order=(0, 1))
sample(kernels.correlate1d, IMAGE, via=ndimage.laplace)
sample(kernels.correlate1d, IMAGE, via=ndimage.sobel)
sample(kernels.uniform_filter1d, IMAGE, via=ndimage.uniform_filter, size=(2, 3), mode="mirror")
