"""The structured SSA form, its types, and the analyses and rewrites on it."""
