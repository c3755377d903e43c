"""Finds the documents that a source or a link names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from websed.errors import SourceError, WebSedError, printable, quoted
from websed.extensions import find_extension, load_extension
from websed.http.request import Fetching, Request, request_for
from websed.http.urls import is_url
from websed.language.model import Source
from websed.language.source import is_glob, parse_source
from websed.settings import Settings
from websed.sources.document import Document, of_text, type_of
from websed.sources.wiki import Folder, Wiki, in_natural_order


class Place(NamedTuple):
    """Where one document is. `path` is the name that users see."""

    kind: str  # "web", "file", "page", "stdin", "text" or "extension"
    path: str
    target: Any = None  # a Request, a file, a page, the text itself, or the extension
    wiki: Wiki | None = None  # that holds it
    raw: bool = False
    line: int | None = None

    @property
    def label(self) -> str:
        return {"stdin": "standard input", "text": "the text"}.get(self.kind) or printable(self.path, 300)


def locate(source: Source, fetching: Fetching, wiki: Wiki, settings: Settings) -> list[Place]:
    try:
        return [place._replace(line=source.line) for place in _locate(source, fetching, wiki, settings)]
    except WebSedError as error:
        raise error.at(source.line) from None


def _locate(source: Source, fetching: Fetching, wiki: Wiki, settings: Settings) -> list[Place]:
    name = source.name
    if source.kind == "url":
        return [Place("web", name, request_for(name, source.credentials, fetching))]
    if source.kind == "stdin":
        return [Place("stdin", name)]
    if source.kind == "argument":
        if files := [name] if os.path.lexists(name) else _matching_files(name):
            return [Place("file", file, file) for file in files]
        source = parse_source(name)
    if prefixed := re.match(r"([A-Za-z][\w+-]*):(.*)", source.name, re.DOTALL):
        prefix, rest = prefixed.groups()
        if folder := dict(settings.folders).get(prefix):
            return _pages(Folder(folder), rest, source.raw, prefix + ":")
        if extension := find_extension("sources", prefix, settings):
            return [Place("extension", source.name, extension)]
        if rest.startswith("//"):
            raise SourceError(f"{quoted(prefix)} URLs are not read", "only http and https are")
    try:
        return _pages(wiki, source.name, source.raw, "")
    except SourceError as error:
        if prefixed:
            error.mend = (
                f"if {quoted(prefixed[1])} is a folder or a kind of source, the operator must name it in websed.toml"
            )
        elif os.path.isabs(name) and source.line is None:
            raise SourceError(f"no file {quoted(name, 300)}", "check its path") from None
        raise


def _matching_files(pattern: str) -> list[str]:
    if not is_glob(pattern):
        return []
    import glob

    return in_natural_order([name for name in glob.glob(pattern, recursive=True) if not os.path.isdir(name)])


def _pages(wiki: Wiki, name: str, raw: bool, prefix: str) -> list[Place]:
    files = {page: wiki.file(page) for page in wiki.find(name)}
    return [Place("file" if file else "page", prefix + page, file or page, wiki, raw) for page, file in files.items()]


def follow(link: str, origin: Place, base_url: str, fetching: Fetching, wiki: Wiki) -> Place:
    """The document that a link in `origin` leads to. A document is never trusted, so this cannot widen its reach."""
    from urllib.parse import unquote, urljoin, urlsplit

    from websed.http.policy import origin as origin_of

    try:
        url = urljoin(base_url, link) if origin.kind == "web" else link
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and is_url(url):
            url = parse_source(url).name
            request = Request(url.partition("#")[0], cache_seconds=fetching.cache_seconds)
            if origin.kind == "web" and origin_of(url) == origin_of(origin.target.url):
                request = request._replace(credentials=origin.target.credentials, headers=origin.target.headers)
            return Place("web", url, request)
    except (ValueError, WebSedError):
        raise SourceError(f"the link {quoted(link)} is not valid") from None
    if origin.kind == "web" or parts.scheme or parts.netloc:
        raise SourceError(f"the link {quoted(link)} is not followed", "only http and https links are")
    path = unquote(parts.path, errors="surrogateescape")
    if origin.kind == "file" and not origin.wiki:  # a file named on the command line: its folder is the wiki
        folder = os.path.dirname(origin.path)
        wiki, prefix, inside = Folder(folder), os.path.join(folder, ""), ""
        if not Folder(folder).path(path):
            wiki, prefix, inside = Folder("."), "", folder
    else:
        prefix = "".join(re.findall(r"^[\w+-]+:", origin.path)) if origin.wiki not in (wiki, None) else ""
        wiki, inside = origin.wiki or wiki, os.path.dirname(origin.path.removeprefix(prefix)) if origin.wiki else ""
    page = os.path.normpath(os.path.join(inside, path)).lstrip("/")
    return _pages(wiki, re.sub(r"[*?[]", r"[\g<0>]", page), origin.raw, prefix)[0]


def open_extension(place: Place) -> Document:
    """The operator's function is given what follows the colon. It returns text or bytes, or yields pieces of them."""
    read = load_extension(place.target)

    def pieces() -> Iterator[bytes]:
        try:
            result = read(place.path.partition(":")[2])
            for part in [result] if isinstance(result, str | bytes) else result:
                yield from of_text(part, place.path).pieces
        except WebSedError:
            raise
        except Exception as error:
            raise SourceError(f"its extension failed: {type(error).__name__}: {quoted(error, 200)}") from None

    stream = pieces()
    return Document(place.path, "", stream, type_of(place.path), close=stream.close)  # type: ignore[attr-defined]
