"""Source-to-source automatic differentiation for plain NumPy code."""

from adcompiler.controls import defjvp, defvjp, hook, nondifferentiable, ravel, stop_gradient
from adcompiler.derivatives import grad, jvp, value_and_grad, vjp
from adcompiler.errors import DifferentiationError
from adcompiler.structure import Tangent, tree_map

__all__ = [
    "DifferentiationError",
    "Tangent",
    "defjvp",
    "defvjp",
    "grad",
    "hook",
    "jvp",
    "nondifferentiable",
    "ravel",
    "stop_gradient",
    "tree_map",
    "value_and_grad",
    "vjp",
]
