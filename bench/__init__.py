"""Benchmarks. Run `python -m bench --help` from the top of the project."""
