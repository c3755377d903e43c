"""Where a link in a document leads. A document is never trusted, so a link cannot widen a block's reach."""

from __future__ import annotations

from urllib.parse import unquote, urlsplit

from websed.errors import SourceError, WebSedError, quoted
from websed.http.request import Request
from websed.http.urls import is_url, split_credentials, without_fragment
from websed.sources.base import Scope, Source
from websed.sources.pages import WikiPlace
from websed.sources.web import WebSource


def follow(link: str, source: Source, source_url: str, scope: Scope) -> Source:
    """`source_url` is where the document with the link was found, after any redirects."""
    try:
        url = source.absolute(link, source_url)
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and is_url(url):
            return _web_source(url, source, scope)
    except (ValueError, WebSedError):
        raise SourceError(f"the link {quoted(link)} is not valid") from None
    if source.request or parts.scheme or parts.netloc:
        raise SourceError(f"the link {quoted(link)} is not followed", "only http and https links are")
    path = unquote(parts.path, errors="surrogateescape")
    return source.neighbour(path) or WikiPlace(scope.wiki).linked(path)


def _web_source(link: str, source: Source, scope: Scope) -> WebSource:
    url, _ = split_credentials(link)  # a document cannot choose credentials
    if source.request:
        return WebSource(url, source.request.leading_to(url))
    return WebSource(url, Request(without_fragment(url), cache_seconds=scope.fetching.cache_seconds))
