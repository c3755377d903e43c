"""What zip and tar have in common: names, limits and errors."""

from __future__ import annotations

import posixpath
from collections.abc import Collection
from typing import TYPE_CHECKING, Protocol

from websed.errors import LimitExceeded, SourceError
from websed.limits import MB, Budget, Limits
from websed.tuples import NamedTuple

if TYPE_CHECKING:
    from websed.sources.archives.shelf import Extent

_INDEX_BYTES_PER_MEMBER = 500


class Entry(NamedTuple):
    """A file of an archive, unpacked."""

    extent: Extent
    modified: float | None = None


class Contents(Protocol):
    links: dict[str, str]  # the symbolic links, each with its target as it spells it
    folders: set[str]  # those that are listed themselves

    @property
    def names(self) -> Collection[str]:
        """Of the files."""

    def unpack(self, names: Collection[str], budget: Budget) -> dict[str, Entry]: ...


def tidy(name: str) -> str:
    """A path from the archive's top, which `..` cannot leave."""
    return posixpath.normpath("/" + name.replace("\\", "/")).lstrip("/")


def is_listed(name: str) -> bool:
    """As in a folder, dot-files are not. `name` is tidy."""
    return all(part and not part.startswith(".") and part != "__MACOSX" for part in name.split("/"))


def check_size(size: int, limits: Limits) -> None:
    limits.check("archive_bytes", size, "the archive is too large")


def check_count(members: int, limits: Limits) -> None:
    limits.check("archive_members", members, "the archive has too many members")


def check_index(size: int, limits: Limits) -> None:
    """`size` is that of the names and attributes of all members, which are held in memory."""
    if size > max(limits.archive_members * _INDEX_BYTES_PER_MEMBER, MB):
        raise limits.passed("archive_members", "the archive's list of members is too long")


def damaged(kind: str, how: str = "damaged") -> SourceError:
    return SourceError(f"the {kind} archive is {how}", "fetch or pack it again")


def bomb(sign: str) -> LimitExceeded:
    return LimitExceeded(f"the archive could unpack to any size, since {sign}", "pack it again, as plain files")
