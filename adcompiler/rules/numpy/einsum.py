"""Einstein summation. The transpose of one `einsum` is another."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from adcompiler.ir import primitives as p
from adcompiler.ir.shapes import LETTERS, explicit_subscripts
from adcompiler.support import fitted
from adcompiler.table import linear, portable, restate, type_query

OPERANDS = tuple(f"operand{at + 1}" for at in range(64))  # as many as NumPy takes


def transposed(subscripts: str, ranks: tuple[int, ...], at: int) -> Any:
    """How to find the cotangent of one operand.

    This gives the subscripts that contract the result's cotangent with the other operands; an
    index that puts back the axes that were only summed; and for each axis of the operand, the
    position of its letter among the distinct ones.
    """
    terms, output = explicit_subscripts(subscripts, ranks)
    letters, sources = list(dict.fromkeys(terms[at])), [output, *terms[:at], *terms[at + 1 :]]
    reached = "".join(letter for letter in letters if letter in "".join(sources))
    index = tuple(slice(None) if letter in reached else None for letter in letters)
    return f"{','.join(sources)}->{reached}", index, tuple(map(letters.index, terms[at]))


def spelled(sublists: Any, count: int) -> str:
    """The subscripts for the sublists of `count` operands, and of the result if it has one."""
    terms = ["".join("..." if n is ... else LETTERS[n] for n in part) for part in sublists]
    return ",".join(terms[:count]) + "".join(f"->{term}" for term in terms[count:])


type_query(transposed, spelled)


linear(
    fitted,
    {"x": lambda g, x, shape: fitted(g, np.shape(x))},
    jointly=True,
    typed_as=lambda x, shape: x,
)


def transpose_for(at: int) -> Callable[..., Any]:
    def transpose(g: Any, subscripts: str, /, *operands: Any, optimize: Any = False) -> Any:
        a, others = operands[at], operands[:at] + operands[at + 1 :]
        recipe, index, places = transposed(subscripts, tuple(np.ndim(x) for x in operands), at)
        if optimize is False:
            part = np.einsum(recipe, g, *others)
        else:
            part = np.einsum(recipe, g, *others, optimize=True)
        if not places:
            return part
        part = np.asarray(part)[index] if None in index else part
        if len(index) == len(places):
            return fitted(part, np.shape(a))
        # A repeated letter reads a diagonal.
        steps = [np.arange(a.shape[axis]) for axis in range(a.ndim)]
        grid = tuple(
            steps[axis][(..., *(None,) * (len(index) - 1 - places[axis]))] for axis in range(a.ndim)
        )
        shape = tuple(a.shape[places.index(place)] for place in range(len(index)))
        return p.add_item(np.zeros(np.shape(a), part.dtype), grid, fitted(part, shape))

    # The table wants a name for each parameter in which a function is linear.
    kind = inspect.Parameter.POSITIONAL_ONLY
    g, subscripts, _, optimize = inspect.signature(transpose).parameters.values()
    slots = [inspect.Parameter(name, kind, default=None) for name in OPERANDS]
    vars(transpose)["__signature__"] = inspect.Signature([g, subscripts, *slots, optimize])
    return transpose


linear(
    np.einsum, {name: transpose_for(at) for at, name in enumerate(OPERANDS)}, static=["optimize"]
)


@restate(np.einsum)
def einsum(*arguments: Any, optimize: Any = False, **options: Any) -> Any:
    """Leaves only subscripts given as text, with no option but `optimize`."""
    if isinstance(arguments[0], str):
        if "dtype" not in options:
            return NotImplemented
        subscripts, operands = arguments[0], arguments[1:]
    else:
        count = len(arguments) // 2
        operands, sublists = arguments[: 2 * count : 2], arguments[1::2] + arguments[2 * count :]
        subscripts = spelled(p.static(tuple(tuple(part) for part in sublists)), count)
    if (dtype := options.pop("dtype", None)) is not None:
        operands = tuple(np.asarray(x, dtype) for x in operands)
    if optimize is not False:
        options["optimize"] = optimize
    return np.einsum(subscripts, *operands, **options)


portable(fitted)
