"""Trac's pages and markup as WebSed's core needs them, and the blocks of a saved page that Trac will run."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from trac.resource import Resource
from trac.wiki.api import WikiSystem
from trac.wiki.formatter import format_to_html
from trac.wiki.model import WikiPage
from trac.wiki.parser import WikiParser

from websed.hosts import (
    HOLDS_WIKI_TEXT,
    BlockText,
    HostEscaper,
    SourceError,
    TableStyle,
    bare_block,
    in_natural_order,
    quoted,
    without_secrets,
)
from wiki_plugin.trac_markup import with_lines_apart

# Set on the context of text whose blocks have been dealt with, so that Trac does not run any that it finds there.
FILLED_HINT = "websed_filled"

_OPENER = re.compile(rf"\s*{WikiParser.STARTBLOCK_TOKEN}(?:{WikiParser.PROCESSOR}|\s*$)")
_PROCESSOR = re.compile(WikiParser.PROCESSOR)
NAMES = ("WebSed", "websed", "WEBSED", "Websed", "webSed", "WebSED")  # Trac matches the letter case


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
    """Trac's HTML for wiki text, in which no block is run."""
    context = context.child()
    context.set_hints(**{FILLED_HINT: True})
    return str(format_to_html(env, context, text))


class TracEscaper(HostEscaper):
    """The escaper for Trac, with its tables and its line breaks."""

    table = TableStyle("", ("||= ", " =||= ", " =||\n"), "", ("|| ", " || ", " ||\n"), "")

    def with_lines_apart(self, pieces: Iterable[str]) -> Iterable[str]:
        return [with_lines_apart("".join(pieces))]


class _PageLine(NamedTuple):
    number: int
    start: int  # in the page
    text: str

    def after(self, length: int) -> _PageLine:
        return _PageLine(self.number, self.start + length, self.text[length:])


class SavedBlock(NamedTuple):
    """A block in a page's saved text."""

    start: int  # of its braces
    body: str  # what Trac hands over, which lacks the opener's line
    block: BlockText


def saved_blocks(page: str) -> list[SavedBlock]:
    """The blocks of a page that Trac will run, found by the rules of Trac's own formatter."""
    found = []
    texts = [list(_lines(page))]  # the page, and then what each quote and each #!div holds
    while texts:
        lines = iter(texts.pop())
        quote: list[_PageLine] = []
        for line in lines:
            if line.text.lstrip().startswith(">"):
                quote.append(line.after(line.text.index(">") + 1))
                continue
            if quote:
                texts.append(quote)
                quote = []
            if not _opens(line):
                continue
            name, heading, body = _processor(line, list(_until_closer(lines)))
            if name in NAMES:
                found.append(_saved_block(line, heading, body))
            elif re.fullmatch(HOLDS_WIKI_TEXT, f"#!{name}"):
                texts.append(body)
        if quote:
            texts.append(quote)
    return sorted(found)


def with_shown_blocks_masked(page: str) -> str:
    """Masks the secrets of the blocks that Trac shows as text or code, and never hands to WebSed."""
    running = {saved.start for saved in saved_blocks(page)}
    return without_secrets(page, is_kept=running.__contains__)


def _lines(page: str) -> Iterator[_PageLine]:
    start = 0
    for number, (text, whole) in enumerate(zip(page.splitlines(), page.splitlines(keepends=True)), 1):
        yield _PageLine(number, start, text)
        start += len(whole)


def _opens(line: _PageLine) -> bool:
    return WikiParser.ENDBLOCK not in line.text and _OPENER.match(line.text) is not None


def _until_closer(lines: Iterator[_PageLine]) -> Iterator[_PageLine]:
    depth = 1
    for line in lines:
        if _opens(line):
            depth += 1
        elif line.text.strip() == WikiParser.ENDBLOCK:
            depth -= 1
        if not depth:
            return
        yield line


def _processor(opener: _PageLine, inside: list[_PageLine]) -> tuple[str, _PageLine, list[_PageLine]]:
    """A processor's name, the rest of that line, and its body. The name may stand on the line below the braces."""
    heading = opener.after(opener.text.index("{") + len(WikiParser.STARTBLOCK))
    if inside and not heading.text.strip():
        heading, *inside = inside
    named = _PROCESSOR.match(heading.text)
    if not named:
        return "", heading, inside
    return named[2], heading.after(named.end()), inside


def _saved_block(opener: _PageLine, heading: _PageLine, lines: list[_PageLine]) -> SavedBlock:
    indent = opener.text.index("{")
    margin = opener.text[:indent]
    body = "\n".join(line.text.removeprefix(margin) for line in lines)
    without_name = re.sub(r"^:[\w.-]+", "", heading.text)
    # With a closer, which is then dropped, the blank lines at the end of its output are kept.
    block = bare_block(f"{without_name}\n{body}\n{WikiParser.ENDBLOCK}")
    numbered = tuple(line._replace(number=line.number + heading.number - 1) for line in block.lines[:-1])
    return SavedBlock(opener.start + indent, body, block._replace(line=opener.number, lines=numbered))
