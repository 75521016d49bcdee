"""The rule table's contents, one topic to a file. See docs/rules.md."""

# The topics to load once a library has been imported, so that adcompiler never imports it first.
TOPICS: dict[str, tuple[str, ...]] = {
    "numpy": (
        "core",
        "arithmetic",
        "elementary",
        "python",
        "creation",
        "shapes",
        "running",
        "reductions",
        "differences",
        "statistics",
        "ordering",
        "ufuncs",
        "matrices",
        "products",
        "einsum",
        "decompositions",
        "linalg",
        "norms",
        "constants",
    ),
    "scipy.special": ("scipy_special", "scipy_gamma", "scipy_bessel", "scipy_integrals"),
}
