"""Trac's pages and markup, as WebSed's core needs them."""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

from trac.resource import Resource
from trac.wiki.api import WikiSystem
from trac.wiki.formatter import format_to_html
from trac.wiki.model import WikiPage

from websed.hosts import HostEscaper, SourceError, TableStyle, in_natural_order, quoted
from wiki_plugin.trac_lines import with_lines_apart

# Set on the context of text whose blocks have been dealt with, so that Trac does not run any that it finds there.
FILLED_HINT = "websed_filled"


class TracWiki:
    """The pages that the reader of `context` may view. One that they may not is reported as missing."""

    def __init__(self, env: Any, context: Any) -> None:
        self._env, self._context = env, context

    def find(self, name: str) -> list[str]:
        pages = WikiSystem(self._env).pages
        exact = [page for page in (name, name.replace(" ", "_")) if page in pages][:1]
        found = exact or [page for page in pages if fnmatchcase(page, name)]
        visible = [page for page in found if "WIKI_VIEW" in self._context.perm("wiki", page)]
        if not visible:
            raise SourceError(f"no page {quoted(name)} that you may view", "check its name, or log in")
        if len(visible) < len(found):  # a total over the rest could look better than the truth
            raise SourceError(f"you may not view every page that {quoted(name)} matches", "log in, or narrow it")
        return in_natural_order(visible)

    def url(self, page: str) -> str | None:
        if WikiSystem(self._env).has_page(page) and "WIKI_VIEW" in self._context.perm("wiki", page):
            return str(self._context.href.wiki(page))
        return None

    def file(self, page: str) -> None:
        return None

    def text(self, page: str) -> str:
        return str(WikiPage(self._env, page).text)

    def modified(self, page: str) -> float | None:
        time = WikiPage(self._env, page).time
        return float(time.timestamp()) if time else None

    def to_html(self, text: str, page: str, budget: object) -> str:
        return rendered(self._env, self._context.child(Resource("wiki", page)), text)


def rendered(env: Any, context: Any, text: str) -> str:
    context = context.child()
    context.set_hints(**{FILLED_HINT: True})
    return str(format_to_html(env, context, text))


class TracEscaper(HostEscaper):
    table = TableStyle("", ("||= ", " =||= ", " =||\n"), "", ("|| ", " || ", " ||\n"), "")

    def with_lines_apart(self, pieces: Iterable[str]) -> Iterable[str]:
        return [with_lines_apart("".join(pieces))]
