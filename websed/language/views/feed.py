"""`@view feed`: the entries of RSS 1.0, RSS 2.0 and Atom.

feedparser reads all but the dates, since it takes any zone that it does not know for UTC.
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from datetime import datetime
from email.utils import parsedate
from typing import Any

import feedparser

from websed.errors import Miss
from websed.language.views.base import View, ViewInput
from websed.language.views.kinds import FEED, XML, declares_entities, looks_like, wrong_kind
from websed.matching.edits import whole_text
from websed.matching.markup import shown_text
from websed.processes import in_time
from websed.records.batch import UNLISTED, Batch
from websed.records.times import iso_date
from websed.records.values import Html, Value

_RFC_822 = r"(?:\w+\.?, ?|[A-Za-z]+ )?(?P<local>\d\d? [A-Za-z]+ \d{2,4} \d\d?:\d\d(?::\d\d)?) ?(?P<zone>[-+A-Za-z].*)?"

# feedparser runs in Python, so it is given less than other parsers.
_SHARE_OF_HELD_BYTES = 10
_CLOSING_TAG = r"</(?:\w+:)?(?:rss|feed|RDF)\s*>"
_PLAIN_PROLOG = r"""(?sx)
    (?: [^<]++ | <\?.*?\?> | <!--.*?--> | <!DOCTYPE [^\[<>]*+ > )*+    # a DOCTYPE with no declarations of its own
    (?= <\w )
"""
_TAIL_SIZE = 2000  # where the closing tag is looked for


class FeedView(View):
    """Reads a record from each entry of a feed."""

    fields = ("title", "link", "summary", "published", "author", "id")
    is_markup = True

    def records(self, given: ViewInput) -> Iterator[Batch]:
        text = whole_text(given.chunks, given.budget).strip()
        weight = len(text) * _SHARE_OF_HELD_BYTES
        given.budget.limits.check("held_bytes", weight, "a feed may take a tenth of the limit")

        yield in_time(given.budget, _entries, text, given.without_chunks())


def _entries(text: str, given: ViewInput) -> Batch:
    parsed = _parse(text)
    entries = parsed.entries
    feed_author = parsed.feed.get("author")
    columns = {
        "title": [_text(entry, "title", given) for entry in entries],
        "link": [entry.get("link") for entry in entries],
        "summary": [_text(entry, "summary", given) for entry in entries],
        "published": [_published(entry) for entry in entries],
        "author": [entry.get("author") or feed_author for entry in entries],
        "id": [entry.get("id") for entry in entries],
        UNLISTED + "_line": list(range(1, len(entries) + 1)),
    }
    return Batch(len(entries), columns)


def _parse(text: str) -> Any:
    """Runs feedparser on a text. It is a miss if that is no feed, or is cut short."""
    if "<!ENTITY" in text:
        text = _from_root(text)
    if not text.startswith("<") or looks_like(text) not in (FEED, XML):
        raise wrong_kind(FEED, text)

    # A stream, since feedparser takes a string for a URL or a path.
    stream = io.BytesIO(text.encode())
    # The text is UTF-8 by now, whatever it declares.
    headers = {"content-type": "application/xml; charset=utf-8"}
    try:
        parsed = feedparser.parse(stream, response_headers=headers, resolve_relative_uris=False, sanitize_html=False)
    except (ValueError, OverflowError, AssertionError, RecursionError) as error:
        raise wrong_kind(FEED, text, type(error).__name__) from None

    if not parsed.get("version"):
        raise wrong_kind(FEED, text, "its root is not rss, feed or RDF")
    # Many real feeds are ill-formed ("bozo") and still readable. Only one that is cut short is refused.
    if parsed.bozo and not re.search(_CLOSING_TAG, text[-_TAIL_SIZE:]):
        raise wrong_kind(FEED, text, "it has no closing tag")
    return parsed


def _from_root(text: str) -> str:
    """The text from its root element on, or a miss if it declares entities.

    Entities can be declared only before the root element, so what is left can only quote a declaration.
    """
    prolog = re.match(_PLAIN_PROLOG, text)
    if not prolog:
        raise declares_entities()
    return text[prolog.end() :]


def _text(entry: Any, name: str, given: ViewInput) -> Value:
    """A field that may hold HTML, in the form that the block asks for."""
    value = entry.get(name)
    form = given.form(name)
    if value is None or form == "source" or not _is_html(entry, name):
        return value
    if form == "html":
        return Html(value)
    return shown_text(value)


def _is_html(entry: Any, name: str) -> bool:
    """Whether a field of the entry holds HTML. One of unknown type is taken to."""
    detail = entry.get(name + "_detail")
    if not detail:
        # feedparser copies the content to a missing summary, but not its type.
        contents = entry.get("content")
        if not contents:
            return True
        detail = contents[0]
    return "html" in detail.get("type", "html")


def _published(entry: Any) -> str | None:
    # `dict.get` goes round feedparser's own fallback for `updated`, which warns.
    written = entry.get("published") or dict.get(entry, "updated")
    return _entry_date(written) if written else None


def _entry_date(written: str) -> str:
    """A date in UTC, if its zone is certain. Otherwise the zone stays as written, which functions of dates refuse."""
    text = _in_iso_order(" ".join(written.split()))
    try:
        return iso_date(text)
    except Miss:
        return text


def _in_iso_order(text: str) -> str:
    """Rewrites a date of RFC 822 in ISO's order. RSS fixes which is the day, even if the year has two digits."""
    found = re.fullmatch(_RFC_822, text)
    parts = parsedate(found["local"]) if found else None
    if not found or not parts:
        return text
    try:
        local = datetime(*parts[:6]).isoformat()
    except ValueError:
        return text

    zone = (found["zone"] or "").upper()
    # With no space, these commonest forms are read many times faster.
    if zone in ("GMT", "UTC"):
        return local + "Z"
    if not zone or zone.startswith(("+", "-")):
        return local + zone
    return f"{local} {zone}"
