"""xarray is compiled through its own Python, so it needs few rules."""
