"""A block's documents as its patterns see them, with each match marked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from html import escape
from typing import TYPE_CHECKING

from websed.engine.explain import Explainer, Mark, Trace, marks_of
from websed.language.spec import Stage
from websed.limits import Budget
from websed.matching.chunks import Chunk, Excerpt
from websed.matching.statement import Statement

if TYPE_CHECKING:
    from websed.matching.pattern import Match

MOST_DOCUMENTS = 5
MOST_MARKS = 1000
END_BYTES = 60_000  # shown of each end of a document; between them, only the lines that matched


class LogExplainer(Explainer):
    """Collects the explanation of a run, and the HTML of its first documents."""

    def __init__(self) -> None:
        self.explanation: list[str] = []
        self.logs: list[str] = []
        self.doubts: dict[int, str] = {}  # by the line of a statement that may match only by accident
        self._outcomes: dict[int, str | None] = {}
        super().__init__(self.explanation.append)

    def trace(self, stage: Stage, budget: Budget) -> Trace:
        return MarkedLog(stage, budget)

    def report(self, heading: str, trace: Trace) -> None:
        assert isinstance(trace, MarkedLog)
        for line, outcome in trace.outcomes().items():
            earlier = self._outcomes.get(line, "")
            self._outcomes[line] = None if outcome is None or earlier is None else earlier or outcome
        self.doubts |= trace.doubts()
        if len(self.logs) < MOST_DOCUMENTS:
            super().report(heading, trace)
            label = heading.rpartition(": ")[0]
            self.logs.append(f'<div class="log" data-label="{escape(label)}">{"".join(trace.html())}</div>')

    def unmatched(self) -> dict[int, str]:
        """The lines of the statements that matched in no document, each with the reason if one is known."""
        return {line: why for line, why in sorted(self._outcomes.items()) if why is not None}


class MarkedLog(Trace):
    """The trace of one document. It keeps both ends of the text, and the lines that matched."""

    def __init__(self, stage: Stage, budget: Budget) -> None:
        super().__init__(stage, budget)
        self._head: dict[int, str] = {}
        self._last_chunks: list[Chunk] = []  # two, since the very last may be short
        self._all_marks: list[Mark] = []
        self._room = END_BYTES

    def watch(self, chunk: Chunk) -> Chunk:
        for number, line in _numbered(chunk) if self._room > 0 else ():
            self._head[number] = line
            self._room -= len(line) + 1
            if self._room <= 0:
                break
        self._last_chunks = [*self._last_chunks[-1:], chunk]
        return super().watch(chunk)

    def matched(self, statement: Statement, excerpt: Excerpt, matches: Sequence[Match]) -> None:
        super().matched(statement, excerpt, matches)
        if not statement.inside and (room := MOST_MARKS - len(self._all_marks)) > 0:
            self._all_marks += marks_of(statement, excerpt, matches[:room])

    def outcomes(self) -> dict[int, str | None]:
        """By the line of each statement: None if it matched, else why not, which may be empty."""
        traces = self._traces.values()
        matched_names = {name for trace in traces if trace.count for name in trace.statement.names}
        return {trace.statement.line: None if trace.count else trace.why_not(matched_names) for trace in traces}

    def doubts(self) -> dict[int, str]:
        return {each.statement.line: each.doubt() for each in self._traces.values() if each.count and each.doubt()}

    def _tail(self) -> Iterator[tuple[int, str]]:
        room = END_BYTES
        for number, line in reversed([each for chunk in self._last_chunks for each in _numbered(chunk)]):
            yield number, line
            room -= len(line) + 1
            if room <= 0:
                return

    def html(self) -> Iterator[str]:
        marks: dict[int, list[Mark]] = {}
        for mark in sorted(self._all_marks, key=lambda each: each.start):
            marks.setdefault(mark.line, []).append(mark)
        lines = self._head | dict(self._tail()) | {number: on_line[0].text for number, on_line in marks.items()}
        expected = min(lines, default=0)
        for number, line in sorted(lines.items()):
            if number > expected:
                yield f'<div class="gap" data-says="Lines {expected:,} to {number - 1:,} are not shown"></div>'
            text = "".join(_marked(line[:END_BYTES], marks.get(number, [])))
            yield f'<div class="line" data-number="{number}">{text}</div>'
            expected = number + 1


def _numbered(chunk: Chunk) -> Iterator[tuple[int, str]]:
    return enumerate(chunk.text().removesuffix("\n").split("\n"), chunk.first_line)


def _marked(line: str, marks: list[Mark]) -> Iterator[str]:
    position = 0
    for mark in marks:
        if mark.start >= position:
            yield escape(line[position : mark.start])
            yield f'<mark title="{escape(mark.name)}">{escape(line[mark.start : mark.end])}</mark>'
            position = mark.end
    yield escape(line[position:])
