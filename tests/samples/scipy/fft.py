from scipy import fft

from samples import complex_, real, sample

sample((fft.fft, fft.ifft, fft.irfft, fft.hfft), complex_(4), workers=1)
sample((fft.rfft, fft.ihfft), real(3, 2), 4, 0, "ortho")
sample((fft.fft2, fft.ifft2, fft.irfft2, fft.hfft2), complex_(2, 3))
sample((fft.rfft2, fft.ihfft2), real(2, 3))
sample((fft.fftn, fft.ifftn, fft.irfftn, fft.hfftn, fft.rfftn, fft.ihfftn), real(2, 2, 3), (3, 4))
sample((fft.fftshift, fft.ifftshift), real(5))
sample((fft.fftfreq, fft.rfftfreq), 5, 0.7)

for kind in (1, 2, 3, 4):
    sample((fft.dct, fft.dst), real(4), kind)
sample((fft.idct, fft.idst), real(3, 2), 3, n=4, axis=0, norm="ortho")
sample(fft.idct, real(4), 1, norm="ortho")
sample(fft.dct, complex_(4))
sample(fft.dct, real(4), norm="ortho", orthogonalize=False)
sample(fft.idst, real(4), 3, orthogonalize=True)
sample((fft.dctn, fft.idctn, fft.dstn, fft.idstn), real(2, 3), s=(-1, 2), norm="forward")
