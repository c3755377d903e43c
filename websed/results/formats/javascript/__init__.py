"""Readers of JavaScript's test runners."""
