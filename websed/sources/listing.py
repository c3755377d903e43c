"""Reads a web server's listing of a folder: a page of links, or nginx's JSON."""

from __future__ import annotations

import json
import re
from urllib.parse import quote, unquote, urljoin, urlsplit

from websed.errors import SourceError
from websed.http.policy import origin
from websed.limits import Budget
from websed.sources.walking.tree import Entry
from websed.views.dom import html_tree

_SERVERS_OWN_TITLE = r"(?i)<title>(?:Index of|Directory listing for) "
_NO_LISTING = "turn on the server's listings, such as nginx's autoindex"


def entries_in(text: str, folder: str, budget: Budget) -> dict[Entry, str]:
    """What the URL `folder` holds, each with its part of a URL as the server spells it. Call it within `in_time`."""
    links = _links_in_json(text) if text.lstrip().startswith("[") else _links_in_html(text, budget)
    entries = {}
    for link in links:
        spelling = _child(link, folder)
        name = unquote(spelling.removesuffix("/"), errors="surrogateescape")
        if name not in ("", ".", "..") and "/" not in name:
            entries[Entry(name, spelling.endswith("/"))] = spelling
    return entries


def _links_in_json(text: str) -> list[str]:
    try:
        return [
            quote(entry["name"], safe="", errors="surrogateescape") + ("/" if entry["type"] == "directory" else "")
            for entry in json.loads(text)
        ]
    except (ValueError, TypeError, KeyError, RecursionError):
        raise SourceError("it is cut short, or is JSON of another kind", _NO_LISTING) from None


def _links_in_html(text: str, budget: Budget) -> list[str]:
    if not re.search("<[a-zA-Z]", text):
        raise SourceError("it is not a page of links", _NO_LISTING)
    # A reply need not state its length, and the newest runs are often the last in it.
    if re.search(_SERVERS_OWN_TITLE, text) and not re.search("(?i)</(?:body|html)>", text):
        raise SourceError("it is cut short", "try again")
    readable = text.encode(errors="replace").decode()
    return [link.attributes["href"] or "" for link in html_tree(readable, budget).css("a[href]")]


def _child(link: str, folder: str) -> str:
    """The rest of the link's path after the folder's. Empty if it leads elsewhere, or has a query."""
    try:
        url = urljoin(folder, link.strip())
        target = urlsplit(url)
        if target.query or origin(url) != origin(folder):
            return ""
    except (ValueError, SourceError):
        return ""
    last = re.search(r"/([^/]+/?)\Z", target.path)
    if last and unquote(target.path[: last.start(1)]) == unquote(urlsplit(folder).path):
        return last[1]
    return ""
