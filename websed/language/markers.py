"""Finds the blocks in a page, passing over those that are only shown."""

from __future__ import annotations

import re
from collections.abc import Iterator

from websed.errors import WrongBlock
from websed.language.lines import Line, numbered_lines
from websed.text.markup import FENCE
from websed.tuples import NamedTuple

OPENER = r"(?P<open><<<|\{\{\{)\#!(?i:websed)(?::(?P<name>[\w.-]+))?(?![\w:])"
_CLOSERS = {"<<<": ">>>", "{{{": "}}}"}
HOLDS_WIKI_TEXT = r"#!(?:div|span|table|tr|td|th|rtl)\b"  # Trac's processors whose body is not just shown
# An opener, or the start of something in which an opener is only shown. An escaped backtick starts nothing.
_MARKS = rf"(?m){OPENER}|^{FENCE}|(?P<plain>\{{\{{\{{)(?!{HOLDS_WIKI_TEXT})|\\`|(?P<span>`++)"
_PARAGRAPH_END = rf"\n(?:[ \t\r]*\n|[ \t]*{OPENER}|{FENCE}|[ \t]*(?:[-*+|]|\#+)[ \t])|\Z"
_BYTE_ORDER_MARK = "\ufeff"


class BlockText(NamedTuple):
    """A block as it stands in a page, at `start:end`."""

    line: int
    lines: tuple[Line, ...]
    start: int = 0
    end: int = 0
    name: str | None = None
    indent: str = ""
    is_inline: bool = False
    error: WrongBlock | None = None


def has_opener(text: str) -> bool:
    return "#!" in text and re.search(OPENER, text) is not None


def bare_block(text: str) -> BlockText:
    """A text with no opener, taken as one block."""
    lines = list(_block_lines(text.removeprefix(_BYTE_ORDER_MARK)))
    while lines and not lines[-1].text.strip():
        lines.pop()
    return BlockText(1, tuple(lines), 0, len(text))


def only_block(text: str) -> BlockText:
    """The one block of a file, whose opener is optional."""
    blocks = find_blocks(text)
    if not blocks:
        return bare_block(text)
    if len(blocks) > 1:
        raise WrongBlock("there is more than one block here", "to run a whole page, use websed < FILE", blocks[1].line)
    return blocks[0]


def find_blocks(page: str) -> list[BlockText]:
    if not has_opener(page):
        return []
    return list(_BlockFinder(page).blocks())


class _BlockFinder:
    """It remembers how far it has looked, so that no page makes it search the same text again and again."""

    def __init__(self, page: str) -> None:
        # Of the same length as the page, so that positions hold for both.
        self._text = re.sub(rf"\r(?!\r?\n)|\A{_BYTE_ORDER_MARK}", "\n", page)
        self._counted_to = int(page.startswith(_BYTE_ORDER_MARK))
        self._line = 1  # at `_counted_to`
        self._paragraph_end = -1
        self._line_end = -1
        self._unclosed: set[str] = set()  # what has no closer in the rest of the page

    def blocks(self) -> Iterator[BlockText]:
        position = 0
        while mark := re.compile(_MARKS).search(self._text, position):
            if mark["open"]:
                block = self._block(mark)
                position = block.end
                yield block
            elif mark["fence"]:
                position = self._after_fence(mark)
            elif mark["plain"]:
                position = self._after_plain_block(mark)
            elif mark["span"]:
                position = self._after_code_span(mark)
            else:
                position = mark.end()

    def _end_of_line(self, position: int) -> int:
        if position > self._line_end:
            line_feed = self._text.find("\n", position)
            self._line_end = line_feed if line_feed >= 0 else len(self._text)
        return self._line_end

    def _after_fence(self, mark: re.Match[str]) -> int:
        fence = mark["fence"]
        closer = re.compile(rf"(?m)^[ \t>]*+{fence}{fence[0]}*+[ \t\r]*$").search(self._text, mark.end())
        if not closer:
            return len(self._text)
        return closer.end()

    def _after_code_span(self, mark: re.Match[str]) -> int:
        if mark.start() >= self._paragraph_end:
            found = re.compile(_PARAGRAPH_END).search(self._text, mark.end())
            assert found  # at the end of the text, if not before
            self._paragraph_end = found.start()
        for ticks in re.compile("`+").finditer(self._text, mark.end(), self._paragraph_end):
            if ticks[0] == mark[0]:
                return ticks.end()
        return mark.end()

    def _after_plain_block(self, mark: re.Match[str]) -> int:
        if "plain" in self._unclosed:
            return mark.end()
        depth = 0
        for braces in re.compile(r"\{\{\{|\}\}\}").finditer(self._text, mark.start()):
            depth += 1 if braces[0] == "{{{" else -1
            if not depth:
                return braces.end()
        self._unclosed.add("plain")
        return mark.end()

    def _block(self, opener: re.Match[str]) -> BlockText:
        self._line += self._text.count("\n", self._counted_to, opener.start())
        self._counted_to = opener.start()
        block = BlockText(self._line, (), opener.start(), opener.end(), opener["name"])
        return self._on_one_line(block, opener) or self._on_many_lines(block, opener)

    def _on_one_line(self, block: BlockText, opener: re.Match[str]) -> BlockText | None:
        end = self._end_of_line(opener.end())
        if following := re.compile(OPENER).search(self._text, opener.end(), end):
            end = following.start()
        rest = self._text[opener.end() : end]
        closer = _CLOSERS[opener["open"]]
        if closer not in rest:
            return None

        # The statement may hold a closer, so one counts only after the divider, if there is one.
        divider = re.search(rf"\s---(?=\s|{closer})", rest)
        if divider and closer in rest[divider.end() :]:
            inner_end = _closer_in(rest, closer, divider.end())
            output = rest[divider.end() : inner_end].strip()
            texts = [*rest[: divider.start()].split(None, 1), "---", output]
        else:
            inner_end = _closer_in(rest, closer, 0)
            texts = rest[:inner_end].split(None, 1)
        lines = tuple(Line(block.line, text) for text in texts)
        return block._replace(lines=lines, end=opener.end() + inner_end + len(closer), is_inline=True)

    def _on_many_lines(self, block: BlockText, opener: re.Match[str]) -> BlockText:
        closer = _CLOSERS[opener["open"]]
        start = self._text.rfind("\n", 0, opener.start()) + 1
        indent = self._text[start : opener.start()]
        if indent.strip():
            mend = f"end it with {closer} on this line, or start it on a line of its own"
            return _never_closed(block, self._end_of_line(opener.end()), mend)

        block = block._replace(start=start, indent=indent)
        closed = self._closing_line(opener)
        if not closed:
            blank = re.compile(r"\n[ \t\r]*\n").search(self._text, opener.end())
            end = blank.start() if blank else len(self._text)
            return _never_closed(block, end, f"end it with {closer} alone on a line")
        first, *rest = _block_lines(self._text[opener.end() : closed.start()], block.line)
        rest = [Line(number, _dedented(text, indent)) for number, text in rest]
        return block._replace(lines=(first, *rest), end=closed.end())

    def _closing_line(self, opener: re.Match[str]) -> re.Match[str] | None:
        closer = _CLOSERS[opener["open"]]
        if closer in self._unclosed:
            return None
        marks = re.escape(closer) + r"[ \t\xa0\r]*"
        if opener["open"] == "{{{":  # in Trac's form, the output may hold plain blocks of its own
            marks += r"|(?P<nested>\{\{\{(?![^\n]*\}\}\})[^\n]*)"
        depth = 1
        for mark in re.compile(rf"(?m)^[ \t\xa0]*+(?:{marks})$\n?").finditer(self._text, opener.end()):
            depth += 1 if mark.lastgroup else -1
            if not depth:
                return mark
        self._unclosed.add(closer)
        return None


def _block_lines(body: str, first: int = 1) -> tuple[Line, ...]:
    """A block in another's output is only shown, as when the one above it has lost its closer."""
    if "#!" in body and (divider := re.search(r"(?<![^\r\n])[ \t]*+---[ \t]*+[\r\n]", body)):
        from websed.language.secrets import without_secrets

        body = body[: divider.end()] + without_secrets(body[divider.end() :])
    return numbered_lines(body, first)


def _closer_in(text: str, closer: str, start: int) -> int:
    """Of a longer run, such as the end of `<b>>>>`, the last three marks are the closer."""
    position = text.index(closer, start)
    while text.startswith(closer, position + 1):
        position += 1
    return position


def _never_closed(block: BlockText, end: int, mend: str) -> BlockText:
    return block._replace(end=end, error=WrongBlock("this block is never closed", mend, block.line))


def _dedented(text: str, indent: str) -> str:
    if text.startswith(indent):
        return text[len(indent) :]
    return text.lstrip(" \t")
