"""Tells a history by its first bytes, without loading SQLite."""

from __future__ import annotations

import os

APPLICATION_ID = int.from_bytes(b"WSed")
_SQLITE = b"SQLite format 3\0"


def application_of(file: str) -> int | None:
    """The id of the program whose SQLite database this is. None for any other file."""
    if not os.path.isfile(file):  # what is read from a pipe is gone
        return None
    try:
        with open(file, "rb", buffering=0) as stream:
            header = stream.read(100)
    except OSError:  # whoever reads the file meets this again
        return None
    return int.from_bytes(header[68:72]) if header.startswith(_SQLITE) else None
