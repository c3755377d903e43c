"""Runs blocks. Every caller plans one with `planning`, and runs it with `execute`."""
