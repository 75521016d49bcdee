"""Lines of generated source, and the comments that say which of the author's they come from."""

from collections.abc import Iterator
from typing import NamedTuple

from adcompiler.backend.module import Module
from adcompiler.errors import Location


class Line(NamedTuple):
    depth: int
    text: str
    location: Location | None = None


def as_else(lines: list[Line]) -> list[Line]:
    """The lines of an arm under `else:`, or as an `elif` if they are one branch."""
    first, *rest = lines
    heads = (line.text for line in rest if line.depth == first.depth)
    if first.text.startswith("if ") and all(text.startswith(("elif ", "else:")) for text in heads):
        lines = [first._replace(text=f"el{first.text}"), *rest]
        return [line._replace(depth=line.depth - 1) for line in lines]
    return [Line(first.depth - 1, "else:"), *lines]


def commented(lines: list[Line], module: Module, with_places: bool) -> Iterator[str]:
    """The text. An error is blamed on the nearest comment above it, so that must be its own."""
    quoted: Location | None = None
    loose: list[Line] = []  # from no line of the author's
    for line in lines:
        location = line.location
        if not location or not location.text:
            loose.append(line)
            continue
        is_new = not quoted or _statement(quoted) != _statement(location)
        yield from _indented(
            loose,
            set_apart=bool(quoted) and (len(loose) > 1 or line.text.startswith(("for ", "while "))),
        )
        if is_new:
            quoted, comment = location, f"{location.label}: " * with_places + location.quotation
            comment = "# " + "".join(c if c.isprintable() else " " for c in comment)
            module.locations.setdefault(comment, location)
            yield "    " * line.depth + comment
        yield from _indented([line])
        loose = []
    yield from _indented(loose)


def _statement(location: Location) -> tuple[str, range]:
    return location.filename, location.statement


def _indented(lines: list[Line], set_apart: bool = False) -> Iterator[str]:
    """What only prepares a loop is set apart from the comment before it."""
    for line in lines:
        if set_apart and line.depth == 1 and line.text[-1] != ":":
            yield ""
            set_apart = False
        yield "    " * line.depth + line.text
