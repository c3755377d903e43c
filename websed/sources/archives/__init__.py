"""Zip and tar archives, which are read and never extracted."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from websed.limits import Budget
from websed.sources.archives.detection import detect
from websed.sources.archives.member import Archive, Member
from websed.sources.base import Source
from websed.sources.document import Document

__all__ = ["Member", "open_archive"]


def open_archive(
    source: Source,
    document: Document,
    budget: Budget,
    wanted: Callable[[list[str]], Iterable[str]] = list,
) -> list[Member] | Document:
    """The members that `wanted` picks by name, in natural order. If it is no archive, the document, still unread."""
    kind, pieces = detect(document.pieces, document.path, budget)
    if kind is None:
        return document._replace(pieces=pieces)

    from websed.sources.archives.tar import TarContents
    from websed.sources.archives.zip import ZipContents

    try:
        contents = ZipContents(pieces, budget) if kind == "zip" else TarContents(pieces, budget)
        archive = Archive(source, document, contents)
    finally:
        document.close()
    return archive.members(wanted, budget)
