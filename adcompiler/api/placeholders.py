"""Stand-ins for a function's arguments, from its annotations and defaults."""

import dataclasses
import inspect
import typing
from typing import Any

import numpy as np

from adcompiler.frontend.inputs import Symbolic
from adcompiler.ir.types import FLOAT_ARRAY, INT, Type
from adcompiler.trees import structure

FLOAT_VECTOR = dataclasses.replace(FLOAT_ARRAY, dims=(None,))


def stand_ins(
    f: Any, argnums: tuple[int, ...], array: Type = FLOAT_ARRAY
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Arguments for all that has no default or is differentiated. `array` is the type of arrays."""
    hints = _hints(inspect.unwrap(getattr(f, "__func__", f)))
    args, kwargs = [], {}
    for at, (name, parameter) in enumerate(inspect.signature(f).parameters.items()):
        has_default = parameter.default is not parameter.empty
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if parameter.kind is parameter.KEYWORD_ONLY:
            if not has_default:
                kwargs[name] = _stand_in(name, hints.get(name), array)
        elif not has_default:
            wanted = hints.get(name)
            args.append(
                _stand_in(name, float if wanted is int and at in argnums else wanted, array)
            )
        elif at <= max(argnums):
            args.append(parameter.default)
    return tuple(args), kwargs


def _hints(owner: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(owner)
    except (NameError, TypeError):  # annotations that only a type checker can resolve
        simple = {"float": float, "int": int, "complex": complex}
        return {k: simple.get(v, v) for k, v in getattr(owner, "__annotations__", {}).items()}


def _stand_in(name: str, wanted: Any, array: Type) -> Any:
    origin, parts = typing.get_origin(wanted) or wanted, typing.get_args(wanted)
    if wanted is int:
        return Symbolic(INT)
    if wanted in (float, complex, np.float32, np.float64):
        return wanted(1)
    if origin is np.ndarray and parts and (inner := typing.get_args(parts[-1])):
        concrete = inner[0] in np.sctypeDict.values()
        return Symbolic(dataclasses.replace(array, dtype=np.dtype(inner[0] if concrete else float)))
    if origin is tuple and parts and ... not in parts:
        return tuple(_stand_in(name, part, array) for part in parts)
    if isinstance(wanted, type) and hasattr(wanted, "_fields"):
        return wanted(
            *(_stand_in(field, _hints(wanted).get(field), array) for field in wanted._fields)
        )
    if isinstance(wanted, type) and dataclasses.is_dataclass(wanted):
        instance, hints = object.__new__(wanted), _hints(wanted)
        fields = {
            field.name: field.default
            if isinstance(field.default, str | bool)
            else _stand_in(field.name, hints.get(field.name), array)
            for field in dataclasses.fields(wanted)
        }
        structure.refill(instance, fields)
        return instance
    if origin in (list, tuple, dict, str, bool) or name == "self":
        raise TypeError(f"the annotation of {name} does not say enough; give example arguments")
    return Symbolic(array)
