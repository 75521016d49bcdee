"""The stand-in's custom kernels. Their own text runs, as the host's C++ compiler compiles it."""

import ctypes
import functools
import os
import shutil
import subprocess
import tempfile

import numpy as np
import pytest

from device.arrays import COUNTS, ndarray, require_operand

COMPILER = shutil.which("c++") if os.name == "posix" else None
SOURCES = {}  # of all the kernels that were made, for NVRTC
C_TYPES = {"bool": "bool", "int64": "long long", "float32": "float", "float64": "double"}
HEAD = """template <class T> struct Raw {
    T* data;
    const long long* lengths;
    __device__ long long size() const { return lengths[-1]; }
    __device__ const long long* shape() const { return lengths; }
    __device__ T& operator[](long long at) const {
        if (at < 0 || at >= size()) __trap();
        return data[at];
    }
};
struct Indexer { long long n; __device__ long long size() const { return n; } };
"""
FOR_THE_HOST = """#include <math.h>
#define __device__
#define __global__
#define __trap __builtin_trap
"""


@functools.cache
def _compiled(source):
    if not COMPILER:
        pytest.skip("there is no C++ compiler")
    with tempfile.TemporaryDirectory() as folder:
        library = os.path.join(folder, "kernel.so")
        command = [COMPILER, "-shared", "-fPIC", "-x", "c++", "-", "-o", library]
        subprocess.run(command, input=FOR_THE_HOST + source, text=True, check=True)
        return ctypes.CDLL(library).run


def _parsed(declared):
    """Whether each parameter is raw, its dtype and its name."""
    words = [part.split() for part in declared.split(",") if part]
    assert not any(part[-1] == "i" or part[-1][0] == "_" for part in words), "a reserved name"
    return [(part[0] == "raw", *part[-2:]) for part in words]


def _declarations(parameters, start, at, qualifier=""):
    for slot, (raw, dtype, name) in enumerate(parameters, start):
        kind = C_TYPES[dtype]
        data = f"(({kind}*)arrays[2 * {slot}])"
        if raw:
            yield f"Raw<{kind}> {name} = {{{data}, (long long*)arrays[2 * {slot} + 1] + 1}};"
        else:
            yield f"{qualifier} {kind}& {name} = {data}[{at}];"


class _Kernel:
    def __init__(self, inputs, outputs, preamble, lines):
        self.inputs, self.outputs = inputs, outputs
        head = 'extern "C" __global__ void run(void** arrays, long long size, long long terms) {'
        loop = "for (long long i = 0; i < size; i++) {"
        self.source = "\n".join([HEAD, preamble, head, loop, *lines, "}}"])
        SOURCES[self.source] = None

    def hosts(self, args):
        """Numbers are converted, but an array has to have the dtype that was declared."""
        for x, (raw, dtype, name) in zip(args, self.inputs + self.outputs, strict=False):
            require_operand(x)
            if raw and not isinstance(x, ndarray) or isinstance(x, ndarray) and x.dtype != dtype:
                raise TypeError(f"Type is mismatched. {name} {dtype}")
            yield x._host if isinstance(x, ndarray) else np.array(x, dtype)

    def run(self, hosts, size, terms=0):
        COUNTS["kernels"] += 1
        arrays = [y for x in hosts for y in (x, np.array([x.size, *x.shape], np.int64))]
        pointers = (ctypes.c_void_p * len(arrays))(*(x.ctypes.data for x in arrays))
        _compiled(self.source)(pointers, ctypes.c_longlong(size), ctypes.c_longlong(terms))


class ElementwiseKernel(_Kernel):
    def __init__(
        self, in_params, out_params, operation, name="kernel", reduce_dims=True, preamble="",
        options=(),
    ):  # fmt: skip
        assert ".shape()" not in operation or not reduce_dims, "CuPy may merge the axes"
        inputs, outputs = _parsed(in_params), _parsed(out_params)
        lines = [*_declarations(inputs, 0, "i", "const"), *_declarations(outputs, len(inputs), "i")]
        super().__init__(inputs, outputs, preamble, [*lines, operation])

    def __call__(self, *args, size=None):
        count, raws = len(self.inputs), [raw for raw, *_ in self.inputs + self.outputs]
        assert len(args) in (count, len(raws))
        hosts = list(self.hosts(args))
        shapes = [
            x.shape for x, raw in zip(args, raws, strict=False) if type(x) is ndarray and not raw
        ]
        if bool(shapes) == (size is not None):
            raise ValueError("Loop size is undecided, or given twice.")
        shape = np.broadcast_shapes(*shapes) if shapes else (size,)
        outputs = args[count:] or [ndarray(shape, dtype) for _, dtype, _ in self.outputs]
        assert all(x.shape == shape or raw for x, raw in zip(outputs, raws[count:], strict=True))
        pairs = zip(hosts[:count], raws, strict=False)
        inputs = [np.array(x if raw else np.broadcast_to(x, shape), order="C") for x, raw in pairs]
        self.run([*inputs, *(x._host for x in outputs)], np.prod(shape, dtype=int))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)


class ReductionKernel(_Kernel):
    def __init__(
        self, in_params, out_params, map_expr, reduce_expr, post_map_expr, identity,
        name="reduce_kernel", reduce_type=None, preamble="", options=(),
    ):  # fmt: skip
        inputs, outputs = _parsed(in_params), _parsed(out_params)
        lines = [
            "Indexer _in_ind = {size * terms}, _out_ind = {size};",
            f"{reduce_type} a = {identity};",
            "for (long long j = 0; j < terms; j++) {",
            *_declarations(inputs, 0, "i * terms + j", "const"),
            f"{reduce_type} b = {map_expr}; a = {reduce_expr}; }}",
            *_declarations(outputs, len(inputs), "i"),
            f"{post_map_expr};",
        ]
        super().__init__(inputs, outputs, preamble, lines)

    def __call__(self, *args, axis=None, keepdims=False):
        assert len(args) == len(self.inputs) and any(type(x) is ndarray for x in args)
        hosts = np.broadcast_arrays(*self.hosts(args))
        rank = hosts[0].ndim
        axes = np.lib.array_utils.normalize_axis_tuple(range(rank) if axis is None else axis, rank)
        last = range(rank - len(axes), rank)
        result = ndarray(hosts[0].sum(axes, keepdims=keepdims).shape, self.outputs[0][1])
        inputs = [np.array(np.moveaxis(x, axes, last), order="C") for x in hosts]
        self.run([*inputs, result._host], result.size, hosts[0].size // max(result.size, 1))
        return result
