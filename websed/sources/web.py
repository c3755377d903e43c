"""`https://host/path`."""

from __future__ import annotations

from collections.abc import Sequence

from websed.http.request import Request, request_for
from websed.http.urls import is_url
from websed.language.source import SourceName
from websed.limits import Budget
from websed.sources.base import Opener, Scope, Source
from websed.sources.document import Document, type_of


class WebSource(Source):
    request: Request

    def __init__(self, url: str, request: Request) -> None:
        super().__init__(url)
        self.request = request

    @classmethod
    def expand(cls, name: SourceName, scope: Scope) -> Sequence[Source]:
        if not is_url(name.text):
            return []
        return [cls(name.text, request_for(name.text, name.credentials, scope.fetching))]

    def open(self, opener: Opener, budget: Budget) -> Document:
        from urllib.parse import urlsplit

        response = opener.http.open(self.request, budget)
        url = response.head.url
        content_type = response.head.headers.get("content-type")
        return Document(
            path=self.path,
            url=url,
            pieces=response.pieces,
            type=type_of(urlsplit(url).path, content_type),
            content_type=content_type,
            close=response.close,
            cache_state=response.cache_state,
            notice=response.notice,
        )

    def absolute(self, link: str, url: str) -> str:
        from urllib.parse import urljoin

        return urljoin(url, link)
