"""Rules for NumPy."""
