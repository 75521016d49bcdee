"""Rules for what CuPy does in its own way."""
