"""Active values that leave the compiler's sight: the right gradient or a refusal, never zero."""

import array
import ctypes
import functools
import pickle
import struct
import threading

import numpy as np
from scipy import special

from cases.registry import case

MEMO = {}
GENERATED = {}
exec("def cube(value):\n    return value * value * value", GENERATED)


def scalar(rng):
    return (rng.uniform(0.5, 1.5),)


def vector(rng):
    return (rng.uniform(0.5, 1.5, 6),)


@case(scalar, may_refuse=True)
def round_trip_through_struct(x):
    return struct.unpack("d", struct.pack("d", x * x))[0] * x


@case(vector, may_refuse=True)
def round_trip_through_pickle(x):
    restored = pickle.loads(pickle.dumps({"state": [x * x]}))
    return np.sum(restored["state"][0] * x)


@case(vector, may_refuse=True)
def round_trip_through_bytes(x):
    return np.sum(np.frombuffer((x * x).tobytes()) * x)


@case(vector, may_refuse=True)
def round_trip_through_an_integer_view(x):
    bits = (x * x).view(np.int64).copy()
    return np.sum(bits.view(np.float64) * x)


@case(scalar, may_refuse=True)
def round_trip_through_an_integer_ratio(x):
    numerator, denominator = (x * x).as_integer_ratio()
    return numerator / denominator * x


@case(scalar, may_refuse=True)
def container_that_unboxes_its_floats(x):
    packed = array.array("d", [1.0])
    packed.append(x * x)
    return packed[1] * x


@case(vector, may_refuse=True)
def memory_copied_by_address_with_ctypes(x):
    source, target = x * x, np.zeros(6)
    ctypes.memmove(target.ctypes.data, source.ctypes.data, source.nbytes)
    return np.sum(target * x)


@case(vector, may_refuse=True)
def two_arrays_over_one_foreign_buffer(x):
    """The arrays alias, but neither has the other as its `base`."""
    memory = bytearray(48)
    writer, reader = np.frombuffer(memory), np.frombuffer(memory)
    writer[:] = x * x
    return np.sum(reader * x)


@case(scalar, may_refuse=True)
def c_routine_without_a_rule(x):
    return special.mathieu_a(2, x) * x


@case(scalar, may_refuse=True)
def refusal_must_not_be_swallowed_by_the_user_handler(x):
    try:
        return special.mathieu_b(2, x) * x
    except Exception:
        return x


@case(scalar)
def eval_reads_a_local_variable(x):
    square = x * x  # noqa: F841
    return eval("square + 1.0") * x


@case(scalar, may_refuse=True)
def function_without_source(x):
    return GENERATED["cube"](x) + x


@functools.lru_cache
def cached_cube(value):
    return value**3


@case(scalar, may_refuse=True)
def lru_cache_on_an_active_float(x):
    """A hit returns an object that an earlier call made."""
    return cached_cube(x) + x


@case(scalar, may_refuse=True)
def global_memo_keyed_by_an_active_float(x):
    if x not in MEMO:
        MEMO[x] = x**3
    return MEMO[x] + x


@case(vector, may_refuse=True)
def thread_started_by_hand(x):
    results = []
    worker = threading.Thread(target=lambda: results.append(np.sum(x * x)))
    worker.start()
    worker.join()
    return results[0] * x[0]


@case(vector, may_refuse=True)
def object_dtype_array(x):
    boxed = x.astype(object)
    return (boxed * boxed).sum() * x[0]


@case(vector, may_refuse=True)
def masked_array_skips_entries(x):
    masked = np.ma.array(x, mask=[0, 1, 0, 0, 1, 0])
    return np.mean(masked * masked) * x[1]


@case(vector, may_refuse=True)
def matrix_class_multiplies_as_matrices(x):
    square = x[:4].reshape(2, 2).view(np.matrix)
    return (square * square)[0, 1] * x[5]
