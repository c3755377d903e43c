"""Escapes a value for Markdown's running text, so that Python-Markdown and CommonMark both show it as typed."""

from __future__ import annotations

import re

from websed.output.escaping.marks import BREAK, NEXT, RichValue, join_column

# The backslash is first, or it would double those that are added for the others.
_BACKSLASHED = "\\`*[]{}|#"
# Python-Markdown takes no backslash before these. The ampersand is first, as the others bring one.
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "~": "&#126;"}

# Within a word, as in test_login, an underscore is not markup, and is left easy to read.
_UNDERSCORE_AT_WORD_EDGE = re.compile(r"_(?:(?<![^\W_]_)|(?![^\W_]))")
# What is markup only at the start of a value, since the value may start a line or follow a `]`.
_MARKUP_AT_START = re.compile(
    rf"{NEXT}(?:"
    r"[-+=:(](?![\d.])"  # a list, a rule or a link's target, but not -1 or +.5
    rf"|\d{{1,9}}[.)](?![^\s{NEXT}])"  # a numbered list, but not 1.5
    r"|[ \t]+"  # indented code
    r")"
)
_BREAK_AND_INDENT = re.compile(rf"{BREAK}([ \t]*)")
_SPECIAL_IN_HTML_OR_MARKDOWN = re.compile(r"[&<>\"'\\`*_\[\]{}|~]")


def escape_inline(texts: list[str]) -> list[str]:
    """Escapes a column of values for a sentence, a heading or a table's cell."""
    if not texts:
        return []
    return _escape_column(join_column(texts))


def escape_marked_inline(values: list[str]) -> list[str]:
    """As `escape_inline`, for values that were taken out of marked text."""
    if not values:
        return []
    return _escape_column(NEXT.join(values))


def escape_with_entities(value: str, line_break: str = "<br>") -> str:
    """Escapes a value within HTML, so that it reads the same whether or not the renderer looks for Markdown there."""
    escaped = _SPECIAL_IN_HTML_OR_MARKDOWN.sub(lambda found: _entity(found[0]), value)
    return escaped.replace(BREAK, line_break)


def with_own_html(values: list[str], escaped: list[str]) -> list[str]:
    """`escaped`, but with its HTML for each value that is rich."""
    if RichValue not in set(map(type, values)):
        return escaped
    return [value.html if isinstance(value, RichValue) else text for value, text in zip(values, escaped)]


def on_one_line(html: str) -> str:
    """HTML that stays within a table's cell, and in which a renderer finds no Markdown."""
    return re.sub(r"[\\`*_\[\]{}|~$\r\n]", lambda found: _entity(found[0]), html)


def _escape_column(column: str) -> list[str]:
    # With NEXT on both sides of every value, its start and its end can be searched for.
    text = f"{NEXT}{column}{NEXT}"

    # One `replace` for each character is much faster than a regex or `translate`.
    for character in _BACKSLASHED:
        text = text.replace(character, "\\" + character)
    for character, entity in _ENTITIES.items():
        text = text.replace(character, entity)

    text = _UNDERSCORE_AT_WORD_EDGE.sub(r"\\_", text)
    text = _MARKUP_AT_START.sub(_escape_start, text)
    if BREAK in text:
        text = _BREAK_AND_INDENT.sub(_escape_break, text)
    # A final `!` would turn a link that follows into an image.
    text = text.replace("!" + NEXT, "\\!" + NEXT)
    return text.split(NEXT)[1:-1]


def _escape_start(found: re.Match[str]) -> str:
    start = found[0].removeprefix(NEXT)
    if start.isspace():
        return NEXT + _visible_indent(start)
    digits, punctuation = start[:-1], start[-1]
    if punctuation in "=:":  # Python-Markdown takes no backslash before these
        return NEXT + _entity(punctuation)
    return f"{NEXT}{digits}\\{punctuation}"


def _escape_break(found: re.Match[str]) -> str:
    return "<br>" + _visible_indent(found[1])


def _visible_indent(indent: str) -> str:
    return "&nbsp;" * len(indent.expandtabs(4))


def _entity(character: str) -> str:
    return f"&#{ord(character)};"
