"""`@view feed`: RSS 1.0, RSS 2.0 and Atom."""

from __future__ import annotations

import io
import re
import time
from collections.abc import Iterator
from typing import Any

import feedparser

from websed.errors import Miss
from websed.records.batch import UNLISTED, Batch
from websed.records.values import Html, Value
from websed.text.edits import whole_text
from websed.text.markup import shown_text
from websed.views.base import View, ViewInput
from websed.views.kinds import looks_like, wrong_kind

_FIELDS = ("title", "link", "summary", "published", "author", "id")
_FEED = "an RSS or Atom feed"
# feedparser runs in Python and cannot be interrupted, so it is given less than other parsers.
_SHARE_OF_HELD_BYTES = 10


class FeedView(View):
    fields = _FIELDS
    is_markup = True

    def records(self, given: ViewInput) -> Iterator[Batch]:
        budget = given.budget
        text = whole_text(given.chunks, budget).strip()
        budget.limits.check("held_bytes", len(text) * _SHARE_OF_HELD_BYTES, "a feed may take a tenth of the limit")
        if "<!ENTITY" in text:
            raise Miss("it declares XML entities, which are never expanded", "remove its DOCTYPE with @sub")
        if not text.startswith("<") or looks_like(text)[0] not in (_FEED, "XML"):
            raise wrong_kind(_FEED, text)
        # A stream, since feedparser takes a string for a URL or a path. The text is UTF-8 by now, whatever it declares.
        headers = {"content-type": "application/xml; charset=utf-8"}
        try:
            feed = feedparser.parse(
                io.BytesIO(text.encode()), response_headers=headers, resolve_relative_uris=False, sanitize_html=False
            )
        except (ValueError, OverflowError, AssertionError, RecursionError) as error:
            raise wrong_kind(_FEED, text, type(error).__name__) from None
        if not feed.get("version"):
            raise wrong_kind(_FEED, text, "its root is not rss, feed or RDF")
        if feed.bozo and not re.search(r"</(?:\w+:)?(?:rss|feed|RDF)\s*>", text[-2000:]):
            raise wrong_kind(_FEED, text, "it has no closing tag")
        rows = [_row(entry, feed.feed, given) for entry in feed.entries]
        columns = {name: [row[index] for row in rows] for index, name in enumerate(_FIELDS)}
        yield Batch(len(rows), columns | {UNLISTED + "_line": list(range(1, len(rows) + 1))})


def _row(entry: Any, feed: Any, given: ViewInput) -> tuple[str | None, ...]:
    def text(name: str) -> Value:
        value, form = entry.get(name), given.form(name)
        detail = entry.get(name + "_detail") or (entry.get("content") or [{}])[0]
        if value is None or form == "source" or "html" not in detail.get("type", "html"):
            return value
        return Html(value) if form == "html" else shown_text(value)

    moment = entry.get("published_parsed") or dict.get(entry, "updated_parsed")
    published = moment and time.strftime("%Y-%m-%dT%H:%M:%SZ", moment)
    return (
        text("title"),
        entry.get("link"),
        text("summary"),
        published,
        entry.get("author") or feed.get("author"),
        entry.get("id"),
    )
