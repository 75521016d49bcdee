"""Research scripts, written with no thought of differentiation."""
