"""The bases of the escapers that must see the text around a value, and the layout of lines in Markdown.

Markdown would run the lines of a listing into one paragraph, so `with_lines_apart` keeps them apart. It touches only
the seams that the output has marked, so an author's own lists, tables and prose stay as they are.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from operator import add
from typing import Literal, NamedTuple

from websed.language.pages import MARGIN
from websed.matching.markup import FENCE
from websed.output.escaping.base import Escaper
from websed.output.escaping.marks import LINE, MARK, TABLE, mark_column, split_marked, template_of, without_seams

HTML_BLOCK_START = rf"{MARGIN}</?(?i:pre|div|details|summary|table|t[rdh]|p|[uo]l|h\d)\b"
_HARD_BREAK = "  "  # the one form that every renderer takes, and it does not show in plain text
_CODE_INDENT = 4

_Kind = Literal["blank", "fence", "html", "rule", "heading", "other", "item", "text", "row", "code"]
_TABLE_RULE = r"(?=.*\|)[ \t|:]*+-[ \t|:-]*+$"
# Tried in turn on what follows a line's margin.
_KINDS: dict[_Kind, str] = {
    "blank": r"$",
    "fence": FENCE,
    "html": rf"(?=<){HTML_BLOCK_START}|<!--|</?(?:li|d[ltd]|thead|tbody|blockquote|script|style|svg)\b",
    "rule": _TABLE_RULE,
    "heading": r"#{1,6}[ \t]|(?:[-=*_][ \t]*){3,}$",
    "other": r"\[[^\]]*\]:|:[ \t]|\{:|!!!|\?\?\?",  # definitions, attributes and admonitions
    "item": r"(?:[-*+]|\d{1,9}[.)])[ \t]",
}
# The author has broken the line already, or joins the records into a sentence.
_NEEDS_NO_BREAK = r"(?i)(?:  |\\|<br ?/?>[ \t]*|[,;][ \t]*)$"


class MarkingEscaper(Escaper):
    """An escaper that only marks the values while blocks run. A subclass escapes them, in `finished`."""

    # Whether a carriage return in a value stays as it is, rather than count as a line break.
    keeps_returns = False

    def values(self, texts: list[str]) -> list[str]:
        return mark_column(texts, self.keeps_returns)

    def cells(self, texts: list[str]) -> list[str]:
        return self.values(texts)


class WikiTextEscaper(MarkingEscaper):
    """An escaper for text that a wiki renders, running its lines together. That is Markdown, unless overridden."""

    line_seam = LINE
    table_seam = TABLE

    def within_one_line(self, output: str) -> str:
        return _within_one_line(output)

    def with_lines_apart(self, pieces: Iterable[str]) -> Iterable[str]:
        """Turns the seams into markup. It comes before anything else reads the marked text."""
        return with_lines_apart(pieces)


def with_lines_apart(pieces: Iterable[str]) -> Iterator[str]:
    """Turns each seam of marked Markdown into a hard break, a blank line or nothing.

    A line is held back until the next one is known.
    """
    layout = _LineLayout()
    held: list[str] = []
    unfinished = ""
    for piece in pieces:
        text, line_feed, unfinished = (unfinished + piece).rpartition("\n")
        if line_feed:
            lines = held + without_seams(text).split("\n")
            endings = layout.endings(_template(text).split("\n"))
            held = [lines.pop()]
            yield _joined(lines, endings[len(endings) - len(lines) :])
    last_ending = layout.endings([_template(unfinished)])
    yield _joined(held, last_ending[: len(held)]) + without_seams(unfinished)


class _MarkdownLine(NamedTuple):
    """A line's kind, and its text apart from its margin."""

    kind: _Kind
    quotes: str = ""
    indent: int = 0
    text: str = ""


def _joined(lines: list[str], endings: list[str]) -> str:
    text = "".join(map(add, lines, endings))
    return text.replace(f"\r{_HARD_BREAK}\n", f"{_HARD_BREAK}\r\n")


def is_prose(line: str) -> bool:
    """Whether a line of marked Markdown is running text, and no heading, item, row or the like."""
    parsed = _parsed(_template(line))
    return parsed.kind == "text" and not parsed.text.startswith("|")


def is_rows(output: str) -> bool:
    """Whether the author has typed a bar in each line, to add cells to a table that the page has begun."""
    lines = _template(without_seams(output)).strip("\n").split("\n")
    return all("|" in line and _parsed(line).kind != "rule" for line in lines)


def _within_one_line(output: str) -> str:
    """Joins the lines of an output, for a table's cell or a heading, which a line feed would end."""
    lines = without_seams(output).strip("\n").split("\n")
    if len(lines) == 1:
        return lines[0]
    joined = []
    for line in lines:
        parsed = _parsed(_template(line))
        if parsed.kind not in ("blank", "rule", "fence"):
            joined += [_without_bars(line), " " if re.search(_NEEDS_NO_BREAK, parsed.text) else "<br>"]
    return "".join(joined[:-1])


def _without_bars(line: str) -> str:
    """Escapes the author's bars, which would start new cells. Those of values are escaped later."""
    parts = line.strip("| ").split(MARK)
    parts[::2] = [re.sub(r"(?<!\\)\|", "&#124;", literal) for literal in parts[::2]]
    return MARK.join(parts)


def _template(marked: str) -> str:
    return template_of(split_marked(marked)[0])


@lru_cache(maxsize=256)  # every record of a block gives the same template
def _parsed(template: str) -> _MarkdownLine:
    line = without_seams(template).removeprefix("\ufeff").rstrip("\r")
    text = line.lstrip(" \t>")
    margin = line[: len(line) - len(text)]
    quotes = margin.rstrip()
    indent = len(margin[len(quotes) :].expandtabs(_CODE_INDENT)) - bool(quotes)
    kind: _Kind = next((kind for kind, pattern in _KINDS.items() if re.match(pattern, text)), "text")
    return _MarkdownLine(kind, quotes, indent, text)


class _LineLayout:
    """Follows fences, HTML, lists and tables from line to line."""

    def __init__(self) -> None:
        self._above = _MarkdownLine("blank")
        self._verbatim_until: str | None = None  # the pattern of the line that ends a fence or a block of HTML
        self._item_indent: int | None = None  # of the latest item since the last blank line
        self._in_list = False

    def endings(self, templates: list[str]) -> list[str]:
        """For each line, what must end the line above it."""
        endings: list[str] = []
        for template, run in groupby(templates):
            left = len(list(run))
            while left:
                state = dict(vars(self))
                ending = self._ending_above(template)
                # Once a record leaves the state as it was, so will all that are like it.
                alike = left if vars(self) == state else 1
                endings += [ending] * alike
                left -= alike
        return endings

    def _ending_above(self, template: str) -> str:
        above = self._above
        below = self._above = self._read(_parsed(template))
        between = ""
        if (LINE in template or TABLE in template) and not {above.kind, below.kind} & {"blank", "code"}:
            between = _between(above, below, TABLE in template, self._item_indent)
        if between == "blank":
            self._item_indent = None
        self._follow_items(below)

        if between == "blank":
            return "\n" + min(above.quotes, below.quotes, key=len) + ("\r\n" if template.endswith("\r") else "\n")
        return _HARD_BREAK + "\n" if between == "break" else "\n"

    def _read(self, line: _MarkdownLine) -> _MarkdownLine:
        """The line, with the kind that it has where it stands."""
        above = self._above
        if self._verbatim_until is not None:
            if not re.search(self._verbatim_until, line.text):
                return line._replace(kind="code")
            self._verbatim_until = None
            return line._replace(kind="heading" if line.text else "blank")  # nothing runs on from either
        if line.kind == "blank":
            return line
        if above.kind in ("blank", "code"):
            if line.indent >= _CODE_INDENT and not self._in_list and line.kind != "fence":
                return line._replace(kind="code")
            self._in_list = self._in_list and line.indent > 0
        if line.kind in ("fence", "html"):
            self._verbatim_until = _end_of_verbatim(line.text)
        elif line.kind == "text" and above.kind in ("rule", "row") and "|" in line.text:
            return line._replace(kind="row")
        return line

    def _follow_items(self, line: _MarkdownLine) -> None:
        if line.kind == "item":
            self._item_indent = line.indent
        elif line.kind in ("blank", "heading"):
            self._item_indent = None
        # The text of an admonition or a footnote is indented as an item's is.
        self._in_list = self._in_list or line.kind in ("item", "other")


def _end_of_verbatim(text: str) -> str | None:
    if opener := re.match(FENCE, text):
        return rf"\A{opener['fence']}+\s*$"
    if element := re.match(r"(?i)<(pre|script|style)\b", text):
        end = f"(?i)</{element[1]}>"
    elif text.startswith("<!--"):
        end = "-->"
    else:
        end = r"\A$"
    return None if re.search(end, text) else end


def _between(above: _MarkdownLine, below: _MarkdownLine, starts_table: bool, item_indent: int | None) -> str:
    """What a seam needs: a "blank" line, a hard "break", or nothing."""
    if above.kind in ("row", "rule"):
        return "blank" if starts_table or below.kind not in ("row", "rule") else ""
    if above.kind not in ("text", "item"):
        return ""
    if starts_table:
        return "blank"
    depth_gained = below.quotes.count(">") - above.quotes.count(">")
    if below.kind == "item":
        return "blank" if item_indent is None and depth_gained <= 0 else ""
    if below.kind != "text" or depth_gained > 0:
        return ""
    if re.search(_NEEDS_NO_BREAK, above.text):
        return ""
    leaves_item = item_indent is not None and below.indent <= item_indent
    return "blank" if leaves_item or depth_gained else "break"
