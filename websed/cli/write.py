"""Writes the result to standard output, or to the file of -o."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable

from websed.output.files import replace_file

# Output up to this size is written only once it is whole, so a failure leaves no half of a report.
HELD_BACK_BYTES = 1_000_000


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def write(pieces: Iterable[bytes], path: str | None) -> None:
    if path is None or path == "-":
        _to_standard_output(pieces)
    elif os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe cannot be replaced
        with open(path, "wb") as file:
            file.writelines(list(pieces))
    else:
        replace_file(path, pieces)


def _to_standard_output(pieces: Iterable[bytes]) -> None:
    out = open(sys.stdout.fileno(), "wb", closefd=False)  # buffered, whatever PYTHONUNBUFFERED says
    if out.isatty():  # a value must not be able to drive the terminal
        pieces = (re.sub(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|\xc2[\x80-\x9f]", "\ufffd".encode(), p) for p in pieces)
    held, size = [], 0
    for piece in pieces:
        held.append(piece)
        size += len(piece)
        if size > HELD_BACK_BYTES:
            out.writelines(held)
            held.clear()
    out.writelines(held)
    out.flush()
