"""The members of an archive as folders, in which a symbolic link may lead to another member, and never out."""

from __future__ import annotations

import posixpath
from collections.abc import Callable

from websed.errors import SourceError
from websed.limits import Budget
from websed.sources.archives.contents import Contents
from websed.sources.walking.tree import Entry, Item, ListedTree

_MOST_LINKS = 40  # in one path, as in Linux
_DEEPEST = 200


class ArchiveTree(ListedTree[Item]):
    follows_links = False

    def __init__(self, contents: Contents, budget: Budget, item_at: Callable[[str], Item], prefix: str = "") -> None:
        paths = [*contents.names, *contents.links]
        if any(path.count("/") > _DEEPEST for path in paths):
            raise SourceError(f"the archive has folders over {_DEEPEST} deep", "pack only the results")
        super().__init__(paths, item_at, prefix)
        self.contents = contents
        self._budget = budget
        self._targets: dict[str, str | None] = {}  # of the links that have been followed

    def entries(self, folder: str) -> list[Entry]:
        real = self.resolved(folder)
        return [] if real is None else [self._as_link(real, entry) or entry for entry in super().entries(real)]

    def _as_link(self, folder: str, entry: Entry) -> Entry | None:
        path = posixpath.join(folder, entry.name)
        if entry.is_folder or path not in self.contents.links:
            return None
        return Entry(entry.name, self._is_folder(self.resolved(path)), is_link=True)

    def _is_folder(self, real: str | None) -> bool:
        return real in self._folders or real in self.contents.folders

    def real_path(self, path: str) -> str:
        real = self.resolved(path)
        return "/" + (path if real is None else real)

    def link_target(self, path: str) -> str:
        folder, name = posixpath.split(path)
        return self.contents.links.get(posixpath.join(self.resolved(folder) or "", name), "")

    def is_reached(self, path: str) -> bool:
        real = self.resolved(path)
        return real in self.contents.names or self._is_folder(real)

    def resolved(self, path: str, start: str = "", depth: int = 0) -> str | None:
        """The path from the top, through no link. None if it leaves the archive, or its links loop."""
        if not self.contents.links:
            return path
        if path.startswith("/") or path.count("/") > _DEEPEST or depth > _MOST_LINKS:
            return None
        real = start
        for part in path.split("/"):
            self._budget.check()
            if part == "..":
                if not real:
                    return None
                real = posixpath.dirname(real)
            elif part not in ("", "."):
                real = posixpath.join(real, part)
                if real in self.contents.links and real not in self._folders:
                    if (target := self._followed(real, depth)) is None:
                        return None
                    real = target
        return real

    def _followed(self, link: str, depth: int) -> str | None:
        if link not in self._targets:
            self._targets[link] = self.resolved(self.contents.links[link], posixpath.dirname(link), depth + 1)
        return self._targets[link]
