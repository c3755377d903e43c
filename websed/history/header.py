"""Tells a history by its first bytes, without loading SQLite."""

from __future__ import annotations

import os

APPLICATION_ID = int.from_bytes(b"WSed")
_SQLITE = b"SQLite format 3\0"


def application_of(file: str) -> int | None:
    """The id of the program whose SQLite database this is. None for any other file."""
    header = _header_of(file)
    return int.from_bytes(header[68:72]) if header.startswith(_SQLITE) else None


def has_write_ahead_log(file: str) -> bool:
    """If so, even a reader makes files beside it."""
    return _header_of(file)[19:20] == b"\2"


def _header_of(file: str) -> bytes:
    if not os.path.isfile(file):  # what is read from a pipe is gone
        return b""
    try:
        with open(file, "rb", buffering=0) as stream:
            return stream.read(100)
    except OSError:  # whoever reads the file meets this again
        return b""
