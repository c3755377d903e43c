"""Runs the formats over a document, and turns what they find into records."""
