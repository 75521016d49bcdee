"""A bound on the compiled code that is kept, for programs that keep making functions."""

from collections import OrderedDict
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")
MOST_ENTRIES = 4096


class Recent(OrderedDict[K, V]):
    """A dict that forgets its oldest entries. What is still needed is simply made again."""

    def __setitem__(self, key: K, value: V) -> None:
        super().__setitem__(key, value)
        if len(self) > MOST_ENTRIES:
            self.popitem(last=False)
