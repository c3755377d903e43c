"""The source that an http or https URL names.

Every run loads this module to ask whether a name is a URL, so the HTTP client is imported only when one is opened.
"""

from __future__ import annotations

from collections.abc import Sequence

from websed.limits import Budget
from websed.masking import public_url
from websed.sources.base import Opener, Scope, Source
from websed.sources.document import Document, type_of
from websed.sources.http.request import Request, is_url, request_for, without_fragment
from websed.sources.names import SourceName


class WebSource(Source):
    """A document on the web. The pages of a JSON reply are read as one document."""

    request: Request

    def __init__(self, url: str, request: Request) -> None:
        super().__init__(public_url(url))
        self.request = request
        self._found_at = request.url  # which may hold a token, unlike the document's `url`

    @classmethod
    def expand(cls, name: SourceName, scope: Scope) -> Sequence[Source]:
        if not is_url(name.text):
            return []
        if name.fields:
            from websed.sources.web_folders import find_on_the_web

            return find_on_the_web(name, scope, cls)
        request = request_for(name.text, name.credentials, scope.fetching)
        if not scope.fetching.addresses:
            return [cls(name.text, request)]
        from websed.sources.http.policy import rewritten

        url = rewritten(name.text, scope.fetching.addresses, scope.budget)
        return [cls(url, request._replace(url=without_fragment(url)))]

    def open(self, opener: Opener, budget: Budget) -> Document:
        from urllib.parse import urlsplit

        from websed.sources.http.client import Pages
        from websed.sources.http.headers import is_signed, timestamp

        pages = Pages(opener.http, self.request, budget)
        head = pages.first.head
        self._found_at = head.url
        # A signed URL is a secret, and soon expires. The one that was asked for leads to a new one.
        url = self.request.url if is_signed(head.url, self.request.url) else head.url
        content_type = head.headers.get("content-type")
        return Document(
            path=self.path,
            url=public_url(url),
            pieces=pages.pieces(),
            type=type_of(urlsplit(head.url).path, content_type),
            content_type=content_type,
            close=pages.close,
            cache_state=pages.first.cache_state,
            is_paged=pages.has_next,
            modified=timestamp(head.headers.get("last-modified", "")),
            notice=pages.notice,  # a later page may turn out to be a stale copy
        )

    def absolute(self, link: str, url: str) -> str:
        from urllib.parse import urljoin

        return urljoin(self._found_at, link)
