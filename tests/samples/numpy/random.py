import numpy as np

from adcompiler.rules.numpy.random import exponential
from samples import positive, real, sample

Generator, RandomState = np.random.Generator, np.random.RandomState


def drawn(name, *args, **options):
    for cls, seeded in ((Generator, np.random.default_rng), (RandomState, RandomState)):
        if hasattr(cls, name):

            def draw(*args, seeded=seeded):
                return getattr(seeded(0), name)(*args, **options)

            sample(getattr(cls, name), *args, via=draw)


def shuffled(rng, a, items):
    a, items = 2 * a, list(items)
    rng.shuffle(a)
    rng.shuffle(items)
    return a, items


for name in ("normal", "laplace", "logistic", "gumbel", "lognormal", "uniform"):
    drawn(name, real(2, 1) - 1, positive(3) / 2)
for name in ("normal", "uniform"):
    drawn(name, 0.3, 0.7)
    drawn(name, [0.3, 0.4], size=(3, 2))
drawn("exponential", positive(3))
drawn("rayleigh", 0.7, size=2)
drawn("gamma", 2, positive(3))
drawn("multivariate_normal", real(2), cov=[[2.0, 0.5], [0.5, 1.0]], size=3)
drawn("choice", real(5), 7)
drawn("choice", [0.3, 0.4, 0.5], 2, False, p=[0.2, 0.3, 0.5])
drawn("permutation", real(4, 2))
drawn("permuted", real(2, 4), axis=1)
sample(exponential, real(3))
sample(
    Generator.shuffle,
    real(4, 2),
    [0.3, 0.4, 0.5],
    via=lambda *args: shuffled(np.random.default_rng(0), *args),
)
sample(
    RandomState.shuffle, real(4), [0.3, 0.4, 0.5], via=lambda *args: shuffled(RandomState(0), *args)
)
