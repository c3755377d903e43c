"""The files that a live wiki hands out: its images, and those that a page links to."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from typing import IO

from websed.errors import SourceError
from websed.hosts.site.handouts import UNKNOWN_TYPE, is_image, media_type, open_handout, published_file
from websed.hosts.site.policy import HEADER
from websed.hosts.site.replies import TEXT, Reply, refusal
from websed.hosts.site.views import render_without_waiting
from websed.settings import Settings
from websed.sources.document import PACKED_SUFFIXES
from websed.sources.wiki import Folder

_SNIFFED_BYTES = 1024


class LinkedFiles:
    def __init__(self, wiki: Folder, settings: Settings) -> None:
        self._wiki = wiki
        self._settings = settings
        self._linked: set[str] = set()
        self._surveyed: set[tuple[str, float | None]] = set()  # pages, each with its time
        self._surveying = threading.Lock()

    def note(self, names: set[str]) -> None:
        """A page that has been shown links to these."""
        self._linked |= names

    def reply(self, name: str, pages: Iterable[str]) -> Reply | None:
        """None if there is no such file for readers."""
        path = published_file(self._wiki, name)
        if not path or not (is_image(name) or name in self._linked or self._is_linked_from(pages, name)):
            return None
        try:
            content = open_handout(path, self._settings)
        except SourceError as error:
            return refusal(403, f"This file is not handed out: {error}.")
        # In a sandbox, a file that holds a script has no share in the wiki's origin.
        return Reply(200, _content_type(name, content), content, [(HEADER, "sandbox")])

    def _is_linked_from(self, pages: Iterable[str], name: str) -> bool:
        """A reader's link may be older than this process. Each page is looked at once, whatever is asked for."""
        with self._surveying:
            for page in pages:
                if name in self._linked:
                    break
                if not self._wiki.path(page):  # it has just been removed
                    continue
                version = page, self._wiki.modified(page)
                if version not in self._surveyed:
                    self._surveyed.add(version)
                    self.note(render_without_waiting(self._wiki, page, self._settings).files)
        return name in self._linked


def _content_type(name: str, content: IO[bytes]) -> str:
    """A log is shown as text, whatever its ending."""
    known = media_type(name)
    if known == "text/plain" or name.endswith(".log"):
        return TEXT
    if known != UNKNOWN_TYPE or name.endswith(PACKED_SUFFIXES):
        return known
    start = content.read(_SNIFFED_BYTES)
    content.seek(0)
    return known if b"\0" in start else TEXT
