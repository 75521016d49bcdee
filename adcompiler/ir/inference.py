"""The types of an operation's results.

NumPy's promotion and rank rules are not restated here. A pure function is called on tiny samples
of its operands' types, and the results are looked at. The user's own code is never run.
"""

import contextlib
import logging
import operator
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from adcompiler import support
from adcompiler.caches import Recent
from adcompiler.devices.transfers import each_to_device, to_device, to_host
from adcompiler.errors import Unsupported
from adcompiler.ir import primitives as p
from adcompiler.ir import shapes
from adcompiler.ir.nodes import Nest, Operand, Var, key_of, map_leaves, replaced, type_of, variables
from adcompiler.ir.types import INT, Form, Type, join, join_all, list_of, type_of_value, unknown
from adcompiler.table import Kind, Rule

SAMPLE_LENGTHS = (2, 1, 8, 3, 4)
SAMPLE_RANKS = (0, 1, 2, 3)  # tried for an operand of unknown rank
LARGEST_SAMPLE_INT = 32
# Objects that a region may hold and call methods on, with a way to make a scratch one.
SAMPLE_OBJECTS: dict[type | None, Callable[[], Any]] = {
    np.random.Generator: lambda: np.random.default_rng(0),
    np.random.RandomState: lambda: np.random.RandomState(0),
    logging.Logger: lambda: logging.Logger("sample"),
    logging.RootLogger: lambda: logging.Logger("sample"),
}

# The types of the results, the places of the variables that they may share, and their packing.
Observed = tuple[list[Type], set[int], Any]
_seen: Recent[object, tuple[Observed, object]] = Recent()


@dataclass
class Inferred:
    types: list[Type]
    shares: tuple[Var, ...] = ()
    packing: Callable[[Iterable[Any]], Any] | None = None


def infer(rule: Rule, args: tuple[Operand, ...], kwargs: dict[str, Operand]) -> Inferred:
    found = _infer(rule, args, kwargs)
    narrowed = _at_their_narrowest((args, kwargs))
    if narrowed and any(t.is_numeric for t in found.types):
        with contextlib.suppress(Unsupported):
            least = _infer(rule, replaced(args, narrowed), replaced(kwargs, narrowed)).types
            pairs = zip(found.types, least, strict=True)
            found.types = [t.or_only(other.dtype) if t.is_numeric else t for t, other in pairs]
    return found


def may_truncate(rule: Rule, args: tuple[Operand, ...], kwargs: dict[str, Operand]) -> bool:
    """Whether, on a path where one operand holds ints, it makes ints of another's floats."""
    narrowed = _at_their_narrowest((args, kwargs))
    floats = {var for var in variables((args, kwargs)) if var.type.is_inexact}
    for var, narrow in narrowed.items() if len(floats) > 1 else ():
        with contextlib.suppress(Unsupported):
            call = replaced(args, {var: narrow}), replaced(kwargs, {var: narrow})
            pairs = zip(_infer(rule, args, kwargs).types, _infer(rule, *call).types, strict=True)
            if any(wide.is_inexact and not least.is_inexact for wide, least in pairs):
                return True
    return False


def _at_their_narrowest(operands: Nest) -> dict[Var, Var]:
    return {
        var: Var(_narrowed(var.type), var.block)
        for var in variables(operands)
        if (var.type.item or var.type).narrowest is not None
    }


def _narrowed(t: Type) -> Type:
    if t.item:
        return replace(t, item=_narrowed(t.item))
    return replace(t, dtype=t.least_dtype, narrowest=None)


def _infer(rule: Rule, args: tuple[Operand, ...], kwargs: dict[str, Operand]) -> Inferred:
    if rule.target in _DIRECT:
        found = _DIRECT[rule.target](*args, **kwargs)
        return found if isinstance(found, Inferred) else Inferred([replace(found, unset=False)])
    order = {var: at for at, var in enumerate(dict.fromkeys(variables((args, kwargs))))}
    likeness = map_leaves(lambda x: _likeness(rule, x, order), (args, tuple(kwargs.values())))
    key = rule.target, rule.typed_as, key_of(likeness), *kwargs
    if not (seen := _seen.get(key)):
        seen = _seen[key] = _observe(rule, args, kwargs, order), likeness  # which holds on to ids
    kinds, shared, packing = seen[0]
    types = [
        replace(t, dims=shapes.result_dims(rule, args, kwargs, t.rank)) if t.is_array else t
        for t in kinds
    ]
    return Inferred(types, tuple(var for var, at in order.items() if at in shared), packing)


def _likeness(rule: Rule, x: Operand, order: dict[Var, int]) -> Operand:
    """All that the types of the results can depend on."""
    if type(x) is float and rule.kind is Kind.ELEMENTWISE:
        return float(np.sign(x))
    if not isinstance(x, Var):
        return x
    t = x.type.item or x.type
    units = [dim == 1 for dim in t.dims] if isinstance(t.dims, tuple) else None
    return f"\0{order[x]} {x.type.form.name} {t.form.name} {t.dtype.str} {units} {t.cls}"


def _observe(rule: Rule, args: Any, kwargs: Any, order: dict[Var, int]) -> Observed:
    trials = list(_trials(rule, args, kwargs))
    results = [r if isinstance(r, tuple) else () if r is None else (r,) for r, _ in trials]
    if len(set(map(len, results))) > 1:
        raise Unsupported(f"the number of results of {rule.name} is not known in advance")
    shared = {
        order[var]
        for parts, (_, samples) in zip(results, trials, strict=True)
        for var, sample in samples.items()
        if var.type.is_mutable and _overlap(parts, sample)
    }
    first = trials[0][0]
    packing = getattr(first, "_make", tuple) if isinstance(first, tuple) else None
    return [_common_type(rule, column) for column in zip(*results, strict=True)], shared, packing


def answer(
    rule: Rule, args: tuple[Operand, ...], kwargs: dict[str, Operand], derived: bool
) -> Operand:
    """The result of a type query, which must be the same for all that the operands may be.

    A derivative has the widest type that its value may have, so for one that alone is asked.
    """
    answers: list[Operand] = [result for result, _ in _trials(rule, args, kwargs)]
    if not derived and (narrowed := _at_their_narrowest((args, kwargs))):
        trials = _trials(rule, replaced(args, narrowed), replaced(kwargs, narrowed))
        answers += [result for result, _ in trials]
    if any(other != answers[0] for other in answers[1:]):
        raise Unsupported(f"the result of {rule.name} is not known in advance")
    return answers[0]


def _overlap(results: tuple[Any, ...], sample: Any) -> bool:
    arrays = sample if isinstance(sample, list) else [sample]
    return any(
        result is array or np.may_share_memory(result, array)
        for result in results
        for array in arrays
        if isinstance(result, np.ndarray) and isinstance(array, np.ndarray)
    )


def _common_type(rule: Rule, results: tuple[Any, ...]) -> Type:
    if type(results[0]) in SAMPLE_OBJECTS:
        return Type(Form.OBJECT, cls=type(results[0]))
    found = join_all(map(type_of_value, results))
    if found is None:
        raise Unsupported(f"{rule.name} does not give a number or an array of one type")
    return found


def _trials(rule: Rule, args: Any, kwargs: Any) -> Iterator[tuple[Any, dict[Var, Any]]]:
    """Results of the function on samples, for each rank and form that the operands may have."""
    types = [var.type.item or var.type for var in variables((args, kwargs))]
    ranks = SAMPLE_RANKS if any(t.rank is None for t in types) else (1,)
    weak = (False, True) if any(t.form is Form.SCALAR for t in types) else (False,)
    # Then a rank may depend on a length, which a shorter or a longer sample shows.
    may_be_a_shape = any(
        (var.type.item and var.type.item.is_int)
        or (var.type.rank == 1 and var.type.dtype.kind in "iu")
        for var in variables((args, kwargs))
    )
    found: list[tuple[Any, dict[Var, Any]]] = []
    failure = None
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for rank, python in ((r, w) for r in ranks for w in weak):
            enough = len(found) + 1 + 2 * may_be_a_shape
            for length in SAMPLE_LENGTHS:
                try:
                    found.append(_trial(rule, (args, kwargs), length, rank, python))
                except Exception as error:
                    failure = failure or error
                if len(found) == enough:
                    break
    if not found:
        raise Unsupported(f"{rule.name} does not accept these operands ({failure})")
    return iter(found)


def _trial(rule: Rule, call: Any, length: int, rank: int, python: bool) -> tuple[Any, Any]:
    samples = {var: _sample(var.type, length, rank, python) for var in variables(call)}

    def fill(leaf: Any) -> Any:
        if type(leaf) is int and rule.kind is not Kind.TYPE_QUERY:
            return min(leaf, LARGEST_SAMPLE_INT)
        return samples[leaf] if isinstance(leaf, Var) else leaf

    args, kwargs = map_leaves(fill, call)
    return (rule.typed_as or rule.target)(*args, **kwargs), samples


def _sample(t: Type, length: int, rank: int, python: bool) -> Any:
    if t.item:
        return [_sample(t.item, length, rank, python) for _ in range(length)]
    if t.form is Form.OBJECT:
        return SAMPLE_OBJECTS.get(t.cls, str)()
    dims = t.dims if isinstance(t.dims, tuple) else (None,) * rank
    shape = tuple(1 if dim == 1 else length for dim in dims)
    if t.form is Form.SHAPE:
        return shape
    array = np.full(shape, 0.5 if t.is_inexact else length > 1 or t.is_scalar, t.dtype)
    if t.is_inexact and len(shape) > 1:
        array += np.eye(*shape[-2:], dtype=t.dtype)  # positive definite, for linear algebra
    array.flags.writeable = False  # so that a call which writes to an argument fails here
    if t.form is Form.PYTHON or (t.form is Form.SCALAR and python):
        return array.item()
    return array if shape or (t.form is Form.ARRAY and t.rank == 0) else array[()]


def _shared(x: Operand) -> tuple[Var, ...]:
    return tuple(variables(x))


def _indexed(a: Operand, index: Operand) -> Type | Inferred:
    t = type_of(a)
    if t.item or t.form is Form.SHAPE:
        if not type_of(index).is_int:
            raise Unsupported("a list of unknown length takes only an int as its index")
        return Inferred([t.item], _shared(a) if t.item.is_array else ()) if t.item else INT
    if t.form is Form.PYTHON or not t.is_numeric:
        raise Unsupported(f"a value of type {t} cannot be indexed")
    parts = shapes.index_parts(index)
    keeps_axis = any(part is None or not type_of(part).is_int for part in parts)
    if not isinstance(t.dims, tuple):
        form = Form.ARRAY if keeps_axis else Form.ANY
        return Inferred([Type(form, t.dtype, frozenset())], _shared(a))
    if not shapes.is_basic(index):
        return _gathered(t, parts)
    dims = shapes.indexed_dims(t.dims, index)
    if dims is None:
        raise Unsupported("the index has too many parts")
    if not dims and not keeps_axis:
        return Type(Form.NUMPY, t.dtype)
    return Inferred([Type(Form.ARRAY, t.dtype, dims)], _shared(a))


def _gathered(t: Type, parts: tuple[Operand, ...]) -> Type:
    def sample(part: Operand) -> Any:
        if isinstance(part, slice):
            return slice(None)
        if isinstance(part, list | tuple):
            array = np.array(map_leaves(sample, part))
            return np.ones((1,) * array.ndim, bool) if array.dtype == bool else array.astype(int)
        kind = type_of(part)
        if not kind.is_numeric and not isinstance(part, Var):
            return part
        if kind.rank is None or not kind.is_numeric:
            raise Unsupported("the rank of the index is not known in advance")
        return np.full((1,) * kind.rank, kind.dtype == bool, kind.dtype)[()]

    try:
        result = np.empty((1,) * len(t.dims))[tuple(map(sample, parts))]
    except (IndexError, ValueError) as error:
        raise Unsupported(f"the index is not valid ({error})") from None
    form = Form.ARRAY if isinstance(result, np.ndarray) else Form.NUMPY
    return Type(form, t.dtype, shapes.gathered_dims(t.dims, parts) or unknown(result.ndim))


def _list_holding(*types: Type | None) -> Type:
    item = join_all(types) if types else None
    if item is None or not item.is_numeric:
        raise Unsupported("a list whose length varies may hold only numbers or arrays of one type")
    return list_of(item)


def _updated(a: Operand, index: Operand, value: Operand) -> Type:
    if item := type_of(a).item:
        return _list_holding(item, type_of(value))
    return replace(type_of(a), form=Form.ARRAY)


def _shaped(x: Operand, shape: Operand) -> Type | Inferred:
    t, dims = type_of(x), shapes.dims_of_shape(shape)
    if dims == ():
        return Type(Form.SCALAR, t.dtype)
    form = Form.ARRAY if isinstance(dims, tuple) else Form.ANY
    return Inferred([Type(form, t.dtype, dims)], _shared(x) if t.is_array else ())


def _reshaped(a: Operand, shape: Operand, order: str = "C") -> Inferred:
    t = type_of(a)
    if not t.is_numeric or type_of(shape).is_array or type_of(shape).item:
        raise Unsupported("the rank after this reshape is not known in advance")
    dims = shapes.dims_of_shape(shape)
    if type_of(shape).form is not Form.SHAPE:  # an int that was not measured could be -1
        sizes = shape if isinstance(shape, tuple | list) else (shape,)
        measured = (
            not isinstance(n, Var) or (n.op and n.op.fn in (len, operator.getitem)) for n in sizes
        )
        dims = tuple(
            dim if sure and not isinstance(dim, Var) else None
            for dim, sure in zip(dims, measured, strict=True)
        )
    form = Form.NUMPY if dims == () and t.form is Form.NUMPY else Form.ARRAY
    return Inferred([Type(form, t.dtype, dims)], _shared(a) if t.is_array else ())


def _cast(x: Operand, dtype: Any) -> Type:
    t = type_of(x)
    if isinstance(dtype, Var) or np.dtype(dtype).kind not in "biufc":
        raise Unsupported(f"an array of dtype {dtype} cannot carry a derivative")
    return Type(Form.NUMPY if t.is_scalar else t.form, np.dtype(dtype), t.dims)


def _either(a: Operand, b: Operand) -> Type:
    if not (kind := join(type_of(a), type_of(b))):
        raise Unsupported("the larger of two numbers may be a bool or an int")
    return kind


def _uploaded(x: Operand) -> Inferred:
    t = type_of(x)
    return Inferred(
        [Type(Form.ARRAY, t.dtype, t.dims, device=True)], _shared(x) if t.device else ()
    )


_DIRECT: dict[Any, Callable[..., Type | Inferred]] = {
    operator.getitem: _indexed,
    len: lambda x: INT,
    np.shape: lambda x: Type(Form.SHAPE, dims=type_of(x).dims),
    np.reshape: _reshaped,
    support.unbroadcast: _shaped,
    support.spread: _shaped,
    support.last_writes: lambda shape, index: _gathered(
        Type(Form.ARRAY, np.dtype(bool), shapes.dims_of_shape(shape)), shapes.index_parts(index)
    ),
    support.zeros_like_items: type_of,
    support.add_items: lambda a, b: _list_holding(type_of(a).item, type_of(b).item),
    p.set_item: _updated,
    p.add_item: _updated,
    p.make_list: lambda items: _list_holding(*map(type_of, items)),
    p.append_item: lambda items, value: _list_holding(items.type.item, type_of(value)),
    p.drop_last: type_of,
    p.cast: _cast,
    to_device: _uploaded,
    each_to_device: lambda items: list_of(replace(items.type.item, form=Form.ARRAY, device=True)),
    to_host: lambda x: Type(Form.ARRAY, type_of(x).dtype, type_of(x).dims),
    support.copied: type_of,
    p.renew: type_of,
    **dict.fromkeys(p.EXTREMES, _either),
    **dict.fromkeys((p.same, p.detached), lambda x: Inferred([type_of(x)], _shared(x))),
    **dict.fromkeys(p.AUGMENTED, lambda a, b: a.type),
}
