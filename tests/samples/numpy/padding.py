import numpy as np

from samples import real, sample

A = real(2, 3)

for width in (1, (2,), (0, 2), ((1, 2),), [[1, 0], [2, 3]], np.array([1, 2])):
    sample(np.pad, A, width)
sample(np.pad, A, 0.3, via=lambda a, x: np.pad(a, 1, constant_values=x))
sample(np.pad, A, 0.3, via=lambda a, x: np.pad(a, (1, 2), constant_values=((x, 1), (0, x * x))))
for mode in ("edge", "reflect", "symmetric", "wrap", "mean", "median", "maximum", "linear_ramp"):
    sample(np.pad, A, (1, 4), mode)
sample(np.pad, real(5), 2, mode="minimum", stat_length=(2, 3))
sample(np.pad, A, 0.3, via=lambda a, x: np.pad(a, 2, "linear_ramp", end_values=(x, 1)))


def squared_edge(line, widths, axis, options):
    line[: widths[0]] = line[widths[0]] ** 2


sample(np.pad, A, via=lambda a: np.pad(a, 1, squared_edge))
