"""Finds what a glob or a name with path fields matches, in any tree of names."""
