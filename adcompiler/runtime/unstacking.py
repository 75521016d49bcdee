"""The items of a vector as separate active numbers, for one entry on the tape."""

import itertools
import operator
from typing import Any

import numpy as np

from adcompiler import devices
from adcompiler.runtime.levels import ReverseLevel, state
from adcompiler.runtime.reach import is_active
from adcompiler.runtime.shadows import Shadows


def unstacked(vector: Any, as_python: bool) -> list[Any]:
    items: list[Any] = vector.tolist() if as_python else list(vector)
    if not (level := state.level) or not items or not is_active(vector):
        return items
    if level.outer or not isinstance(level, ReverseLevel):
        taken = [level.call(operator.getitem, vector, at) for at in range(len(items))]
        return [level.call(type(items[0]), item) for item in taken] if as_python else taken
    ref, slots = level.find(vector), level.activate_numbers(items)

    def pull(shadows: Shadows, careful: bool) -> None:
        if type(shadows) is Shadows and not devices.cupy():
            parts = list(map(shadows.values.get, slots, itertools.repeat(0.0)))
        else:
            parts = list(map(shadows.get, slots))
        shadows.add(ref, shadows.perform(np.array, parts), mine=True)

    level.tape.append(pull)
    return items
