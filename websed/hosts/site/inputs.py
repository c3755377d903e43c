"""Which files a page was made from, so that nothing is written over one."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable

from websed.errors import WrongBlock, quoted
from websed.settings import Settings
from websed.sources.wiki import Folder


class WatchedWiki:
    """A wiki that notes the names that it finds and reads."""

    def __init__(self, folder: Folder) -> None:
        self.names: set[str] = set()
        self._folder = folder

    def find(self, name: str) -> list[str]:
        found = self._folder.find(name)
        self.names.update(found)
        return found

    def file(self, page: str) -> str | None:
        return self._folder.file(page)

    def text(self, page: str) -> str:
        self.names.add(page)
        return self._folder.text(page)

    def to_html(self, text: str, page: str) -> str:
        return self._folder.to_html(text, page)


def real_paths(names: Iterable[str], wiki: Folder, settings: Settings) -> set[str]:
    """Of names in the wiki, or in a named folder."""
    folders = dict(settings.folders)
    paths = set()
    for name in names:
        prefix, _, rest = name.partition(":")
        paths.add(Folder(folders[prefix]).path(rest) if prefix in folders else wiki.path(name))
    return set(filter(None, paths))


def refuse_to_replace(path: str, inputs: Collection[str]) -> None:
    if os.path.realpath(path) in inputs:
        raise WrongBlock(f"the output would replace {quoted(path, 300)}, which it is made from", "give -o another name")
