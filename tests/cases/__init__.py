"""Plain NumPy functions to differentiate. Each module marks its own with `registry.case`."""
