"""SciPy's solvers, differentiated by what they solve. See docs/scipy.md."""
