"""The pages of a wiki, by folder."""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from websed.errors import SourceError
from websed.hosts.site.names import html_name, index_of
from websed.sources.wiki import Folder


class Listing(NamedTuple):
    folders: list[str]
    pages: list[str]  # less its index, which stands for the folder itself


class Contents:
    """The top folder is "". `failures` has the number of failed blocks by page, where that is known."""

    def __init__(self, pages: Sequence[str], failures: Mapping[str, int] | None = None) -> None:
        self.pages = pages
        self.folders = {"": Listing([], [])}
        self.failures: Counter[str] = Counter()  # a folder has those of all that it holds
        for page in pages:
            folder = posixpath.dirname(page)
            listing = self._listing(folder)
            if html_name(page) != index_of(folder):
                listing.pages.append(page)
            for name in (page, *folders_above(page)):
                self.failures[name] += (failures or {}).get(page, 0)

    @classmethod
    def of(cls, wiki: Folder) -> Contents:
        try:
            return cls(wiki.pages())
        except SourceError:  # one unreadable folder must not take down every page
            return cls([])

    def has_folder(self, folder: str) -> bool:
        return folder in self.folders

    def _listing(self, folder: str) -> Listing:
        if folder not in self.folders:
            self.folders[folder] = Listing([], [])
            self._listing(posixpath.dirname(folder)).folders.append(folder)
        return self.folders[folder]


def folders_above(name: str) -> list[str]:
    """Outermost first, without the top."""
    parts = name.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts))]
