"""Stored copies that stand in for what a server did not give, and the one notice that tells a reader of them.

A copy that is fresh, or that its server has just confirmed, is as good as the document, and is none of these.
"""

from __future__ import annotations

import time
from collections.abc import Collection, Container, Iterable, Sequence
from typing import NamedTuple

from websed.errors import printable

OFFLINE = "the server was not asked"

_TIME_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
_MOST_SERVERS = 3


class StoredCopy(NamedTuple):
    """A copy that was read in place of a document, or of a folder's listing."""

    url: str  # with no secret
    checked: float  # the Unix time at which its server last sent or confirmed it
    cause: str
    is_in_doubt: bool = True  # if not, it is only minutes old, and its server is being asked
    run: str = ""  # none if it may tell of any run, as a list of them does
    platform: str = ""

    @property
    def server(self) -> str:
        return "/".join(self.url.split("/", 3)[:3])


class CopyNotice(str):
    """The notice of a document that is made of stored copies. It is text, and keeps what it was worded from."""

    copies: Sequence[StoredCopy]
    remark: str  # anything else that the reader must be told

    @classmethod
    def of(cls, copies: Sequence[StoredCopy], remark: str = "") -> str:
        if not copies:
            return remark
        notice = cls("; ".join(filter(None, (_showing(copies), remark))))
        notice.copies, notice.remark = copies, remark
        return notice


def copies_in(notice: str) -> Sequence[StoredCopy]:
    return notice.copies if isinstance(notice, CopyNotice) else ()


def remark_in(notice: str) -> str:
    return notice.remark if isinstance(notice, CopyNotice) else notice


def not_of(runs: Container[str], copies: Iterable[StoredCopy]) -> list[StoredCopy]:
    """The copies that are not just of one of those runs."""
    return [copy for copy in copies if not copy.run or copy.run not in runs]


def notices_of(copies: Iterable[StoredCopy]) -> list[str]:
    """One notice for all the copies, or none if there is nothing to tell. Whoever asked for copies is not told."""
    by_server: dict[str, list[StoredCopy]] = {}
    for copy in copies:
        if copy.cause != OFFLINE:
            by_server.setdefault(copy.server, []).append(copy)
    clauses = [
        f"{printable(own[0].url if _is_one(own) else server, 300)}: {_showing(own)}"
        for server, own in list(by_server.items())[:_MOST_SERVERS]
    ]
    if len(by_server) > _MOST_SERVERS:
        clauses.append(f"and likewise for {len(by_server) - _MOST_SERVERS} more")
    return ["; ".join(clauses)] if clauses else []


def _is_one(copies: Collection[StoredCopy]) -> bool:
    return len({copy.url for copy in copies}) == 1


def _showing(copies: Collection[StoredCopy]) -> str:
    cause = max(copies, key=lambda copy: copy.is_in_doubt).cause
    return f"showing a copy that is {'' if _is_one(copies) else 'up to '}{age_of(copies)} old: {cause}"


def age_of(copies: Iterable[StoredCopy]) -> str:
    """That of the oldest, in words."""
    return age_text(time.time() - min(copy.checked for copy in copies))


def age_text(seconds: float) -> str:
    unit, length = next((each for each in _TIME_UNITS if seconds >= each[1]), _TIME_UNITS[-1])
    count = int(max(seconds, 0) // length)  # an age is negative if the clock was set back
    return f"{count} {unit}{'' if count == 1 else 's'}"
