"""Code that runs as Python, with each operation handed to the runtime."""
