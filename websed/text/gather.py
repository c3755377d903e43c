"""Gathers a stream that must be held whole, up to a size."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable

from websed.errors import WebSedError
from websed.limits import Limits


def gather(pieces: Iterable[bytes], most_bytes: float, too_large: Callable[[], WebSedError]) -> bytes:
    """Stops reading as soon as the size is passed."""
    whole = io.BytesIO()  # joining a list would hold it all twice
    for piece in pieces:
        if whole.tell() + len(piece) > most_bytes:
            raise too_large()
        whole.write(piece)
    return whole.getvalue()


def gather_document(pieces: Iterable[bytes], limits: Limits) -> bytes:
    def too_large() -> WebSedError:
        return limits.passed("held_bytes", "the document is too large to hold whole")

    return gather(pieces, limits.held_bytes, too_large)
