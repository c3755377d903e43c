"""Writes the values in one line of Markdown, each for its place: text, a code span, a link or a tag."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal
from urllib.parse import quote

from websed.escaping.markdown_text import escape_marked_inline, escape_with_entities, with_own_html
from websed.escaping.marks import BREAK, MARK, fill_template, with_line_feeds
from websed.escaping.targets import is_safe_target, is_web_url
from websed.tuples import NamedTuple

_Place = Literal["text", "code", "target", "title", "autolink", "tag"]

# Each group is named after its place.
_SPECIAL_PLACE = re.compile(
    # `code`
    r"(?P<code>(?<![`\\])(?P<ticks>`++).+?(?<!`)(?P=ticks)(?!`))"
    # [label](target "title"), or [label]: target "title"
    rf"|(?:(?<=\]\()|(?<=\]: ))(?P<target>[^\s)]*{MARK}[^\s)]*)(?P<title> +\"[^\"]*\")?"
    # <autolink>
    rf"|<(?P<autolink>(?:\w+:[^\s<>]*)?{MARK}[^\s<>]*)>"
    # <tag attribute="...">
    r"|(?P<tag><[a-zA-Z][^<>]*>)"
)
_GROUPS: tuple[_Place, ...] = ("code", "target", "title", "autolink", "tag")

# A backtick could end a code span, a bar ends a table's cell even within one, and a line break shows as a space.
_BREAKS_CODE_SPAN = re.compile(f"[`|{BREAK}]")
_URL_PUNCTUATION = "/:?=&#%+@,;~"
_LINE_FEED_ENTITY = "&#10;"


class _Segment(NamedTuple):
    place: _Place
    template: str


def write_line(template: str, values: list[str], in_html: bool, in_pre: bool) -> str:
    """`in_html` says that the line is in a block of HTML, and `in_pre` that the block is a <pre>."""
    written = []
    start = 0
    for segment in _segments(template):
        end = start + segment.template.count(MARK)
        if end == start:
            written.append(segment.template)
        else:
            written.append(_write_segment(segment, values[start:end], in_html, in_pre))
        start = end
    return "".join(written)


@lru_cache(maxsize=256)  # every record of a block gives the same template
def _segments(template: str) -> list[_Segment]:
    segments = []
    position = 0
    for found in _SPECIAL_PLACE.finditer(template):
        if MARK not in found[0]:
            continue
        segments.append(_Segment("text", template[position : found.start()]))
        segments += [_Segment(place, found[place]) for place in _GROUPS if found[place]]
        position = found.end()
    segments.append(_Segment("text", template[position:]))
    return segments


def _write_segment(segment: _Segment, values: list[str], in_html: bool, in_pre: bool) -> str:
    place, template = segment
    if place == "tag":
        return _tag(template, values)
    if place == "title":
        return _title(template, values)

    if in_html:
        # Markdown is not read here, so what looks like a code span or a link is only text.
        if place == "autolink":
            template = f"&lt;{template}&gt;"
        line_break = _LINE_FEED_ENTITY if in_pre else "<br>"
        escaped = [escape_with_entities(value, line_break) for value in values]
        return fill_template(template, with_own_html(values, escaped))

    if place == "text":
        return fill_template(template, with_own_html(values, escape_marked_inline(values)))
    if place == "code":
        return _code_span(template, values)
    if place == "autolink":
        return _autolink(template, values)
    return _target(template, values)


def _title(template: str, values: list[str]) -> str:
    escaped = [escape_with_entities(value, _LINE_FEED_ENTITY) for value in values]
    return fill_template(template, escaped)


def _code_span(template: str, values: list[str]) -> str:
    """Nothing can be escaped in a code span, so one that cannot hold its values becomes a <code> element."""
    code = fill_template(template.strip("`"), values)
    is_blank = not code.strip()
    escapes_closing_tick = code.endswith("\\")
    if is_blank or escapes_closing_tick or _BREAKS_CODE_SPAN.search("".join(values)):
        return f"<code>{escape_with_entities(code)}</code>"
    return fill_template(template, values)


def _autolink(template: str, values: list[str]) -> str:
    url = _url(template, values)
    if is_web_url(url):
        return f"<{url}>"
    text = fill_template(template, values)
    return f"&lt;{escape_with_entities(text)}&gt;"


def _target(template: str, values: list[str]) -> str:
    unquoted = with_line_feeds(fill_template(template, values))
    authors_start = template.partition(MARK)[0]
    # Markdown lets a target stand between angle brackets.
    if is_safe_target(unquoted.strip("<>"), authors_start):
        return _url(template, values)
    return "#"


def _url(template: str, values: list[str]) -> str:
    quoted = [quote(with_line_feeds(value).strip(), _URL_PUNCTUATION, errors="replace") for value in values]
    url = fill_template(template, quoted)
    # Entities are read in a target, so `javascript&colon;` would be a scheme.
    return re.sub(r"&(?=#?\w+;)", "&amp;", url)


def _tag(template: str, values: list[str]) -> str:
    # Imported here because its patterns take time to compile, and few pages have a value in a tag.
    from websed.escaping.html_places import write_html

    tag = write_html(template.split(MARK), list(map(with_line_feeds, values)))
    # The tag has to stay on its line, and in its table's cell.
    return tag.replace("\n", _LINE_FEED_ENTITY).replace("|", "&#124;")
