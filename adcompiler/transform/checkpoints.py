"""The second run of a checkpointed loop, which must give the same values and show nothing."""

import warnings

from adcompiler import table
from adcompiler.ir import analysis
from adcompiler.ir import primitives as p
from adcompiler.ir.nodes import Loop, Op, definitions, operations


def make_repeatable(again: Loop) -> bool:
    """Take the side effects out of a copy of the loop. If its values need one, warn and give up."""
    own = set(definitions([again]))
    obstacles = [
        op for op in operations([again]) if op.fn in (p.push, p.pop) and op.subject not in own
    ]
    effects = [op for op in operations([again]) if op.effect and op.fn is not p.throw]
    if effects and not obstacles:
        for op in effects:
            op.effect = op.watched = False
        analysis.prune([again], again.results)
        obstacles = [op for op in operations([again]) if op in effects]
    if obstacles:
        _warn(again, obstacles[0])
    return not obstacles


def _warn(loop: Loop, obstacle: Op) -> None:
    reason = f"{table.name_of(obstacle.fn)} would give other values in a second run"
    if obstacle.fn in (p.push, p.pop):
        reason = "an inner derivative keeps its values"
    place = obstacle.location or loop.location
    message = f"a checkpoint saves no memory, since {reason}"
    if place:
        message += f", at {place.label}: {place.text}"
        warnings.warn_explicit(message, RuntimeWarning, place.filename, place.line)
    else:
        warnings.warn(message, RuntimeWarning, stacklevel=2)
