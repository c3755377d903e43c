"""Says why a job failed, from its whole log: `explain_log`.

However long the log is, only its tail and the surroundings of earlier errors are kept. The readers of test formats go
over those, and `passages.py` chooses among their lines.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence

import stringzilla

from websed.limits import Budget, Limits
from websed.matching.chunks import Chunk, cleaned, count_lines
from websed.matching.decoding import whole_lines
from websed.results.reading.clues import MOST_TAIL_LINES, Clues, Known, shapes_of, unwrapped
from websed.results.reading.document import ResultsDocument
from websed.results.reading.log_reader import TAIL_BYTES, Part
from websed.results.reading.passages import Passage, passages_in

Log = Iterable[bytes | Chunk]  # UTF-8, in pieces of any size

_BLOCK_BYTES = 256 * 1024
# The tail of a log that is too long to be kept whole.
_SHORT_TAIL_BYTES = 750_000
_SHORT_TAIL_LINES = 8000

# Before that tail, only the lines around these are kept. Each has its own bounds, so that noise in one hides no other.
_EARLY_ERRORS = (
    b"rror:", b"error[", b"error\x1b", b": error ", b"[error]", b"ERROR", b"fatal:", b"FAIL", b"not ok ", b"Exception:",
    b"panic", b"Segmentation fault", b"undefined reference", b": *** ", b"with exit code", b"exited with 1",
)  # fmt: skip
_MOST_HITS = 5000
_MOST_KEPT = 12
_BYTES_BEFORE, _BYTES_AFTER = 1000, 2500


def explain_log(log: Log, good: Log | None = None, budget: Budget | None = None) -> list[Passage]:
    """The passages that say why a log's job failed, in the log's order. There are none if it plainly succeeded.

    A line that the `good` log has too, but for its numbers and times, is no evidence.
    """
    budget = budget or Budget(Limits())
    return explain_against(usual_shapes(good, budget) if good else (), log, budget)


def explain_against(usual: Collection[bytes], log: Log, budget: Budget) -> list[Passage]:
    """As `explain_log`, with a good log that `usual_shapes` has read, once for any number of failed ones."""
    clues = clues_in(log, usual, budget)
    return passages_in(clues) if clues else []


def usual_shapes(good: Log, budget: Budget) -> set[bytes]:
    """The shapes of a good log's lines, from the same parts of it as are looked at in a failed one."""
    lines = (line for part in _excerpt(good, budget) for line in unwrapped(part.data))
    return set(shapes_of("".join(f"{line}\n" for line in lines).encode()))


def clues_in(log: Log, usual: Collection[bytes], budget: Budget) -> Clues | None:
    """The log's lines, as the model sees them. None if the job or its tests plainly succeeded."""
    parts = _excerpt(log, budget)
    document = ResultsDocument(None, budget, wants_passes=False)
    for part in parts:
        deque(document.feed(Chunk(part.data)), maxlen=0)
    known = Known.of(document.failed_tests(document.conclude()), document.death())
    if document.findings.job_has_succeeded:
        return None
    clues = Clues(parts, _renumbered(known, parts), usual)
    totals = document.findings.totals()
    has_passed = not document.problem and not totals.failed and not totals.errors
    return None if has_passed and not clues.ends_in_trouble() else clues


def _renumbered(known: Known, parts: Sequence[Part]) -> Known:
    """The readers saw the parts as one text. This gives their lines the numbers that they have in the log."""
    numbers = [number for part in parts for number in part.numbers]
    return known._replace(lines={numbers[line - 1] for line in known.lines if 0 < line <= len(numbers)})


def _excerpt(log: Log, budget: Budget) -> list[Part]:
    """The end of a log, after the lines around the first errors that come before it."""
    early = _EarlyErrors()
    tail: deque[Part] = deque()
    line, size = 1, 0
    for block in _blocks(log, budget):
        tail.append(Part(line, block))
        line += count_lines(block)
        size += len(block)
        while size > TAIL_BYTES and len(tail) > 1:
            rest = list(tail)[1:]
            is_enough = sum(len(part.data) for part in rest) >= _SHORT_TAIL_BYTES
            if not is_enough and line - rest[0].first_line < _SHORT_TAIL_LINES:
                break
            early.search(tail.popleft())
    if not tail:
        return []
    return [*early.parts, Part(tail[0].first_line, cleaned(b"".join(part.data for part in tail))).last(MOST_TAIL_LINES)]


def _blocks(log: Log, budget: Budget) -> Iterator[bytes]:
    """The log as blocks of whole lines, which end at the same places however it arrives."""
    pieces = (piece.data if isinstance(piece, Chunk) else piece for piece in log)
    held: list[bytes] = []
    size = 0
    for piece in whole_lines(pieces, budget.limits):
        budget.check()
        start = 0
        while end := piece.find(b"\n", start + max(_BLOCK_BYTES - size, 0)) + 1:
            yield b"".join([*held, piece[start:end]])
            held, size, start = [], 0, end
        held.append(piece[start:])
        size += len(piece) - start
        if size > TAIL_BYTES:  # its lines end in carriage returns
            yield b"".join(held)
            held, size = [], 0
    if size:
        yield b"".join(held)


class _EarlyErrors:
    """Keeps the lines around the first errors of a long log, once for each wording."""

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self._hits: Counter[bytes] = Counter()
        self._wordings: dict[bytes, set[bytes]] = {literal: set() for literal in _EARLY_ERRORS}

    def search(self, block: Part) -> None:
        data = block.data
        end = 0
        for position in sorted(position for literal in _EARLY_ERRORS for position in self._new_errors(data, literal)):
            if position >= end:
                start = max(data.rfind(b"\n", 0, max(position - _BYTES_BEFORE, 0)) + 1, end)
                end = data.find(b"\n", position + _BYTES_AFTER) + 1 or len(data)
                if end - start < _BLOCK_BYTES // 8:
                    self.parts.append(Part(block.first_line + count_lines(data[:start]), cleaned(data[start:end])))

    def _new_errors(self, data: bytes, literal: bytes) -> Iterator[int]:
        seen = self._wordings[literal]
        position = -1
        while self._hits[literal] < _MOST_HITS and len(seen) < _MOST_KEPT:
            position = stringzilla.find(data, literal, position + 1)
            if position < 0:
                return
            self._hits[literal] += 1
            wording = data[position : position + 80].partition(b"\n")[0].translate(None, b"0123456789")[:40]
            if wording not in seen:
                seen.add(wording)
                yield position
