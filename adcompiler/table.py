"""The rule table, and the functions with which `rules/` fills it. See docs/rule-table.md."""

from __future__ import annotations

import functools
import importlib
import inspect
import logging
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator, MutableMapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, TypeVar

Fn = Callable[..., Any]
Targets = Fn | tuple[Fn, ...]
F = TypeVar("F", bound=Fn)

# Where generated source looks for a function, best spelling first.
NAMESPACES = (
    "builtins", "math", "cmath", "operator", "numpy", "numpy.linalg", "numpy.fft", "numpy.random",
    "numpy.lib.stride_tricks", "scipy.special", "scipy.linalg", "scipy.fft", "scipy.signal",
    "scipy.ndimage", "scipy.spatial.distance", "scipy.optimize", "scipy.integrate",
    "scipy.sparse.linalg", "warnings", "struct",
)  # fmt: skip
# Arguments that decide a result's rank, so that compiled code is specialised on their values.
STATIC_ARGUMENTS = frozenset(
    {"axis", "axes", "axis1", "axis2", "source", "destination", "keepdims", "ndmin"}
)


class Kind(Enum):
    ELEMENTWISE = "elementwise"
    LINEAR = "linear"
    GENERAL = "general"
    RESTATED = "restated"  # compiled through Python that uses simpler functions
    CONSTANT = "constant"  # its result carries no derivative
    TYPE_QUERY = "type query"  # its result follows from the types of its arguments
    EFFECT = "effect"  # prints, logs or draws; its result carries no derivative
    REFUSED = "refused"  # may compute with constants, but not with active values
    BUILT_IN = "built in"  # it has no calculus, only a way in which the compiler treats its calls


@dataclass
class Rule:
    target: Fn
    kind: Kind
    # By parameter name; for an elementwise rule, by position.
    vjps: dict[Any, Fn] = field(default_factory=dict)
    jvps: dict[Any, Fn] = field(default_factory=dict)
    steps: frozenset[Any] = frozenset()  # parameters whose derivative is zero
    signature: inspect.Signature | None = None  # the calls that the rule handles
    jointly: bool = False  # linear in all its parameters together, rather than in each
    holomorphic: bool = True  # the compiler conjugates for it
    shape: str | None = None  # "same" as the first argument's, or "reduced" along `axis`
    typed_as: Fn | None = None  # stands in for the target when types are found from samples
    static: frozenset[str] = STATIC_ARGUMENTS
    sequence: bool = False  # a list argument is a list of arrays, not itself an array
    kinks: Fn | None = None  # (y, *arguments): pairs of a linear gap, and where it closes a kink
    may_warn: bool = False  # even its first derivative can, and then has to name a line
    radicand: Fn | None = None  # (x): where this is zero, the slope is infinite like a root's
    square: Fn | None = None  # (*arguments): the square of the result, as a smooth function
    restatement: Fn | None = None
    pure: bool = True  # whether a region may call the target itself
    portable: bool = False  # a function of `rules/` that works on device arrays as it is
    reason: str = ""  # why an active argument is refused
    lowering: Fn | None = None  # the front end evaluates a call itself: (lowering, *arguments)
    stand_in: Fn | None = None  # what a twin calls in its place
    ends_region: bool = False  # it needs the runtime

    @property
    def name(self) -> str:
        return name_of(self.target)

    @property
    def is_differentiable(self) -> bool:
        return bool(self.vjps or self.restatement)

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[Any, Any]:
        """The arguments, keyed as `vjps` is. A TypeError means a call that is not handled."""
        if self.signature:
            return dict(self.signature.bind(*args, **kwargs).arguments)
        return {**dict(enumerate(args)), **kwargs}


class _Anchor:
    """Holds a rule from inside its target. A pickle of the target leaves it out."""

    def __init__(self, rule: Any) -> None:
        self.rule = rule

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, ()


class _UserRules(MutableMapping[Any, Any]):
    """Rules by target. That of a closure lasts only as long as the closure does.

    A rule usually refers to its target, so a weak key would never die. The target holds the rule
    instead, under a name of its own, since `functools.wraps` copies attributes between functions.
    """

    def __init__(self) -> None:
        self._kept: dict[Any, Any] = {}
        self._closures: weakref.WeakSet[Any] = weakref.WeakSet()

    def get(self, target: Any, default: Any = None) -> Any:
        if target in self._closures:
            return vars(target)[f"__rule_{id(target)}__"].rule
        return self._kept.get(target, default)

    def __getitem__(self, target: Any) -> Any:
        return self.get(target) if target in self._closures else self._kept[target]

    def __setitem__(self, target: Any, rule: Any) -> None:
        is_local = inspect.isfunction(target) and "<locals>" in target.__code__.co_qualname
        if is_local or type(target) is functools.partial:
            vars(target)[f"__rule_{id(target)}__"] = _Anchor(rule)
            self._closures.add(target)
        else:
            self._kept[target] = rule

    def __delitem__(self, target: Any) -> None:
        if target in self._closures:
            self._closures.remove(target)
            del vars(target)[f"__rule_{id(target)}__"]
        else:
            del self._kept[target]

    def __iter__(self) -> Iterator[Any]:
        return iter([*self._kept, *self._closures])

    def __len__(self) -> int:
        return len(self._kept) + len(self._closures)


RULES: dict[Any, Rule] = {}
# What `x.NAME` means for an array or a number: a function of `x`, and of the call's arguments.
METHODS: dict[str, Fn] = {}
ATTRIBUTES: dict[str, Fn] = {}
# What CuPy's form of a SciPy function is compiled as, where the host's entry will not do.
DEVICE_FORMS: dict[Any, Fn] = {}
# Attributes that differentiation can change, by class: their names, and a test of an instance that
# gives a reason if the author's code must not read them.
FRAGILE_ATTRIBUTES: dict[type, tuple[frozenset[str], Callable[[Any], str | None]]] = {}
# For each class that puts labels on arrays: what gives the `trees.labelled.Labels` of an instance.
LABELLED: dict[type, Fn] = {}
# Classes that lead to much machinery, but to no active value that their owner does not show.
INERT: list[type] = [logging.Manager]
# Rules from users, which win over everything above. Compiled code is guarded by `version`.
USER_RULES = _UserRules()
version = 0
LOSSES: list[str] = []  # rules that could not be made, until `load` has warned of them

_loaded: set[str] = set()
_loading = threading.RLock()
_modules_seen = -1


def load() -> None:
    """Import the rules of every library that is itself imported by now."""
    global _modules_seen
    if _modules_seen == len(sys.modules):
        return
    with _loading:
        topics: dict[str, tuple[str, ...]] = importlib.import_module("adcompiler.rules").TOPICS
        while due := [name for name in topics if name in sys.modules and name not in _loaded]:
            _loaded.add(due[0])
            for topic in topics[due[0]]:
                try:
                    importlib.import_module(f"adcompiler.rules.{topic}")
                except Exception as error:  # another release may have changed what a topic uses
                    LOSSES.append(f"the rest of those in {topic} ({error!r})")
        _modules_seen = len(sys.modules)
        lost, LOSSES[:] = "; ".join(LOSSES), []
    if lost:
        message = f"some rules of adcompiler do not fit the installed libraries: {lost}"
        warnings.warn(f"{message}. Calls that need them may be refused", stacklevel=2)


def entry(target: Any) -> Rule | None:
    load()
    try:
        return RULES.get(target)
    except TypeError:  # an unhashable callable
        return None


def lookup(target: Any) -> Rule | None:
    """The entry, if it says what the function's derivative is."""
    found = entry(target)
    return None if found is None or found.kind is Kind.BUILT_IN else found


def stand_in_for(target: Any) -> Fn | None:
    found = entry(target)
    return found.stand_in if found else None


def listing() -> list[tuple[str, str]]:
    """The name and the kind of each entry that a user could call."""
    load()
    rules = [rule for rule in RULES.values() if rule.kind is not Kind.BUILT_IN]
    kinds = {rule.name: rule.kind.value + (rule.reason and f": {rule.reason}") for rule in rules}
    kinds |= {rule.name: "restated" for rule in rules if rule.restatement and not rule.vjps}
    for name, target in (METHODS | ATTRIBUTES).items():
        kinds[f"numpy.ndarray.{name}"] = kinds.get(name_of(target), "restated")
    kinds |= dict.fromkeys(map(name_of, USER_RULES), "user rule")
    return sorted(
        row for row in kinds.items() if not row[0].startswith(("adcompiler.", "ndarray."))
    )


def fragility_test(cls: type, name: str) -> Callable[[Any], str | None] | None:
    entries = FRAGILE_ATTRIBUTES.items()
    return next(
        (test for c, (names, test) in entries if name in names and issubclass(cls, c)), None
    )


def user_rule(target: Any) -> Any:
    try:
        return USER_RULES.get(target) if USER_RULES else None
    except TypeError:
        return None


def set_user_rule(target: Any, rule: Any) -> None:
    global version
    USER_RULES[target] = rule
    version += 1


def name_of(target: Any) -> str:
    """The dotted name under which a function is public."""
    owner = getattr(target, "__self__", None)
    name = getattr(target, "__name__", type(target).__name__)
    for namespace in NAMESPACES:
        module = sys.modules.get(namespace)
        if module and vars(module).get(name) is target:
            return name if namespace == "builtins" else f"{namespace}.{name}"
    owner = getattr(target, "__objclass__", owner)
    if owner is not None and not inspect.ismodule(owner) and not isinstance(target, type):
        return f"{name_of(owner)}.{name}"
    module_name = getattr(target, "__module__", None)
    qualified = getattr(target, "__qualname__", name)
    return f"{module_name}.{qualified}" if module_name else qualified


def _add(targets: Targets, kind: Kind, **fields: Any) -> None:
    fields.setdefault("pure", True)
    if "static" in fields:
        fields["static"] = STATIC_ARGUMENTS | set(fields["static"])
    for target in _each(targets):
        earlier = _entry_for(target)
        if earlier.kind not in (Kind.RESTATED, Kind.BUILT_IN):
            raise ValueError(f"{name_of(target)} has two rules")
        RULES[target] = replace(earlier, kind=kind, **fields)


def _entry_for(target: Fn) -> Rule:
    return RULES.setdefault(target, Rule(target, Kind.BUILT_IN, pure=False))


def _each(targets: Targets) -> Iterator[Fn]:
    return iter(targets if isinstance(targets, tuple) else (targets,))


def _without_first(count: int, fn: Fn) -> inspect.Signature:
    return inspect.Signature(list(inspect.signature(fn).parameters.values())[count:])


def step() -> None:
    """In place of a partial: the function is piecewise constant in this argument."""


def sum_of_squares() -> None:
    """In place of a `square`: that of the result is the sum of those of the arguments."""


def elementwise(targets: Targets, *partials: Fn | None, **options: Any) -> None:
    """One partial per input, already multiplied by `g`, or None where there is none.

    A partial names what it needs: `g`, the result `y`, and the inputs, which are `x` for one and
    `a`, `b`, `c`, `d` for several.
    """
    vjps = {at: fn for at, fn in enumerate(partials) if fn and fn is not step}
    steps = frozenset(at for at, fn in enumerate(partials) if fn is step)
    _add(targets, Kind.ELEMENTWISE, vjps=vjps, steps=steps, **options)


def linear(targets: Targets, transposes: dict[str, Fn], **options: Any) -> None:
    """A function linear in each named parameter. A transpose takes `g` and the call's arguments."""
    signature = _without_first(1, next(iter(transposes.values())))
    _add(targets, Kind.LINEAR, vjps=transposes, signature=signature, **options)


def general(targets: Targets, pairs: dict[str, tuple[Fn, Fn]], **options: Any) -> None:
    """A vjp `(g, y, *arguments)` and a jvp `(t, y, *arguments)` for each named parameter."""
    vjps, jvps = ({name: pair[side] for name, pair in pairs.items()} for side in (0, 1))
    signature = _without_first(2, next(iter(vjps.values())))
    _add(targets, Kind.GENERAL, vjps=vjps, jvps=jvps, signature=signature, **options)


def restate(*targets: Fn) -> Callable[[F], F]:
    """Compile these through the decorated function.

    It may return NotImplemented to leave a call to the target's other rule.
    """

    def register(restatement: F) -> F:
        for target in targets:
            rule = _entry_for(target)
            if rule.restatement:
                raise ValueError(f"{name_of(target)} is restated twice")
            if rule.kind is Kind.BUILT_IN:
                rule.kind = Kind.RESTATED
            rule.restatement = restatement
        return restatement

    return register


def device_form(target: Fn) -> Callable[[F], F]:
    """Compile CuPy's form of this through the decorated function. NotImplemented refuses a call."""

    def register(form: F) -> F:
        DEVICE_FORMS[target] = form
        return form

    return register


def constant(*targets: Fn, **options: Any) -> None:
    """Pure functions whose results carry no derivative: steps, shapes, indices and tests."""
    _add(targets, Kind.CONSTANT, **options)


def portable(*targets: Fn) -> None:
    """Entries of `rules/` that make arrays only from or `like=` their operands, as CuPy needs."""
    for target in targets:
        RULES[target].portable = True


def type_query(*targets: Fn) -> None:
    """Functions that look only at kinds, dtypes and ranks, and so are evaluated when compiling."""
    _add(targets, Kind.TYPE_QUERY)


def effect(*targets: Fn, reason: str = "", **options: Any) -> None:
    """Functions that must run once and in order, but keep and change none of their arguments.

    With a reason, an active argument is refused; without one, it is only looked at.
    """
    _add(targets, Kind.EFFECT, reason=reason, **options)


def refuse(*targets: Fn, reason: str, pure: bool = False, **options: Any) -> None:
    """No derivative, for this reason. If `pure`, regions may still call them on constants."""
    _add(targets, Kind.REFUSED, reason=reason, pure=pure, **options)


def intrinsics(lowerings: dict[Any, Fn]) -> None:
    """Functions that the front end evaluates itself, on what it knows of the arguments."""
    for target, lowering in lowerings.items():
        _entry_for(target).lowering = lowering


def stand_ins(replacements: dict[Any, Fn]) -> None:
    """Functions that have a meaning of their own under differentiation, with what a twin calls."""
    for target, replacement in replacements.items():
        _entry_for(target).stand_in = replacement


def outside_regions(*targets: Any) -> None:
    """Functions that need the runtime, so that no region inlines them."""
    for target in targets:
        _entry_for(target).ends_region = True


def native(*targets: Any) -> None:
    """Functions that run as they are: they only move active values, or know the levels."""
    outside_regions(*targets)
    stand_ins({target: target for target in targets})
