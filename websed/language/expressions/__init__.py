"""Expressions: their nodes, their parser and their functions. No I/O."""
