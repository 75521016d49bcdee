"""Rules for Python's built-ins, its standard library and executors."""
