"""Numba's functions, which are differentiated from their Python source."""
