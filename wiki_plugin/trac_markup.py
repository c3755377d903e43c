"""Rewrites text for Trac's formatter, which differs from Markdown in its comments, headings, line breaks and links."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection

from websed.hosts import (
    HOLDS_WIKI_TEXT,
    LINE,
    LINK_PREFIX,
    TABLE,
    TOKEN,
    HiddenText,
    find_blocks,
    number,
    without_seams,
)

# A single # is left alone, since a line of text may well start with one.
_HEADING = re.compile(r"(?P<level>#{2,6}) (?P<title>\S.*)")
_OPENER = re.compile(r"\s*\{\{\{(?!.*\}\}\})\s*")

_ITEM = r"[\s>]*(?:[-*]|\d+\.|[a-zA-Z]\.|[ivxIVX]+\.)\s"
# Trac ends a paragraph at each of these by itself.
_NOT_TEXT = r"[\s>]*(?:$|\|\||\|-|=+\s|----|\{\{\{(?!.*\}\}\})|\}\}\}\s*$)"
_NEEDS_NO_BREAK = r"(?i)(?:\[\[br\]\]|\\\\|[,;]|::)\s*$"

_TARGET = rf"(?P<target>[^\s|\[\]\"']{{0,200}}?{TOKEN.pattern}[^\s|\[\]]{{0,200}})"
_REST_OF_BRACKETS = r"(?=[^\]\n]{0,500}\])"
# None of these can start or end any of Trac's markup from within a target.
_PLAIN_VALUE = r"[^\W_](?:[\w./-]*[^\W_])?"
_QUOTABLE_TARGET = r"[^\W_][\w ./+(),#-]*"


def with_comments_as_blocks(text: str) -> str:
    """Turns each block that stands in a comment into Trac's own form, since Trac knows no comments.

    Its last output is left out.
    """
    parts = []
    position = 0
    for block in find_blocks(text):
        if not block.last_output:
            continue
        before, lines = text[position : block.start], ["{{{#!WebSed", *(line.text for line in block.lines), "}}}"]
        one_line = " ".join(lines)
        if block.is_inline and one_line.count("}}}") == 1 and not before.endswith("!"):
            parts += [before, one_line]
        else:
            line_feed = "" if block.padding is None else "\n"  # a processor must start its line
            parts += [before, line_feed, "\n".join(lines), "\n"]
        position = block.end
    return "".join(parts) + text[position:]


def with_trac_headings(text: str) -> str:
    """Turns the Markdown headings of presets, which Trac would show as text, into its own."""
    lines = []
    depth = 0  # of processors, whose text stays as it is
    for line in text.split("\n"):
        if _OPENER.match(line):
            depth += 1
        elif depth and line.strip() == "}}}":
            depth -= 1
        elif not depth and (heading := _HEADING.match(line)):
            marks = "=" * len(heading["level"])
            line = f"{marks} {heading['title']} {marks}"
        lines.append(line)
    return "\n".join(lines)


def with_lines_apart(marked: str) -> str:
    """Keeps the lines of a listing apart, where Trac would run them into one paragraph."""
    lines: list[str] = []
    is_verbatim = [False]  # for the output, and then for each processor that is open
    for marked_line in marked.split("\n"):
        line = without_seams(marked_line)
        if lines and not is_verbatim[-1]:
            if TABLE in marked_line and lines[-1].endswith("||"):
                lines.append("")
            elif LINE in marked_line and _runs_on(lines[-1], line):
                lines[-1] += " [[BR]]"
        lines.append(line)

        if opener := _OPENER.match(line):
            is_verbatim.append(is_verbatim[-1] or not re.match(HOLDS_WIKI_TEXT, line[opener.end() :]))
        elif line.strip() == "}}}" and len(is_verbatim) > 1:
            is_verbatim.pop()
    return "\n".join(lines)


def _runs_on(above: str, below: str) -> bool:
    """Whether Trac would join the two lines."""
    if re.match(_NOT_TEXT, above) or re.match(f"{_NOT_TEXT}|{_ITEM}", below) or re.search(_NEEDS_NO_BREAK, above):
        return False
    if re.match(_ITEM, above):
        return len(_margin(below)) > len(_margin(above))
    return _margin(below) == _margin(above)


def _margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t>"))]


def with_links(hidden: HiddenText, realms: Collection[str], has_read: Callable[[str], bool]) -> str:
    """The text for Trac, with enough of each link's target revealed for Trac to know its kind.

    `realms` are the kinds of link that it looks up, such as `ticket`.
    """

    def plain_value(token: re.Match[str]) -> str:
        value = hidden.value(token[0])
        return value if re.fullmatch(_PLAIN_VALUE, value) else token[0]

    def to_resource(link: re.Match[str]) -> str:
        target = TOKEN.sub(plain_value, link["target"])
        whole = hidden.revealed(target)
        if link["bracket"] and whole != target and re.fullmatch(_QUOTABLE_TARGET, whole):
            target = f'"{whole}"'
        return link[0].removesuffix(link["target"]) + target

    def to_number(link: re.Match[str]) -> str:
        value = hidden.value(link[0])
        return value if value.isdecimal() else link[0]

    def to_url(link: re.Match[str]) -> str:
        target = hidden.revealed(link[0])
        is_path = re.fullmatch(r"\S*[./]\S*", target) and number(target) is None
        return LINK_PREFIX + link[0] if is_path or has_read(target) else link[0]

    realm = "|".join(map(re.escape, realms))
    text = re.sub(rf"(?P<bracket>\[{_REST_OF_BRACKETS})?\b(?:{realm}):{_TARGET}", to_resource, hidden.text)
    text = re.sub(rf"(?:(?<=(?<![\w&])#)|(?<=\br)){TOKEN.pattern}\b", to_number, text)  # a ticket or a changeset
    return re.sub(rf"(?<=\[){TOKEN.pattern}[^\s|\]]*(?=[ |][^\]\n]+\])", to_url, text)
