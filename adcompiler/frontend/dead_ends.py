"""Lines at which a long lowering has failed, so that the code around them is not tried at once.

A failure deep in a library would else be met again by each caller and each enclosing statement.
"""

from adcompiler.caches import Recent
from adcompiler.errors import Location

LONG = 400  # steps of a lowering
# By file: each line that led to a failure, and whether that lay in a function that it calls.
_lines: Recent[str, dict[int, bool]] = Recent()


def note(location: Location) -> None:
    for place in location.chain():
        lines = _lines.setdefault(place.filename, {})
        lines[place.line] = lines.get(place.line, False) or place is not location


def lie_in(filename: str, span: range, is_compound: bool = True) -> bool:
    """A simple statement is quickly tried, unless the trouble is in what it calls."""
    lines = _lines.get(filename, {})
    return any(line in span and (is_compound or is_call) for line, is_call in list(lines.items()))
