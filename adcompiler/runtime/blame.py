"""The user's line for one operation, whose generated code serves many lines and quotes none."""

import functools
import sys

from adcompiler import origins, support
from adcompiler.errors import Location
from adcompiler.origins import is_twin

Place = tuple[str, int, str]  # the start of a Location, which is slower to make


def running_place() -> Place | None:
    frame = sys._getframe().f_back
    while frame:
        code = frame.f_code
        if is_twin(code) and not code.co_filename.startswith(origins.GENERATED):
            if not origins.is_own(code.co_filename):
                return code.co_filename, frame.f_lineno, code.co_name
        frame = frame.f_back
    return None


def claim_origin(place: Place | None, before: object) -> None:
    """If a derivative has only now stopped being finite, have the warning name this place."""
    if place and before is None and support.ORIGIN.get():
        location = Location(*place)
        comment = f"# {location.label}: {location.text}".replace("\n", " ")
        support.ORIGIN.set((_registered(comment), 1))


@functools.cache
def _registered(comment: str) -> str:
    return origins.register("one operation", comment)
