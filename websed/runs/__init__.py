"""Runs: which documents belong together, in what order, what is missing from them, and what changed."""
