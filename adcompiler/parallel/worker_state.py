"""What a job borrows from the process that it runs in."""

from __future__ import annotations

import collections
import contextlib
import functools
import os
import threading
import uuid
from collections.abc import Iterator
from typing import Any

from adcompiler import table
from adcompiler.modes.user_rules import UserRule


class _Visit(threading.local):
    cleanup: contextlib.ExitStack[Any] | None = None


_visit = _Visit()
_lock = threading.Lock()
_visitors: set[object] = set()
_ruled_copies: set[Any] = set()
_free_namespaces: dict[Any, list[dict[str, Any]]] = collections.defaultdict(list)


def this_process() -> str:
    """A name that no process on any other machine has."""
    return _name_for(os.getpid())


@functools.cache
def _name_for(pid: int) -> str:
    return uuid.uuid4().hex


@contextlib.contextmanager
def visit() -> Iterator[None]:
    """Around one job."""
    outer, visitor = _visit.cleanup, object()
    with _lock:
        _visitors.add(visitor)
    try:
        with contextlib.ExitStack() as _visit.cleanup:
            yield
    finally:
        _visit.cleanup = outer
        with _lock:
            _visitors.remove(visitor)
            # Jobs on other threads share classes, and so may call this job's copy of a method.
            while _ruled_copies and not _visitors:
                table.USER_RULES.pop(_ruled_copies.pop(), None)


def namespace(key: Any) -> dict[str, Any]:
    """Globals for functions that arrive by value.

    Compiled code is tied to its globals, so a new dict for each job would mean compiling for each.
    """
    if _visit.cleanup is None:
        return {}
    with _lock:
        free = _free_namespaces[key]
        borrowed = free.pop() if free else {}
    _visit.cleanup.callback(free.append, borrowed)
    return borrowed


def give_rule(copy: Any, rule: UserRule) -> None:
    """For a function that has just arrived by value, without making compiled code stale.

    That code checks each function that it calls for a rule, provided that there were any.
    """
    with _lock:
        if give_rule not in table.USER_RULES:
            table.set_user_rule(give_rule, UserRule(give_rule))
        table.USER_RULES[copy] = rule
        if _visit.cleanup:
            _ruled_copies.add(copy)


def is_copy(target: Any) -> bool:
    """Whether it came with a job, and goes with it."""
    return target in _ruled_copies


def replace_rule(target: Any, rule: UserRule) -> None:
    """Compiled code depends on which targets have a rule, but not on what the rule is."""
    if target in table.USER_RULES:
        table.USER_RULES[target] = rule
    else:
        table.set_user_rule(target, rule)
