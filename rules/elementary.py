"""Exponentials, logarithms, roots, and trigonometric and hyperbolic functions."""

import math

import numpy as np

from adcompiler.table import elementwise

elementwise((np.exp, math.exp), lambda g, y: g * y)
elementwise((np.expm1, math.expm1), lambda g, x: g * np.exp(x))
elementwise((np.log, math.log), lambda g, x: g / x)
elementwise((np.log1p, math.log1p), lambda g, x: g / (1 + x))
elementwise((np.sqrt, math.sqrt), lambda g, y: 0.5 * g / y)
elementwise(np.logaddexp, lambda g, a, y: g * np.exp(a - y), lambda g, b, y: g * np.exp(b - y))

elementwise((np.sin, math.sin), lambda g, x: g * np.cos(x))
elementwise((np.cos, math.cos), lambda g, x: -g * np.sin(x))
elementwise((np.tan, math.tan), lambda g, y: g * (1 + y * y))
elementwise((np.arctan, math.atan), lambda g, x: g / (1 + x * x))
elementwise(np.hypot, lambda g, a, y: g * (a / y), lambda g, b, y: g * (b / y))

elementwise((np.sinh, math.sinh), lambda g, x: g * np.cosh(x))
elementwise((np.cosh, math.cosh), lambda g, x: g * np.sinh(x))
elementwise((np.tanh, math.tanh), lambda g, y: g * (1 - y * y))
