"""Room on the stack: a call from a twin takes several frames where the plain call takes one."""

import contextlib
import sys
import threading
from collections.abc import Iterator

FRAMES_PER_CALL = 8
_lock = threading.Lock()
_limits: list[int] = []  # what each open block found; the first is the user's own


@contextlib.contextmanager
def room_to_recurse() -> Iterator[None]:
    """Raise the recursion limit, which all threads share, until the last such block ends."""
    with _lock:
        _limits.append(sys.getrecursionlimit())
        raised = min(_limits[0] * FRAMES_PER_CALL, 2**31 - 1)
        sys.setrecursionlimit(max(raised, _limits[-1]))
    try:
        yield
    finally:
        with _lock:
            found = _limits.pop()
            if not _limits and sys.getrecursionlimit() == raised:
                sys.setrecursionlimit(found)
