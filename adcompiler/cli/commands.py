"""The commands, their options and their exit statuses."""

import argparse
import contextlib
import functools
import importlib
import inspect
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from adcompiler import __version__, table
from adcompiler.api import inspection
from adcompiler.api.checking import check_grads
from adcompiler.api.derivatives import grad
from adcompiler.api.highlighting import Source
from adcompiler.api.placeholders import stand_ins
from adcompiler.cli import targets
from adcompiler.cli.targets import WrongCall
from adcompiler.errors import DifferentiationError
from adcompiler.frontend.inputs import Symbolic
from adcompiler.modes.gradient import each
from adcompiler.trees import structure


def _positions(text: str) -> int | tuple[int, ...]:
    try:
        return tuple(map(int, text.rstrip(",").split(","))) if "," in text else int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"expected positions such as 0,1, but got {text}"
        ) from None


def _parser() -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("target", metavar="FILE.py:FUNC", help="or package.module:Class.method")
    common.add_argument("--args", default="", help='examples, such as "np.ones(3), 2.0"')
    common.add_argument(
        "--argnums", type=_positions, help="positions to differentiate, such as 0,1"
    )
    common.add_argument("--has-aux", action="store_true", help="the function returns (value, aux)")
    common.add_argument("--jit", action="store_true", help="compile the loops with Numba")
    parser = argparse.ArgumentParser(
        "adcompiler", description="Derivatives of NumPy code, as source."
    )
    parser.add_argument("--version", action="version", version=f"adcompiler {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    dump = commands.add_parser("dump", parents=[common], help="print the generated source")
    dump.add_argument("--stage", choices=inspection.STAGES, default="gradient")
    dump.add_argument("--order", type=int, default=1, help="of the derivative")
    dump.add_argument("--backend", choices=inspection.BACKENDS, default="numpy")
    dump.add_argument("-o", "--output", type=Path, metavar="OUT.py", help="write to this file")
    commands.add_parser("check", parents=[common], help="compare with finite differences")
    commands.add_parser("explain", parents=[common], help="show regions, and what is refused")
    rules = commands.add_parser("rules", help="list the rule table")
    rules.add_argument("text", nargs="?", default="", help="only names that contain this")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")  # as Python reads source, whatever the locale
    try:
        return _rules(options.text) if options.command == "rules" else _on_target(options)
    except WrongCall as error:
        message, status = f"error: {error}", 2
    except (DifferentiationError, AssertionError) as error:
        message, status = f"{type(error).__name__}: {error}", 1
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        described = targets.summary(error)
        from_user_code = described != f"{type(error).__name__}: {error}"
        message, status = (described, 1) if from_user_code else (f"error: {error}", 2)
    print(f"adcompiler: {message}", file=sys.stderr)
    return status


def _on_target(options: argparse.Namespace) -> int:
    with contextlib.redirect_stdout(sys.stderr):  # what the user's code prints is not our output
        module, f = targets.load(options.target)
        examples = targets.arguments(options.args, module)
        decorated = f.options if hasattr(type(f), "stands_for") else {}
        argnums = decorated.get("argnums", 0) if options.argnums is None else options.argnums
        has_aux, jit = (getattr(options, n) or decorated.get(n, False) for n in ("has_aux", "jit"))
        if examples:
            _require_fit(f, examples)
        refused = False
        if options.command == "check":
            text = _check(f, examples, argnums, has_aux, jit)
        elif options.command == "explain":
            text, refused = inspection.explained(f, examples, argnums, has_aux, jit)
        else:
            choices = {name: getattr(options, name) for name in ("stage", "order", "backend")}
            text = inspection.source(
                f, *examples, argnums=argnums, has_aux=has_aux, jit=jit, **choices
            )
    if getattr(options, "output", None):
        _write(options.output, text, module)
    else:
        sys.stdout.write(
            Source(text).highlighted() if options.command == "dump" and _has_colour() else text
        )
    return int(refused)


def _has_colour() -> bool:
    return sys.stdout.isatty() and "NO_COLOR" not in os.environ


def _require_fit(f: Any, examples: tuple[Any, ...]) -> None:
    try:
        inspect.signature(f).bind(*examples)
    except TypeError as error:
        raise WrongCall(f"--args do not fit the function: {error}") from None
    except ValueError:  # a built-in function without a signature
        pass


def _write(path: Path, text: str, module: Any) -> None:
    origin = getattr(module, "__file__", None)
    if origin and path.exists() and path.samefile(origin):
        raise WrongCall(f"{path} holds the function itself; choose another file for the output")
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise WrongCall(f"{path} cannot be written: {error.strerror}") from None


def _check(f: Any, examples: tuple[Any, ...], argnums: Any, has_aux: bool, jit: bool) -> str:
    if not examples:
        rng = np.random.default_rng(0)
        symbolic, keywords = stand_ins(f, each(argnums))
        if keywords or any(not isinstance(x, Symbolic | float) for x in symbolic):
            raise WrongCall("give example arguments with --args")
        examples = tuple(_example(x, rng) for x in symbolic)
    value = functools.partial(_without_aux, f) if has_aux else f
    check_grads(value, *examples, argnums=argnums)
    if jit:
        plain, compiled = (grad(value, argnums, jit=flag)(*examples) for flag in (False, True))
        pairs = zip(structure.leaves(plain), structure.leaves(compiled), strict=True)
        if not all(np.allclose(a, b, equal_nan=True) for a, b in pairs):
            raise AssertionError("the gradient with --jit differs from the one without")
    return "The first and second derivatives agree with finite differences.\n"


def _example(stand_in: Symbolic | float, rng: np.random.Generator) -> Any:
    if isinstance(stand_in, float):
        return rng.uniform(0.5, 1.5)
    return rng.uniform(0.5, 1.5, 4) if stand_in.type.is_array else 3


def _without_aux(f: Any, /, *args: Any) -> Any:
    result = f(*args)
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise WrongCall("with --has-aux the function has to return a pair")
    return result[0]


def _rules(text: str) -> int:
    for library in importlib.import_module("adcompiler.rules").TOPICS:
        with contextlib.suppress(ImportError):
            importlib.import_module(library)
    rows = [row for row in table.listing() if text.lower() in row[0].lower()]
    if not rows:
        print(f"No entry's name contains {text!r}.")
    width = max((len(name) for name, _ in rows), default=0)
    for name, kind in rows:
        print(f"{name:{width}}  {kind}")
    return 0
