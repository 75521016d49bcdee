"""Names for the values that the author did not name, after what they are: `sin_x`, `k_u`."""

import operator
from collections.abc import Callable

import numpy as np

from adcompiler import support
from adcompiler.devices.transfers import to_device
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import (
    Op,
    Operand,
    Statement,
    Var,
    definition,
    definitions,
    operations,
    variables,
)
from adcompiler.ir.shapes import index_parts
from adcompiler.ir.simplify import made_by

LONGEST = 16  # characters
# A phrase made of the operands' names, and a noun for when that is too long.
_WORDS: dict[Callable[..., object], tuple[str, str]] = {
    operator.add: ("{}_plus_{}", "total"),
    operator.sub: ("{}_minus_{}", "difference"),
    operator.pow: ("{}_to_{}", "raised"),
    operator.mod: ("{}_mod_{}", "remainder"),
    operator.neg: ("minus_{}", "negated"),
    operator.not_: ("not_{}", "otherwise"),
    operator.eq: ("{}_is_{}", "is_equal"),
    operator.ne: ("{}_is_not_{}", "differs"),
    operator.and_: ("{}_and_{}", "both"),
    operator.or_: ("{}_or_{}", "either"),
    operator.invert: ("not_{}", "inverted"),
    operator.getitem: ("{}_{}", "part"),
    np.shape: ("{}_shape", "shape"),
    np.size: ("{}_size", "size"),
    np.transpose: ("{}_T", "transposed"),
    np.square: ("{}_squared", "square"),
    np.absolute: ("abs_{}", "magnitude"),
    np.where: ("", "chosen"),
    np.zeros: ("", "zeros"),
    np.array: ("{}_array", "array"),
    bool: ("has_{}", "holds"),
    to_device: ("device_{}", "sent"),
    p.choice: ("", "chosen"),
    p.make_list: ("", "items"),
    **dict.fromkeys((operator.mul, operator.matmul, np.dot, np.vdot), ("{}_{}", "product")),
    **dict.fromkeys((operator.truediv, operator.floordiv, p.quotient), ("{}_over_{}", "ratio")),
    **dict.fromkeys((operator.gt, operator.ge), ("{}_above_{}", "is_above")),
    **dict.fromkeys((operator.lt, operator.le), ("{}_below_{}", "is_below")),
    **dict.fromkeys((p.set_item, p.add_item, p.add_shifted), ("{}", "updated")),
    **dict.fromkeys((p.append_item, p.drop_last), ("{}", "items")),
    **dict.fromkeys((p.same, p.renew, p.cast, support.copied), ("{}", "updated")),
}
_FACTORS = {2: "twice", 0.5: "half"}
_SPANS = {(None, -1): "head", (1, None): "tail", (1, -1): "inner"}


def label(statements: list[Statement]) -> None:
    """Give a hint to each result that has neither that nor a name."""
    taken = {var.name for var in definitions(statements)}
    taken |= {var.name for op in operations(statements) for var in variables(op.args)}
    for op in operations(statements):
        for result in op.results:
            if not result.name and not result.hint:
                hint = _description(op)
                is_new = op.fn not in p.UPDATES
                result.hint = f"{hint}_value" if is_new and hint in taken else hint


def title(x: Operand) -> str:
    """What an operand is called in another's name; empty if there is nothing to say."""
    if isinstance(x, Var):
        return x.name or x.hint or ""
    return str(int(x)) if isinstance(x, int | float) and x in range(1000) else ""


def _description(op: Op) -> str:
    fn, args = p.AUGMENTED.get(op.fn, op.fn), op.args
    inner = definition(args[0]) if args else None
    call = f"{_noun(fn)}_{{}}", f"{_noun(fn)}_{_noun(inner.fn) if inner else 'value'}"
    phrase, noun = _WORDS.get(fn, call)
    words = [title(x) for x in args]
    if fn is operator.getitem:
        words[1] = _place(args[1])
        phrase = "{}{}" if words[1].isdigit() and words[0][-1:].isalpha() else phrase
    elif words[1:] == ["2"] and fn is operator.pow or fn is operator.mul and args[0] is args[1]:
        phrase, noun = _WORDS[np.square]
    elif fn is operator.mul and len(factors := list(variables(args))) == 1:
        scale = next((_FACTORS.get(x) for x in args if isinstance(x, int | float)), None)
        words = [scale or "scaled", title(factors[0])]
    elif words[:1] == ["1"]:
        words[0] = "one"
    used = words[: phrase.count("{}")]
    # Without parentheses, it would be unclear what a phrase of phrases means.
    if len(used) < phrase.count("{}") or (used[1:] and any(word.count("_") > 1 for word in used)):
        return noun
    text = phrase.format(*used)
    return text if all(used) and text.isidentifier() and len(text) <= LONGEST else noun


def _noun(fn: Callable[..., object]) -> str:
    stem = getattr(fn, "__name__", "").strip("_<>")
    return _WORDS[fn][1] if fn in _WORDS else stem if stem.isidentifier() else "call"


def _place(index: Operand) -> str:
    words = [_part(part) for part in index_parts(index) if part != slice(None)]
    return ("" if all(len(word) == 1 for word in words) else "_").join(words) or "part"


def _part(part: Operand) -> str:
    if isinstance(part, slice):
        return _SPANS.get((part.start, part.stop), "part")
    for step, word in ((operator.add, "next"), (operator.sub, "prev")):
        if made_by(part, step)[1:] == (1,):
            return word
    if isinstance(part, Var):
        return title(part) or "item"
    return "last" if part == -1 else title(part) or "part"
