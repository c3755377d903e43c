"""The life of a worker that sifts its shares of one large file, for `splitting.py`."""

from __future__ import annotations

import marshal
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress

from websed.files import read_at
from websed.sources.document import piece_end
from websed.text.chunks import Chunk
from websed.tuples import NamedTuple

_PART_BYTES = 200_000  # what is sifted from pieces in a row is joined, up to about this size
_PIPE_BYTES = 1024 * 1024

SiftPiece = Callable[[bytes], Chunk | None]  # None if the piece is needed whole


class Part(NamedTuple):
    """What was sifted from the file between two positions."""

    start: int
    end: int
    lines: bytes
    rows: bytes | None


def sift_shares(descriptor: int, sift: SiftPiece, starts: range, size: int, _calls: int, answers: int) -> None:
    """Answers with a list of parts for each share."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # so that it can run further ahead
            fcntl.fcntl(answers, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    with open(answers, "wb") as pipe:
        for start in starts:
            parts = _joined(_sifted(descriptor, sift, start, start + size))
            if not parts:  # this is a job for one process
                return
            marshal.dump(list(map(tuple, parts)), pipe)
            pipe.flush()


def _sifted(descriptor: int, sift: SiftPiece, share_start: int, share_end: int) -> Iterator[Part]:
    """Of the pieces that start in the share, those that are whole lines."""
    start = piece_end(descriptor, share_start)
    last_end = piece_end(descriptor, share_end)
    while start < last_end:
        end = piece_end(descriptor, start)
        piece = read_at(descriptor, end - start, start)
        is_whole_lines = piece.endswith(b"\n") and read_at(descriptor, 1, start - 1) == b"\n"
        if is_whole_lines and (chunk := sift(piece)):
            yield Part(start, start + len(piece), chunk.data, chunk.rows)
        start = end


def _joined(parts: Iterator[Part]) -> list[Part]:
    joined: list[Part] = []
    for part in parts:
        if not joined or not _can_join(joined[-1], part):
            joined.append(part)
            continue
        last = joined.pop()
        rows = None if last.rows is None or part.rows is None else last.rows + part.rows
        joined.append(Part(last.start, part.end, last.lines + part.lines, rows))
    return joined


def _can_join(earlier: Part, later: Part) -> bool:
    is_small = len(earlier.lines) + len(earlier.rows or b"") < _PART_BYTES
    return is_small and earlier.end == later.start and (earlier.rows is None) == (later.rows is None)
