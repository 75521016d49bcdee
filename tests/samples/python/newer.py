import functools
import itertools
import math
import operator
import sys

from samples import real, sample

if sys.version_info >= (3, 12):
    sample(itertools.batched, real(5), via=lambda x: [*map(math.prod, itertools.batched(x, 2))])
if sys.version_info >= (3, 14):
    sample(operator.is_none, 0.3, via=lambda x: 0.0 if operator.is_none(x) else x * x)
    sample(operator.is_not_none, 0.3, via=lambda x: sum(filter(operator.is_not_none, [x, None])))
    sample(float.from_number, 0.3, via=lambda x: float.from_number(x))
    sample(complex.from_number, 0.3, via=lambda x: complex.from_number(x))
    sample(
        functools.reduce,
        real(3),
        0.4,
        via=lambda x, a: functools.reduce(operator.mul, x, initial=a),
    )
