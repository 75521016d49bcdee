import functools
import itertools
import math

from samples import real, sample

VALUES = [0.3, -0.9, 0.7]

sample((sum, math.prod, math.fsum, max, min), VALUES)
sample((sum, math.prod, math.fsum, max, min), real(4))
sample((max, min), 0.3, -0.9, 0.7, key=abs)
sample(sum, [real(2), real(2, seed=1)], 0.5)
sample(math.fsum, real(4), via=lambda a: math.fsum(x * x for x in a))
if hasattr(math, "sumprod"):
    sample(math.sumprod, VALUES, real(3))
sample(any, VALUES, via=lambda a: a[0] * any(x > 0 for x in a))
sample(all, VALUES, via=lambda a: a[0] + all(x > 0 for x in a))
sample(functools.reduce, VALUES, via=lambda a: functools.reduce(lambda x, y: x * y + 1, a))
sample(itertools.accumulate, real(4), via=lambda a: list(itertools.accumulate(a)))
sample(
    itertools.accumulate,
    VALUES,
    0.5,
    via=lambda a, x: list(itertools.accumulate(a, math.hypot, initial=x)),
)
sample(itertools.count, 0.3, 0.4, via=lambda a, b: list(itertools.islice(itertools.count(a, b), 3)))
