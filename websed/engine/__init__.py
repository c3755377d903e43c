"""Joins the stages, for a document, a block and a page."""
