"""The command line."""

from adcompiler.cli.commands import main

__all__ = ["main"]
