"""Kernels as an exported module holds them, so that a test can see whether they answered."""

import inspect
import linecache
from unittest import mock

import numpy as np

import adcompiler as ad
from adcompiler.trees.structure import leaves


def load(text, name):
    linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
    exec(compile(text, name, "exec"), namespace := {"__name__": __name__, "np": np, "ad": ad})
    return namespace


class Exported:
    """The module that `source` shows, with a count of the calls that NumPy had to take."""

    def __init__(self, f, *args, argnums=0, has_aux=False):
        self.options = {"argnums": argnums, "has_aux": has_aux}
        self.text = ad.source(f, *args, jit=True, **self.options)
        names = load(self.text, f"<exported {id(self)}>")
        self.entry = names[f"{f.__name__}_value_and_grad"]
        self.kernel = names["compiled"](names[f"{f.__name__}_kernel"])
        taken = inspect.signature(names[f"{f.__name__}_kernel"]).parameters
        own = inspect.signature(f).parameters
        self.taken = [at for at, name in enumerate(own) if name in taken]
        self.expected = ad.value_and_grad(f, **self.options)
        forward = f"{f.__name__}_forward"
        self.numpy = names[forward] = mock.Mock(wraps=names[forward])

    def agrees(self, *args, rtol=1e-10):
        got, want = self.entry(*args), self.expected(*args)
        for a, b in zip(leaves(got), leaves(want), strict=True):
            assert (np.shape(a), np.result_type(a)) == (np.shape(b), np.result_type(b))
            np.testing.assert_allclose(a, b, rtol=rtol, atol=rtol)
        return got

    def answers(self, *args, rtol=1e-10):
        self.numpy.reset_mock()
        result = self.agrees(*args, rtol=rtol)
        assert not self.numpy.called, self.kernel.failures
        return result

    def hands_over(self, *args):
        self.numpy.reset_mock()
        self.agrees(*args)
        assert self.numpy.called
