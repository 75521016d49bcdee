"""The user's line for one operation, whose generated code serves many lines and quotes none."""

import functools

from adcompiler import origins, support
from adcompiler.errors import Location

Place = tuple[str, int, str]  # the start of a Location, which is slower to make


def claim_origin(place: Place | None, before: object) -> None:
    """If a derivative has only now stopped being finite, have the warning name this place."""
    if place and before is None and support.ORIGIN.get():
        location = Location(*place)
        comment = f"# {location.label}: {location.text}".replace("\n", " ")
        support.ORIGIN.set((_registered(comment), 1))


@functools.cache
def _registered(comment: str) -> str:
    return origins.register("one operation", comment)
