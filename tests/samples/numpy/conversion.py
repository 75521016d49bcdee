import numpy as np

from samples import complex_, real, sample

for items in (real(2, 3), 0.3, [0.3, 0.5], [real(2), (0.3, 0.4)], list(real(20))):
    sample((np.array, np.asarray), items)
sample((np.array, np.asarray, np.asanyarray, np.ascontiguousarray), real(3), complex)
sample(np.array, 0.3, via=lambda x: np.array([[x, 2], (True, x * x)]))
sample(np.array, [0.3, 0.4], ndmin=3)
sample(np.array, real(2, 3), copy=None, subok=True, ndmin=3)
sample(np.array, real(2, 3).T, copy=None, order="F")
sample(np.asarray, real(2, 3), order="F")
sample(np.asarray, real(3), copy=True)
for array in (real(2, 3), real(2, 3).T, 0.3):
    sample((np.ascontiguousarray, np.asfortranarray, np.copy), array)
sample((np.asanyarray, np.asarray_chkfinite, np.ndarray.copy), real(3))
sample(np.require, real(2, 3), float, ["F_CONTIGUOUS"])
sample(np.require, real(2, 3), requirements="CA")
sample(np.ndarray.copy, real(2, 3), via=lambda a: a.copy("F") * a[0, 0].copy())

sample((np.astype, np.ndarray.astype), real(3), complex)
sample((np.astype, np.ndarray.astype), real(3), float, copy=False)
sample(np.ndarray.astype, real(2, 3), float, "F", "safe")

sample((np.float64, np.complex128, np.longdouble, np.clongdouble), 0.3)
sample(np.float64, real(3))
sample(np.complex128, complex_(3))
# Differences are too coarse in these types, so only the operand that stays in double is checked
# here. tests/rule_table/test_arrays.py has their derivatives.
for narrow in (np.float16, np.float32, np.complex64):
    sample(narrow, 0.3, via=lambda x, narrow=narrow: np.complex128(narrow(2)) * x)
