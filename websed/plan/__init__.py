"""Checks a parsed block, and works out what a run of it must find. No I/O."""
