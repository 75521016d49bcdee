"""Random draws. They run once and in order, and a draw moves with its location and its scale."""

from typing import Any

import numpy as np

from adcompiler.rules.python.printing import nothing
from adcompiler.rules.shared.axes import along, flat
from adcompiler.table import effect, elementwise, restate

Generator, RandomState = np.random.Generator, np.random.RandomState
REASON = "only the location and the scale of a draw are differentiable"


def methods(names: str) -> list[Any]:
    """The methods of these names, in whichever of the two classes has them."""
    owners = (Generator, RandomState)
    return [vars(cls)[name] for name in names.split() for cls in owners if name in vars(cls)]


def size_of(size: Any, a: Any, b: Any) -> Any:
    """The `size` to draw for two parameters: the one given, which they must fit, or their own."""
    if np.ndim(a) == 0 and np.ndim(b) == 0:
        return size
    shape = np.shape(a) if np.ndim(b) == 0 else np.shape(b) if np.ndim(a) == 0 else np.shape(a + b)
    if size is None:
        return shape
    wanted = (size,) if np.ndim(size) == 0 else tuple(size)
    if len(shape) > len(wanted) or any(
        shape[at] != 1 and shape[at] != wanted[at] for at in range(-len(shape), 0)
    ):
        raise ValueError("shape mismatch: the parameters cannot be broadcast to the size")
    return size


def as_double(parameter: Any) -> Any:
    if np.ndim(parameter) > 0:
        return np.asarray(parameter, float)
    return parameter if type(parameter) in (int, float) else float(parameter)


def are_fixed(a: Any, b: Any) -> bool:
    """Ints carry no derivative, so a call with only those is left as it is."""
    return isinstance(a, int) and isinstance(b, int)


def checked(scale: Any, name: str = "scale") -> Any:
    if np.any(scale < 0) if np.ndim(scale) > 0 else scale < 0:
        raise ValueError(f"{name} < 0")
    return scale


# Each of these takes the standard draw from the same stream and then does NumPy's own arithmetic.
def located(method: Any) -> Any:
    def draw(self: Any, loc: Any = 0, scale: Any = 1, size: Any = None) -> Any:
        if are_fixed(loc, scale):
            return NotImplemented
        loc, scale = as_double(loc), checked(as_double(scale))
        return loc + scale * method(self, size=size_of(size, loc, scale))

    return draw


def scaled(method: Any) -> Any:
    def draw(self: Any, scale: Any = 1, size: Any = None) -> Any:
        if are_fixed(0, scale):
            return NotImplemented
        scale = checked(as_double(scale))
        return scale * method(self, size=size_of(size, scale, 0))

    return draw


def uniform(method: Any) -> Any:
    def draw(self: Any, low: Any = 0, high: Any = 1, size: Any = None) -> Any:
        if are_fixed(low, high):
            return NotImplemented
        low, high = as_double(low), as_double(high)
        width = checked(high - low, "high - low") if isinstance(self, Generator) else high - low
        return low + width * method(self, size=size_of(size, low, high))

    return draw


def gamma(method: Any) -> Any:
    def draw(self: Any, shape: Any, scale: Any = 1, size: Any = None) -> Any:
        if are_fixed(0, scale):
            return NotImplemented
        shape, scale = as_double(shape), checked(as_double(scale))
        return scale * method(self, shape, size=size_of(size, shape, scale))

    return draw


def lognormal(method: Any) -> Any:
    def draw(self: Any, mean: Any = 0, sigma: Any = 1, size: Any = None) -> Any:
        if are_fixed(mean, sigma):
            return NotImplemented
        return exponential(self.normal(mean, sigma, size))

    return draw


def exponential(x: Any) -> Any:
    """The C library's `exp`, which NumPy's draws use and `np.exp` does not on every processor."""
    return np.random.default_rng(0).lognormal(x, 0.0)


def centred_normal(rng: Any, cov: Any, *args: Any, **options: Any) -> Any:
    return rng.multivariate_normal(np.zeros(len(cov)), cov, *args, **options)


@restate(*methods("multivariate_normal"))
def multivariate_normal(self: Any, mean: Any, cov: Any, *args: Any, **options: Any) -> Any:
    mean, cov = np.asarray(mean), np.asarray(cov)
    if mean.ndim != 1 or len(mean) != len(cov):
        raise ValueError("mean must be a vector as long as cov")
    return mean + centred_normal(self, cov, *args, **options)


# These choose among values. They draw positions instead, which takes the same numbers.
@restate(*methods("choice"))
def choice(
    self: Any,
    a: Any,
    size: Any = None,
    replace: bool = True,
    p: Any = None,
    axis: int = 0,
    **options: Any,
) -> Any:
    if np.ndim(a) == 0:
        return NotImplemented
    a = np.asarray(a)
    return a[along(axis, self.choice(a.shape[axis], size, replace, p, **options))]


@restate(*methods("permutation"))
def permutation(self: Any, x: Any, axis: int = 0) -> Any:
    if np.ndim(x) == 0:
        return NotImplemented
    x = np.asarray(x)
    return x[along(axis, self.permutation(x.shape[axis]))]


@restate(*methods("shuffle"))
def shuffle(self: Any, x: Any, axis: int = 0) -> None:
    if isinstance(x, np.ndarray):
        x[...] = self.permutation(x) if axis == 0 else self.permutation(x, axis)
    else:
        items = list(x)
        for at, source in enumerate(self.permutation(len(x))):
            x[at] = items[source]


@restate(Generator.permuted)
def permuted(self: Any, x: Any, *, axis: Any = None) -> Any:
    x = np.asarray(x)
    if not np.issubdtype(x.dtype, np.inexact):
        return NotImplemented
    return flat(x)[self.permuted(np.reshape(np.arange(x.size), x.shape), axis=axis)]


def integers_like(method: Any) -> Any:
    """Stands in for a method whose sample bounds would leave nothing to draw."""

    def draw(self: Any, low: Any, high: Any = None, *args: Any, **options: Any) -> Any:
        return method(self, 0 * low, 1 if high is None else 0 * high + 1, *args, **options)

    return draw


def position_like(
    self: Any, a: Any, size: Any = None, replace: bool = True, p: Any = None, **options: Any
) -> Any:
    return self.choice(1, size)


for family, names in {
    located: "normal laplace logistic gumbel",
    scaled: "exponential rayleigh",
    uniform: "uniform",
    gamma: "gamma",
    lognormal: "lognormal",
}.items():
    for method in methods(names):
        effect(method, reason=REASON)
        restate(method)(family(method))

elementwise(exponential, lambda g, y: g * y)
effect(centred_normal, reason="the factor of the covariance that NumPy uses is not continuous")
effect(
    *methods(
        "rand randn random_sample standard_cauchy standard_t beta chisquare dirichlet f pareto "
        "noncentral_chisquare noncentral_f power triangular vonmises wald weibull "
        "random standard_normal standard_exponential standard_gamma"
    ),
    reason=REASON,
)

# A whole number is a step function of its parameters.
effect(
    *methods(
        "binomial geometric hypergeometric logseries multinomial multivariate_hypergeometric "
        "negative_binomial poisson zipf permutation permuted"
    )
)
effect(*methods("choice"), typed_as=position_like)
for method in methods("integers randint"):
    effect(method, typed_as=integers_like(method))

effect(np.random.default_rng, RandomState, reason="a seed has no derivative")
effect(np.random.seed, typed_as=nothing)
