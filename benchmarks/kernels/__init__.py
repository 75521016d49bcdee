"""Scientific kernels in plain NumPy, and their ports to JAX. `compiled.py` times them."""
