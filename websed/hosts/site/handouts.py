"""The files of a wiki that readers are given: which may be, and their content with no secret in it.

A live wiki serves a file under a header that keeps a browser from running it. A rendered site has no headers, so
`copy_for_site` also takes the scripts out of HTML and SVG, and refuses other XML that could hold one.
"""

from __future__ import annotations

import codecs
import hashlib
import mimetypes
import posixpath
import re
import zipfile
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryFile
from typing import IO
from xml.etree import ElementTree

from websed.errors import LimitExceeded, SourceError
from websed.hosts.site.layout import document, page_policy
from websed.hosts.site.sanitising import sanitised
from websed.limits import Budget
from websed.masking import log_without_credentials
from websed.matching.chunks import with_line_feeds, without_nuls_and_marks
from websed.matching.decoding import PIECE_BYTES, as_utf8, charset, peek, unpacked, whole_lines
from websed.processes import in_time
from websed.settings import Settings
from websed.sources.block_secrets import screened
from websed.sources.document import COMPRESSED_SUFFIXES
from websed.sources.wiki import Folder, is_markdown

VIEWERS = "websed-logs"  # the folder of a site that holds the log viewer's files
UNKNOWN_TYPE = "application/octet-stream"
_PART_OF_A_PAGE = r"^(?:image|font|audio|video)/|/(?:css|javascript|pdf)$"
_WIDE_CODECS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}  # as PowerShell writes a log
_IMAGES_OF_BROWSERS = [
    "apng",
    "avif",
    "bmp",
    "gif",
    "jpeg",
    "jxl",
    "png",
    "svg+xml",
    "tiff",
    "vnd.microsoft.icon",
    "webp",
    "x-icon",
    "x-ms-bmp",
]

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

_BINARY = rb"[\x01-\x06]"  # NUL is no sign: a crash can leave it in a log
_LEAST_BINARY_BYTES = 4  # a serial console can print a stray one
_SNIFFED_BYTES = 1445  # as in the MIME Sniffing Standard
# Any ending of a name counts, since Apache takes a.html.bak for HTML.
_RUN_BY_SERVER_OR_BROWSER = r"(?i)\.(?:php\d?|phtml|phar|cgi|aspx?|jsp|hta|mht|mhtml|svgz|swf)(?:\.|\Z)"
_HTML_NAME = r"(?i)\.(?:[sx]?html?|xht)(?:\.|\Z)"
_XML_NAME = r"(?i)\.(?:xml|xslt?|rss|atom|rdf|svg)(?:\.|\Z)"
# A browser guesses from such a start when the server names no type.
_HTML_START = rb"(?i)\s*<(?:!doctype html|html|head|script|iframe|h1|div|font|table|a|style|title|b|body|br|p|!--)[ >]"
_XML_START = rb"\s*<\?xml"


def published_file(wiki: Folder, name: str) -> str | None:
    """The real path of a file that may be handed out. Pages, blocks and settings may hold passwords."""
    path = wiki.path(name)
    # Both are judged, since a symbolic link can give a private file a harmless name.
    if not path or _is_private(name) or _is_private(path):
        return None
    if name.casefold().partition("/")[0] == VIEWERS:  # it could take the place of a script that the viewer runs
        return None
    return path


def open_handout(path: str, settings: Settings) -> IO[bytes]:
    """The file, or a masked copy if it holds a secret. Raises SourceError if it cannot be masked."""
    budget = Budget(settings.limits).within("block_seconds", "the search for passwords")
    with open(path, "rb") as file:
        if _archive_holds_secret(file, path, budget):
            raise SourceError("a password, token or header is packed in it", "unpack the file, and it is masked")
        file.seek(0)
        if not _holds_secret(_pieces_of(file), path):
            return open(path, "rb")
        file.seek(0)
        copy = TemporaryFile()
        copy.writelines(_masked(_pieces_of(file), path))
    copy.seek(0)
    return copy


def copy_for_site(name: str, path: str, settings: Settings) -> Iterator[bytes]:
    """The content of a file as it goes into a rendered site.

    Raises SourceError, before it gives anything, if the file cannot be made harmless.
    """
    with open_handout(path, settings) as file:
        head, pieces = peek(_pieces_of(file), lambda head: len(head) >= _SNIFFED_BYTES)
        kind = None if settings.raw_html else _markup_kind(posixpath.basename(name), head[:_SNIFFED_BYTES])
        if not kind:
            yield from pieces
            return
        most = settings.limits.held_bytes
        data, _ = peek(pieces, lambda data: len(data) > most)
    settings.limits.check("held_bytes", len(data), "it is too large to sanitise")
    if kind == "svg":
        yield _inert_svg(data)
    elif kind == "xml":
        _check_plain_xml(data)
        yield data
    else:
        html = data.decode(charset(None, data, is_markup=True), "replace")
        budget = Budget(settings.limits).within("page_seconds", "the page")
        body = in_time(budget, sanitised, html, settings.limits)
        yield document(posixpath.basename(name), body, page_policy(settings))


def is_log(name: str, path: str, settings: Settings) -> bool:
    """Whether the file is text to read line by line, packed or not. XML is; a page, an image or an archive is not."""
    if re.search(_PART_OF_A_PAGE, media_type(name)) or media_type(name).endswith("html"):
        return False
    try:
        with open(path, "rb") as file:
            pieces = _as_text(name, iter(partial(file.read, _SNIFFED_BYTES), b""), settings)
            head, _ = peek(pieces, bool)
    except (SourceError, OSError):
        return False
    return len(re.findall(_BINARY, head[:_SNIFFED_BYTES])) < _LEAST_BINARY_BYTES


def log_text(name: str, path: str, settings: Settings) -> Iterator[bytes]:
    """A log in UTF-8 with no secret in it, in pieces of whole lines.

    Its lines are those that `_line` counts, and each ends in LF. Raises SourceError after those that can be read.
    """
    failure = None

    def readable_lines(file: IO[bytes]) -> Iterator[bytes]:
        nonlocal failure
        text = without_nuls_and_marks(_as_text(name, _pieces_of(file), settings))
        try:
            yield from map(with_line_feeds, whole_lines(text, settings.limits))
        except SourceError as error:  # or the lines that masking holds back would be lost
            failure = error

    with open(path, "rb") as file:
        yield from whole_lines(log_without_credentials(screened(readable_lines(file), path)), settings.limits)
    if failure:
        raise failure


def media_type(name: str) -> str:
    """The media type that a file's name suggests, or `UNKNOWN_TYPE`."""
    guess = mimetypes.guess_type(name)[0] or UNKNOWN_TYPE
    # A system's table has many more, and takes a .tap log for one.
    if guess.startswith("image/") and guess.removeprefix("image/") not in _IMAGES_OF_BROWSERS:
        return UNKNOWN_TYPE
    return guess


def is_image(name: str) -> bool:
    """Whether the name is that of an image which browsers show."""
    return media_type(name).startswith("image/")


def may_run_script(name: str) -> bool:
    """Whether the name is that of HTML or XML, which includes SVG."""
    return media_type(name).endswith(("html", "xml"))


def _is_private(name: str) -> bool:
    return is_markdown(name) or name.endswith((".websed", "websed.toml"))


def _pieces_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, PIECE_BYTES), b"")


def _as_text(name: str, pieces: Iterator[bytes], settings: Settings) -> Iterator[bytes]:
    budget = Budget(settings.limits).within("block_seconds", "reading the log")
    return as_utf8(unpacked(pieces, budget), None, None, markup=may_run_script(name))


def _masked(pieces: Iterator[bytes], name: str) -> Iterator[bytes]:
    """The content without the secrets of blocks and, unless it is a part of a page, without the credentials that a job
    printed.
    """
    head, pieces = peek(screened(pieces, name), lambda head: len(head) >= len(codecs.BOM_UTF16))
    if re.search(_PART_OF_A_PAGE, media_type(name)):
        return pieces
    codec = _WIDE_CODECS.get(head[: len(codecs.BOM_UTF16)])
    if not codec:
        return log_without_credentials(pieces)
    narrow = codecs.iterencode(codecs.iterdecode(pieces, codec, "replace"), "utf-8")
    return codecs.iterencode(codecs.iterdecode(log_without_credentials(narrow), "utf-8", "replace"), codec)


def _holds_secret(pieces: Iterator[bytes], name: str) -> bool:
    """Whether masking changes it, as far as it can be read."""
    before = hashlib.sha1(usedforsecurity=False)
    after = before.copy()

    def readable_part() -> Iterator[bytes]:
        try:
            for piece in pieces:
                before.update(piece)
                yield piece
        except LimitExceeded:
            raise
        except SourceError:
            return

    for piece in _masked(readable_part(), name):
        after.update(piece)
    return before.digest() != after.digest()


def _archive_holds_secret(file: IO[bytes], name: str, budget: Budget) -> bool:
    """Whether the file is an archive or is compressed, and has a secret inside."""
    file.seek(0)
    start = file.read(512)
    file.seek(0)
    if start.startswith((b"\x1f\x8b", b"BZh", b"\xfd7zXZ")) or start.startswith(b"ustar", 257):
        return _holds_secret(unpacked(_pieces_of(file), budget), name)
    if not start.startswith(b"PK\3\4"):
        return False
    try:
        with zipfile.ZipFile(file) as archive:
            budget.limits.check("document_bytes", sum(each.file_size for each in archive.filelist), "it is too large")
            return any(_member_holds_secret(archive, member, budget) for member in archive.filelist)
    except SourceError:
        raise
    except Exception as error:  # each way of compressing a member has errors of its own
        raise SourceError(f"it cannot be searched for passwords: {error}", "pack it again") from None


def _member_holds_secret(archive: zipfile.ZipFile, member: zipfile.ZipInfo, budget: Budget) -> bool:
    with archive.open(member) as file:
        return _holds_secret(unpacked(_pieces_of(file), budget), member.filename)


def _inert_svg(data: bytes) -> bytes:
    """The SVG with only what draws. The parser drops the doctype and any style sheet instruction."""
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


def _check_plain_xml(data: bytes) -> None:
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


def _markup_kind(name: str, head: bytes) -> str | None:
    """What a browser would read the file as: "svg", "html", "xml" or None. Raises SourceError if it could be run."""
    if re.search(_RUN_BY_SERVER_OR_BROWSER, name):
        raise SourceError("a server or a browser could run it", "give it another ending")
    if name.lower().endswith(".svg"):
        return "svg"
    if name.lower().endswith((".html", ".htm")):
        return "html"

    media = media_type(name)
    starts_as_markup = head.lstrip(b"\xef\xbb\xbf\xfe\xff\0 \t\r\n").startswith(b"<")
    is_xml = media.endswith(("/xml", "+xml"))
    if media == "text/html" and not name.endswith(COMPRESSED_SUFFIXES):
        return "html"
    if media != UNKNOWN_TYPE:
        return "xml" if is_xml and starts_as_markup else None
    if re.search(_HTML_NAME, name) or re.match(_HTML_START, head):
        return "html"
    if re.match(_XML_START, head) or (starts_as_markup and re.search(_XML_NAME, name)):
        return "xml"
    return None
