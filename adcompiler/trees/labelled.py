"""Objects that put labels on arrays, such as a Series. Rules say how to open one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Protocol

from adcompiler import table


class Labels(Protocol):
    """Those of one object. Its methods give views, so that active memory stays active."""

    def take_off(self, given: Any, promote: bool = False) -> Any:
        """The floats of an object with these labels, as a tree of arrays. Bare numbers pass."""

    def put_on(self, values: Any, is_derivative: bool = False) -> Any:
        """The reverse. What holds no floats is as in the original, or None in a derivative."""


def labels_of(value: Any) -> Labels | None:
    if type(value).__module__ in ("builtins", "numpy"):
        return None
    table.load()
    opener = next((table.LABELLED[c] for c in type(value).__mro__ if c in table.LABELLED), None)
    return opener(value) if opener else None


class _Relabelling:
    """A function, taking arrays in place of the labelled arguments at these positions."""

    def __init__(self, f: Any, labels: dict[int, Labels]) -> None:
        self.f, self.labels = f, labels

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        labels = self.labels
        given = [_put_on(labels[at], x) if at in labels else x for at, x in enumerate(args)]
        return self.f(*given, **kwargs)


def without_labels(f: Any, args: Iterable[Any], chosen: Iterable[int]) -> tuple[Any, list[Any]]:
    """The same call, with arrays for those of the chosen arguments that have labels."""
    args = list(args)
    # The labels are a copy's, so that the function has no second path to the numbers.
    labels = {
        at: found for at in chosen if labels_of(args[at]) and (found := labels_of(args[at].copy()))
    }
    for at, found in labels.items():
        args[at] = found.take_off(args[at], promote=True)
    return _Relabelling(f, labels) if labels else f, args


def bare(value: Any) -> Any:
    labels = labels_of(value)
    return labels.take_off(value) if labels else value


def labels_at(f: Any) -> dict[int, Labels]:
    """What `without_labels` took off, to make this function."""
    return f.labels if isinstance(f, _Relabelling) else {}


def _put_on(labels: Labels, values: Any) -> Any:
    return labels.put_on(values)


table.native(_put_on)
