"""Which passes each generated function gets, and in what order. All regions come through here."""

from collections.abc import Callable

import numpy as np

from adcompiler.ir import analysis
from adcompiler.ir.nodes import Block, Op, Var, variables
from adcompiler.ir.types import Form, Type
from adcompiler.optimise.blocking import work_in_blocks
from adcompiler.optimise.contractions import contract_broadcasts
from adcompiler.optimise.factoring import factor_constants
from adcompiler.optimise.idioms import use_fast_idioms
from adcompiler.optimise.outer_products import batch_outer_products, merge_outer_products
from adcompiler.optimise.recomputing import recompute_cheap_arrays
from adcompiler.optimise.single_passes import flatten_single_passes
from adcompiler.optimise.sinking import add_in_arms
from adcompiler.optimise.stencils import merge_windows
from adcompiler.optimise.unboxing import unbox

Pass = Callable[[Block], None]


def for_values(doubles: bool, careful: bool, shown: int) -> tuple[Pass, ...]:
    """For a function that runs the author's code. Other code sees its first `shown` results.

    `doubles` says that Python's floats can stand for NumPy's, and `careful` that zero has to win.
    """

    def unbox_within(body: Block) -> None:
        kinds = [_kind(y) for y in body.yields[:shown]]
        if not any(kind and (kind.unset or kind.narrowest is not None) for kind in kinds):
            _restore(body, unbox(body), kinds)

    first = (unbox_within,) if doubles else ()
    if careful:
        return *first, factor_constants, use_fast_idioms
    return *first, contract_broadcasts, factor_constants, use_fast_idioms, work_in_blocks


def for_cotangents(doubles: bool, careful: bool) -> tuple[Pass, ...]:
    """For a backward pass."""
    passes = for_values(doubles, careful=True, shown=0)
    if careful:
        return passes
    products = batch_outer_products, merge_outer_products, contract_broadcasts
    return add_in_arms, *products, *passes, merge_windows, work_in_blocks


def for_a_kernel(body: Block) -> None:
    """For a function that Numba is to compile, which may hold both passes."""
    flatten_single_passes(body)
    analysis.prune(body.statements, body.yields)
    contract_broadcasts(body)
    recompute_cheap_arrays(body)
    batch_outer_products(body, in_kernel=True)


def _kind(result: object) -> Type | None:
    return result.type if isinstance(result, Var) and result.type.is_scalar else None


def _restore(body: Block, changed: set[Var], kinds: list[Type | None]) -> None:
    """Make NumPy scalars again of the results that have become Python's."""
    for at, kind in enumerate(kinds):
        for old in changed.intersection(variables(body.yields[at])):
            if kind and kind.form is not Form.PYTHON:
                body.yields[at] = new = Var(Type(Form.NUMPY, kind.dtype), body, old.name)
                new.op = Op(np.dtype(kind.dtype).type, (old,), {}, [new], None)
                body.statements.append(new.op)
