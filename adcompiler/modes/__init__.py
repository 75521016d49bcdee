"""One derivative call from start to end."""
