import copy

import numpy as np

from samples import complex_, real, sample

A = real(2, 3)


def by_name(a, x):
    b = a.__rsub__(x).__mul__(a).__neg__()
    b.__imul__(a.__getitem__(0))
    b.__setitem__((0, 1), b[1, 1].__float__().__rtruediv__(2.0))
    return b


sample(
    np.ndarray.item, A, via=lambda a: [a.item(4), a.item(0, 1), a[:1, :1].item(), a[1, 2].item()]
)
sample(np.ndarray.item, complex_(2), via=lambda a: a.item(1))
sample(np.ndarray.item, A, via=lambda a: a[:1, :1].item() * a)
sample(np.ndarray.tolist, A, via=lambda a: a.tolist())
sample(np.ndarray.view, A)
sample(np.ndarray.view, A, float)
sample(np.ndarray.__copy__, A, via=lambda a: copy.copy(a) * copy.deepcopy(a))
sample(np.ndarray.__add__, A, 0.3, via=by_name)
sample(np.ndarray.__array__, A, via=lambda a: a.__array_namespace__().sin(a.__array__()))
sample(type(np.s_).__getitem__, A, via=lambda a: a[np.s_[1:, 0]] * a[np.index_exp[1]])
