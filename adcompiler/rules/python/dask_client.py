"""Dask's client, and the executor that it gives out."""

import importlib
from typing import Any

from distributed import Client, Future

from adcompiler.parallel.executors import leave_alone, mapping, refuse, replace, submitting


def resolved(argument: Any) -> Any:
    """Dask gives a task the value of a future, also of one inside a list, a tuple or a dict."""
    if isinstance(argument, Future):
        return argument.result()
    if type(argument) not in (list, tuple, dict):
        return argument
    old = list(argument.values() if type(argument) is dict else argument)
    new = [resolved(part) for part in old]
    if all(a is b for a, b in zip(old, new, strict=True)):
        return argument
    return type(argument)(zip(argument, new, strict=True) if type(argument) is dict else new)


leave_alone(Client, "__enter__", "__exit__", "close", "get_executor")
refuse(Client, "submit", "map", "scatter")
# Last, so that only the executor loses its rules if this class moves.
ClientExecutor = importlib.import_module("distributed.cfexecutor").ClientExecutor
leave_alone(ClientExecutor, "shutdown")
replace(ClientExecutor.submit, submitting(ClientExecutor.submit, resolved))
replace(ClientExecutor.map, mapping(ClientExecutor.map, resolved))
