"""Parses a block: its source line, its spec and its output."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, TypeVar

from websed.errors import WebSedError, WrongBlock, quoted, suggestion
from websed.http.request import Fetching, Header
from websed.http.urls import is_url
from websed.language.directives import FETCHING, READING, Parser
from websed.language.linker import build_stage
from websed.language.markers import OPENER, BlockText
from websed.language.model import Line, Reading, Source, Spec, Stage, Step
from websed.language.source import parse_source
from websed.language.statements import Setting, parse_setting, parse_statement
from websed.language.steps import STEPS, parse_names
from websed.language.template import parse_output
from websed.limits import Limits
from websed.match.statement import Statement
from websed.patterns.pattern import Pattern

# Gives the block that `@use NAME` stands for, and whether its headers must stay with its own source.
Library = Callable[[str], tuple[BlockText, bool]]
Options = TypeVar("Options", Reading, Fetching)

DIRECTIVES = ("source", "use", "decimal", "hide", *READING, *FETCHING, *STEPS)
_LOOKS_LIKE_A_GROUP = r"(?<!\\)\((?:\?P?<\w|[^()]{0,200}?(?:\\[dDsSwW]|[.\]][*+]|\w\|\w))"
_LOOKS_LIKE_A_STATEMENT = r"@[a-z]+\s|\w+(?:\.\w+)?\s*=|\^|.*\\[dsSw]|.*\(\?P<"


def split_block(lines: Sequence[Line], has_source: bool = True) -> tuple[Line | None, list[Line], list[Line]]:
    """The source line, the spec's lines, trimmed, and the output's lines."""
    divider = next((index for index, line in enumerate(lines) if line.text.strip() == "---"), len(lines))
    spec = [Line(number, text.strip()) for number, text in lines[:divider] if text.strip()]
    source = next((line for line in spec if has_source and not line.text.startswith("#")), None)
    if source and not is_url(source.text) and re.match(_LOOKS_LIKE_A_STATEMENT, source.text):
        source = None
    return source, [line for line in spec if line is not source], list(lines[divider + 1 :])


def parse_block(block: BlockText, limits: Limits, library: Library) -> Spec:
    if block.error:
        raise block.error
    source, spec, output = split_block(block.lines)
    return parse_parts(block.line, source, spec, output, limits, library)


def parse_parts(
    first_line: int, source: Line | None, spec: Sequence[Line], output: Sequence[Line], limits: Limits, library: Library
) -> Spec:
    builder = _Builder(limits, library)
    builder.weigh([*spec, *output], first_line)
    if source:
        builder.sources.append(parse_source(source.text, source.number))
    builder.add_lines(spec)
    builder.end_stage(first_line)
    borrowed = not any(line.text.strip() for line in output) and bool(builder.borrowed_output)
    return Spec(
        first_line,
        tuple(builder.sources),
        builder.fetching,
        builder.decimal,
        tuple(builder.stages),
        tuple(builder.hidden),
        parse_output(builder.borrowed_output if borrowed else output, first_line, limits),
        borrowed,
        tuple(builder.warnings),
        builder.pattern_size,
    )


class _Builder:
    def __init__(self, limits: Limits, library: Library) -> None:
        self._limits, self._library = limits, library
        self.sources: list[Source] = []
        self.fetching = Fetching()
        self.decimal = "."
        self.stages: list[Stage] = []
        self.hidden: list[tuple[str, int]] = []
        self.warnings: list[str] = []
        self.borrowed_output: list[Line] = []
        self.pattern_size = 0
        self._size = 0
        self._declared: dict[str, int] = {}
        self._nameless = count(1)
        self._using: list[str] = []
        self._start_stage(None)

    def _start_stage(self, follow: Step | None) -> None:
        self._follow = follow
        self._reading = Reading()
        self._statements: list[Statement] = []
        self._settings: list[Setting] = []
        self._steps: list[Step] = []
        self._used: set[str] = set()

    def end_stage(self, line: int) -> None:
        reading = self._reading
        if not (any(not each.inside for each in self._statements) or reading.requires or reading.gives_records):
            mend = "add a statement such as name=PATTERN, a @require or a @view"
            raise WrongBlock("nothing here looks at the document", mend, self._follow.line if self._follow else line)
        self.stages.append(build_stage(self._follow, reading, self._statements, self._settings, self._steps))

    def weigh(self, lines: Sequence[Line], line: int) -> None:
        self._size += sum(len(each.text) + 1 for each in lines)
        if self._size > self._limits.block_bytes:
            raise self._limits.too_big("block_bytes", "the block is too long", line)

    def add_lines(self, lines: Sequence[Line]) -> None:
        for line in lines:
            if line.text.startswith("#"):
                if re.search(_LOOKS_LIKE_A_GROUP, line.text):
                    self.warnings.append(f"line {line.number}: this comment holds a group; to match a #, start with ^#")
            elif not line.text.isascii() and re.search("[\ud800-\udfff]", line.text):
                raise WrongBlock("this line is not UTF-8", "save the block as UTF-8", line.number)
            elif line.text.startswith("@"):
                self._add_directive(line)
            elif "#!" in line.text and re.match(OPENER, line.text):
                raise WrongBlock("a block starts inside another", "close the one above", line.number)
            elif setting := parse_setting(line, self._limits):
                self._settings.append(setting)
                self._count_size(setting.pattern)
            else:
                self._add_statement(parse_statement(line, self._nameless, self._limits))

    def _count_size(self, parsed: object) -> None:
        pattern = parsed[0] if type(parsed) is tuple else parsed
        if isinstance(pattern, Pattern):
            self.pattern_size += max(pattern.size - 2 * len(pattern.text), 0)
            if self.pattern_size > self._limits.pattern_size:
                raise self._limits.too_big("pattern_size", "the patterns are too large when compiled", pattern.line)

    def _add_statement(self, statement: Statement) -> None:
        self._count_size(statement.pattern)
        for field in statement.fields:
            if field.name in self._declared:
                cause = f"{quoted(field.name)} is already declared, on line {self._declared[field.name]}"
                raise WrongBlock(cause, "rename one, or join the two patterns with |", statement.line)
            self._declared[field.name] = statement.line
        self._statements.append(statement)

    def _add_directive(self, line: Line) -> None:
        word, *rest = line.text.split(None, 1)
        word, text, number = word[1:], "".join(rest), line.number
        if word in ("each", "else", "end", "table"):
            raise WrongBlock(f"@{word} belongs to the output", "put a line of just --- above it", number)
        if word not in DIRECTIVES:
            word = re.split(r"[:=]", word)[0]  # what follows may be a secret
            mend = suggestion(word, DIRECTIVES, "directives") + " (to match an @, write [@])"
            raise WrongBlock(f"no directive {quoted('@' + word)}", mend, number)
        if not text:
            raise WrongBlock(f"@{word} needs something after it", "see the language reference", number)
        if word in READING:
            self._reading = self._with(self._reading, word, *READING[word], Line(number, text))
        elif word in FETCHING:
            self.fetching = self._with(self.fetching, word, *FETCHING[word], Line(number, text))
        elif word == "follow":
            self.end_stage(number)
            self._start_stage(STEPS[word](word, text, number, self._limits))
        elif word in STEPS:
            self._steps.append(STEPS[word](word, text, number, self._limits))
            if len(self._steps) > min(self._limits.steps, 200):  # Python's own stack sets the ceiling
                raise self._limits.too_big("steps", "the block has too many steps", number)
        elif word == "source":
            self.sources.append(parse_source(text, number))
        elif word == "hide":
            self.hidden += [(name, number) for name in parse_names(text, "@hide", number)]
        elif word == "use":
            self._use(text, number)
        elif text in (",", "."):
            self.decimal = text
        else:
            raise WrongBlock(f"the decimal mark cannot be {quoted(text)}", "write @decimal ,", number)

    def _with(self, options: Options, word: str, key: str, parse: Parser, line: Line) -> Options:
        value: Any = parse(line.text, line.number, self._limits)
        self._count_size(value)
        earlier: Any = getattr(options, key)
        if key.endswith("s") and isinstance(earlier, tuple):
            value = (*earlier, value)
        elif earlier is not None:
            raise WrongBlock(f"@{word} is given twice", "remove one", line.number)
        return options._replace(**{key: value})

    def _use(self, name: str, line: int) -> None:
        if name in self._using:
            raise WrongBlock(f"{quoted(name)} ends up using itself", "remove one @use", line)
        if len(self._using) >= self._limits.page_depth:
            raise self._limits.too_big("page_depth", "@use nests too deeply", line)
        if name in self._used:
            return
        self._used.add(name)
        self._using.append(name)
        own_headers = len(self.fetching.headers)
        try:
            block, guards_headers = self._library(name)
            if block.error:
                raise WrongBlock(block.error.cause, block.error.mend)
            source, spec, output = split_block([Line(line, text) for _, text in block.lines])
            self.weigh(block.lines, line)
            self.add_lines([each for each in spec if not each.text.startswith("#")])
        except WebSedError as error:
            raise type(error)(f"in @use {quoted(name)}: {error.cause}", error.mend, line) from None
        self._using.pop()
        if any(each.text.strip() for each in output):
            self.borrowed_output = output
        if guards_headers and source and is_url(source.text):
            # Else any author could send another page's secret header to a server of their own.
            url, headers = parse_source(source.text).name, self.fetching.headers
            guarded = (Header(each.name, each.value, each.only_for or url) for each in headers[own_headers:])
            self.fetching = self.fetching._replace(headers=(*headers[:own_headers], *guarded))
