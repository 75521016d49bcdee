"""Optional passes for speed, from IR to IR."""
