"""Readers of Python's test runners."""
