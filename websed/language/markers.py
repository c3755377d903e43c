"""Finds the blocks in a page, passing over those that are only shown."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from websed.errors import WrongBlock
from websed.language.model import Line
from websed.text.markup import FENCE

OPENER = r"(?P<open><<<|\{\{\{)\#!(?i:websed)(?::(?P<name>[\w.-]+))?(?![\w:])"
_CLOSERS = {"<<<": ">>>", "{{{": "}}}"}
_HOLDS_WIKI_TEXT = r"#!(?:div|span|table|tr|td|th|rtl)\b"  # Trac's processors whose body is not just shown
_MARKS = rf"(?m){OPENER}|^{FENCE}|(?P<plain>\{{\{{\{{)(?!{_HOLDS_WIKI_TEXT})|\\`|(?P<span>`++)"
_PARAGRAPH_END = rf"\n(?:[ \t\r]*\n|[ \t]*{OPENER}|{FENCE}|[ \t]*(?:[-*+|]|\#+)[ \t])|\Z"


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


def numbered_lines(text: str, first: int = 1) -> tuple[Line, ...]:
    lines = re.split(r"\r{0,2}\n|\r", text)
    return tuple(map(Line, range(first, first + len(lines)), lines[:-1] if not lines[-1] else lines))


def bare_block(text: str) -> BlockText:
    """A text with no opener, taken as one block."""
    lines = numbered_lines(text.removeprefix("\ufeff"))
    while lines and not lines[-1].text.strip():
        lines = lines[:-1]
    return BlockText(1, lines, 0, len(text))


def only_block(text: str) -> BlockText:
    """The one block of a file, whose opener is optional."""
    blocks = find_blocks(text)
    if len(blocks) > 1:
        raise WrongBlock("there is more than one block here", "to run a whole page, use websed < FILE", blocks[1].line)
    return blocks[0] if blocks else bare_block(text)


def find_blocks(page: str) -> list[BlockText]:
    if not has_opener(page):
        return []
    # Of the same length as the page, so that positions hold for both.
    text = re.sub(r"\r(?!\r?\n)", "\n", page)
    return list(_Scanner(text).blocks())


class _Scanner:
    def __init__(self, text: str) -> None:
        self._text = text
        self._first = int(text.startswith("\ufeff"))
        self._counted = (0, 1)
        self._paragraph_end = self._line_end = -1
        self._unclosed: set[str] = set()

    def blocks(self) -> Iterator[BlockText]:
        text = "\n" * self._first + self._text[self._first :]
        position = 0
        while mark := re.compile(_MARKS).search(text, position):
            if mark["open"]:
                block = self._block(mark)
                position = block.end
                yield block
            elif mark["fence"]:
                closer = re.compile(rf"(?m)^[ \t>]*+{mark['fence']}{mark['fence'][0]}*+[ \t\r]*$")
                closed = closer.search(text, mark.end())
                position = closed.end() if closed else len(text)
            elif mark["plain"]:
                position = self._after_plain_block(mark)
            else:
                position = self._after_code_span(mark) if mark["span"] else mark.end()

    def _end_of_line(self, position: int) -> int:
        if position > self._line_end:
            self._line_end = (self._text.find("\n", position) + 1 or len(self._text) + 1) - 1
        return self._line_end

    def _after_code_span(self, mark: re.Match[str]) -> int:
        if mark.start() >= self._paragraph_end:
            found = re.compile(_PARAGRAPH_END).search(self._text, mark.end())
            self._paragraph_end = found.start() if found else len(self._text)
        for ticks in re.compile("`+").finditer(self._text, mark.end(), self._paragraph_end):
            if ticks[0] == mark[0]:
                return ticks.end()
        return mark.end()

    def _after_plain_block(self, mark: re.Match[str]) -> int:
        if "plain" not in self._unclosed:
            depth = 0
            for braces in re.compile(r"\{\{\{|\}\}\}").finditer(self._text, mark.start()):
                depth += 1 if braces[0] == "{{{" else -1
                if not depth:
                    return braces.end()
            self._unclosed.add("plain")  # so that a page of openers is searched once, not once for each
        return mark.end()

    def _block(self, opener: re.Match[str]) -> BlockText:
        counted_to, line = self._counted
        line += self._text.count("\n", counted_to, opener.start())
        self._counted = (opener.start(), line)
        block = BlockText(line, (), opener.start(), opener.end(), opener["name"])
        return self._on_one_line(block, opener) or self._on_many_lines(block, opener)

    def _on_one_line(self, block: BlockText, opener: re.Match[str]) -> BlockText | None:
        end = self._end_of_line(opener.end())
        following = re.compile(OPENER).search(self._text, opener.end(), end)
        rest = self._text[opener.end() : following.start() if following else end]
        closer = _CLOSERS[opener["open"]]
        if closer not in rest:
            return None
        divider = re.search(r"\s---(?=\s|" + closer + ")", rest)
        if divider and closer not in rest[divider.end() :]:
            divider = None
        inner_end = rest.index(closer, divider.end() if divider else 0)
        while rest.startswith(closer, inner_end + 1):
            inner_end += 1
        texts = rest[: divider.start() if divider else inner_end].split(None, 1)
        texts += ["---", rest[divider.end() : inner_end].strip()] if divider else []
        lines = tuple(Line(block.line, text) for text in texts)
        return block._replace(lines=lines, end=opener.end() + inner_end + len(closer), is_inline=True)

    def _on_many_lines(self, block: BlockText, opener: re.Match[str]) -> BlockText:
        closer = _CLOSERS[opener["open"]]
        start = max(self._text.rfind("\n", 0, opener.start()) + 1, self._first)
        indent = self._text[start : opener.start()]
        if indent.strip():
            mend = f"end it with {closer} on this line, or start it on a line of its own"
            end = self._end_of_line(opener.end())
            return block._replace(end=end, error=WrongBlock("this block is never closed", mend, block.line))
        block = block._replace(start=start, indent=indent)
        closed = None if closer in self._unclosed else self._closer(opener)
        if not closed:
            self._unclosed.add(closer)
            blank = re.compile(r"\n[ \t\r]*\n").search(self._text, opener.end())
            error = WrongBlock("this block is never closed", f"end it with {closer} alone on a line", block.line)
            return block._replace(end=blank.start() if blank else len(self._text), error=error)
        first, *rest = numbered_lines(self._text[opener.end() : closed.start()], block.line)
        rest = [Line(number, _dedented(text, indent)) for number, text in rest]
        return block._replace(lines=(first, *rest), end=closed.end())

    def _closer(self, opener: re.Match[str]) -> re.Match[str] | None:
        """In Trac's form, the output may hold plain blocks of its own."""
        nested = r"|(?P<nested>\{\{\{(?![^\n]*\}\}\})[^\n]*)" if opener["open"] == "{{{" else ""
        marks = re.compile(rf"(?m)^[ \t\xa0]*+(?:{re.escape(_CLOSERS[opener['open']])}[ \t\xa0\r]*{nested})$\n?")
        depth = 1
        for mark in marks.finditer(self._text, opener.end()):
            depth += 1 if mark.lastgroup else -1
            if not depth:
                return mark
        return None


def _dedented(text: str, indent: str) -> str:
    if text.startswith(indent):
        return text[len(indent) :]
    return text.lstrip(" \t")
