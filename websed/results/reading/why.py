"""Says why a job failed, from its whole log: `explain_log`.

However long the log is, only its tail and the surroundings of earlier errors are kept. The readers of test formats go
over those, and `passages.py` chooses among their lines.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence

from websed.limits import Budget, Limits
from websed.matching.chunks import Chunk, cleaned, count_lines
from websed.matching.decoding import whole_lines
from websed.results.reading.clues import MOST_TAIL_LINES, Clues, Known, shapes_of, unwrapped
from websed.results.reading.document import ResultsDocument
from websed.results.reading.log_reader import TAIL_BYTES, LiteralSearch, Part
from websed.results.reading.passages import Passage, passages_in

Log = Iterable[bytes | Chunk]  # UTF-8, in pieces of any size

_BLOCK_BYTES = 256 * 1024

# Before a log's tail, only the lines around these are kept.
_EARLY_ERRORS = LiteralSearch(
    b"error:|error[|error\x1b|Error:|ERROR:|[ERROR]|[error]|: error |fatal:|FATAL|FAILED|FAIL:|not ok |Exception:|panic"
    b"|Segmentation fault|undefined reference|: *** |with exit code|exited with 1".split(b"|")
)
_MOST_EARLY_HITS = 20_000
_MOST_EARLY_PARTS = 100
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
    line = 1
    for block in _blocks(log, budget):
        tail.append(Part(line, block))
        line += count_lines(block)
        while len(tail) > 1 and (
            sum(len(part.data) for part in tail) - len(tail[0].data) >= TAIL_BYTES
            or line - tail[1].first_line >= MOST_TAIL_LINES // 2
        ):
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
    """Keeps the lines around the first errors of a long log, once for each shape of line."""

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self._seen: set[bytes] = set()
        self._hits_left = _MOST_EARLY_HITS

    def search(self, block: Part) -> None:
        if not self._hits_left or len(self.parts) >= _MOST_EARLY_PARTS:
            return
        data = block.data
        hits = _EARLY_ERRORS.hits(data)[: self._hits_left]
        self._hits_left -= len(hits)
        end = 0
        for position, _ in hits:
            if position < end or len(self.parts) >= _MOST_EARLY_PARTS:
                continue
            words = data[max(position - 8, 0) : position + 40].partition(b"\n")[0].translate(None, b"0123456789")
            if words not in self._seen:
                self._seen.add(words)
                start = max(data.rfind(b"\n", 0, max(position - _BYTES_BEFORE, 0)) + 1, end)
                end = data.find(b"\n", position + _BYTES_AFTER) + 1 or len(data)
                if end - start < _BLOCK_BYTES:
                    self.parts.append(Part(block.first_line + count_lines(data[:start]), cleaned(data[start:end])))
