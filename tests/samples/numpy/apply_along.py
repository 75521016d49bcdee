import numpy as np

from samples import real, sample

A = real(2, 3)


def kinked(x, y, power=2):
    return x**power if x > y else x * y


sample(np.apply_along_axis, A, via=lambda a: np.apply_along_axis(lambda v: v[0] * v[1], 0, a))
sample(
    np.apply_along_axis,
    real(2, 3, 2),
    0.3,
    via=lambda a, x: np.apply_along_axis(lambda v, c: c * v[:, None] * v[:2], 1, a, x),
)
sample(np.apply_over_axes, real(2, 3, 2), via=lambda a: np.apply_over_axes(np.sum, a, (0, -1)))

VECTORIZED = np.vectorize(kinked, otypes=[float], excluded={"power"})
sample(np.vectorize.__call__, A, real(3), via=lambda a, v: VECTORIZED(a, y=v, power=3))
sample(np.vectorize.__call__, A, 0.3, via=lambda a, c: np.vectorize(lambda x: (x * c, x * x))(a))

sample(np.ndenumerate, A, via=lambda a: [x * (i + j) for (i, j), x in np.ndenumerate(a)])
sample(np.broadcast, A, real(3), via=lambda a, v: [x * y for x, y in np.broadcast(a, v)])
sample(np.broadcast, A, 0.3, via=lambda a, x: np.full(np.broadcast(a, x).shape, x))
sample(
    np.nditer,
    real(3),
    via=lambda x: [cell.item() for cell in np.nditer(np.array([x, x[1:]], object), ["refs_ok"])],
)
