import numpy as np

from samples import real, sample

A, V = real(3, 4), real(4)

sample(np.take, A, [11, 0, 0])
sample(np.take, A, 1, axis=0)
sample(np.take, A, np.array([[3, -1], [0, 1]]), axis=-1)
sample(np.take, A, [5, -1], 0, mode="clip")
sample(np.take, A, via=lambda a: a.take(13, mode="wrap"))
sample(np.take_along_axis, A, np.array([[3, 3], [0, 1], [2, 0]]), 1)
sample(np.take_along_axis, A, np.array([7, 7]), None)
sample(np.compress, [True, False, True], A, axis=1)
sample(np.compress, A, via=lambda a: a.compress([0, 1, 1]))
sample(np.extract, A > 0, A)

sample(np.where, V, via=lambda v: v[np.where(v > 0)] * v[np.where(v)[0][1]])
sample(np.select, [A > 0.5, A > 0], [A, V], 0.3)
sample(np.choose, np.array([2, 0, 1, 0]), [A, V, 0.3])
sample(np.choose, A, via=lambda a: np.array([4, 0, -1, 2]).choose(a, mode="wrap"))
sample(
    np.piecewise,
    A,
    0.3,
    via=lambda a, c: np.piecewise(a, [a < -0.5, a > 0.5], [lambda x: c * x * x, c, np.sin]),
)
sample(np.trim_zeros, V, via=lambda v: np.trim_zeros(v * np.array([0, 1, 1, 0])))
sample(np.trim_zeros, V, via=lambda v: np.trim_zeros(v * np.array([0, 1, 1, 0]), "b"))

sample(np.ix_, V, np.array([True, False, True]))
sample(np.ix_, A, via=lambda a: a[np.ix_([0, 2], [3, 3])])
