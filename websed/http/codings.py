"""Undoes a body's Content-Encoding."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

from websed.errors import LimitExceeded, SourceError, quoted
from websed.http.buffer import SharedBuffer
from websed.http.request import Head, Unavailable
from websed.limits import Budget, Limits
from websed.text.unpack import bounded, inflated


def decompressed(pieces: Iterator[bytes], head: Head, budget: Budget) -> Iterator[bytes]:
    """Each reader unpacks for itself, so that the buffer and the cache hold the smaller, packed bytes."""
    header = head.headers.get("content-encoding", "")
    codings = header.lower().replace(",", " ").split()
    # They are listed in the order in which they were applied. A word that is no compression is passed over.
    for coding in reversed(codings):
        if coding in ("br", "zstd", "compress"):
            raise SourceError(f"the server packed it as {quoted(coding)}, which was not asked for")
        if coding in ("gzip", "x-gzip", "deflate"):
            pieces = inflated(pieces, coding.removeprefix("x-"), budget)
    return pieces


def check_whole(body: SharedBuffer, head: Head, limits: Limits) -> None:
    """A body can be cut short in a way that only unpacking shows."""
    if "content-encoding" not in head.headers:
        return
    budget = Budget(limits)
    try:
        deque(bounded(decompressed(body.pieces(), head, budget), budget), maxlen=0)
    except LimitExceeded:
        return  # a reader that gets so far is told
    except SourceError as error:
        raise Unavailable(error.cause, error.mend) from None
