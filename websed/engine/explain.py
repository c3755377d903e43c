"""`--explain`: says for each field where it matched, or why it did not."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

from websed.errors import WrongBlock, printable, quoted
from websed.language.spec import Stage
from websed.limits import Budget
from websed.matching.chunks import Chunk, Excerpt
from websed.matching.pattern import Pattern
from websed.matching.prefilter import Prefilter
from websed.matching.statement import Statement
from websed.matching.syntax import Outline, tokens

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
_MOST_SLIPS = 4  # each choice among them is searched for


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

    def _look_for(self, pattern: Pattern, chunk: Chunk, trace: _StatementTrace, kind: Variant) -> None:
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
            if trace.count and (doubt := trace.doubt()):
                yield f"  {_painted('warning', _RED, colour)} (block line {trace.statement.line}): {doubt}"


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
        self._text = _PatternText(statement.pattern.text)
        self.variants = {} if statement.inside else dict(_variants_of(statement.pattern, self._text, budget))
        self.near: dict[Variant, int] = {}  # the line where each variant first matched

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
        return next(self._hints(), "")

    def _hints(self) -> Iterator[str]:
        """Slight changes that would make the pattern match, the likeliest first."""
        # The more marks that a line has as text, the less that can be chance.
        found = sorted((kind for kind in self.near if isinstance(kind, tuple)), key=len, reverse=True)
        escapes = {
            slips: f"it does not match {_listed(slip.written for slip in slips)} as text, at line {self.near[slips]}; "
            f"write {_listed(slip.mended for slip in slips)}"
            for slips in found
        }
        yield from (hint for slips, hint in escapes.items() if not all(slip.is_group for slip in slips))
        if doubt := self.doubt():  # any other variant would match by accident
            yield doubt
        yield from (
            "it would match " + hint.format(self.near[kind]) for kind, hint in _HINTS.items() if kind in self.near
        )
        yield from escapes.values()

    def doubt(self) -> str:
        """A mark that is all but surely meant as text, so that any match is an accident. Empty if there is none."""
        for slip in self._text.slips:
            if slip.is_sure:
                meaning = "means or" if slip.written == "|" else "matches one character"
                return f"{_listed([slip.written])} {meaning}; to match it as text, write {_listed([slip.mended])}"
        return ""


class _Slip(NamedTuple):
    """Marks that have a meaning in a pattern, where its author may have meant them as text."""

    written: str
    mended: str
    is_sure: bool = False
    is_group: bool = False  # which is rarely a slip, since most patterns have one


Variant = str | tuple[_Slip, ...]  # a key of _HINTS, or the slips that it mends


class _PatternText:
    """The text of a pattern, read for slips."""

    def __init__(self, text: str) -> None:
        self._tokens = list(tokens(text, Outline(text).end_of_set))
        self._edits: dict[_Slip, dict[int, str]] = {}  # what stands for a token, by its index
        for slip, edits in (*self._brackets(), *self._parentheses(), *self._other_marks()):
            self._edits.setdefault(slip, {}).update(edits)
        self.slips = sorted(self._edits, key=lambda slip: (not slip.is_sure, slip.is_group))[:_MOST_SLIPS]
        # Each token that is more than a character is a class of some kind, or an escaped mark.
        plain = "".join(token[-1] if re.fullmatch(r".|\\\W", token) else "." for token in self._tokens)
        self.literal_text = re.sub(r"\(\?(?:P?<\w+>|[\w-]*[:)=!])|\{[\d,]*\}|[.^$*+?|()]", " ", plain)

    def mended(self, slips: Iterable[_Slip]) -> str:
        edits = {index: text for slip in slips for index, text in self._edits[slip].items()}
        return "".join(edits.get(index, token) for index, token in enumerate(self._tokens))

    def _around(self, start: int, end: int) -> tuple[str, str]:
        """The text just before and just after these tokens."""
        return "".join(self._tokens[max(start - 3, 0) : start]), "".join(self._tokens[end : end + 3])

    def _brackets(self) -> Iterator[tuple[_Slip, dict[int, str]]]:
        for index, token in enumerate(self._tokens):
            before, after = self._around(index, index + 1)
            if re.fullmatch(r"\[[^^].*\]", token) and not after.startswith(("+", "*", "{")):
                stands_alone = re.search(r"(?:^|[ ^\]]|\\s[+*]?)\Z", before) and re.match(r"$|[ :$\[]|\\s", after)
                is_word = re.fullmatch(r"\[ *(?:[A-Z]{4,}|[A-Z]?[a-z]{4,}|OK|ok|ERR) *\]", token)
                is_sure = bool(stands_alone and is_word) or "(?P<" in token
                mended = rf"\[{token[1:-1]}\]"
                yield _Slip(token, mended, is_sure), {index: mended}

    def _parentheses(self) -> Iterator[tuple[_Slip, dict[int, str]]]:
        opened = []
        for end, token in enumerate(self._tokens):
            if token == "(":
                opened.append(end)
            elif token == ")" and opened:
                start = opened.pop()
                inside = "".join(self._tokens[start + 1 : end])
                if re.match(r"\?(?!P?<\w)", inside):
                    continue
                # One that captures a value is kept, within the marks.
                is_group = inside.startswith("?") or ("(" not in inside and re.search(r"[\\\[+*|]", inside) is not None)
                opener, closer = (r"\((", r")\)") if is_group else (r"\(", r"\)")
                yield _Slip(f"({inside})", opener + inside + closer, is_group=is_group), {start: opener, end: closer}

    def _other_marks(self) -> Iterator[tuple[_Slip, dict[int, str]]]:
        shape = "".join(token if len(token) == 1 else "." for token in self._tokens)  # a character for each token
        # A bar, an anchor in the middle of a line, and a repeat of a single character.
        for match in re.finditer(r"\||\$(?![|)]|$)|(?<=[^|(:>)])\^|(?<=[^.()+*?}])(?:[+*?]+|\{\d+\})", shape):
            before, after = self._around(*match.span())
            has_nothing_or_space = before[-1:] in ("", " ", "^") and after[:1] in ("", " ", "$")
            edits = {index: re.escape(shape[index]) for index in range(*match.span())}
            yield _Slip(match[0], "".join(edits.values()), match[0] == "|" and has_nothing_or_space), edits


def _listed(texts: Iterable[str]) -> str:
    return printable(" and ".join(dict.fromkeys(texts)), _LONGEST_VALUE)


def _groups_of(statement: Statement) -> dict[str, int]:
    """What is shown of a statement: its fields, or else its whole match."""
    return {field.name: field.group for field in statement.fields} or {statement.role: 0}


def _variants_of(pattern: Pattern, read: _PatternText, budget: Budget) -> Iterator[tuple[Variant, Pattern]]:
    """Slight variants of a pattern, but for those that have too little fixed text to match other than by accident."""

    def from_word_start(text: str) -> str:
        return r"\b" * text[:1].isalnum() + text  # or OK would be found in "broken"

    has_text = bool(read.literal_text.strip())
    texts: dict[Variant, str] = {"itself": pattern.text}
    if re.search(r"[^\W\d_]", read.literal_text):
        texts["case"] = "(?i)" + from_word_start(pattern.text)
    if pattern.text.endswith("$") and not pattern.text.endswith("\\$"):
        texts["trailing"] = pattern.text[:-1] + r"\s*$"
    if pattern.text.startswith("^") and has_text:
        texts["leading"] = from_word_start(pattern.text[1:])
    for size in range(1, len(read.slips) + 1):
        for slips in combinations(read.slips, size):
            if not all(slip.is_group for slip in slips):  # another slip must not hide this one
                texts[slips] = "(?i)" + read.mended(slips).removeprefix("^")
            elif has_text:
                texts[slips] = read.mended(slips)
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
