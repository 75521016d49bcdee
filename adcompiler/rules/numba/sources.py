"""The source of a compiled function, and whether that still says what the machine code does.

Numba freezes globals and captured variables as it compiles. It keeps a record of some of them. For
the others, all that can be done is to compare results.
"""

from __future__ import annotations

import types
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba.core import ir
from numba.core.dispatcher import Dispatcher

from adcompiler.caches import Recent
from adcompiler.errors import Unsupported
from adcompiler.frontend.inputs import Inputs
from adcompiler.python.protocols import MISSING
from adcompiler.rules.numba.translation import Translator, arrays_in
from adcompiler.runtime.reach import reaches_active

LARGEST_FROZEN = 10**6  # bytes; Numba reads a larger array, or one with gaps, where it lies
_sources: Recent[int, Source] = Recent()


def source_of(compiled: Any) -> Source:
    """For anything that keeps its function as `py_func`, and its machine code in `overloads`."""
    found = _sources.get(id(compiled))
    if not (found and found.is_current()):
        found = _sources[id(compiled)] = Source(compiled, found)
    return found


def compiled_part(value: Any) -> Any:
    """The dispatcher behind a function of Numba's, or None."""
    if type(value).__module__.startswith("numba.np.ufunc."):
        value = getattr(value, "_dispatcher", None)
    return value if isinstance(value, Dispatcher) or hasattr(value, "overloads") else None


class Source:
    def __init__(self, compiled: Any, earlier: Source | None) -> None:
        self.compiled, self.name = compiled, compiled.py_func.__name__
        self.results = list(compiled.overloads.values())
        self.helpers: dict[types.FunctionType, Any] = {}
        self.parts: list[Translator] = []
        self.function = self._translate(compiled.py_func, compiled.locals)
        self.readings = [reading for part in self.parts for reading in part.readings.values()]
        values = [value for _, _, value in self.readings]
        self.callees = [callee for callee in map(compiled_part, values) if callee is not None]
        arrays = arrays_in(tuple(values)) if self.results else []
        self.frozen = [(array, array.tobytes()) for array in arrays if _is_frozen(array)]
        if earlier and any(old is new for old in earlier.results for new in self.results):
            self._require_unchanged(earlier)
        is_in_doubt = bool(self.helpers) or any(part.may_overlap for part in self.parts)
        # Whether the machine code has to be seen to give the same results.
        self.needs_check = self._lacks_a_record() or is_in_doubt

    def _translate(self, f: types.FunctionType, declared: dict[str, Any]) -> types.FunctionType:
        if (f.__module__ or "numba.").startswith("numba."):
            raise Unsupported(
                "a jitclass or a typed container of Numba's cannot hold a derivative; "
                "use a plain class, an array or a tuple"
            )
        self.parts.append(translator := Translator(f, declared, self._helper))
        return translator.translated()

    def _helper(self, f: types.FunctionType) -> Any:
        if f not in self.helpers:
            self.helpers[f] = MISSING  # if it calls itself, it does so as it was written
            self.helpers[f] = self._translate(f, {})
        return self.helpers[f]

    def _require_unchanged(self, earlier: Source) -> None:
        before = {(id(home), name): value for home, name, value in earlier.readings}
        contents = {id(array): content for array, content in earlier.frozen}
        for home, name, value in self.readings:
            is_written = any(
                contents.get(id(a)) not in (None, a.tobytes()) for a in arrays_in(value)
            )
            if is_written or not _alike(before.get((id(home), name), value), value):
                raise self._changed(name)

    def _lacks_a_record(self) -> bool:
        """Whether it may have frozen something else. If it certainly has, that is refused."""
        lacks = bool(self.frozen)
        for result in self.results:
            record = dict(_record(result))
            for name, (_, _, value) in self.parts[0].readings.items():
                if not _alike(record.get(name, value), value):
                    raise self._changed(name)
                lacks |= name not in record and isinstance(value, int | float | complex | tuple)
                lacks |= name not in record and isinstance(value, np.generic | np.ndarray | str)
        return lacks

    def _changed(self, name: str) -> Unsupported:
        return Unsupported(
            f"{name} has changed since Numba compiled {self.name}, which still uses the old value; "
            f"pass it as an argument, or define {self.name} again"
        )

    def is_current(self) -> bool:
        return (
            list(map(id, self.compiled.overloads.values())) == list(map(id, self.results))
            and all(_holds(*reading) for reading in self.readings)
            and all(array.tobytes() == content for array, content in self.frozen)
        )

    def guard(self, inputs: Inputs) -> None:
        """`is_current`, spelt out for speed."""
        name = inputs.constant
        inputs.require(f"len({name(self.compiled.overloads)}) == {len(self.results)}")
        inputs.require(f"{name(self)}.needs_check is {self.needs_check}")
        for home, key, value in self.readings:
            access = f"[{key!r}]" if isinstance(home, dict) else ".cell_contents"
            inputs.require(f"{name(home)}{access} is {name(value)}")
        for array, content in self.frozen:
            inputs.require(f"{name(array)}.tobytes() == {name(content)}")

    def require_constant_globals(self) -> None:
        """A captured variable may be active until Numba freezes it, as in a function made anew."""
        for home, name, value in self.readings:
            is_data = not callable(value) and not isinstance(value, types.ModuleType)
            if is_data and (self.results or isinstance(home, dict)) and reaches_active(value):
                raise Unsupported(
                    f"{name} is active, but Numba freezes it in {self.name}; pass it as an argument"
                )

    def family(self) -> list[Source]:
        """Itself, and all the compiled functions that it calls."""
        found = [self]
        for source in found:
            found += [s for s in dict.fromkeys(map(source_of, source.callees)) if s not in found]
        return found


def _record(result: Any) -> Iterator[tuple[str, Any]]:
    """What was frozen, by name. Code from Numba's cache has no record."""
    for block in getattr(getattr(result, "type_annotation", None), "blocks", {}).values():
        for statement in block.body:
            value = statement.value if isinstance(statement, ir.Assign) else None
            if isinstance(value, ir.Global | ir.FreeVar):
                # Numba's passes add globals of their own, and those of the functions they inline.
                if statement.target.name.lstrip("$").lstrip("0123456789").startswith("load_"):
                    yield value.name, value.value


def _holds(home: Any, name: str, value: Any) -> bool:
    return (home.get(name, MISSING) if isinstance(home, dict) else home.cell_contents) is value


def _is_frozen(array: np.ndarray) -> bool:
    return bool(array.flags.forc) and array.nbytes <= LARGEST_FROZEN


def _alike(old: Any, new: Any) -> bool:
    if isinstance(old, tuple) and isinstance(new, tuple):
        return len(old) == len(new) and all(map(_alike, old, new))
    if old is new or type(old) is not type(new):
        return old is new
    return bool(np.array_equal(old, new)) if isinstance(old, np.ndarray) else bool(old == new)
