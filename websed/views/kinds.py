"""Says what a document looks like, when it is not what a view expects."""

from __future__ import annotations

import re

from websed.errors import EmptyDocument, Miss

# The first that fits: what it is called, the view for it, and how it starts.
_KINDS = (
    ("empty", "", r"\s*$"),
    ("an RSS or Atom feed", "feed", r"\s*<.*?(?<=<)(?:rss|feed|rdf:RDF)\b"),
    ("JUnit XML", "junit", r"\s*<.*?(?<=<)testsuites?\b"),
    ("an HTML page", "text", r"\s*<(?:.*?<)?(?:!doctype html|html|body|table|div|p|h\d)\b"),
    ("XML", "", r"\s*<[?!\w]"),
    ("JSON", "json", r"\s*(?:\{\s*[\"}]|\[\s*[{\[\"\]])"),
    ("CSV", "csv", r"[^\n]*([,;\t])[^\n]*\n[^\n]*\1"),
    ("plain text", "", ""),
)


def looks_like(text: str) -> tuple[str, str]:
    head = text[:2000]
    return next((name, view) for name, view, start in _KINDS if re.match(start, head, re.IGNORECASE | re.DOTALL))


def wrong_kind(wanted: str, text: str, problem: str = "") -> Miss:
    """`problem` is the parser's complaint, which matters when the document is of the right kind but broken."""
    name, view = looks_like(text)
    if name == "empty":
        return EmptyDocument(f"it is empty, not {wanted}", "check that the run wrote its report")
    if problem and name == wanted:
        return Miss(f"it is broken or cut short as {wanted}: {problem}", "check that it was written whole")
    mend = f"try @view {view}" if view else "check the source, or match its lines with patterns"
    return Miss(f"it looks like {name}, not {wanted}", mend)
