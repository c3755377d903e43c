"""Keeps scripts out of the SVG and other XML files of a site, which a browser can open as pages."""

from __future__ import annotations

import re
from xml.etree import ElementTree

from websed.errors import SourceError

_SVG = "http://www.w3.org/2000/svg"
_XLINK = "http://www.w3.org/1999/xlink"
_ACTIVE_NAMESPACES = (_SVG, "http://www.w3.org/1999/xhtml", "http://www.w3.org/1998/Math/MathML")
_DRAWING_TAG = re.compile(
    rf"\{{{re.escape(_SVG)}\}}(?:svg|g|a|defs|symbol|use|switch|title|desc|style|image|text|tspan|textPath"
    r"|path|rect|circle|ellipse|line|polyline|polygon|marker|pattern|mask|clipPath"
    r"|linearGradient|radialGradient|stop|filter|fe[A-Z]\w+)"
)
_HARMLESS_TARGET = re.compile(r"#|https?://|data:image/(?:png|jpeg|gif|webp)[;,]")
_UNREADABLE = (ElementTree.ParseError, LookupError, ValueError, RecursionError)


def inert_svg(data: bytes) -> bytes:
    """Only what draws. The parser drops the doctype and any style sheet instruction."""
    try:
        root = ElementTree.fromstring(data)
        if root.tag != f"{{{_SVG}}}svg":
            raise SourceError("it is not SVG", f'give its root xmlns="{_SVG}"')
        _keep_drawing(root)
        root.attrib |= {"xmlns": _SVG, "xmlns:xlink": _XLINK}
        return ElementTree.tostring(root, encoding="unicode").encode()
    except _UNREADABLE as error:
        raise SourceError(f"it cannot be read as SVG: {error}", "export it again") from None


def _keep_drawing(element: ElementTree.Element) -> None:
    element.tag = element.tag.removeprefix(f"{{{_SVG}}}")
    named = {name.replace(f"{{{_XLINK}}}", "xlink:"): value for name, value in element.items()}
    element.attrib = {name: value for name, value in named.items() if _is_harmless(name, value)}
    element[:] = [child for child in element if _DRAWING_TAG.fullmatch(child.tag)]
    for child in element:
        _keep_drawing(child)


def _is_harmless(name: str, value: str) -> bool:
    if name.endswith("href"):
        return _HARMLESS_TARGET.match(value) is not None
    return not name.lower().startswith("on") and not name.endswith("}base")


def check_plain_xml(data: bytes) -> None:
    """Refuses XML that a browser would do more with than show."""
    parser: ElementTree.XMLPullParser[ElementTree.Element] = ElementTree.XMLPullParser(["start-ns", "pi"])
    try:
        parser.feed(data)
        parser.close()
        for event, *details in parser.read_events():
            if event == "pi" or any(namespace in str(details) for namespace in _ACTIVE_NAMESPACES):
                raise SourceError("a browser could run a script in it", "give it the ending .txt")
    except _UNREADABLE as error:
        raise SourceError(f"it cannot be read as XML: {error}", "give it the ending .txt") from None
