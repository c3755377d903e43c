"""--explain: for each field, where it matched or why it did not."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from websed.errors import WrongBlock, quoted
from websed.language.model import Stage
from websed.limits import Budget
from websed.match.statement import Statement
from websed.patterns.pattern import Pattern
from websed.text.chunks import Chunk, Excerpt
from websed.text.prefilter import Prefilter

if TYPE_CHECKING:
    from websed.patterns.pattern import Match

_AROUND = 50  # characters shown on each side of a value


class Mark(NamedTuple):
    """Where a field's value stands in a line."""

    name: str
    line: int
    text: str
    start: int
    end: int


def marks_of(statement: Statement, piece: Excerpt, matches: Sequence[Match]) -> Iterator[Mark]:
    groups = [(field.name, field.group) for field in statement.fields] or [(statement.role, 0)]
    for match, line in zip(matches, piece.line_numbers([match.start() for match in matches])):
        line_start, line_end = piece.line_around(match.start())
        text = piece.text[line_start : line_end - 1]
        for name, group in groups:
            if (span := match.span(group))[0] >= 0:
                yield Mark(name, line, text, span[0] - line_start, span[1] - line_start)


class Trace:
    """Watches one document as it is read and matched."""

    def __init__(self, stage: Stage, budget: Budget) -> None:
        self._stage, self._budget = stage, budget
        self._counts: dict[int, int] = {}
        self._marks: dict[str, Mark] = {}
        self._near: dict[tuple[int, str], int] = {}  # the line where a variant of a pattern first matched
        self._variants = {
            (id(statement), kind): pattern
            for statement in stage.statements
            if not statement.inside
            for kind, pattern in self._variants_of(statement.pattern)
        }
        self._prefilter = Prefilter()

    def _variants_of(self, pattern: Pattern) -> Iterator[tuple[str, Pattern]]:
        texts = {"itself": pattern.text, "case": "(?i)" + pattern.text}
        if pattern.text.endswith("$") and not pattern.text.endswith("\\$"):
            texts["trailing"] = pattern.text[:-1] + r"\s*$"
        if pattern.text.startswith("^"):
            texts["leading"] = pattern.text[1:]
        for kind, text in texts.items():
            with suppress(WrongBlock):
                yield kind, Pattern(text, pattern.line, self._budget.limits)

    def watch(self, chunk: Chunk, suffix: str = "") -> Chunk:
        for (statement, kind), pattern in self._variants.items():
            if statement not in self._counts and (statement, kind + suffix) not in self._near:
                piece = self._prefilter.excerpt(chunk, [pattern])
                if match := pattern.search(piece.text, 0, len(piece.text), self._budget):
                    self._near[statement, kind + suffix] = piece.line_numbers([match.start()])[0]
        return chunk

    def watch_raw_page(self, chunks: Iterable[Chunk]) -> None:
        if any(id(statement) not in self._counts for statement in self._stage.statements):
            for chunk in chunks:
                self.watch(chunk, " raw")

    def matched(self, statement: Statement, piece: Excerpt, matches: Sequence[Match]) -> None:
        self._counts[id(statement)] = self._counts.get(id(statement), 0) + len(matches)
        if statement.pick == "last":
            self._marks |= {mark.name: mark for mark in marks_of(statement, piece, matches[-1:])}
        elif any(name not in self._marks for name in statement.names if name != statement.role) or not statement.fields:
            for mark in marks_of(statement, piece, matches[:1]):
                self._marks.setdefault(mark.name, mark)

    def report(self, colour: bool) -> Iterator[str]:
        for statement in sorted(self._stage.statements, key=lambda each: each.line):
            count = self._counts.get(id(statement), 0)
            for name in [field.name for field in statement.fields] or [statement.role]:
                label = f"  {_painted(name, '1', colour)} (block line {statement.line}): "
                if mark := self._marks.get(name):
                    where = f"in {statement.inside}" if statement.inside else f"at line {mark.line}"
                    which = "last" if statement.pick == "last" else "first"
                    yield label + (f"{count} matches, the {which} " if count > 1 else "matched ") + where
                    yield from _shown(mark, colour)
                else:
                    why = "its group took no part in the match" if count else self._why_not(statement)
                    yield label + _painted("no match", "31", colour) + (f": {why}" if why else "")

    def _why_not(self, statement: Statement) -> str:
        def near(kind: str) -> int | None:
            return self._near.get((id(statement), kind))

        matched = {name for each in self._stage.statements if id(each) in self._counts for name in each.names}
        if waiting := [name for name in statement.precursors if name not in matched]:
            return f"its precursor {quoted(waiting[0])} never matched"
        if statement.inside:
            return f"it is searched only in {quoted(statement.inside)}, which is absent or does not hold it"
        if line := near("itself"):
            if statement.precursors:
                return f"it matches only before its precursor {quoted(', '.join(statement.precursors))}, at line {line}"
            return f"it matches only outside the records, at line {line}"
        if "\\n" in statement.pattern.text:
            return "the pattern holds \\n, but a pattern matches within one line; use an end_pattern or a precursor"
        hints = {
            "case": "ignoring case, at line {}; start it with (?i)",
            "trailing": "but for trailing space, at line {}; end it with \\s*$",
            "itself raw": "in the raw page, at line {}; put ! before the page's name",
            "leading": "but for text before it, at line {}; drop the ^, or remove that text with @sub",
        }
        return next(("it would match " + hint.format(near(kind)) for kind, hint in hints.items() if near(kind)), "")


def _painted(text: str, style: str, colour: bool) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if colour else text


def _shown(mark: Mark, colour: bool) -> Iterator[str]:
    def cut(start: int, end: int) -> str:
        return "".join(c if c.isprintable() else " " for c in mark.text[max(start, 0) : end])

    before = ("..." if mark.start > _AROUND else "") + cut(mark.start - _AROUND, mark.start)
    value_end = min(mark.end, mark.start + 4 * _AROUND)
    value = cut(mark.start, value_end)
    after = cut(value_end, value_end + _AROUND) + ("..." if len(mark.text) > value_end + _AROUND else "")
    yield f"    {before}{_painted(value, '1;32', colour)}{after}"
    yield f"    {' ' * len(before)}{_painted('^' * max(len(value), 1), '32', colour)}"


class Explainer:
    """Makes a trace for each document, and writes its report."""

    def __init__(self, write: Callable[[str], object], colour: bool = False) -> None:
        self._write, self._colour = write, colour

    def trace(self, stage: Stage, budget: Budget) -> Trace:
        return Trace(stage, budget)

    def report(self, heading: str, trace: Trace) -> None:
        self._write("".join(f"{line}\n" for line in (heading, *trace.report(self._colour))))
