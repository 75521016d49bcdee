"""Print functions.md, a summary of the rule table. `make docs` saves it."""

import contextlib
import importlib
import inspect
import pkgutil
import sys
import textwrap
from collections import defaultdict

import numpy as np
import scipy

from adcompiler import rules, table

VERSIONS = (
    f"Python {sys.version_info.major}.{sys.version_info.minor}, "
    f"NumPy {np.__version__} and SciPy {scipy.__version__}"
)
INTRODUCTION = f"""# Functions

The public entries of the rule table, with {VERSIONS}.
`make docs` writes this page. `adcompiler rules TEXT` searches the table for your own versions, and
gives the reason for each refusal.

A function that is written in Python needs no entry, since it is compiled like your own. Much of
SciPy works in that way, so try `adcompiler.explain` on a function that is not here. An argument
that an entry does not handle is refused by name.

| Group | With an argument that carries a derivative |
|---|---|
| Differentiable | Both modes work, and nest. A few, such as `all`, merely accept one |
| Constant | The result carries none: it is a step, a test, an index or a shape |
| Effects | It runs once and in order. A draw is differentiable at most in its location and scale |
| Refused | It raises `DifferentiationError`. With other arguments it runs as usual |"""
GROUPS = {
    "constant": "Constant",
    "type query": "Constant",
    "effect": "Effects",
    "refused": "Refused",
}


def resolve(name):
    with contextlib.suppress(ImportError, AttributeError, ValueError):
        return pkgutil.resolve_name(name)


def public_name(name):
    """Without the private modules in it, or None if the function itself is private."""
    parts = name.split(".")
    private = [at for at, part in enumerate(parts) if part.startswith("_")]
    if " " in name or parts[0] == "builtins":  # compiled code that does not know its module
        return None
    if not private:
        return name
    if private[-1] == len(parts) - 1:
        return None
    is_method = not inspect.ismodule(resolve(".".join(parts[:-1])))
    short = ".".join(parts[: private[0]] + parts[-1 - is_method :])
    return short if "._" not in short and resolve(short) else None


def sections():
    """Names, by namespace and then by group."""
    for library in rules.TOPICS:
        with contextlib.suppress(ImportError):
            importlib.import_module(library)
    found = defaultdict(lambda: defaultdict(set))
    for name, kind in table.listing():
        if name := public_name(name):
            owner, _, last = name.rpartition(".")
            if isinstance(resolve(owner), np.ufunc):
                owner, _, last = name.partition(".")
            group = GROUPS.get(kind.partition(":")[0], "Differentiable")
            found[owner or "builtins"][group].add(last)
    return found


def main():
    print(INTRODUCTION)
    for owner, groups in sorted(sections().items()):
        print(f"\n## {owner}")
        for group in ("Differentiable", "Constant", "Effects", "Refused"):
            if names := groups[group]:
                print("\n" + textwrap.fill(f"**{group}:** {', '.join(sorted(names))}", 100))


if __name__ == "__main__":
    main()
