"""Reverse and forward differentiation, from IR to IR."""
