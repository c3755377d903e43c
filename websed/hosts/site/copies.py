"""A file of the wiki as it goes into a rendered site, where no header can keep a browser from running it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from websed.deadline import in_time
from websed.errors import SourceError
from websed.hosts.site.handouts import media_type, open_handout, pieces_of
from websed.hosts.site.inert_xml import check_plain_xml, inert_svg
from websed.hosts.site.layout import document
from websed.hosts.site.policy import page_policy
from websed.hosts.site.sanitising import sanitised
from websed.limits import Budget
from websed.settings import Settings
from websed.sources.document import PACKED_SUFFIXES
from websed.text.decode import charset
from websed.text.unpack import peek

_SNIFFED_BYTES = 1445  # as in the MIME Sniffing Standard
# Any ending of a name counts, since Apache takes a.html.bak for HTML.
_RUN_BY_SERVER_OR_BROWSER = r"(?i)\.(?:php\d?|phtml|phar|cgi|aspx?|jsp|hta|mht|mhtml|svgz|swf)(?:\.|\Z)"
_HTML_NAME = r"(?i)\.(?:[sx]?html?|xht)(?:\.|\Z)"
_XML_NAME = r"(?i)\.(?:xml|xslt?|rss|atom|rdf|svg)(?:\.|\Z)"
# A browser guesses from such a start when the server names no type.
_HTML_START = rb"(?i)\s*<(?:!doctype html|html|head|script|iframe|h1|div|font|table|a|style|title|b|body|br|p|!--)[ >]"
_XML_START = rb"\s*<\?xml"


def copy_for_site(name: str, path: str, settings: Settings) -> Iterator[bytes]:
    """Raises SourceError, before it gives anything, if the file cannot be made harmless."""
    with open_handout(path, settings) as file:
        head, pieces = peek(pieces_of(file), lambda head: len(head) >= _SNIFFED_BYTES)
        kind = None if settings.raw_html else _markup_kind(posixpath.basename(name), head[:_SNIFFED_BYTES])
        if not kind:
            yield from pieces
            return
        most = settings.limits.held_bytes
        data, _ = peek(pieces, lambda data: len(data) > most)
    settings.limits.check("held_bytes", len(data), "it is too large to sanitise")
    if kind == "svg":
        yield inert_svg(data)
    elif kind == "xml":
        check_plain_xml(data)
        yield data
    else:
        html = data.decode(charset(None, data, is_markup=True), "replace")
        budget = Budget(settings.limits).within("page_seconds", "the page")
        body = in_time(budget, sanitised, html, settings.limits)
        yield document(posixpath.basename(name), body, page_policy(settings))


def _markup_kind(name: str, head: bytes) -> str | None:
    if re.search(_RUN_BY_SERVER_OR_BROWSER, name):
        raise SourceError("a server or a browser could run it", "give it another ending")
    if name.lower().endswith(".svg"):
        return "svg"
    if name.lower().endswith((".html", ".htm")):
        return "html"

    media = media_type(name)
    starts_as_markup = head.lstrip(b"\xef\xbb\xbf\xfe\xff\0 \t\r\n").startswith(b"<")
    is_xml = media.endswith(("/xml", "+xml"))
    if media == "text/html" and not name.endswith(PACKED_SUFFIXES):
        return "html"
    if media != "application/octet-stream":
        return "xml" if is_xml and starts_as_markup else None
    if re.search(_HTML_NAME, name) or re.match(_HTML_START, head):
        return "html"
    if re.match(_XML_START, head) or (starts_as_markup and re.search(_XML_NAME, name)):
        return "xml"
    return None
