"""The block in the try page's editor, and how a selection in the log becomes one of its fields."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from websed.errors import WrongBlock
from websed.hosts.site.try_page.alignment import LONGEST_LINE, SelectedText, tokens_of
from websed.hosts.site.try_page.patterns import Proposal, propose
from websed.language.pages import only_block
from websed.language.parser import split_block
from websed.limits import Budget
from websed.matching.pattern import Pattern
from websed.sources.names import STANDARD_INPUT

TESTS_SPEC = ("@view tests",)
TESTS_OUTPUT = (
    '**%(count(status == "failed"))d failed**,',
    '%(count(status == "passed"))d passed',
    "",
    '@if count(status == "failed")',
    '@table test, message where status == "failed"',
    "@end",
)
_FINDS_THE_TEXT = ("@source", "@header", "@post", "@address", "@encoding", "@sub", "@from", "@to")

_NAME = r"[^\W\d_]\w{0,39}"
_RECORD = r"record_(line|start)\s*=\s*(.+)"
_TAKEN = {"and", "or", "not", "in", "if", "else", "where", "first", "record_line", "record_start", "record_end"}


@dataclass(frozen=True)
class Draft:
    """The block in the editor, as lines to change. It may be unfinished, or wrong."""

    source: str = STANDARD_INPUT
    spec: tuple[str, ...] = ()
    output: tuple[str, ...] = ()
    name: str | None = None

    @classmethod
    def of(cls, text: str) -> Draft:
        """Splits a block into its lines. Raises WrongBlock unless the text is one block."""
        block = only_block(text)
        parts = split_block(block)
        spec = tuple(line.text for line in parts.spec)
        source = "" if _adds_source(spec) else STANDARD_INPUT
        if parts.source:
            source = parts.source.text
        return cls(source, spec, tuple(line.text for line in parts.output), block.name)

    @property
    def is_starter(self) -> bool:
        """Whether it holds none of the author's own work."""
        return (self.spec, self.output) in [((), ()), (TESTS_SPEC, TESTS_OUTPUT)]

    @property
    def reads_pasted_log(self) -> bool:
        return self.source == STANDARD_INPUT and not _adds_source(self.spec)

    def cleared(self) -> Draft:
        """The draft with only what says which text it reads."""
        return replace(self, spec=tuple(line for line in self.spec if line.split()[0] in _FINDS_THE_TEXT), output=())

    def with_source(self, source: str) -> Draft:
        """The draft with another source, whose name must not be taken for a statement or a comment."""
        is_read_as_source = Draft.of(source).source == source
        return replace(self, source=source if is_read_as_source else f"./{source}")

    def text(self) -> str:
        """The whole block, as a page has it."""
        opener, closer = "<<<", ">>>"
        if closer in (line.strip() for line in (*self.spec, *self.output)):
            opener, closer = "{{{", "}}}"
        name = f":{self.name}" if self.name else ""
        return "\n".join([f"{opener}#!WebSed{name}", self.source, *self.spec, "---", *self.output, closer])


def _adds_source(spec: tuple[str, ...]) -> bool:
    return any(line.startswith("@source") for line in spec)


def offer_field(
    draft: Draft, selection: SelectedText, name: str, lines: Sequence[str], budget: Budget
) -> dict[str, Any]:
    """The field's name, and for each proposal its pattern, its matches, the lines it leaves out, and its block."""
    if len("".join(selection)) > LONGEST_LINE:
        raise WrongBlock(f"this line has more than {LONGEST_LINE:,} characters", "write its pattern in the block")
    selection = selection.trimmed()
    if not selection.text or "\n" in "".join(selection):
        raise WrongBlock("a field is a piece of one line", "select a word, a number or the rest of a line")
    name = name or _free_name(_likely_name(selection), draft)
    if not re.fullmatch(_NAME, name) or _is_taken(name, draft):
        raise WrongBlock("that name cannot be used", "give a new one, of letters, digits and _")
    is_in_record = _record_test(_record_statement(draft), budget)
    is_records_field = is_in_record("".join(selection))
    records = [index for index, line in enumerate(lines) if is_records_field and is_in_record(line)]
    proposals = [
        {
            "pattern": proposal.shape.pattern(),
            "matches": [
                [line, _width(lines[line][:start]), lines[line][start:end]]
                for line, (start, end) in proposal.found.items()
            ],
            "leftOut": proposal.left_out,
            "failuresLeftOut": proposal.failures_left_out,
            "block": _with_field(draft, name, proposal, is_records_field).text(),
        }
        for proposal in propose(selection, lines, records, budget)
    ]
    return {"name": name, "proposals": proposals}


def _width(text: str) -> int:
    """The text's length as a browser counts it, in units of UTF-16."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _likely_name(selection: SelectedText) -> str:
    if [token.kind for token in tokens_of(selection.text)] == ["status"]:
        return "status"
    key = re.search(r"(?<![\w.])([A-Za-z]{2,20})(?:=|: +)[\"']?\Z", selection.before)
    is_number = re.fullmatch(r"[-+]?[\d.,]+", selection.text)
    unit = re.match(r" ([A-Za-z]{2,20})\b", selection.after) if is_number else None
    if label := key or unit:
        return label[1].lower()
    return "number" if is_number else "value"


def _free_name(stem: str, draft: Draft) -> str:
    names = (stem if number == 1 else f"{stem}{number}" for number in count(1))
    return next(name for name in names if not _is_taken(name, draft))


def _is_taken(name: str, draft: Draft) -> bool:
    declaration = rf"^(?:@let\s+)?{name}\s*=|\(\?P?<{name}>"
    return name in _TAKEN or any(re.search(declaration, line) for line in draft.spec)


def _with_field(draft: Draft, name: str, proposal: Proposal, is_records_field: bool) -> Draft:
    """The draft with the proposed field, as a record's if it matches many lines."""
    field = f"{name}={proposal.shape.pattern()}"
    record = _record_statement(draft)
    if is_records_field:
        return replace(draft, spec=(*draft.spec, field))

    if len(proposal.found) > 1 and not record:
        # With no @else, a log in which the pattern finds nothing is an error, and never good news.
        statement = f"record_line={proposal.shape.pattern(name)}"
        return replace(draft, spec=(*draft.spec, statement), output=_paragraphs(draft.output, ("@table",)))

    output = _paragraphs((f"{name}: %({name})s",), draft.output)
    if record:  # with a pick, it is found even below the last record
        return replace(draft, spec=(field, f"{name}.pick=first", *draft.spec), output=output)
    return replace(draft, spec=(*draft.spec, field), output=output)


def _record_statement(draft: Draft) -> re.Match[str] | None:
    return next(filter(None, (re.match(_RECORD, line) for line in draft.spec)), None)


def _record_test(record: re.Match[str] | None, budget: Budget) -> Callable[[str], bool]:
    """A function that tells whether a line may be part of a record."""
    if not record or record[1] == "start":
        return lambda _: bool(record)
    pattern = Pattern(record[2], None, budget.limits)
    return lambda line: pattern.search(line + "\n", 0, len(line) + 1, budget) is not None


def _paragraphs(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return (*first, "", *second) if first and second else first + second
