"""Objects that stand for arrays. What NumPy does with one depends on its class."""

import numpy as np

from adcompiler import table
from adcompiler.errors import Unsupported
from adcompiler.frontend.state import Lowering
from adcompiler.frontend.values import Args, is_instance
from adcompiler.python.protocols import acts_as_array


def require_none(ctx: Lowering, rule: table.Rule, operands: Args) -> None:
    """A restatement is written for plain arrays, so a twin has to convert the others first."""
    for operand in operands:
        if is_instance(operand) and _is_left_to_a_twin(rule, ctx.class_of(operand)):
            raise Unsupported(f"{rule.name} is given a {ctx.class_of(operand).__name__}")


def _is_left_to_a_twin(rule: table.Rule, cls: type) -> bool:
    if issubclass(cls, np.ndarray):
        return rule.kind is not table.Kind.TYPE_QUERY
    if not acts_as_array(cls) or not rule.name.startswith(("numpy.", "scipy.")):
        return False
    return rule.target not in (np.array, np.asarray) or hasattr(cls, "__array_function__")
