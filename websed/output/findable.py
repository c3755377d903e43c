"""The names of a report's tests, for a host's search to find.

The report carries its tests as packed data, which no search can read. So a wiki's page also lists their names in a
<template>, which browsers do not show. Each is a heading with an id, since that is what Material and Zensical make a
result of, and the report's script opens the test that such a fragment names. WebSed's own site reads the list back.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from html import escape, unescape
from typing import NamedTuple
from urllib.parse import quote

FRAGMENT = "websed-find="  # the report's main.js has it too

# A browser loads the index of a whole site, and lunr takes it in word by word.
_MOST_NAMES = 2000
_MOST_CHARACTERS = 400_000  # of HTML
_LONGEST_NAME = 300
_LIST = r'(?s)<template class="websed-findable" data-unlisted="(\d{1,9})">(.*?)(?:</template>|\Z)'


class Findable(NamedTuple):
    """The tests that a page lists, and the number for which it had no room."""

    names: Sequence[str] = ()
    unlisted: int = 0


def findable_html(names: Sequence[str]) -> str:
    """Lists as many of the names as there is room for, from the first."""
    entries = list(_entries(names))
    unlisted = len(names) - len(entries)
    return f'<template class="websed-findable" data-unlisted="{unlisted}">{"".join(entries)}</template>'


def _entries(names: Sequence[str]) -> Iterator[str]:
    room = _MOST_CHARACTERS
    for whole in names[:_MOST_NAMES]:
        name = whole[:_LONGEST_NAME]
        entry = f'<h6 id="{fragment_for(name)}">{escape(name)}</h6><p>{escape(_inner_words(name))}</p>\n'
        room -= len(entry)
        if room < 0:
            return
        yield entry


def _inner_words(name: str) -> str:
    """The parts of a name that Material would not find: it splits a text at spaces, but a query at colons too."""
    parts = re.findall(r"[^\s:]+", name)
    words = [word for part in parts for word in re.findall(r"(?<=\W)\w+", part)]
    whole = set(name.split())
    return " ".join(each for each in dict.fromkeys(parts + words) if each not in whole)


def fragment_for(text: str) -> str:
    """The fragment at which a page opens the test of that name, or else lists the tests that hold the text."""
    return FRAGMENT + quote(text, safe="", errors="replace")


def findable_in(html: str) -> Findable:
    """What the reports of a page list."""
    lists = re.findall(_LIST, html)
    names = (unescape(name) for _, entries in lists for name in re.findall(r">([^<]*)</h6>", entries))
    return Findable(list(dict.fromkeys(names)), sum(int(unlisted) for unlisted, _ in lists))
