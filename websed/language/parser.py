"""Parses a block into a `Spec`: its source line, its directives, and through @use the blocks that it takes in.

Statements go to statements.py, the output to template.py, and each step parses its own line. The directives that just
set a value are the rows of the three tables at the end.
"""

from __future__ import annotations

import codecs
import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple, TypeVar

from websed.errors import WebSedError, WrongBlock, quoted, suggestion
from websed.language.expressions.nodes import Name
from websed.language.pages import OPENER, BlockText, Line, are_blank
from websed.language.spec import Directives, Each, If, Section, Spec, Stage, TableSection, Text
from websed.language.statements import StageDraft, link_stage, parse_setting, parse_statement
from websed.language.steps import STEPS
from websed.language.steps.base import GatheringStep, parse_names, parse_roles
from websed.language.template import OUTPUT_COMMANDS, parse_output
from websed.language.using import UsedLine, naming_pages, place_of, used_on
from websed.language.views import VIEWS
from websed.language.views.base import Selector, View
from websed.limits import Limits
from websed.matching.pattern import Pattern
from websed.matching.statement import Statement
from websed.records.documents import Against, Expected, Fresh, Newest, RunOptions
from websed.records.labels import Label, check_label_name, repo_address
from websed.sources.http.request import Fetching, Header, is_url
from websed.sources.names import SourceName, parse_source, with_fields_as

# Gives the blocks that `@use NAME` stands for, and whether their headers must stay with their own source.
Library = Callable[[str], tuple[Sequence[BlockText], bool]]
Options = TypeVar("Options", Directives, Fetching, RunOptions)

NOTHING_FOUND = "Nothing was found."

_LOOKS_LIKE_A_GROUP = r"(?<!\\)\((?:\?P?<\w|[^()]{0,200}?(?:\\[dDsSwW]|[.\]][*+]|\w\|\w))"
_LOOKS_LIKE_A_STATEMENT = r"@[a-z]+\s|\w+(?:\.\w+)?\s*=|\^|.*\\[dsSw]|.*\(\?P<"
_MOST_STEPS = 200  # whatever the operator allows: each step is a frame on Python's stack

_TYPES = ("html", "xml", "text")
# Python has these codecs, but they decode no document.
_NOT_CHARSETS = ("punycode", "unicode-escape", "raw-unicode-escape")
# These belong to the connection, or would let an author steer a request past the operator's rules.
_OWN_HEADERS = r"(?i)host|connection|content-length|transfer-encoding|te|upgrade|expect|accept-encoding|proxy-.*"


class BlockParts(NamedTuple):
    """The lines of a block, by their role."""

    line: int
    source: Line | None
    spec: Sequence[Line]  # trimmed, and without blank lines
    output: Sequence[Line]


def split_block(block: BlockText, has_source: bool = True) -> BlockParts:
    """Cuts a block into its source line, its spec and its output."""
    if block.error:
        raise block.error
    lines = block.lines
    divider = next((index for index, line in enumerate(lines) if line.text.strip() == "---"), len(lines))
    spec = [Line(number, text.strip()) for number, text in lines[:divider] if text.strip()]
    source = _source_line(spec) if has_source else None
    return BlockParts(block.line, source, [line for line in spec if line is not source], lines[divider + 1 :])


def _source_line(spec: Sequence[Line]) -> Line | None:
    """The first line that is no comment, unless the block leaves its source to the caller."""
    first = next((line for line in spec if not line.text.startswith("#")), None)
    if first is None or is_url(first.text):
        return first
    return None if re.match(_LOOKS_LIKE_A_STATEMENT, with_fields_as("*", first.text)) else first


@naming_pages()
def parse_block(parts: BlockParts, limits: Limits, library: Library) -> Spec:
    """Parses a block. One that uses a whole page of blocks is parsed once for each of them."""
    parsers = [_BlockParser(limits, library, section=0)]
    specs = [parsers[0].parse(parts)]
    for section in range(1, parsers[0].sections):
        parsers.append(_BlockParser(limits, library, section))
        specs.append(parsers[-1].parse(parts))
    for spec, parser in zip(specs, parsers):
        for step in spec.steps:
            step.is_as_shipped = parser.is_as_shipped
    # One with no output is only there for the others to use.
    first, *sequels = [spec for spec, parser in zip(specs, parsers) if parser.has_output] or specs[:1]
    beside = tuple(step for spec in (first, *sequels) for step in spec.steps) if sequels else ()
    sequels = [spec._replace(beside=beside) for spec in sequels]
    return first._replace(sequels=tuple(sequels), beside=beside, pattern_size=sum(spec.pattern_size for spec in specs))


class _BlockParser:
    """Takes in the lines of a block one by one, and those of the blocks that it uses."""

    def __init__(self, limits: Limits, library: Library, section: int) -> None:
        self.sections = 1  # the blocks of the page that it uses whole
        self.is_as_shipped = False  # whether its block of that page is as a preset has it
        self.has_output = False
        self._section = section  # the one of those that is taken in
        self._page_of_blocks: Line | None = None
        self._opener: int | None = None  # of its block, if that page is a wiki's own copy of a preset
        self._limits = limits
        self._library = library

        self._sources: list[SourceName] = []
        self._fetching = Fetching()
        self._runs = RunOptions()
        self._default_runs = RunOptions()
        self._labels: dict[str, Label] = {}
        self._decimal = "."
        self._stages: list[Stage] = []
        self._draft = StageDraft(follow=None)
        self._hidden: list[Name] = []
        self._used_output: Sequence[Line] = ()
        self._warnings: list[str] = []

        self._reading: list[str] = []
        self._has_gathering_step = False
        self._size = 0
        self._pattern_size = 0
        self._declared: dict[str, int] = {}  # the line of each field
        self._nameless = count(1)
        self._using: list[str] = []  # the @use lines that are being taken in, outermost first
        self._used: set[str] = set()  # in this stage

    def parse(self, parts: BlockParts) -> Spec:
        self._count_text([*parts.spec, *parts.output], parts.line)
        if parts.source:
            self._source(parts.source)
        for line in parts.spec:
            self._line(line)
        has_own_output = not are_blank(parts.output)
        if self._page_of_blocks:
            self._use_section(self._page_of_blocks, has_own_output)
        first_line = self._opener or parts.line
        self._stages.append(last := link_stage(self._draft, first_line))
        output = parts.output if has_own_output else self._used_output
        self.has_output = not are_blank(output)
        sections = parse_output(output, first_line, self._limits)
        if self._opener and (last.cuts_records or last.gatherer):
            sections = tuple(_never_silent(section, self._limits) for section in sections)
        return Spec(
            line=first_line,
            sources=tuple(self._sources),
            fetching=self._fetching,
            runs=self._runs.over(self._default_runs)._replace(labels=tuple(self._labels.values())),
            decimal=self._decimal,
            stages=tuple(self._stages),
            hidden=tuple(self._hidden),
            output=sections,
            has_own_output=has_own_output,
            warnings=tuple(self._warnings),
            pattern_size=self._pattern_size,
            reading=tuple(self._reading) if self._has_gathering_step else (),
        )

    def _count_text(self, lines: Sequence[Line], number: int) -> None:
        self._size += sum(len(line.text) + 1 for line in lines)
        if self._size > self._limits.block_bytes:
            raise self._limits.too_big("block_bytes", "the block is too long", number)

    def _count_pattern(self, pattern: object) -> None:
        if not isinstance(pattern, Pattern):
            return
        # Only what counted repeats add: the text itself has a limit already.
        self._pattern_size += max(pattern.size - 2 * len(pattern.text), 0)
        if self._pattern_size > self._limits.pattern_size:
            raise self._limits.too_big("pattern_size", "the patterns are too large when compiled", pattern.line)

    def _line(self, line: Line) -> None:
        text = line.text
        if text.startswith("#"):
            if re.search(_LOOKS_LIKE_A_GROUP, text):
                self._warnings.append(
                    f"{place_of(line.number)}: this comment holds a group; to match a #, start with ^#"
                )
        elif not text.isascii() and re.search("[\ud800-\udfff]", text):
            raise WrongBlock("this line is not UTF-8", "save the block as UTF-8", line.number)
        elif text.startswith("@"):
            self._directive(line)
        elif "#!" in text and re.match(OPENER, text):
            raise WrongBlock("a block starts inside another", "close the one above", line.number)
        elif setting := parse_setting(line, self._limits):
            self._reading.append(text)
            self._count_pattern(setting.pattern)
            self._draft.settings.append(setting)
        else:
            self._reading.append(text)
            self._statement(parse_statement(line, self._nameless, self._limits))

    def _statement(self, statement: Statement) -> None:
        self._count_pattern(statement.pattern)
        for field in statement.fields:
            if field.name in self._declared:
                cause = f"{quoted(field.name)} is already declared, on {place_of(self._declared[field.name])}"
                raise WrongBlock(cause, "rename one, or join the two patterns with |", statement.line)
            self._declared[field.name] = statement.line
        self._draft.statements.append(statement)

    def _directive(self, line: Line) -> None:
        first_word, *rest = line.text.split(None, 1)
        word = first_word.removeprefix("@")
        argument = Line(line.number, "".join(rest))
        _check_directive(word, argument)
        if word in STEPS:
            self._has_gathering_step |= issubclass(STEPS[word], GatheringStep)
            self._reading += [] if self._has_gathering_step else [line.text]
        elif word not in ("use", "default", "hide", "source"):
            self._reading.append(line.text)
        if word in _OF_THE_BLOCK:
            _OF_THE_BLOCK[word](self, argument)
        elif word in READING:
            self._draft.directives = self._with(self._draft.directives, word, READING[word], argument)
        elif word in FETCHING:
            self._fetching = self._with(self._fetching, word, FETCHING[word], argument)
        elif word in OF_RUNS:
            self._run_option(word, argument)
        else:
            self._step(word, argument)

    def _run_option(self, word: str, argument: Line) -> None:
        earlier = RunOptions() if self._using else self._runs
        options = self._with(earlier, word, OF_RUNS[word], argument)
        if word == "newest" and options.newest:
            options = options._replace(newest=options.newest._replace(stage=len(self._stages)))
        if self._using:
            options = options._replace(against=options.against and options.against._replace(is_argument=False))
            self._default_runs = self._default_runs.over(options)
        else:
            self._runs = options

    def _with(self, options: Options, word: str, directive: Directive, argument: Line) -> Options:
        """The options, with what one directive sets."""
        value = directive.parse(argument.text, argument.number, self._limits)
        self._count_pattern(value[0] if word in ("sub", "address") else value)
        earlier: Any = getattr(options, directive.attribute)
        if directive.may_repeat:
            value = (*earlier, value)
        elif earlier is not None:
            raise WrongBlock(f"@{word} is given twice", "remove one", argument.number)
        return options._replace(**{directive.attribute: value})

    def _step(self, name: str, argument: Line) -> None:
        step = STEPS[name](name, argument.number)
        step.text = f"@{name} {argument.text}".rstrip()
        step.parse(argument.text, self._limits)
        self._draft.steps.append(step)
        if len(self._draft.steps) > min(self._limits.steps, _MOST_STEPS):
            raise self._limits.too_big("steps", "the block has too many steps", argument.number)

    def _source(self, argument: Line) -> None:
        self._sources.append(parse_source(argument.text, argument.number))

    def _follow(self, argument: Line) -> None:
        link = self._link_field(argument)
        self._stages.append(link_stage(self._draft, argument.number))
        self._draft = StageDraft(follow=Name(link, argument.number))
        self._used = set()

    def _link_field(self, argument: Line) -> str:
        """The field that @follow opens. Quoted text becomes a last step of the stage, which gives that field."""
        if not argument.text.startswith(('"', "'")):
            return parse_roles(argument.text, "@follow", argument.number, ("link",))[0]
        from websed.language.steps.deriving import FollowLink

        step = FollowLink("follow", argument.number)
        step.parse(argument.text, self._limits)
        self._draft.steps.append(step)
        return step.gives[0]

    def _default(self, argument: Line) -> None:
        """Takes in the line after @default, unless something above it looks at the document."""
        if argument.text.startswith("@default"):
            raise WrongBlock("@default is given twice", "remove one", argument.number)
        if not self._draft.statements and not self._draft.directives.record_view:
            self._line(argument)

    def _hide(self, argument: Line) -> None:
        self._hidden += [Name(name, argument.number) for name in parse_names(argument.text, "@hide", argument.number)]

    def _label(self, argument: Line) -> None:
        name, equals, text = (part.strip() for part in argument.text.partition("="))
        mend = r"write @label version, or @label kernel = ^Linux version (\S+)"
        check_label_name(name, mend, argument.number)
        if equals and not text:
            raise WrongBlock(f"the label {quoted(name)} has no pattern after its =", mend, argument.number)
        pattern = Pattern(text, argument.number, self._limits) if text else None
        self._count_pattern(pattern)
        earlier = self._labels.get(name, Label(name))
        if earlier.pattern and pattern and earlier.line and not self._using:
            raise WrongBlock(f"the label {quoted(name)} is given twice", "join its patterns with |", argument.number)
        # The block's own pattern wins over that of a block which it uses.
        if not earlier.pattern or (pattern and not self._using):
            self._labels[name] = Label(name, pattern, None if self._using else argument.number)

    def _decimal_mark(self, argument: Line) -> None:
        if argument.text not in (",", "."):
            raise WrongBlock(f"the decimal mark cannot be {quoted(argument.text)}", "write @decimal ,", argument.number)
        self._decimal = argument.text

    def _use(self, argument: Line) -> None:
        number, name = argument
        if name in self._using:
            raise WrongBlock(f"{quoted(name)} ends up using itself", "remove one @use", number)
        if len(self._using) >= self._limits.page_depth:
            raise self._limits.too_big("page_depth", "@use nests too deeply", number)
        if name in self._used:
            return
        self._used.add(name)
        with self._in_use(argument):
            blocks, guards_headers = self._library(name)
            if len(blocks) == 1:
                self._take_in(blocks[0], guards_headers, number)
            elif self._page_of_blocks:
                raise WrongBlock("only one page of blocks can be used whole", f"write @use {name}:NAME")
            else:
                self._page_of_blocks = argument  # its blocks come last, so that each has all of this one's lines

    def _use_section(self, argument: Line, has_own_output: bool) -> None:
        """Takes in this parser's block of the page that is used whole."""
        with self._in_use(argument):
            if has_own_output:
                mend = f"remove this block's output, or write @use {argument.text}:NAME"
                raise WrongBlock("each of its blocks has an output of its own", mend)
            blocks, guards_headers = self._library(argument.text)
            self._limits.check("blocks", len(blocks), "it has too many blocks")
            self.sections = len(blocks)
            block = blocks[self._section]
            self._take_in(block, guards_headers, argument.number)
            self.is_as_shipped = block.is_as_shipped
            if isinstance(block.line, UsedLine):
                self._opener = used_on(argument.number, block.line)

    @contextmanager
    def _in_use(self, argument: Line) -> Iterator[None]:
        self._using.append(argument.text)
        try:
            yield
        except WebSedError as error:
            if isinstance(error.line, UsedLine) and error.line is not argument.number:  # its page says more
                error.line = used_on(argument.number, error.line)
                raise
            raise type(error)(f"in @use {quoted(argument.text)}: {error.cause}", error.mend, argument.number) from None
        self._using.pop()

    def _take_in(self, block: BlockText, guards_headers: bool, number: int) -> None:
        """Parses the lines of a used block as if they stood here."""
        # Its lines are not in this page, so each takes the number of the @use.
        lines = tuple(Line(used_on(number, line.number), line.text) for line in block.lines)
        parts = split_block(block._replace(lines=lines))
        self._count_text(block.lines, number)
        own_headers = self._fetching.headers
        for line in parts.spec:
            if not line.text.startswith("#"):
                self._line(line)
        if not are_blank(parts.output):
            self._used_output = parts.output
        if guards_headers and parts.source and is_url(parts.source.text):
            # Else any author could send another page's secret header to a server of their own.
            url = parse_source(parts.source.text).text
            added = self._fetching.headers[len(own_headers) :]
            guarded = [header._replace(only_for=header.only_for or url) for header in added]
            self._fetching = self._fetching._replace(headers=(*own_headers, *guarded))


_OF_THE_BLOCK = {
    "source": _BlockParser._source,
    "use": _BlockParser._use,
    "decimal": _BlockParser._decimal_mark,
    "default": _BlockParser._default,
    "hide": _BlockParser._hide,
    "label": _BlockParser._label,
    "follow": _BlockParser._follow,
}


def _never_silent(section: Section, limits: Limits) -> Section:
    """Has a listing with no @else say so if it is empty. Among the parts of a page, it would not be missed."""
    nothing = (Text(section.line, (NOTHING_FOUND + "\n",)),)
    if isinstance(section, Each) and section.otherwise is None:
        section.otherwise = nothing
    elif isinstance(section, TableSection):
        from websed.language.expressions.parser import parse_expression

        where = section.selection.where
        rows = parse_expression(
            f"count({where.text if where and not where.has_aggregate() else ''})", section.line, limits
        )
        return If(section.line, rows, (section,), nothing, is_filter=False)
    return section


def _check_directive(word: str, argument: Line) -> None:
    known = [*_OF_THE_BLOCK, *READING, *FETCHING, *OF_RUNS, *STEPS]
    if word in OUTPUT_COMMANDS:
        raise WrongBlock(f"@{word} belongs to the output", "put a line of just --- above it", argument.number)
    if word not in known:
        word = re.split(r"[:=]", word)[0]  # what follows may be a secret
        mend = suggestion(word, known, "directives") + " (to match an @, write [@])"
        raise WrongBlock(f"no directive {quoted('@' + word)}", mend, argument.number)
    if not argument.text and (word not in STEPS or STEPS[word].needs_argument):
        raise WrongBlock(f"@{word} needs something after it", "see the language reference", argument.number)


def _parse_choice(text: str, choices: Collection[str], what: str, line: int) -> str:
    if text.lower() not in choices:
        raise WrongBlock(f"no {what} {quoted(text)}", suggestion(text, choices, what + "s"), line)
    return text.lower()


def _parse_encoding(text: str, line: int, limits: Limits) -> str:
    try:
        name = codecs.lookup(text).name
        b"x".decode(name, "replace")  # refuses those that do not give text, such as base64
        if name in _NOT_CHARSETS:
            raise LookupError
    except (LookupError, ValueError):
        raise WrongBlock(f"no encoding {quoted(text)}", "use a name such as cp1252 or utf-16", line) from None
    return name


def _parse_type(text: str, line: int, limits: Limits) -> str:
    return _parse_choice(text, _TYPES, "type", line)


def parse_sub(text: str, line: int | None, limits: Limits) -> tuple[Pattern, str]:
    """Parses /PATTERN/REPLACEMENT/, as @sub and @address take it."""
    delimiter = text[:1]
    is_delimiter = delimiter not in ("", "\\") and not delimiter.isalnum()
    part = rf"((?:\\.|(?!{re.escape(delimiter)}).)*+){re.escape(delimiter)}"
    found = re.fullmatch(rf".{part}{part}g?", text)
    if not is_delimiter or not found or not found[1]:
        mend = (
            r"write /PATTERN/REPLACEMENT/, with \/ for a slash or another delimiter; flags go in the pattern, as (?i)"
        )
        raise WrongBlock(f"cannot read the substitution {quoted(text)}", mend, line)
    pattern = Pattern(found[1], line, limits)
    replacement = re.sub(r"\\(.)", lambda escape: delimiter if escape[1] == delimiter else escape[0], found[2])
    pattern.check_replacement(replacement)
    return pattern, replacement


def _parse_select(text: str, line: int, limits: Limits) -> Selector:
    from websed.language.views.dom import check_selector

    check_selector(text, line)
    return Selector(text, line)


def _parse_view(text: str, line: int, limits: Limits) -> View:
    word, *argument = text.split(None, 1)
    name = _parse_choice(word, VIEWS, "view", line)
    return VIEWS[name](name, "".join(argument), line)


def _parse_totals(text: str, line: int, limits: Limits) -> Line:
    from websed.results.reading.document import parse_format

    return Line(line, parse_format(text, line))


def _parse_version_field(text: str, line: int, limits: Limits) -> Name:
    [name] = parse_roles(text, "@immutable", line, ("version",))
    return Name(name, line)


def _parse_header(text: str, line: int, limits: Limits) -> Header:
    # No message quotes the line: it may hold a secret.
    found = re.fullmatch(r"([\w!#$%&'*+.^`|~-]+)\s*:\s*([ -~\t]*)", text, re.ASCII)
    if not found:
        raise WrongBlock("cannot read this @header", "write @header Name: value, in ASCII", line)
    name, value = found.groups()
    if re.fullmatch(_OWN_HEADERS, name):
        raise WrongBlock(f"a block cannot set the header {name}", "remove this line", line)
    return Header(name, value)


def _parse_body(text: str, line: int, limits: Limits) -> str:
    return text


def _parse_duration(text: str, line: int, limits: Limits) -> float:
    from websed.records.times import seconds

    length = seconds(text)
    if length is None or length < 0:
        raise WrongBlock(f"{quoted(text)} is not a length of time", "write it like 30s, 10m or 1h", line)
    return length


def _parse_newest(text: str, line: int, limits: Limits) -> Newest:
    found = re.fullmatch(r"([1-9][0-9]{0,17})(\s+runs?)?", text)
    if not found:
        raise WrongBlock(f"@newest needs a whole number above 0, not {quoted(text)}", "write @newest 10", line)
    return Newest(int(found[1]), bool(found[2]), line)


def _parse_order(text: str, line: int, limits: Limits) -> str:
    return _parse_choice(text, ("name", "time"), "order", line)


def _parse_fresh(text: str, line: int, limits: Limits) -> Fresh:
    from websed.records.times import seconds

    if text.lower() == "never":
        return Fresh(math.inf, line)
    length = seconds(text)
    if not length or length < 0 or text.isdecimal():  # a bare 26 is surely not meant as seconds
        raise WrongBlock(f"{quoted(text)} is not a length of time", "write it like 26h or 8d, or write never", line)
    return Fresh(length, line)


def _parse_expected(text: str, line: int, limits: Limits) -> Expected:
    field, _, listed = (part.strip() for part in text.partition("="))
    # A value in double quotes may hold a comma, as the name of a job in GitHub's matrix does.
    values = tuple(value.strip().strip("\"'") for value in re.findall(r'(?:\A|,)(\s*"[^"]*"\s*|[^,]*)', listed))
    if not re.fullmatch(r"\w+", field) or not all(values):
        raise WrongBlock(f"cannot read {quoted('@expect ' + text)}", "write @expect platform = linux, mac", line)
    return Expected(field, values, line)


def _parse_repo(text: str, line: int, limits: Limits) -> str:
    address = repo_address(text)
    if not address:  # no message quotes the line: it may hold a secret
        raise WrongBlock("cannot read the repository's address", "write it like https://github.com/shop/cart", line)
    return address


def _parse_against(text: str, line: int, limits: Limits) -> Against:
    return Against(text, line, is_argument=not line)


def _parse_accept(text: str, line: int, limits: Limits) -> tuple[str, ...]:
    return tuple(_parse_choice(word, ("old", "known"), "kind", line) for word in re.split(r"\s*,\s*|\s+", text))


class Directive(NamedTuple):
    """A directive that sets one attribute to what it parses."""

    attribute: str  # that it sets
    parse: Callable[[str, int, Limits], Any]
    may_repeat: bool = False  # if so, the attribute is a tuple of them all


# These set the `Directives` of their stage.
READING = {
    "encoding": Directive("encoding", _parse_encoding),
    "type": Directive("type", _parse_type),
    "sub": Directive("subs", parse_sub, may_repeat=True),
    "require": Directive("requires", Pattern, may_repeat=True),
    "select": Directive("select", _parse_select),
    "view": Directive("view", _parse_view),
    "totals": Directive("totals", _parse_totals),
    "immutable": Directive("immutable", _parse_version_field),
    "from": Directive("start", Pattern),
    "to": Directive("stop", Pattern),
}
# These set the `Fetching` of the block.
FETCHING = {
    "address": Directive("addresses", parse_sub, may_repeat=True),
    "header": Directive("headers", _parse_header, may_repeat=True),
    "post": Directive("post", _parse_body),
    "cache": Directive("cache_seconds", _parse_duration),
    "timeout": Directive("timeout_seconds", _parse_duration),
}
# These set the `RunOptions` of the block. Those of a block that it uses are only defaults.
OF_RUNS = {
    "newest": Directive("newest", _parse_newest),
    "order": Directive("order", _parse_order),
    "fresh": Directive("fresh", _parse_fresh),
    "expect": Directive("expected", _parse_expected, may_repeat=True),
    "repo": Directive("repo", _parse_repo),
    "against": Directive("against", _parse_against),
    "accept": Directive("accept", _parse_accept, may_repeat=True),
}
