"""The lock that is held while anything is compiled."""

import gc
import threading


class _Compiling:
    """It also holds up the garbage collector, which would take a fifth of the time."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._was_collecting: list[bool] = []

    def acquire(self) -> None:
        self._lock.acquire()
        self._was_collecting.append(gc.isenabled())
        gc.disable()

    def release(self, *exception: object) -> None:
        if self._was_collecting.pop():
            gc.enable()
            gc.collect(0)  # a lowering's cycles would keep the user's objects, and their finalisers
        self._lock.release()

    __enter__, __exit__ = acquire, release


COMPILING = _Compiling()
