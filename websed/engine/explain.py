"""`--explain`: says for each field where it matched, or why it did not."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from websed.errors import WrongBlock, printable, quoted
from websed.language.spec import Stage
from websed.limits import Budget
from websed.matching.chunks import Chunk, Excerpt
from websed.matching.pattern import Pattern
from websed.matching.prefilter import Prefilter
from websed.matching.statement import Statement

if TYPE_CHECKING:
    from websed.matching.pattern import Match


_AROUND = 50  # characters shown on each side of a value
_LONGEST_VALUE = 200
_BOLD, _RED, _GREEN, _BOLD_GREEN = "1", "31", "32", "1;32"

# Why a variant of a pattern matches where the pattern does not, the likeliest first.
_HINTS = {
    "case": "ignoring case, at line {}; start it with (?i)",
    "trailing": "but for trailing space, at line {}; end it with \\s*$",
    "raw": "in the raw page, at line {}; put ! before the page's name",
    "leading": "but for text before it, at line {}; drop the ^, or remove that text with @sub",
}


class Explainer:
    """Makes a trace for each document, and writes its report."""

    def __init__(self, write: Callable[[str], object], colour: bool = False) -> None:
        self._write = write
        self._colour = colour

    def trace(self, stage: Stage, budget: Budget) -> Trace:
        return Trace(stage, budget)

    def report(self, heading: str, trace: Trace) -> None:
        lines = [heading, *trace.report(self._colour)]
        self._write("".join(f"{line}\n" for line in lines))


class Trace:
    """Watches one document as it is read and matched."""

    def __init__(self, stage: Stage, budget: Budget) -> None:
        self._budget = budget
        self._prefilter = Prefilter()
        self._notes: list[str] = []
        self._traces = {id(statement): _StatementTrace(statement, budget) for statement in stage.statements}

    def _unmatched(self) -> list[_StatementTrace]:
        return [trace for trace in self._traces.values() if not trace.count]

    def watch(self, chunk: Chunk) -> Chunk:
        """Looks in a chunk for near misses of the statements that have not matched yet."""
        for trace in self._unmatched():
            for kind, pattern in trace.variants.items():
                self._look_for(pattern, chunk, trace, kind)
        return chunk

    def watch_raw_page(self, chunks: Iterable[Chunk]) -> None:
        """Looks for those statements in a page as it was written, before it was rendered."""
        for chunk in chunks:
            for trace in self._unmatched():
                if trace.variants:
                    self._look_for(trace.statement.pattern, chunk, trace, "raw")

    def _look_for(self, pattern: Pattern, chunk: Chunk, trace: _StatementTrace, kind: str) -> None:
        if kind in trace.near:
            return
        excerpt = self._prefilter.excerpt(chunk, [pattern])
        if match := pattern.search(excerpt.text, 0, len(excerpt.text), self._budget):
            [trace.near[kind]] = excerpt.line_numbers([match.start()])

    def matched(self, statement: Statement, excerpt: Excerpt, matches: Sequence[Match]) -> None:
        """Notes a statement's matches. The scanner calls it."""
        self._traces[id(statement)].take(excerpt, matches)

    def note(self, lines: Iterable[str]) -> None:
        """Adds lines to the top of the report."""
        self._notes += lines

    def report(self, colour: bool) -> Iterator[str]:
        """The lines that explain this document."""
        for note in self._notes:
            yield "  " + printable(note, 400)
        traces = sorted(self._traces.values(), key=lambda trace: trace.statement.line)
        matched_names = {name for trace in traces if trace.count for name in trace.statement.names}
        for trace in traces:
            for name in _groups_of(trace.statement):
                label = f"  {_painted(name, _BOLD, colour)} (block line {trace.statement.line}): "
                if mark := trace.marks.get(name):
                    yield label + trace.where(mark)
                    yield from _shown(mark, colour)
                else:
                    verdict = _painted("no match", _RED, colour)
                    yield label + ": ".join(filter(None, [verdict, trace.why_not(matched_names)]))


class Mark(NamedTuple):
    """Where a field's value stands in a line."""

    name: str
    line: int
    text: str
    start: int
    end: int


def marks_of(statement: Statement, excerpt: Excerpt, matches: Sequence[Match]) -> Iterator[Mark]:
    """Where each of the statement's fields stands, in each of these matches."""
    lines = excerpt.line_numbers([match.start() for match in matches])
    for match, line in zip(matches, lines):
        line_start, line_end = excerpt.line_around(match.start())
        text = excerpt.text[line_start : line_end - 1]
        for name, group in _groups_of(statement).items():
            start, end = match.span(group)
            if start >= 0:
                yield Mark(name, line, text, start - line_start, end - line_start)


class _StatementTrace:
    """What one statement matched, and where slight variants of its pattern would have."""

    def __init__(self, statement: Statement, budget: Budget) -> None:
        self.statement = statement
        self.count = 0
        self.marks: dict[str, Mark] = {}
        self.variants = {} if statement.inside else dict(_variants_of(statement.pattern, budget))
        self.near: dict[str, int] = {}  # the line where each kind of variant first matched

    def take(self, excerpt: Excerpt, matches: Sequence[Match]) -> None:
        self.count += len(matches)
        if self.statement.pick == "last":
            self.marks |= {mark.name: mark for mark in marks_of(self.statement, excerpt, matches[-1:])}
        elif len(self.marks) < len(_groups_of(self.statement)):
            for mark in marks_of(self.statement, excerpt, matches[:1]):
                self.marks.setdefault(mark.name, mark)

    def where(self, mark: Mark) -> str:
        place = f"in {self.statement.inside}" if self.statement.inside else f"at line {mark.line}"
        if self.count == 1:
            return f"matched {place}"
        which = "last" if self.statement.pick == "last" else "first"
        return f"{self.count} matches, the {which} {place}"

    def why_not(self, matched_names: set[str]) -> str:
        """Why a field has no value. Empty if there is nothing to add."""
        statement = self.statement
        if self.count:
            return "its group took no part in the match"
        for name in statement.precursors:
            if name not in matched_names:
                return f"its precursor {quoted(name)} never matched"
        if statement.inside:
            return f"it is searched only in {quoted(statement.inside)}, which is absent or does not hold it"
        if line := self.near.get("itself"):
            if statement.precursors:
                return f"it matches only before its precursor {quoted(', '.join(statement.precursors))}, at line {line}"
            return f"it matches only outside the records, at line {line}"
        if "\\n" in statement.pattern.text:
            return "the pattern holds \\n, but a pattern matches within one line; use an end_pattern or a precursor"
        for kind, hint in _HINTS.items():
            if kind in self.near:
                return "it would match " + hint.format(self.near[kind])
        return ""


def _groups_of(statement: Statement) -> dict[str, int]:
    """What is shown of a statement: its fields, or else its whole match."""
    return {field.name: field.group for field in statement.fields} or {statement.role: 0}


def _variants_of(pattern: Pattern, budget: Budget) -> Iterator[tuple[str, Pattern]]:
    texts = {"itself": pattern.text, "case": "(?i)" + pattern.text}
    if pattern.text.endswith("$") and not pattern.text.endswith("\\$"):
        texts["trailing"] = pattern.text[:-1] + r"\s*$"
    if pattern.text.startswith("^"):
        texts["leading"] = pattern.text[1:]
    for kind, text in texts.items():
        with suppress(WrongBlock):
            yield kind, Pattern(text, pattern.line, budget.limits)


def _painted(text: str, style: str, colour: bool) -> str:
    if not colour:
        return text
    return f"\x1b[{style}m{text}\x1b[0m"


def _shown(mark: Mark, colour: bool) -> Iterator[str]:
    """The value in its line, and a line that points to it."""

    def cut(start: int, end: int) -> str:
        return "".join(c if c.isprintable() else " " for c in mark.text[max(start, 0) : end])

    end = min(mark.end, mark.start + _LONGEST_VALUE)
    before = cut(mark.start - _AROUND, mark.start)
    value = cut(mark.start, end)
    after = cut(end, end + _AROUND)
    if mark.start > _AROUND:
        before = "..." + before
    if len(mark.text) > end + _AROUND:
        after += "..."
    yield f"    {before}{_painted(value, _BOLD_GREEN, colour)}{after}"
    yield f"    {' ' * len(before)}{_painted('^' * max(len(value), 1), _GREEN, colour)}"
