"""Parses the output of a block into sections."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from websed.errors import WrongBlock, quoted
from websed.expressions.base import Expression
from websed.expressions.parser import parse_expression
from websed.language.lines import Line, are_blank
from websed.language.placeholders import parse_text
from websed.language.sections import Each, Fields, Once, Parts, Section, Table
from websed.limits import Limits
from websed.steps.arguments import fields, parse_count, parse_names

OUTPUT_COMMANDS = ("each", "else", "end", "table")


class _Command(NamedTuple):
    word: str
    rest: str
    line: int


def parse_output(lines: Sequence[Line], first_line: int, limits: Limits) -> tuple[Section, ...]:
    if are_blank(lines):
        return (Fields(first_line),)
    return tuple(_OutputParser(lines, limits).sections(lines[0].number))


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

    def sections(self, first_line: int) -> Iterator[Section]:
        while True:
            parts, command = self._until_command()
            if parts:
                yield Once(first_line, parts)
            if command is None:
                return
            if command.word == "each":
                yield self._each(command)
            elif command.word == "table":
                yield self._table(command)
            else:
                raise WrongBlock(f"@{command.word} has no @each", "add @each above it, or remove it", command.line)

    def _until_command(self) -> tuple[Parts, _Command | None]:
        """The text up to the next command, and that command if there is one."""
        lines = []
        command = None
        for line in self._lines:
            if command := _command_in(line):
                break
            lines.append(line)
        return parse_text(lines, self._limits), command

    def _table(self, command: _Command) -> Table:
        names = parse_names(command.rest, "@table", command.line) if command.rest else ()
        return Table(command.line, fields(names, command.line))

    def _each(self, opener: _Command) -> Each:
        where, first = self._each_options(opener)
        parts, closer = self._body(opener)
        otherwise = None
        if closer.word == "else":
            otherwise, closer = self._body(opener)
        if closer.word == "else":
            raise WrongBlock("this @each already has an @else", "remove one", closer.line)
        return Each(opener.line, parts, where, first, otherwise)

    def _each_options(self, opener: _Command) -> tuple[Expression | None, int | None]:
        text = opener.rest
        first = None
        words = text.rsplit(None, 2)
        # A field may be named first, as in `where first > 1`; then what follows it is an operator.
        if len(words) >= 2 and words[-2] == "first" and words[-1][0].isalnum():
            first = parse_count(words[-1], "@each first", opener.line)
            text = "".join(words[:-2])
        if not text:
            return None, first
        if not re.match(r"where\b", text):
            mend = "write @each [where CONDITION] [first N]"
            raise WrongBlock(f"cannot read {quoted('@each ' + text)}", mend, opener.line)
        return parse_expression(text.removeprefix("where"), opener.line, self._limits), first

    def _body(self, opener: _Command) -> tuple[Parts, _Command]:
        """The text up to the @else or @end that belongs to `opener`."""
        parts, closer = self._until_command()
        if closer is None:
            raise WrongBlock("@each is never closed", "add a line @end", opener.line)
        if closer.word not in ("else", "end"):
            mend = f"close the @each of line {opener.line} with @end"
            raise WrongBlock(f"@{closer.word} cannot stand inside @each", mend, closer.line)
        if closer.rest:
            mend = f"move {quoted(closer.rest)} to the next line"
            raise WrongBlock(f"@{closer.word} stands alone on its line", mend, closer.line)
        return parts, closer
