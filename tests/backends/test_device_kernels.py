"""With `jit=True`, operations on the device are fused. The results stay those of the host."""

import copy

import numpy as np
import pytest
import workloads
from device import counted, fixtures, kernels, to_device
from device.fixtures import assert_same, stand_in_only
from samples import real
from test_devices import CASES, V, X

import adcompiler as ad

cupy = fixtures.cupy
ARRAY_WORKLOADS = ["tiny", "logistic", "mlp", "elementwise", "heat", "gmm", "rnn"]


def example(name):
    workload = workloads.WORKLOADS[name]
    return workload, workload.args(np.random.default_rng(0), 0.03)


@pytest.mark.slow
@pytest.mark.parametrize("name", ARRAY_WORKLOADS)
def test_workload(name):
    workload, args = example(name)
    found = ad.value_and_grad(workload.fn, workload.argnums, jit=True)(*to_device(args))
    assert_same(found, ad.value_and_grad(workload.fn, workload.argnums)(*args))


@stand_in_only
@pytest.mark.parametrize("name", ["tiny", "elementwise"])
def test_a_gradient_launches_no_more_kernels_than_the_function(name):
    workload, args = example(name)
    given = to_device(args)
    with counted() as plain:
        workload.fn(*given)
    with counted() as ours:
        ad.value_and_grad(workload.fn, workload.argnums, jit=True)(*given)
    assert 0 < ours["kernels"] <= plain["kernels"]


def kinks(x):
    return np.sum(np.maximum(x, 0.1) * np.abs(x) + np.clip(x, -0.5, 0.5) ** 3 + np.sign(x) * x)


def zero_wins(x):
    return np.sum(np.where(x > 0, np.sqrt(x * (x > 0)), 0.0) * x)


def single_precision(x):
    y = x.astype(np.float32)
    return np.sum(np.tanh(y * y + 1) * x)


def broadcasts(x):
    table = x[:, None] * x[None, :3] + x[3:]
    return np.sum(np.exp(-np.sum(table * table, axis=0)) * np.mean(np.cos(table), axis=0))


def whole_numbers(x):
    return np.sum(x ** np.arange(6) * (np.arange(6) / 4) + (x % 0.3) * (np.arange(6) // 4) * x)


def copied(x):
    return np.sum(copy.copy(x) ** 2 * x)


def exp(x):
    """It has the name of a function of C, and its variables have those of keywords."""
    double, i = x * x, np.sin(x)
    return np.sum(double * i + i)


@pytest.mark.slow
@pytest.mark.parametrize(
    "f", [*CASES, kinks, zero_wins, single_precision, broadcasts, whole_numbers, copied, exp]
)
def test_both_modes(f):
    x, v = to_device((X, V))
    found = ad.value_and_grad(f, jit=True)(x), ad.jvp(f, (x,), (v,), jit=True)
    wanted = ad.value_and_grad(f)(X), ad.jvp(f, (X,), (V,))
    if f is single_precision:
        np.testing.assert_allclose(found[0][1].get(), wanted[0][1], 1e-5)
    else:
        assert_same(found, wanted)


def test_source_shows_the_kernels_and_runs():
    text = ad.source(exp, X, backend="cupy", jit=True)
    assert "ElementwiseKernel(" in text or "ReductionKernel(" in text
    exec(text, namespace := {})
    assert_same(namespace["exp_value_and_grad"](to_device(X)), ad.value_and_grad(exp)(X))


@pytest.mark.slow
@stand_in_only
def test_nvrtc_compiles_the_kernels():
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    for name in ARRAY_WORKLOADS:
        workload, args = example(name)
        ad.grad(workload.fn, workload.argnums, jit=True)(*to_device(args))
    for f in (kinks, zero_wins, single_precision, broadcasts, whole_numbers, exp):
        ad.grad(f, jit=True)(to_device(real(6)))

    def errors(source):
        program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])[1]
        if nvrtc.nvrtcCompileProgram(program, 0, [])[0] == nvrtc.nvrtcResult.NVRTC_SUCCESS:
            return ""
        log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
        nvrtc.nvrtcGetProgramLog(program, log)
        return log.decode()

    assert len(kernels.SOURCES) > 20 and errors("not C")
    assert [found for source in kernels.SOURCES if (found := errors(source))] == []
