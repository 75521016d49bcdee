import math
import operator

import numpy as np

from adcompiler import support
from samples import complex_, positive, real, sample

RING = (operator.add, np.add, operator.sub, np.subtract, operator.mul, np.multiply, support.times)
DIVISIONS = (operator.truediv, np.divide, support.over)
POWERS = (operator.pow, np.power, support.power, pow)

sample(RING + DIVISIONS + POWERS, positive(3, 1), positive(4))
sample((operator.mul, operator.truediv, operator.pow), complex_(3), complex_(3, seed=1))
sample((operator.sub, operator.mul, operator.truediv, operator.pow, math.pow), 0.7, 1.3)
sample(operator.pow, positive(3), complex_(3))
sample(operator.pow, real(3), np.arange(3, dtype=np.uint8))
for update in (operator.iadd, operator.isub, operator.imul, operator.itruediv):
    sample(update, real(2, 3), positive(3), via=lambda a, b, update=update: update(2 * a, b))
sample((operator.mod, np.remainder, divmod, np.divmod), 5 * real(3, 1), positive(4))

sample((operator.neg, np.negative, operator.pos, np.positive, np.square, np.fabs), real(3))
sample((abs, operator.abs, np.absolute, np.reciprocal), real(3))
sample((abs, np.absolute, np.real, np.imag, np.conjugate, np.square, np.reciprocal), complex_(3))
sample((float, math.fabs, complex), -0.7)
sample(complex, 0.3, 0.4)

sample((np.maximum, np.minimum), real(3, 1), real(4))
sample(np.where, real(3, 4) > 0, real(3, 1), real(4))
sample(np.clip, real(8), -0.3, 0.4)
sample(np.clip, real(8), None, real(2, 1))
sample(np.clip, real(8), via=lambda a: a.clip(min=0.1))
sample(np.float_power, positive(3), real(2, 1))
