"""Calls made by twins that involve the device. Nothing here runs unless CuPy is imported."""

import functools
import inspect
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from adcompiler import devices, origins, table
from adcompiler.devices import buffers, device_support
from adcompiler.devices.transfers import in_device_call, to_device, to_host
from adcompiler.runtime.reach import reaches_active
from adcompiler.runtime.reports import current_location, refusal
from adcompiler.runtime.sites import MISS
from adcompiler.table import Kind, Rule
from adcompiler.twin import device_mixing

_LOOKING = (devices.is_device, devices.is_array, devices.namespace, devices.any_device)


@dataclass
class Router:
    """Holds the functions of `dispatch`, which imports this module."""

    call: Callable[..., Any]
    call_rule: Callable[[Rule, Any, Any], Any]
    run_twin: Callable[[Any, Any, Any], Any]

    def route(self, f: Any, args: Any, kwargs: Any) -> Any:
        """The result of the call, or MISS if the device makes no difference to it."""
        if devices.hashes_in_python(f) or table.user_rule(f):
            return MISS
        if original := devices.original(f):
            return self._cupys(f, original, args, kwargs)
        in_rule, on_device = devices.mode.in_rule, devices.any_device((*args, *kwargs.values()))
        if (
            f is Router.method
            or f is devices.cupy().get_array_module
            or any(f is g for g in _LOOKING)
        ):
            return f(*args, **kwargs)
        if getattr(f, "__objclass__", None) is devices.cupy().ndarray and on_device:
            return self.method(args[0], f.__name__, *args[1:], **kwargs)
        if in_device_call() and not in_rule:
            if not on_device and _makes_a_buffer(f):
                return self._buffer(f, args, kwargs)
            if device_mixing.is_out_of_sight(f, args, kwargs):
                if type(f) is types.MethodType:
                    f, args = f.__func__, (f.__self__, *args)
                return self.run_twin(f, args, kwargs)
        if (rule := table.lookup(f)) and (on_device or (in_rule and f in devices.MAKERS)):
            if rule.kind not in (Kind.TYPE_QUERY, Kind.EFFECT) and not rule.portable:
                if devices.is_from_library(f) or f in devices.HELPERS:
                    return self._hosts(rule, args, kwargs)
                if table.name_of(f).startswith("adcompiler.rules.") and rule.pure:
                    raise refusal(f"{f.__name__} has no form for CuPy")
        asks_type = f is isinstance or f is type or (rule and rule.kind is Kind.TYPE_QUERY)
        if in_rule and on_device and asks_type:
            return f(*map(_look_alike, args), **kwargs)
        if in_rule and not rule and type(f) is types.FunctionType and not table.stand_in_for(f):
            if not origins.is_own(f.__code__.co_filename):
                with devices.in_rule(False):
                    return self.call(f, *args, **kwargs)
            if not reaches_active(f, args, kwargs):  # natively, it would allocate on the host
                return self.run_twin(f, args, kwargs)
        return MISS

    def _cupys(self, f: Any, original: Any, args: Any, kwargs: Any) -> Any:
        if _is_constant(table.lookup(original), args, kwargs):
            return self._constant(original, f, args, kwargs)
        if original is np.lib.stride_tricks.as_strided:
            raise refusal(str(devices.lack(original)))
        form, name = devices.compiled_as(original), f"CuPy's form of {table.name_of(original)}"
        if not form:
            raise refusal(f"no derivative is known for {name}")
        try:
            if form is not original:
                inspect.signature(form).bind(*args, **kwargs)
        except TypeError as error:
            raise refusal(f"the rule for {name} does not handle this call: {error}") from None
        with devices.in_rule(True):
            result = self.call(form, *args, **kwargs)
        if result is NotImplemented:
            raise refusal(f"the rule for {name} does not handle these arguments")
        return result if original in devices.ANSWERED_ON_HOST else self._uploaded(result)

    def _constant(self, original: Any, ours: Any, args: Any, kwargs: Any) -> Any:
        """A call that needs no derivative, with NumPy's meaning and on the device."""
        if original is np.lib.stride_tricks.as_strided:  # its array may become active later
            return device_support.device_owned(ours(*args, **kwargs), (*args, *kwargs.values())[0])
        if original in (np.maximum.at, np.minimum.at) and (rule := table.lookup(original)):
            with devices.in_rule(True):
                if self.run_twin(rule.restatement, args, kwargs) is not NotImplemented:
                    return None
        return device_mixing.natively(devices.MENDED.get(original, ours), *args, **kwargs)

    def _buffer(self, maker: Any, args: Any, kwargs: Any) -> Any:
        if rule := table.lookup(maker):
            array = self.call_rule(rule, args, kwargs)
        else:
            array = self.call_rule(table.RULES[np.ndarray.copy], (maker.__self__, *args), kwargs)
        return device_mixing.on_the_device(array, maker.__name__.startswith(("zeros", "empty")))

    def _uploaded(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple.__new__(type(value), map(self._uploaded, value))
        on_host = isinstance(value, np.ndarray | np.generic | float | complex)
        return self.call(to_device, value) if on_host else value

    def _hosts(self, rule: Rule, args: Any, kwargs: Any) -> Any:
        f, in_rule = rule.target, devices.mode.in_rule
        if _is_constant(rule, args, kwargs):
            reason = None if f in devices.HELPERS else devices.lack(f, kwargs)
            if not in_rule and (reason or not devices.is_from_library(f)):
                return MISS
            if not reason:
                ours = devices.HELPERS.get(f) or devices.counterpart(f)
                if not in_rule:
                    return self._constant(f, ours, args, kwargs)
                upload = devices.cupy().asarray
                return ours(*(upload(x) if type(x) is np.ndarray else x for x in args), **kwargs)
            if (
                rule.restatement
                and (result := self.run_twin(rule.restatement, args, kwargs)) is not NotImplemented
            ):
                return result
            raise refusal(reason)
        if not in_rule and devices.is_from_library(f) and (reason := devices.lack(f, kwargs)):
            raise refusal(reason, "Write it with functions that CuPy has.")
        with devices.in_rule(in_rule or bool(rule.restatement)):
            return self.call_rule(rule, args, kwargs)

    def bound(self, array: Any, name: str) -> Any:
        """A method of a device array, which CuPy wrote in compiled code."""
        return functools.partial(Router.method, self, array, name)

    def method(self, array: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
        if not reaches_active(array, args, kwargs):
            return device_mixing.natively(getattr(type(array), name), array, *args, **kwargs)
        function = to_host if name == "get" else table.METHODS.get(name)
        if function is None:
            raise refusal(f"no derivative is known for cupy.ndarray.{name}")
        with devices.in_rule(True):
            return self.call(function, array, *args, **kwargs)


def _makes_a_buffer(f: Any) -> bool:
    is_numpys = type(getattr(f, "__self__", None)) is np.ndarray or table.lookup(f)
    if not is_numpys or f.__name__ not in buffers.MAKERS:
        return False
    return buffers.is_filled_in(f, current_location())


def _is_constant(rule: Rule | None, args: Any, kwargs: Any) -> bool:
    """Whether the call can neither make an active value nor overwrite one."""
    if rule and rule.kind in (Kind.CONSTANT, Kind.TYPE_QUERY) and not rule.restatement:
        if "out" not in kwargs and len(args) <= getattr(rule.target, "nin", len(args)):
            return True
    return not reaches_active(*args, *kwargs.values())


def _look_alike(value: Any) -> Any:
    """Rules are written for NumPy, so their tests of type are answered for one of its arrays."""
    if not devices.is_device(value):
        return value
    return np.broadcast_to(np.zeros((), value.dtype), value.shape)
