"""Writes the result to standard output, or to the file of -o."""

from __future__ import annotations

import os
import re
import stat
import sys
from collections.abc import Iterable
from time import monotonic

from websed.cli.console import wants_colour

# Output up to this size is written only once it is whole, so a failure leaves no half of a report.
HELD_BACK_BYTES = 1_000_000
# A pipe that is silent, or still open, after this long is being followed, as with tail -f.
LIVE_SECONDS = 0.5


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def write(pieces: Iterable[bytes], path: str | None, reads_stdin: bool = False) -> None:
    if path is None or path == "-":
        _to_standard_output(pieces, reads_stdin and os.name == "posix" and stat.S_ISFIFO(os.fstat(0).st_mode))
    elif os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe cannot be replaced
        with open(path, "wb") as file:
            file.writelines(list(pieces))
    else:
        from websed.files import replace_file

        replace_file(path, pieces)


def _to_standard_output(pieces: Iterable[bytes], reads_pipe: bool) -> None:
    out = open(sys.stdout.fileno(), "wb", closefd=False)  # buffered, whatever PYTHONUNBUFFERED says
    if out.isatty():  # a value must not be able to drive the terminal
        pieces = (re.sub(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|\xc2[\x80-\x9f]", "\ufffd".encode(), p) for p in pieces)
    if wants_colour(sys.stdout):
        from websed.escaping.terminal import coloured

        pieces = map(coloured, pieces)
    held, size, deadline = [], 0, monotonic() + LIVE_SECONDS
    for piece in pieces:
        held.append(piece)
        size += len(piece)
        if size > HELD_BACK_BYTES or (reads_pipe and not _has_input_by(deadline)):
            out.writelines(held)
            out.flush()
            held.clear()
    out.writelines(held)
    out.flush()


def _has_input_by(deadline: float) -> bool:
    from select import select

    left = deadline - monotonic()
    return left > 0 and bool(select([0], [], [], left)[0])
