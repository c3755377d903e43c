"""Answers at once from the cache, for a view that cannot wait for a fetch which goes on elsewhere."""

from __future__ import annotations

from websed.http.client import Client
from websed.http.download import Download
from websed.http.request import Request
from websed.settings import Settings


class StoredClient(Client):
    """`asked` is the Unix time at which that fetch began."""

    def __init__(self, settings: Settings, asked: float) -> None:
        super().__init__(settings)
        self._asked = asked

    def _new_download(self, request: Request) -> Download:
        download = Download(request, self._settings)
        download.answer_meanwhile(self._asked)
        return download
