"""Gathers a stream that must be held whole, up to a size."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from websed.errors import WebSedError
from websed.limits import Limits


def gather(pieces: Iterable[bytes], most_bytes: float, too_large: Callable[[], WebSedError]) -> bytes:
    """Stops reading as soon as the size is passed."""
    parts = []
    size = 0
    for piece in pieces:
        parts.append(piece)
        size += len(piece)
        if size > most_bytes:
            raise too_large()
    return b"".join(parts)


def gather_document(pieces: Iterable[bytes], limits: Limits) -> bytes:
    def too_large() -> WebSedError:
        return limits.passed("held_bytes", "the document is too large to hold whole")

    return gather(pieces, limits.held_bytes, too_large)
