import operator

import numpy as np

from adcompiler import support
from adcompiler.ir import primitives as p
from samples import real, sample

REPEATS = np.array([2, 0, 2, 2])

for index in (1, (1, 2), slice(1, None), (..., None, 0), REPEATS, (REPEATS, REPEATS), real(3) > 0):
    sample(operator.getitem, real(3, 4), index)
    sample((p.set_item, p.add_item), real(3, 4), index, 0.7)
sample((p.set_item, p.add_item), real(3, 4), REPEATS, real(4, 4))
sample((p.set_item, p.add_item), real(3, 4), slice(2), real(4))
sample(p.set_item, real(3, 4), 0, real(1, 4))

sample(p.make_list, [0.3, 0.4], via=lambda items: p.make_list(items)[-1])
sample(p.append_item, [0.3, 0.4], 0.5, via=lambda a, x: np.array(p.append_item(p.make_list(a), x)))
sample(p.drop_last, [0.3, 0.4], via=lambda a: np.array(p.drop_last(p.make_list(a))))
sample(
    support.add_items,
    [0.3, 0.4],
    [0.5, 0.6],
    via=lambda a, b: np.array(support.add_items(p.make_list(a), p.make_list(b))),
)

sample(support.unbroadcast, real(2, 3, 4), (3, 1))
sample(support.spread, real(3, 1), (2, 3, 4))
sample(p.cast, real(3), np.dtype(complex))
sample((support.copied, p.same), real(3))
sample(p.renew, 0.3)
