import numpy as np

from samples import complex_, real, sample

fft = np.fft

sample((fft.fft, fft.ifft, fft.irfft, fft.hfft), complex_(2, 4))
sample((fft.fft, fft.rfft, fft.ihfft), real(5))
sample((fft.fft, fft.irfft), complex_(4, 2), 3, 0, "ortho")
sample((fft.ifft, fft.irfft), complex_(3), n=8, norm="forward")
sample(fft.rfft, real(6, 2), 4, axis=0, norm="forward")
sample(fft.rfft, real(2), 1)

sample((fft.fft2, fft.ifft2, fft.irfft2, fft.fftn, fft.irfftn), complex_(2, 3, 3))
sample((fft.rfft2, fft.rfftn), real(2, 3, 4), norm="ortho")
sample((fft.fft2, fft.rfft2, fft.irfft2), real(3, 4), (4, 3))
sample((fft.ifftn, fft.rfftn, fft.irfftn), real(4, 2, 3), s=(5, -1), axes=(2, 0))
sample(fft.fftn, complex_(3, 2), axes=(0, 0))

sample((fft.fftshift, fft.ifftshift), real(3, 5))
sample(fft.fftshift, real(3, 5), axes=1)
sample((fft.fftfreq, fft.rfftfreq), 5, 0.7)
