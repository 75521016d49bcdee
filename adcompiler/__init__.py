"""Source-to-source automatic differentiation for plain NumPy code."""

from adcompiler.api.checking import check_grads
from adcompiler.api.checkpointing import checkpoint
from adcompiler.api.controls import defjvp, defvjp, hook, nondifferentiable, stop_gradient
from adcompiler.api.decorator import differentiable
from adcompiler.api.derivatives import grad, jvp, value_and_grad, vjp
from adcompiler.api.implicit import implicit
from adcompiler.api.inspection import explain, source
from adcompiler.api.jacobians import hessian, hvp, jacobian
from adcompiler.api.trees import ravel, tree_map
from adcompiler.api.vmap import vmap
from adcompiler.errors import DifferentiationError
from adcompiler.parallel import parallel_map
from adcompiler.trees.structure import Tangent

__version__ = "0.2.0"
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
    "implicit",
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
    "vmap",
]


def __dir__() -> list[str]:
    return __all__
