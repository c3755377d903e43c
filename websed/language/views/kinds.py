"""Tells what a document looks like, so that a view can say why it refuses one."""

from __future__ import annotations

import re
from typing import NamedTuple

from websed.errors import EmptyDocument, Miss

# This much of a document's start is enough to tell its kind.
HEAD_SIZE = 2000


class Kind(NamedTuple):
    """A kind of document that can be told by how it starts."""

    name: str  # as messages call it
    view: str | None  # the view to suggest for it
    start: str  # a pattern for how it starts


EMPTY = Kind("empty", None, r"\s*$")
FEED = Kind("an RSS or Atom feed", "feed", r"\s*<.*?(?<=<)(?:rss|feed|rdf:RDF)\b")
JUNIT = Kind("JUnit XML", "junit", r"\s*<.*?(?<=<)testsuites?\b")
HTML = Kind("an HTML page", "text", r"\s*<(?:.*?<)?(?:!doctype html|html|body|table|div|p|h\d)\b")
XML = Kind("XML", None, r"\s*<[?!\w]")
JSON = Kind("JSON", "json", r"\s*(?:\{\s*[\"}]|\[\s*[{\[\"\]])")
CSV = Kind("CSV", "csv", r"[^\n]*([,;\t])[^\n]*\n[^\n]*\1")
PLAIN_TEXT = Kind("plain text", None, "")


def looks_like(text: str) -> Kind:
    """The kind that a text's start suggests."""
    head = text[:HEAD_SIZE]
    # The narrower kinds come first: a feed is also XML, and may hold HTML.
    for kind in (EMPTY, FEED, JUNIT, HTML, XML, JSON, CSV):
        if re.match(kind.start, head, re.IGNORECASE | re.DOTALL):
            return kind
    return PLAIN_TEXT


def wrong_kind(wanted: Kind, text: str, problem: str = "") -> Miss:
    """The miss for a document that cannot be read as the wanted kind.

    `problem` is the parser's complaint, which matters when the document is of the right kind but broken.
    """
    found = looks_like(text)
    if found is EMPTY:
        return EmptyDocument(f"it is empty, not {wanted.name}", "check that the run wrote its report")
    if problem and found is wanted:
        return Miss(f"it is broken or cut short as {wanted.name}: {problem}", "check that it was written whole")

    cause = f"it looks like {found.name}, not {wanted.name}"
    if found.view:
        return Miss(cause, f"try @view {found.view}")
    return Miss(cause, "check the source, or match its lines with patterns")


def declares_entities() -> Miss:
    """The miss for XML that declares entities. One can expand without bound, or name a file to read."""
    return Miss("it declares XML entities, which are never expanded", "remove its DOCTYPE with @sub")
