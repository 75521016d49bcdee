"""What Numba makes of the functions in `words.py`, through its extension interface.

Each gives a signature, and a function that writes the instructions. Exported modules carry a copy.
"""

from adcompiler.backend.jit.native.blocks import native_multiply
from adcompiler.backend.jit.native.checks import (
    native_require,
    native_require_index,
    native_require_narrow,
    native_short_sum,
    native_usually,
)
from adcompiler.backend.jit.native.numbers import (
    native_bits,
    native_fma,
    native_from_bits,
    native_highest,
    native_lowest,
    native_plus,
    native_polynomial,
    native_where,
)
from adcompiler.backend.jit.native.storage import (
    native_fresh,
    native_kept,
    native_new_pool,
    native_release,
    native_reshaped,
    native_scratch,
)
from adcompiler.backend.jit.native.tapes import (
    native_height,
    native_new_tape,
    native_pop,
    native_push,
)

NATIVE = {
    f.__name__.removeprefix("native_"): f
    for f in (
        native_require, native_require_index, native_require_narrow, native_usually,
        native_short_sum, native_fresh, native_scratch, native_kept, native_reshaped,
        native_new_pool, native_release, native_new_tape, native_push, native_pop, native_height,
        native_where, native_plus, native_highest, native_lowest, native_fma, native_polynomial,
        native_bits, native_from_bits, native_multiply,
    )
}  # fmt: skip
