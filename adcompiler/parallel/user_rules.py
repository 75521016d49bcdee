"""Sending the rules for targets that a worker imports, and so never gets in a parcel."""

from __future__ import annotations

import pickle
import pkgutil
import threading
from typing import Any

from adcompiler import table
from adcompiler.modes.user_rules import UserRule
from adcompiler.parallel import worker_state
from adcompiler.parallel.import_names import address_of
from adcompiler.parallel.pickling import Parcel, pack
from adcompiler.runtime.levels import entered
from adcompiler.runtime.reach import reaches_active
from adcompiler.runtime.reports import refusal

# The sender, and for each address the vjp and the jvp, or else why they cannot be sent.
Rules = tuple[str, dict[str, Parcel | str]]
_displaced: dict[Any, UserRule | None] = {}  # this process's own rules, where a sender's now stand
_installing = threading.Lock()


def by_address() -> Rules:
    rules = list(table.USER_RULES.items())
    found = {address: rule for target, rule in rules if (address := address_of(target))}
    return worker_state.this_process(), {address: _packed(rule) for address, rule in found.items()}


def _packed(rule: UserRule) -> Parcel | str:
    """A rule that cannot travel matters only to a task that calls its target."""
    if reaches_active(rule.vjp, rule.jvp):
        return "it can reach an active value"
    try:
        with entered(None):
            return pack((rule.vjp, rule.jvp))
    except pickle.PicklingError as error:
        return str(error)


def opened(parcel: Parcel, rules: Rules) -> Any:
    """The parcel's content, with the sender's rules in force in place of any earlier sender's."""
    content, (sender, sent) = parcel.open(), rules
    if sender == worker_state.this_process():
        return content
    arrived = {}
    for address, rule in sent.items():
        try:
            target = pkgutil.resolve_name(address)
        except (ImportError, AttributeError):
            continue  # no task here can call it
        arrived[target] = _unpacked(target, rule)
    with _installing:
        for target in _displaced.keys() - arrived.keys():
            table.set_user_rule(target, own := _displaced.pop(target))
            if own is None:
                del table.USER_RULES[target]
        for target, found in arrived.items():
            _displaced.setdefault(target, table.user_rule(target))
            worker_state.replace_rule(target, found)
    return content


def _unpacked(target: Any, rule: Parcel | str) -> UserRule:
    try:
        if isinstance(rule, Parcel):
            return UserRule(target, *rule.open())
    except (ImportError, AttributeError) as error:
        rule = str(error)

    def refuse(*args: Any, **kwargs: Any) -> Any:
        reason = f"the rule for {table.name_of(target)} did not reach the worker: {rule}"
        raise refusal(reason, "Register the rule in the module that defines its target.")

    return UserRule(target, refuse, refuse)
