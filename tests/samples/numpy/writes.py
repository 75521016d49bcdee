import numpy as np

from samples import real, sample

A, V = real(3, 4), real(2)


def writing(target, write, *args):
    """The write goes to a transposed copy of the first argument, so that flat order matters."""

    def via(a, *rest):
        a = a.copy()
        write(a.T, *rest)
        return a

    sample(target, *args, via=via)


def set_flat(a, v):
    a.flat[::5] = v
    a.flat[1] = a.flat[2] * v[0]


def set_flat_of_constant(v):
    a = np.ones((2, 3))
    a.flat[[4, 1]] = v
    return a


for value in (0.3, V):
    writing(np.fill_diagonal, np.fill_diagonal, A, value)
    writing(np.put, np.put, A, [7, 1, 7], value)
    writing(np.putmask, np.putmask, A, A.T > 0, value)
    writing(np.place, np.place, A, A.T > 0, value)
writing(np.fill_diagonal, np.fill_diagonal, real(2, 5), V, True)
writing(np.fill_diagonal, np.fill_diagonal, real(2, 2, 2), V)
writing(np.put, lambda a, v: a.put([13, -2], v, mode="clip"), A, V)
writing(np.copyto, np.copyto, A, real(3))
writing(np.copyto, lambda a, x: np.copyto(a, x, where=a > 0), A, 0.3)
writing(np.put_along_axis, np.put_along_axis, A, np.array([[2, 0], [1, 1], [0, 1], [2, 1]]), V, 1)
writing(np.ndarray.fill, lambda a, x: a[1].fill(x), A, 0.3)
writing(np.flatiter.__setitem__, set_flat, A, V)
sample(np.flatiter.__setitem__, V, via=set_flat_of_constant)
sample(np.flatiter.__getitem__, A, via=lambda a: a.T.flat[1:9:2])
sample(np.flatiter.__getitem__, A, via=lambda a: [x * x for x in a.T.flat])
