"""A write to a slice as an operation on every element, so that a run of them is one kernel."""

import numpy as np

from adcompiler.backend.cuda import elements
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Op, Operand, Var, definition, type_of
from adcompiler.ir.shapes import index_parts, indexed_dims

WRITES = (p.set_item, p.add_item)
WIDEST_MARGIN = 8  # elements
_INT = np.dtype(np.int64)
# Where Python's slices begin and end, on an axis of `n` elements.
PREAMBLE = """__device__ long long edge(long long at, long long n) {
    return at < -n ? 0 : at < 0 ? at + n : at > n ? n : at;
}"""


def is_window(op: Op) -> bool:
    """Whether it writes to slices, where going over the whole array costs little more."""
    if op.fn not in WRITES or op.results[0].type.dtype.kind != "f":
        return False
    (array, index, value), dims = op.args, op.results[0].type.dims
    parts = _slices(index)
    if not parts or len(parts) < len(index_parts(index)) or not isinstance(dims, tuple):
        return False
    if not elements.is_operand(value) or type_of(value).rank not in range(len(dims) + 1):
        return False
    # A kernel could not raise if the author's value did not fit.
    if type_of(value).rank and not op.derived and type_of(value).dims != indexed_dims(dims, index):
        return False
    return _starts_blank(array, op.results[0]) or all(map(_leaves_a_margin, parts))


def _slices(index: Operand) -> list[slice]:
    return [
        part
        for part in index_parts(index)
        if isinstance(part, slice) and part.step is None
        if all(x is None or type_of(x).is_int and elements.is_operand(x) for x in _bounds(part))
    ]


def _bounds(part: slice) -> tuple[Operand, Operand]:
    return part.start, part.stop


def _starts_blank(array: Operand, result: Var) -> bool:
    while (op := definition(array)) and op.fn in WRITES and _slices(op.args[1]):
        array = op.args[0]
    return bool(op and op.fn is np.zeros and op.results[0].block is result.block)


def _leaves_a_margin(part: slice) -> bool:
    start, stop = part.start or 0, -1 if part.stop is None else part.stop
    is_fixed = type(start) is int and type(stop) is int
    return is_fixed and 0 <= start <= WIDEST_MARGIN and -WIDEST_MARGIN <= stop < 0


def coordinates(rank: int) -> list[str]:
    """Lines that find the position `i0, i1...` of element `i`, given the lengths `n0, n1...`."""
    lines = []
    for axis in range(rank):
        inner = "".join(f" / n{later}" for later in range(axis + 1, rank))
        lines.append(f"const long long i{axis} = i{inner}{f' % n{axis}' * bool(axis)};")
    return lines


def element(op: Op, spell: elements.Spell, raw: str | None) -> str:
    """`raw` names the whole of the value, unless that has no axes."""
    (array, index, value), kind = op.args, op.results[0].type
    rank, tests, offsets = kind.rank or 0, [], {}
    for axis, part in enumerate(_slices(index)):
        if part.start is not None:
            tests.append(f"i{axis} >= {(start := _edge(part.start, axis, spell))}")
            offsets[axis] = f"i{axis} - {start}"
        if part.stop is not None:
            tests.append(f"i{axis} < {_edge(part.stop, axis, spell)}")
    place = ""
    for own, axis in enumerate(range(rank - (type_of(value).rank or 0), rank)):
        length = f"{raw}.shape()[{own}]"
        step = f"({length} == 1 ? 0 : {offsets.get(axis, f'i{axis}')})"
        place = f"({place}) * {length} + {step}" if place else step
    old = spell(array, kind.dtype)
    new = f"{raw}[{place}]" if raw else spell(value, kind.dtype)
    written = f"{old} + {new}" if op.fn is p.add_item else new
    return f"{' && '.join(tests)}\n    ? {written}\n    : {old}" if tests else written


def _edge(bound: Operand, axis: int, spell: elements.Spell) -> str:
    if type(bound) is int and bound >= 0:
        return str(bound)
    return f"edge({spell(bound, _INT)}, n{axis})"
