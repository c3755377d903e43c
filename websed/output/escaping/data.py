"""`--escape json` and `--escape xml`, for output that a program reads."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from html import escape

from websed.matching.markup import without_forbidden
from websed.output.escaping.html_places import as_code, is_safe_target
from websed.output.escaping.marking import MarkingEscaper
from websed.output.escaping.marks import MARK, fill_template, interleave, split_marked, template_of, with_line_feeds

# In an attribute, a parser would read each of these as a space.
_SPACES = str.maketrans({"\n": "&#10;", "\r": "&#13;", "\t": "&#9;"})
_XML_PLACE = re.compile(
    r"(?P<code><(?:\w+:)?(?P<element>script|style)\b[^>]*(?<!/)>.*?(?:</(?:\w+:)?(?P=element)|\Z))"
    r"|(?P<cdata><!\[CDATA\[.*?(?:\]\]>|\Z))"
    r"|(?P<comment><!--.*?(?:-->|\Z))"
    r"""|(?P<tag><(?:"[^"]*"|'[^']*'|[^>])*+>?)"""
    r"|(?P<text>[^<]+)",
    re.DOTALL,
)
_IN_TAG = re.compile(rf"""(?P<name>[\w:.-]*)\s*=\s*(?P<value>"[^"]*"|'[^']*')|{MARK}""")


class JsonEscaper(MarkingEscaper):
    """For an author's text that is JSON. A value stands within one of its strings, or as a value of its own."""

    keeps_returns = True

    def finished(self, pieces: Iterable[str]) -> Iterator[str]:
        in_string = False
        for piece in pieces:
            literals, values = split_marked(piece)
            written = []
            for literal, value in zip(literals, map(with_line_feeds, values)):
                in_string ^= _opens_or_closes_string(literal)
                written.append(_string(value)[1:-1] if in_string else _whole_value(value))
            in_string ^= _opens_or_closes_string(literals[-1])
            yield interleave(literals, written)


def _opens_or_closes_string(literal: str) -> bool:
    quotes = re.sub(r"\\.", "", literal).count('"')
    return quotes % 2 == 1


def _string(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)


def _whole_value(value: str) -> str:
    """The JSON for a value outside any string.

    A number, a truth value or an object stays one. Any other text becomes a string.
    """
    if not value:
        return "null"
    try:
        parsed = json.loads(value, parse_constant=str)
    except (ValueError, RecursionError):
        return _string(value)
    return _string(value) if isinstance(parsed, str) else value


class XmlEscaper(MarkingEscaper):
    """For an author's text that is XML or SVG. A value is text wherever it stands, and never a script."""

    keeps_returns = True

    def finished(self, pieces: Iterable[str]) -> Iterator[str]:
        # A section or a tag may run over many pieces, and XML is of use only whole.
        literals, marked = split_marked("".join(pieces))
        template = template_of(literals)
        values = (without_forbidden(with_line_feeds(value)) for value in marked)
        written: list[str] = []
        for place in _XML_PLACE.finditer(template):
            if place["tag"]:
                written += _in_tag(place[0], values)
            else:
                write = _XML_WRITERS[str(place.lastgroup)]
                written += [write(next(values)) for _ in range(place[0].count(MARK))]
        yield fill_template(template, written)


def _in_tag(tag: str, values: Iterator[str]) -> Iterator[str]:
    """Takes the tag's values from `values`, and gives each as it must be written there."""
    for found in _IN_TAG.finditer(tag):
        own = [next(values) for _ in range(found[0].count(MARK))]
        name = (found["name"] or "").lower()
        if not found["value"]:  # the name of an element or attribute
            yield from (re.sub(r"[^\w.-]", "_", value) for value in own)
        elif name.startswith("on") or name == "style":
            yield from map(as_code, own)
        elif name.endswith(("href", "src")) and not _is_safe_link(found["value"][1:-1], own):
            yield from [""] * len(own)
        else:
            yield from (escape(value).translate(_SPACES) for value in own)


def _is_safe_link(template: str, values: list[str]) -> bool:
    return is_safe_target(fill_template(template, values), template.partition(MARK)[0])


def _in_text(value: str) -> str:
    return escape(value, quote=False).replace("\r", "&#13;")


def _in_cdata(value: str) -> str:
    """Writes a value in a CDATA section.

    Nothing can be escaped there, so the section is ended and started again around what could end it.
    """
    return re.sub(r"\]|^>", lambda found: f"]]>{escape(found[0])}<![CDATA[", value)


def _in_comment(value: str) -> str:
    """Writes a value so that it cannot make the `--` that ends a comment."""
    return re.sub(r"-(?=-|$)|^-", "\u2010", escape(value, quote=False))


_XML_WRITERS = {"code": as_code, "cdata": _in_cdata, "comment": _in_comment, "text": _in_text}
