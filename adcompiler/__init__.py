"""Source-to-source automatic differentiation for plain NumPy code."""

from adcompiler.checking import check_grads
from adcompiler.checkpointing import checkpoint
from adcompiler.controls import defjvp, defvjp, hook, nondifferentiable, stop_gradient
from adcompiler.decorator import differentiable
from adcompiler.derivatives import grad, jvp, value_and_grad, vjp
from adcompiler.errors import DifferentiationError
from adcompiler.inspection import explain, source
from adcompiler.matrices import hessian, hvp, jacobian
from adcompiler.parallel import parallel_map
from adcompiler.structure import Tangent
from adcompiler.tree_tools import ravel, tree_map

__all__ = [
    "DifferentiationError",
    "Tangent",
    "check_grads",
    "checkpoint",
    "defjvp",
    "defvjp",
    "differentiable",
    "explain",
    "grad",
    "hessian",
    "hook",
    "hvp",
    "jacobian",
    "jvp",
    "nondifferentiable",
    "parallel_map",
    "ravel",
    "source",
    "stop_gradient",
    "tree_map",
    "value_and_grad",
    "vjp",
]


def __dir__() -> list[str]:
    return __all__
