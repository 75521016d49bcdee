"""Nested arguments: containers, objects and closures with floats at their leaves."""
