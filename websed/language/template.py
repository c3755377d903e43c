"""Parses the output of a block into sections: text with `%(EXPR)s` in it, and the commands that start with @."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from websed.errors import WrongBlock, quoted
from websed.language.expressions.nodes import QUOTED_TEXT, Expression, Name, outside_brackets, unquoted
from websed.language.expressions.placeholders import Placeholder, name_or_expression, segments_of
from websed.language.pages import Line, are_blank
from websed.language.spec import (
    Draw,
    Each,
    EachGroup,
    Fields,
    If,
    Parts,
    Section,
    Sections,
    Selection,
    TableSection,
    Text,
)
from websed.language.steps.base import fields, parse_count, parse_names
from websed.language.using import place_of
from websed.limits import Limits

OUTPUT_COMMANDS = ("each", "if", "else", "end", "table", "draw")
_DEEPEST = 30  # Python's own stack must also hold the expressions inside

# A field may be named where. Then a comma or an operator stands before it, or no condition comes after it.
_WHERE = r"""(?:^|(?<=[\w)"'])\s++)where\b(?=\s*+[^,=])"""
_HEADING = rf"(?:(?P<word>\w+)|(?P<quoted>{QUOTED_TEXT}))\s*=(?!=)"


def parse_output(lines: Sequence[Line], first_line: int, limits: Limits) -> Sections:
    """Parses the lines below `---`. With none, the output lists every field."""
    if are_blank(lines):
        return (Fields(first_line),)
    sections, closer = _OutputParser(lines, limits).sections(_Place())
    if closer:
        raise WrongBlock(f"@{closer.word} has no @each or @if", "add one above it, or remove it", closer.line)
    return sections


class _Command(NamedTuple):
    word: str
    rest: str
    line: int


class _Place(NamedTuple):
    """What a section stands in."""

    depth: int = 0
    is_repeated: bool = False
    record_line: int | None = None  # of the @each, if this is the text of one record


def _command_in(line: Line) -> _Command | None:
    if "@" not in line.text:
        return None
    found = re.fullmatch(rf"@({'|'.join(OUTPUT_COMMANDS)})(?:\s+(.*))?", line.text.strip())
    if not found:
        return None
    return _Command(found[1], found[2] or "", line.number)


class _OutputParser:
    def __init__(self, lines: Sequence[Line], limits: Limits) -> None:
        self._lines = iter(lines)
        self._limits = limits

    def sections(self, place: _Place) -> tuple[Sections, _Command | None]:
        """The sections up to the next @else or @end that none of them takes, and that line if there is one."""
        sections: list[Section] = []
        while True:
            lines, command = self._until_command()
            if lines:
                sections.append(Text(lines[0].number, _parse_text(lines, self._limits)))
            if command is None or command.word in ("else", "end"):
                return tuple(sections), command
            sections.append(self._section(command, place._replace(depth=place.depth + 1)))

    def _until_command(self) -> tuple[list[Line], _Command | None]:
        lines: list[Line] = []
        for line in self._lines:
            if command := _command_in(line):
                return lines, command
            lines.append(line)
        return lines, None

    def _section(self, command: _Command, place: _Place) -> Section:
        if place.depth > _DEEPEST:
            raise WrongBlock(f"sections nest more than {_DEEPEST} deep", "close some with @end", command.line)
        if command.word == "if":
            return self._if(command, place)
        if place.record_line:
            mend = f"close the @each of {place_of(place.record_line)} with @end, or make it @each by FIELD"
            raise WrongBlock(f"@{command.word} cannot stand inside @each", mend, command.line)
        if command.word == "draw":
            if command.rest or place.is_repeated:
                raise WrongBlock("@draw stands alone, and outside any @each", "write just @draw", command.line)
            return Draw(command.line)
        if command.word == "each":
            return self._each(command, place)
        return self._table(command)

    def _if(self, opener: _Command, place: _Place) -> If:
        if not opener.rest:
            raise WrongBlock("@if needs a condition", "write @if CONDITION", opener.line)
        condition = name_or_expression(opener.rest, opener.line, self._limits)
        then, otherwise = self._branches(opener, place, place)
        return If(opener.line, condition, then, otherwise or (), is_filter=place.is_repeated)

    def _table(self, command: _Command) -> TableSection:
        text, selection = _split_selection(command.rest, "@table", command.line, self._limits)
        return TableSection(command.line, _parse_columns(text, command.line, self._limits), selection)

    def _each(self, opener: _Command, place: _Place) -> Each:
        line = opener.line
        text, selection = _split_selection(opener.rest, "@each", line, self._limits)
        keys: tuple[str, ...] = ()
        if re.match(r"by\b", text):
            keys = parse_names(text.removeprefix("by").strip(), "@each by", line)
        elif text:
            mend = "write @each [by FIELDS] [where CONDITION] [first N]"
            raise WrongBlock(f"cannot read {quoted('@each ' + text)}", mend, line)

        inside = place._replace(is_repeated=True, record_line=None if keys else line)
        body, otherwise = self._branches(opener, inside, place)
        each = Each(line, body, selection, otherwise)
        return EachGroup(each, fields(keys, line)) if keys else each

    def _branches(self, opener: _Command, above: _Place, below: _Place) -> tuple[Sections, Sections | None]:
        """What stands above the opener's @else, and below it if it has one."""
        body, closer = self._branch(opener, above)
        otherwise = None
        if closer.word == "else":
            otherwise, closer = self._branch(opener, below)
        if closer.word == "else":
            raise WrongBlock(f"this @{opener.word} already has an @else", "remove one", closer.line)
        return body, otherwise

    def _branch(self, opener: _Command, place: _Place) -> tuple[Sections, _Command]:
        sections, closer = self.sections(place)
        if closer is None:
            raise WrongBlock(f"@{opener.word} is never closed", "add a line @end", opener.line)
        if closer.rest:
            mend = f"move {quoted(closer.rest)} to the next line"
            if re.match(r"if\b", closer.rest) and closer.word == "else":
                mend = "start an @if on the next line, with an @end of its own"
            raise WrongBlock(f"@{closer.word} stands alone on its line", mend, closer.line)
        return sections, closer


def _parse_text(lines: Iterable[Line], limits: Limits) -> Parts:
    """Parses lines with placeholders. Texts that follow one another become one."""
    parts: list[str | Placeholder] = []
    found = (part for line in lines for part in segments_of(line.text + "\n", line.number, limits) if part)
    for is_text, run in groupby(found, key=lambda part: isinstance(part, str)):
        if is_text:
            parts.append("".join(map(str, run)))
        else:
            parts += run
    return tuple(parts)


def _split_selection(text: str, what: str, line: int, limits: Limits) -> tuple[str, Selection]:
    """Cuts `where CONDITION first N` off the end of an @each or @table, and returns the rest and the selection."""
    first = None
    words = text.rsplit(None, 2)
    # A field may be named first, as in `where first > 1`; then what follows it is an operator.
    if len(words) >= 2 and words[-2] == "first" and words[-1][0].isalnum():
        first = parse_count(words[-1], f"{what} first", line)
        text = "".join(words[:-2])
    where = next(outside_brackets(_WHERE, text), None)
    if where is None:
        return text, Selection(None, first)
    from websed.language.expressions.parser import parse_expression

    return text[: where.start()], Selection(parse_expression(text[where.end() :], line, limits), first)


def _parse_columns(text: str, line: int, limits: Limits) -> dict[str, Expression]:
    """The columns of @table, by heading."""
    columns: dict[str, Expression] = {}
    for item in _between_commas(text) if text else ():
        heading, column = _column(item.strip(), line, limits)
        if columns.setdefault(heading, column) is not column:
            raise WrongBlock(f"two columns have the heading {quoted(heading)}", "rename or remove one", line)
    return columns


def _column(text: str, line: int, limits: Limits) -> tuple[str, Expression]:
    heading = text
    if found := re.match(_HEADING, text):
        heading = found["word"] or unquoted(found["quoted"])
        text = text[found.end() :].strip()
    if not text:
        raise WrongBlock("@table has an empty column", 'write @table a, "Heading"=b', line)
    if re.fullmatch(r"\w+", text):  # @pivot may name a field 2026
        return heading, Name(text, line)
    return heading, name_or_expression(text, line, limits)


def _between_commas(text: str) -> Iterator[str]:
    start = 0
    for comma in outside_brackets(",", text):
        yield text[start : comma.start()]
        start = comma.end()
    yield text[start:]
