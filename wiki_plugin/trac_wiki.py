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
    find_blocks,
    has_opener,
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
# A page that is named so holds a file's text, in which Trac would take `KeyError` for a link and `__init__` for markup.
_SUFFIXES_OF_FILES = (".log", ".txt", ".out", ".tap", ".xml", ".trx", ".json", ".jsonl", ".csv")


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

    def new_escaper(self) -> HostEscaper:
        return TracEscaper()

    def find_blocks(self, page: str) -> list[BlockText]:
        comments = [block for block in find_blocks(page) if block.last_output]
        found: list[BlockText] = []
        for block in sorted(saved_blocks(self._env, page) + comments, key=lambda block: block.start):
            if not found or block.start >= found[-1].end:
                found.append(block)
        return found

    def to_html(self, text: str, page: str, budget: object) -> str:
        if page.lower().endswith(_SUFFIXES_OF_FILES):
            return text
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
    end: int  # after its line end
    text: str
    before: str = ""  # the rest of the line, such as the marks of a quote

    def after(self, length: int) -> _PageLine:
        return _PageLine(
            self.number, self.start + length, self.end, self.text[length:], self.before + self.text[:length]
        )


def saved_blocks(env: Any, page: str) -> list[BlockText]:
    """The blocks of a page that Trac will run, found by the rules of Trac's own formatter."""
    found: list[BlockText] = []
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
                found += (_moved_to(line, block) for block in one_line_blocks(line.text, WikiParser(env).rules))
                continue
            inside, end = _until_closer(line, lines)
            name, heading, body = _processor(line, inside)
            if name in NAMES:
                found.append(_saved_block(line, heading, body)._replace(end=end))
            elif re.fullmatch(HOLDS_WIKI_TEXT, f"#!{name}"):
                texts.append(body)
        if quote:
            texts.append(quote)
    return sorted(found, key=lambda block: block.start)


def one_line_blocks(line: str, rules: re.Pattern[str]) -> Iterator[BlockText]:
    """The blocks within a line, as Trac's `rules` read it."""
    for match in rules.finditer(line) if has_opener(line) else ():
        if match["heading"]:
            title = rules.finditer(line, *match.span("htext"))
            yield from filter(None, map(one_line_block, title))
        elif block := one_line_block(match):
            yield block


def one_line_block(match: re.Match[str]) -> BlockText | None:
    """The block that a match of Trac's rules is, if it is one. After a `!` or between backticks it is an example."""
    if not match["inlinecode"] or not match[0].startswith("{{{#!"):
        return None
    blocks = [block for block in find_blocks(match[0]) if block.start == 0 and block.lines]
    return blocks[0]._replace(start=match.start(), end=match.end()) if blocks else None


def after_processors_name(line: str) -> str:
    """The rest of the line that opens a block, less the block's own name."""
    return re.sub(r"\A[^#]*#!\w+(?::[\w.-]+)?", "", line)


def with_shown_blocks_masked(env: Any, page: str) -> str:
    """Masks the secrets of the blocks that Trac shows as text or code, and never hands to WebSed."""
    running = {block.start for block in saved_blocks(env, page)}
    return without_secrets(page, is_kept=running.__contains__)


def _lines(page: str) -> Iterator[_PageLine]:
    start = 0
    for number, (text, whole) in enumerate(zip(page.splitlines(), page.splitlines(keepends=True)), 1):
        yield _PageLine(number, start, start + len(whole), text)
        start += len(whole)


def _opens(line: _PageLine) -> bool:
    return WikiParser.ENDBLOCK not in line.text and _OPENER.match(line.text) is not None


def _until_closer(opener: _PageLine, lines: Iterator[_PageLine]) -> tuple[list[_PageLine], int]:
    """The lines within a processor, and where it ends in the page."""
    inside = []
    depth, line = 1, opener
    for line in lines:
        if _opens(line):
            depth += 1
        elif line.text.strip() == WikiParser.ENDBLOCK:
            depth -= 1
        if not depth:
            break
        inside.append(line)
    return inside, line.end


def _processor(opener: _PageLine, inside: list[_PageLine]) -> tuple[str, _PageLine, list[_PageLine]]:
    """A processor's name, the line that has it, and its body. The name may stand on the line below the braces."""
    heading = opener.after(opener.text.index("{") + len(WikiParser.STARTBLOCK))
    if inside and not heading.text.strip():
        heading, *inside = inside
    named = _PROCESSOR.match(heading.text)
    if not named:
        return "", heading, inside
    return named[2], heading, inside


def _saved_block(opener: _PageLine, heading: _PageLine, lines: list[_PageLine]) -> BlockText:
    indent = opener.text.index("{")
    margin = opener.text[:indent]
    body = "\n".join(line.text.removeprefix(margin) for line in lines)
    # With a closer, which is then dropped, the blank lines at the end of its output are kept.
    block = bare_block(f"{after_processors_name(heading.text)}\n{body}\n{WikiParser.ENDBLOCK}")
    numbered = tuple(line._replace(number=line.number + heading.number - 1) for line in block.lines[:-1])
    block = block._replace(start=opener.start + indent, indent=opener.before + margin, padding="")
    return block._replace(line=opener.number, lines=numbered)


def _moved_to(line: _PageLine, block: BlockText) -> BlockText:
    """A block that was found within a line, with its place in the page."""
    lines = tuple(each._replace(number=line.number) for each in block.lines)
    is_in_cell = line.text.lstrip().startswith(("||", "="))
    block = block._replace(follows_text=bool(line.text[: block.start].strip()), is_in_cell=is_in_cell)
    return block._replace(start=line.start + block.start, end=line.start + block.end, line=line.number, lines=lines)
