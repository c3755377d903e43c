"""Splits one large file over processes, which prefilter its pieces: each gives back only what matching has use for.

Matching itself stays in this process, in the file's order. Any piece that no worker gives back, whatever the reason, is
read here as if there were none. So workers change no result. They can change which lines are decoded, and with that the
hint that a miss may be due to bad bytes.
"""

from __future__ import annotations

import marshal
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from itertools import cycle
from typing import IO, NamedTuple

from websed.errors import changed_meanwhile
from websed.files import read_at
from websed.limits import Budget
from websed.matching.chunks import Chunk, cleaned, without_nuls_and_marks
from websed.processes import Forked, can_fork, stop
from websed.sources.document import piece_end

_PART_BYTES = 200_000  # what is left of pieces in a row is joined, up to about this size
_PIPE_BYTES = 1024 * 1024

PieceFilter = Callable[[bytes], Chunk | None]  # None if the piece is needed whole

HEAD_BYTES = 1_000_000  # read first, so that a block which has its answer early starts no process
SHARE_BYTES = 4 * 1024 * 1024  # workers take these in turn
_MOST_WORKERS = 8  # more would wait for this process
_MOST_READ_WHOLE = 3  # parts in a row, which shows that the reader has come to need every line


class FilteredRange(NamedTuple):
    """What the prefilter left of the file between two positions."""

    start: int
    end: int
    lines: bytes
    rows: bytes | None


def split(
    chunks: Iterator[Chunk],
    descriptor: int,
    new_filter: Callable[[Chunk], PieceFilter | None],
    processes: int,
    budget: Budget,
) -> Iterator[Chunk]:
    """Yields the chunks of a file, of which workers prefilter all but the head.

    `chunks` are those that are read from the descriptor. `new_filter` is shown the first, once the head is read.
    """
    first = None
    size = 0
    for chunk in chunks:
        yield chunk
        first = first or chunk
        size += len(chunk.data)
        if size >= HEAD_BYTES:
            if can_fork() and _was_just_read(chunk, descriptor) and (prefilter := new_filter(first)):
                yield from _with_filtered_parts(chunks, descriptor, prefilter, processes, budget)
            break
    yield from chunks


def _was_just_read(chunk: Chunk, descriptor: int) -> bool:
    """Whether the chunk is the very bytes before the descriptor's position.

    If so, the file is neither compressed nor in another encoding, and no byte that was read is still on its way.
    """
    size = len(chunk.data)
    start = os.lseek(descriptor, 0, os.SEEK_CUR) - size
    return start >= 0 and read_at(descriptor, size, start) == chunk.data


def _with_filtered_parts(
    chunks: Iterator[Chunk], descriptor: int, prefilter: PieceFilter, processes: int, budget: Budget
) -> Iterator[Chunk]:
    """Yields the workers' parts. The descriptor is moved past each, so `chunks` gives just what lies between."""
    version = _version(descriptor)
    position = os.lseek(descriptor, 0, os.SEEK_CUR)
    shares = range(position, version[0], SHARE_BYTES)
    count = min(processes, _MOST_WORKERS)
    read_whole = 0
    with ExitStack() as stack:
        try:
            pipes = [_start(descriptor, prefilter, shares[first::count], stack) for first in range(count)]
        except OSError:  # the system has no more processes to give
            return
        for part in _in_order(pipes):
            chunk = None
            while position < part.start and (chunk := next(chunks, None)):
                yield chunk
                position = os.lseek(descriptor, 0, os.SEEK_CUR)
            is_in_step = position == part.start and (chunk is None or _was_just_read(chunk, descriptor))
            if not is_in_step or _version(descriptor) != version:
                return
            budget.check()
            position = os.lseek(descriptor, part.end, os.SEEK_SET)
            whole = _Unread(descriptor, part)
            yield Chunk(part.lines, is_clean=True, whole=whole, rows=part.rows)
            read_whole = 0 if whole.lines is None else read_whole + 1
            if read_whole == _MOST_READ_WHOLE:
                return


class _Unread:
    """All the lines of a part, which are read from the file only if someone asks."""

    def __init__(self, descriptor: int, part: FilteredRange) -> None:
        self.lines: bytes | None = None
        self._descriptor = descriptor
        self._part = part

    def __len__(self) -> int:
        return self._part.end - self._part.start

    def __bytes__(self) -> bytes:
        if self.lines is None:
            piece = read_at(self._descriptor, len(self), self._part.start)
            if len(piece) < len(self) or not piece.endswith(b"\n"):
                raise changed_meanwhile()
            self.lines = cleaned(b"".join(without_nuls_and_marks([piece])))
        return self.lines


def _version(descriptor: int) -> tuple[int, int]:
    status = os.fstat(descriptor)
    return status.st_size, status.st_mtime_ns


def _start(descriptor: int, prefilter: PieceFilter, shares: range, stack: ExitStack) -> IO[bytes]:
    worker = Forked(partial(_filter_shares, descriptor, prefilter, shares, SHARE_BYTES), descriptor)
    stack.callback(stop, worker)
    return worker.stdout


def _in_order(pipes: list[IO[bytes]]) -> Iterator[FilteredRange]:
    """The workers' parts in the file's order, until a worker has ended for whatever reason."""
    with suppress(EOFError):
        for pipe in cycle(pipes):
            yield from map(FilteredRange._make, marshal.load(pipe))


def _filter_shares(
    descriptor: int, prefilter: PieceFilter, starts: range, size: int, _calls: int, answers: int
) -> None:
    """Runs in a worker, and answers with a list of parts for each of its shares."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # so that it can run further ahead
            fcntl.fcntl(answers, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    with open(answers, "wb") as pipe:
        for start in starts:
            parts = _joined(_filtered(descriptor, prefilter, start, start + size))
            if not parts:  # this is a job for one process
                return
            marshal.dump(list(map(tuple, parts)), pipe)
            pipe.flush()


def _filtered(descriptor: int, prefilter: PieceFilter, share_start: int, share_end: int) -> Iterator[FilteredRange]:
    """Prefilters the pieces that start in the share and are whole lines."""
    start = piece_end(descriptor, share_start)
    last_end = piece_end(descriptor, share_end)
    while start < last_end:
        end = piece_end(descriptor, start)
        piece = read_at(descriptor, end - start, start)
        is_whole_lines = piece.endswith(b"\n") and read_at(descriptor, 1, start - 1) == b"\n"
        if is_whole_lines and (chunk := prefilter(piece)):
            yield FilteredRange(start, start + len(piece), chunk.data, chunk.rows)
        start = end


def _joined(parts: Iterator[FilteredRange]) -> list[FilteredRange]:
    joined: list[FilteredRange] = []
    for part in parts:
        if not joined or not _can_join(joined[-1], part):
            joined.append(part)
            continue
        last = joined.pop()
        rows = None if last.rows is None or part.rows is None else last.rows + part.rows
        joined.append(FilteredRange(last.start, part.end, last.lines + part.lines, rows))
    return joined


def _can_join(earlier: FilteredRange, later: FilteredRange) -> bool:
    is_small = len(earlier.lines) + len(earlier.rows or b"") < _PART_BYTES
    return is_small and earlier.end == later.start and (earlier.rows is None) == (later.rows is None)
