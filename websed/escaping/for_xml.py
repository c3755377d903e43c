"""`--escape xml`, which suits SVG too: a value is text wherever it stands, and never a script."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from html import escape

from websed.escaping.marking import MarkingEscaper
from websed.escaping.marks import MARK, fill_template, split_marked, template_of, with_line_feeds
from websed.escaping.targets import as_code, is_safe_target
from websed.text.markup import without_forbidden

# In an attribute, a parser would read each of these as a space.
_SPACES = str.maketrans({"\n": "&#10;", "\r": "&#13;", "\t": "&#9;"})
_PLACE = re.compile(
    r"(?P<code><(?:\w+:)?(?P<element>script|style)\b[^>]*(?<!/)>.*?(?:</(?:\w+:)?(?P=element)|\Z))"
    r"|(?P<cdata><!\[CDATA\[.*?(?:\]\]>|\Z))"
    r"|(?P<comment><!--.*?(?:-->|\Z))"
    r"""|(?P<tag><(?:"[^"]*"|'[^']*'|[^>])*+>?)"""
    r"|(?P<text>[^<]+)",
    re.DOTALL,
)
_IN_TAG = re.compile(rf"""(?P<name>[\w:.-]*)\s*=\s*(?P<value>"[^"]*"|'[^']*')|{MARK}""")


class XmlEscaper(MarkingEscaper):
    keeps_returns = True

    def finished(self, pieces: Iterable[str]) -> Iterator[str]:
        # A section or a tag may run over many pieces, and XML is of use only whole.
        literals, marked = split_marked("".join(pieces))
        template = template_of(literals)
        values = (without_forbidden(with_line_feeds(value)) for value in marked)
        written: list[str] = []
        for place in _PLACE.finditer(template):
            if place["tag"]:
                written += _in_tag(place[0], values)
            else:
                write = _WRITERS[str(place.lastgroup)]
                written += [write(next(values)) for _ in range(place[0].count(MARK))]
        yield fill_template(template, written)


def _in_tag(tag: str, values: Iterator[str]) -> Iterator[str]:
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
    """Nothing can be escaped there, so the section is ended and started again around what could end it."""
    return re.sub(r"\]|^>", lambda found: f"]]>{escape(found[0])}<![CDATA[", value)


def _in_comment(value: str) -> str:
    return re.sub(r"-(?=-|$)|^-", "\u2010", escape(value, quote=False))


_WRITERS = {"code": as_code, "cdata": _in_cdata, "comment": _in_comment, "text": _in_text}
