"""From live Python functions to IR."""
