"""The files in an archive, as sources."""

from __future__ import annotations

import posixpath
import time
from _thread import allocate_lock
from collections.abc import Iterator
from typing import TYPE_CHECKING

from websed.errors import SourceError, quoted
from websed.limits import Budget
from websed.records.values import natural_key
from websed.sources.archives.detection import detect
from websed.sources.base import Opener, PickMembers, Source
from websed.sources.document import Document, type_of

if TYPE_CHECKING:
    from websed.sources.archives.contents import Contents, Entry

_YEAR_2001 = 978_307_200  # reproducible builds set times to 1970, 1980 or 2000


def open_archive(
    source: Source, document: Document, budget: Budget, wanted: PickMembers | None = None
) -> list[Member] | Document:
    """The members that `wanted` picks, or all, in natural order. If it is no archive, the document, still unread."""
    kind, pieces = detect(document.pieces, document.path, budget)
    if kind is None:
        return document._replace(pieces=pieces)

    from websed.sources.archives.tar import TarContents
    from websed.sources.archives.zip import ZipContents

    try:
        contents = ZipContents(pieces, budget) if kind == "zip" else TarContents(pieces, budget)
        archive = Archive(source, document, contents, budget)
    finally:
        document.close()
    return archive.members(wanted, budget)


class Member(Source):
    may_be_archive = False  # one inside another is refused when it is read

    def __init__(self, archive: Archive, name: str) -> None:
        super().__init__(f"{archive.source.path}/{name}")
        self.name = name  # its path inside the archive
        self.fields = dict(archive.source.fields)
        self._archive = archive

    def open(self, opener: Opener, budget: Budget) -> Document:
        entry = self._archive.entry(self.name, budget)
        whole = self._archive.document
        return whole._replace(
            path=self.path,
            pieces=entry.extent.pieces(),
            type=type_of(self.name),
            modified=_time_of(entry, whole.modified),
            screen=self._screened,
        )

    def neighbour(self, path: str) -> Member:
        from websed.sources.archives.contents import tidy

        name = tidy(posixpath.join(posixpath.dirname(self.name), path)) if path else self.name
        return Member(self._archive, name)

    def _screened(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        whole = self._archive.document
        if not whole.is_screened:
            return pieces
        from websed.sources.screening import screened

        # The archive's screen goes by the archive's name, which does not show that a member is a block file.
        return whole.screen(screened(pieces, self._archive.real_name(self.name)))


def _time_of(entry: Entry, archive_time: float | None) -> float | None:
    latest = time.time() if archive_time is None else archive_time
    is_credible = entry.modified is not None and _YEAR_2001 <= entry.modified < latest
    return entry.modified if is_credible else archive_time


class Archive:
    """What the members of one archive share."""

    def __init__(self, source: Source, document: Document, contents: Contents, budget: Budget) -> None:
        """`document` has been read to its end."""
        from websed.sources.archives.tree import ArchiveTree

        self.source = source
        self.document = Document(
            document.path,
            document.url,
            iter(()),
            cache_state=document.cache_state,
            modified=document.modified,
            notice=document.notice,
            screen=document.screen,
        )
        self._contents = contents
        self._tree = ArchiveTree(contents, budget, str)
        self._entries: dict[str, Entry] = {}
        self._lock = allocate_lock()

    def members(self, wanted: PickMembers | None, budget: Budget) -> list[Member]:
        from websed.sources.archives.contents import check_size

        paths = sorted(wanted(self._tree) if wanted else self._all_paths(), key=natural_key)
        files = [real for real in map(self._tree.resolved, paths) if real and real in self._contents.names]
        self._entries = self._contents.unpack(dict.fromkeys(files), budget)
        check_size(sum(self._entries[file].extent.size for file in files), budget.limits)  # links multiply it
        return [Member(self, path) for path in paths]

    def _all_paths(self) -> list[str]:
        """A link to another member would only repeat it."""
        if not self._contents.links:
            return list(self._contents.names)
        from websed.sources.searching import is_stray_link

        lost = [link for link in self._contents.links if not self._tree.is_reached(link)]
        return [*self._contents.names, *(link for link in lost if not is_stray_link(self._tree, link))]

    def real_name(self, path: str) -> str:
        return self._tree.resolved(path) or path

    def entry(self, path: str, budget: Budget) -> Entry:
        name = self._tree.resolved(path)
        if name is None or name not in self._contents.names:
            if target := self._tree.link_target(path):
                cause = f"it is a link to {quoted(target, 200)}, which is not a file in the archive"
                raise SourceError(cause, "pack what it leads to, as tar -h does")
            raise SourceError("the archive has no such file")
        with self._lock:
            if name not in self._entries:  # a link leads to a member that was not wanted at first
                self._entries |= self._contents.unpack([name], budget)
            return self._entries[name]
