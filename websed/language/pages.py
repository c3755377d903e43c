"""Finds the blocks in a page, passing over those that are only shown, as in a fence or a code span.

A block may stand in a quote or a list item. The *margin* of a line is its indent and the marks of the quotes and items
that it stands in. It is taken off the block's lines, and put back on those of the output.

A block in an HTML comment stays in its page. Its last output follows it, up to an *end mark* that holds a checksum.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from websed.errors import WrongBlock
from websed.matching.markup import FENCE

_BULLET = r"(?:[-*+]|\d{1,9}[.)])[ \t]+"
MARGIN = rf"(?:[^\S\n]*+(?:>|{_BULLET})){{0,20}}+[^\S\n]*+"
_ITEM_INDENT = 4  # Python-Markdown takes no less, and CommonMark takes this too

_END_MARK = r"<!--[ \t]*+/(?i:websed)(?:[ \t]++\w++)?[ \t]*+-->"
# Wider than an opener: the end mark below a mistyped one is not ours, nor is the text on the way to it.
_LOOSE_OPENER = r"#!(?i:websed)"
_ANY_MARK = f"{_LOOSE_OPENER}|{_END_MARK}"

OPENER = r"(?P<open><<<|\{\{\{|<!--)\#!(?i:websed)(?::(?P<name>[\w.-]+))?(?![\w:])"
_CLOSERS = {"<<<": ">>>", "{{{": "}}}", "<!--": "-->"}
HOLDS_WIKI_TEXT = r"#!(?:div|span|table|tr|td|th|rtl)\b"  # Trac's processors whose body is not just shown
# An opener, or the start of something in which an opener is only shown. An escaped backtick starts nothing.
_MARKS = rf"(?m){OPENER}|^{FENCE}|(?P<plain>\{{\{{\{{)(?!{HOLDS_WIKI_TEXT})|\\`|(?P<span>`++)"
_PARAGRAPH_END = rf"\n(?:[ \t\r]*\n|[ \t]*{OPENER}|{FENCE}|[ \t]*(?:[-*+|]|\#+)[ \t])|\Z"
_BYTE_ORDER_MARK = "\ufeff"
# Markdown is not read in a line that starts with a comment. This shows as nothing, and counts as part of the block.
COMMENT_GUARD = "<wbr>"


class Line(NamedTuple):
    """A line of a block, with its number in the page."""

    number: int
    text: str


class BlockText(NamedTuple):
    """A block as it stands in a page, at `start:end`."""

    line: int
    lines: tuple[Line, ...]
    start: int = 0
    end: int = 0
    name: str | None = None
    indent: str = ""  # the margin that keeps a line of its output in the same item or quote
    is_inline: bool = False
    error: WrongBlock | None = None
    # If it starts within its line: what brings the first line of its output level with the others.
    padding: str | None = None
    follows_text: bool = False  # other than a margin, in its line
    is_in_cell: bool = False  # or in a heading
    is_comment: bool = False
    last_output: tuple[int, int] | None = None  # of a comment. The end mark, if it has one, runs from there to `end`
    is_as_shipped: bool = False  # just as the preset of its page's name has it


def find_blocks(page: str) -> list[BlockText]:
    """The blocks of a page, in order. One that is malformed is returned with its `error`."""
    if not has_opener(page):
        return []
    return list(_BlockFinder(page).blocks())


def only_block(text: str) -> BlockText:
    """The one block of a file, whose opener is optional. Raises WrongBlock if there are more."""
    blocks = find_blocks(text)
    if not blocks:
        return bare_block(text)
    if len(blocks) > 1:
        raise WrongBlock("there is more than one block here", "to run a whole page, use websed < FILE", blocks[1].line)
    return blocks[0]


def bare_block(text: str) -> BlockText:
    """Takes a whole text, which has no opener, as one block."""
    lines = list(_block_lines(text.removeprefix(_BYTE_ORDER_MARK)))
    while lines and not lines[-1].text.strip():
        lines.pop()
    return BlockText(1, tuple(lines), 0, len(text))


def has_opener(text: str) -> bool:
    """Whether a text may hold a block. This is far quicker than finding it."""
    return "#!" in text and re.search(OPENER, text) is not None


def numbered_lines(text: str, first: int = 1) -> tuple[Line, ...]:
    """Splits a text at any kind of line end, and numbers the lines from `first`."""
    lines = re.split(r"\r{0,2}\n|\r", text)
    if not lines[-1]:  # what follows the last line's end is no line
        lines.pop()
    return tuple(Line(number, line) for number, line in enumerate(lines, first))


def are_blank(lines: Iterable[Line]) -> bool:
    """Whether the lines hold nothing but white space."""
    return not any(line.text.strip() for line in lines)


class _BlockFinder:
    """Walks through a page once. It keeps how far it has looked, so that it never searches the same text again."""

    def __init__(self, page: str) -> None:
        # Of the same length as the page, so that positions hold for both.
        self._text = re.sub(rf"\r(?!\r?\n)|\A{_BYTE_ORDER_MARK}", "\n", page)
        self._counted_to = int(page.startswith(_BYTE_ORDER_MARK))
        self._line = 1  # at `_counted_to`
        self._paragraph_end = -1
        self._line_end = -1
        self._has_read_a_margin = False
        self._margin = ""  # of the line of the latest block
        self._margin_end = 0
        self._is_row = False  # whether that line is a table's row or a heading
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
        closer = _fence_closer(mark["fence"]).search(self._text, mark.end())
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
        """Where Trac's `{{{ }}}` ends, with all those nested in it."""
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
        line_feeds = self._text.count("\n", self._counted_to, opener.start())
        if line_feeds or not self._has_read_a_margin:
            self._read_margin(opener.start())
        self._line += line_feeds
        self._counted_to = opener.start()

        indent = _continued(self._margin)
        follows_text = opener.start() != self._margin_end
        padding = " " * (len(indent) - len(self._margin))
        block = BlockText(self._line, (), opener.start(), opener.end(), opener["name"], indent)
        block = block._replace(padding="" if follows_text else padding, follows_text=follows_text)
        block = block._replace(is_comment=opener["open"] == "<!--")
        block = self._on_one_line(block, opener) or self._on_many_lines(block, opener)
        if not block.is_comment or not block.lines:
            return block
        is_guarded = opener.start() - self._margin_end == len(COMMENT_GUARD)
        if block.is_inline and is_guarded and self._text.startswith(COMMENT_GUARD, self._margin_end):
            block = block._replace(start=self._margin_end, follows_text=False, padding=padding)
        return self._with_last_output(block)

    def _read_margin(self, position: int) -> None:
        start = self._text.rfind("\n", 0, position) + 1
        margin = re.compile(MARGIN).match(self._text, start, position)
        assert margin  # it may be empty
        self._has_read_a_margin = True
        self._margin, self._margin_end = margin[0], margin.end()
        before = self._text[margin.end() : position]
        self._is_row = "|" in before or re.match(r"#{1,6}[ \t]", before) is not None

    def _on_one_line(self, block: BlockText, opener: re.Match[str]) -> BlockText | None:
        """Reads a block that is closed on its opener's line. None if it is not."""
        end = self._end_of_line(opener.end())
        if following := re.compile(OPENER).search(self._text, opener.end(), end):
            end = following.start()
        rest = self._text[opener.end() : end]
        closer = _CLOSERS[opener["open"]]
        if closer not in rest:
            return None
        if block.is_comment:  # it ends at its first closer, as it does in a browser
            rest = rest[: rest.index(closer) + len(closer)]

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
        block_end = opener.end() + inner_end + len(closer)
        self._is_row = self._is_row or "|" in self._text[block_end:end]
        return block._replace(lines=lines, end=block_end, is_inline=True, is_in_cell=self._is_row)

    def _on_many_lines(self, block: BlockText, opener: re.Match[str]) -> BlockText:
        closer = _CLOSERS[opener["open"]]
        if block.follows_text:
            mend = f"end it with {closer} on this line, or start it on a line of its own"
            return _never_closed(block, self._end_of_line(opener.end()), mend)

        is_only_indented = not self._margin.strip()
        if is_only_indented:
            block = block._replace(start=opener.start() - len(self._margin), padding=None)
        closed = self._closing_line(opener)
        if not closed:
            blank = re.compile(r"\n[ \t\r]*\n").search(self._text, opener.end())
            end = blank.start() if blank else len(self._text)
            return _never_closed(block, end, f"end it with {closer} alone on a line")
        # How far the lines of an item are indented is the author's choice, which the closer shows.
        margin = self._margin if is_only_indented else closed["margin"]
        first, *rest = numbered_lines(self._text[opener.end() : closed.start()])
        body = [first.text, *(_without_margin(line.text, margin) for line in rest)]
        return block._replace(lines=_block_lines("\n".join(body) + "\n", block.line), end=closed.end())

    def _with_last_output(self, block: BlockText) -> BlockText:
        """Extends a block in a comment over its last output and its end mark."""
        line_end = re.compile(r"[ \t\r]*+(?:\n|\Z)").match(self._text, block.end)
        # Markdown is not read in a line that starts with a comment, so the output stands below it.
        if block.is_inline and line_end and not block.follows_text:
            block = block._replace(end=line_end.end(), is_inline=False)
        if block.is_inline:
            mark = _end_mark_within(self._text, block.end, self._end_of_line(block.end))
        else:
            mark = _end_mark_below(self._text, block.end, block.indent)
        start, end = mark.span() if mark else (block.end, block.end)
        return block._replace(end=end, last_output=(block.end, start), error=_early_closer(block))

    def _closing_line(self, opener: re.Match[str]) -> re.Match[str] | None:
        closer = _CLOSERS[opener["open"]]
        margin = _same_quotes(self._margin)
        if margin + closer in self._unclosed:
            return None
        marks = re.escape(closer) + r"[ \t\xa0\r]*"
        if opener["open"] == "{{{":  # in Trac's form, the output may hold plain blocks of its own
            marks += r"|(?P<nested>\{\{\{(?![^\n]*\}\}\})[^\n]*)"
        end = len(self._text)
        # Another comment's closer is not this one's, and all between the two would be taken for the block.
        if opener["open"] == "<!--" and (other := re.compile(_ANY_MARK).search(self._text, opener.end())):
            end = other.start()
        depth = 1
        for mark in re.compile(rf"(?m)^(?P<margin>{margin})(?:{marks})$\n?").finditer(self._text, opener.end(), end):
            depth += 1 if mark.lastgroup == "nested" else -1
            if not depth:
                return mark
        if end == len(self._text):
            self._unclosed.add(margin + closer)
        return None


def _early_closer(block: BlockText) -> WrongBlock | None:
    """The error for a line that would end the block's comment. A wiki with no plugin would show the rest."""
    for line in block.lines:
        if re.search("--!?>", line.text):
            mend = "write --[>] in a pattern, and --&gt; in the output"
            return WrongBlock("this line would end the comment that holds the block", mend, line.number)
    return None


def _block_lines(body: str, first: int = 1) -> tuple[Line, ...]:
    """The lines of a block, without the secrets of any block that stands in its output.

    Such a block is only shown, as when the one above it has lost its closer.
    """
    if "#!" in body and (divider := re.search(r"(?<![^\r\n])[ \t]*+---[ \t]*+[\r\n]", body)):
        from websed.sources.block_secrets import without_secrets

        body = body[: divider.end()] + without_secrets(body[divider.end() :])
    return numbered_lines(body, first)


def _closer_in(text: str, closer: str, start: int) -> int:
    """Where the closer starts. Of a longer run, such as the end of `<b>>>>`, the last three marks are the closer."""
    position = text.index(closer, start)
    while text.startswith(closer, position + 1):
        position += 1
    return position


def _never_closed(block: BlockText, end: int, mend: str) -> BlockText:
    return block._replace(end=end, error=WrongBlock("this block is never closed", mend, block.line))


def with_margin(text: str, margin: str) -> str:
    """Puts the margin before each line. An empty line gets only the quote marks, or it would end the quote."""
    if not margin:
        return text
    *lines, last = text.split("\n")
    empty = margin.rstrip()
    lines = [margin + line if line else empty for line in lines]
    return "\n".join([*lines, last and margin + last])


def _without_margin(line: str, margin: str) -> str:
    """The line without the margin or, if it has another, without as many quote marks and its indent."""
    if line.startswith(margin):
        return line[len(margin) :]
    return re.sub(rf"\A(?:[ \t]*+>){{0,{margin.count('>')}}}[ \t]*", "", line)


def _continued(margin: str) -> str:
    """The margin that keeps further lines in the same quote or item."""
    return re.sub(_BULLET, lambda bullet: " " * max(len(bullet[0]), _ITEM_INDENT), margin)


def _same_quotes(margin: str) -> str:
    """A pattern for the margin of a further line. Its quote marks may be left out, as in Markdown."""
    return rf"(?:(?:[ \t]*+>){{{margin.count('>')}}})?[ \t\xa0]*+"


def end_mark(output: str) -> str:
    """The comment that ends a block's last output, with the checksum of that output."""
    return f"<!--/WebSed {checksum(output)}-->"


def checksum(output: str) -> str:
    """A checksum of a block's output, which tells whether someone has edited it.

    It passes over what git, editors and formatters change: white space, quote marks and the width of a table. Pages
    store it, so any change to it makes `websed update` refuse them all.
    """
    text = re.sub(r"--+", "-", re.sub(r"[\s>\ufeff]+", "", output))
    import zlib  # only `update` needs it

    return f"{zlib.crc32(text.encode(errors='surrogatepass')):08x}"


def checksum_in(mark: str) -> str | None:
    """The checksum in an end mark. None for the mark of version 0.2, or one that was typed."""
    found = re.search(r"/\w+[ \t]+(\w+)", mark)
    return found[1] if found else None


def _end_mark_within(text: str, start: int, end: int) -> re.Match[str] | None:
    """Finds the end mark of a block that shares its line with other text."""
    found = re.compile(f"(?P<mark>{_END_MARK})|{_LOOSE_OPENER}").search(text, start, end)
    return found if found and found["mark"] else None


def _end_mark_below(text: str, start: int, margin: str) -> re.Match[str] | None:
    """Finds the end mark in the lines below a block. It must end its line, and one in a fence is only shown."""
    opener = re.compile(_LOOSE_OPENER).search(text, start)
    end = opener.start() if opener else len(text)
    marks = re.compile(rf"(?m)^{FENCE}|(?P<mark>(?:^{_same_quotes(margin)})?{_END_MARK}[ \t\r]*+$\n?)")
    while found := marks.search(text, start, end):
        if found["mark"]:
            return found
        closer = _fence_closer(found["fence"]).search(text, found.end(), end)
        if not closer:
            break
        start = closer.end()
    return None


def _fence_closer(fence: str) -> re.Pattern[str]:
    return re.compile(rf"(?m)^[ \t>]*+{fence}{fence[0]}*+[ \t\r]*$")


def without_forged_marks(output: str) -> str:
    """Breaks up whatever reads as an end mark or an opener. Values in code could, as they are not escaped."""
    output = re.sub(f"(?={_END_MARK})<!", r"<\\!", output)
    return re.sub(f"(?={_LOOSE_OPENER})#", r"#\\", output)


def with_fence_closed(output: str) -> str:
    """Closes a fence that the author left open, which would hide the end mark."""
    for opener, closer in fences(output):
        if not closer:
            return f"{output}{opener['fence']}\n"
    return output


def fences(text: str) -> Iterator[tuple[re.Match[str], re.Match[str] | None]]:
    """Yields the opener and the closer of each fence of code. The last may have no closer."""
    position = 0
    while opener := re.compile(f"(?m)^{FENCE}").search(text, position):
        closer = _fence_closer(opener["fence"]).search(text, opener.end())
        yield opener, closer
        if not closer:
            return
        position = closer.end()
