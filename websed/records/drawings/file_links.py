"""A link to a file of the wiki. Only the host knows where readers find that file, if they can at all."""

from __future__ import annotations

import re
from collections.abc import Callable
from html import escape, unescape

# Gives the link that works from the page, or None if there is none.
Locator = Callable[[str], str | None]

_START = '<data class="websed-file" value="'
_FILE_LINK = rf'(?s){_START}(?P<url>[^"]*)">(?P<label>.*?)</data>'


def nowhere(url: str) -> None:
    return None


def is_relative(url: str) -> bool:
    """Whether it starts with a path: it has no scheme and no host, and does not start at the server's top."""
    return re.match(r"[^/\\?#:\x00-\x20]+(?:[/?#]|\Z)", url) is not None


def file_link(url: str, label: str) -> str:
    """Stands in a drawing's HTML until `with_file_links` is called."""
    return f'{_START}{escape(url)}">{label}</data>'


def has_file_link(html: str) -> bool:
    return _START in html


def with_file_links(html: str, locate: Locator) -> str:
    def link_or_label(found: re.Match[str]) -> str:
        target = locate(unescape(found["url"]))
        return f'<a href="{escape(target)}">{found["label"]}</a>' if target else found["label"]

    return re.sub(_FILE_LINK, link_or_label, html) if has_file_link(html) else html
