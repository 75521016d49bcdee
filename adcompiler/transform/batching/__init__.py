"""Passes that change what the values downstream of some seeds stand for: batches and patterns."""
