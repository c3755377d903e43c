"""`@known PAGE`: a team's table of known failures, and which of its rows fit a test.

The step labels records as `@lookup` does, and leaves the table for the model, which accepts failures by it and lists
the rows that need tending. A table that cannot be read has no rows, and does not fail the block.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import filterfalse
from urllib.parse import urljoin

from websed.errors import EmptyDocument, LimitExceeded, WebSedError, WrongBlock, listing, printable, quoted
from websed.language.steps.base import Batches, GatheringStep, Position, Step, StepContext, fields
from websed.language.steps.lookup import KeyIndex, Lookup, fits
from websed.limits import Budget, Limits
from websed.masking import masked, without_credentials
from websed.records.batch import UNLISTED, Batch, Schema
from websed.records.drawings import is_relative, web_url
from websed.records.environment import iso_time, now
from websed.records.times import utc_moment
from websed.records.values import Html, Value, shown, texts
from websed.report.columns import true_rows
from websed.report.model import FAILED, Run

KEYS = ("test", "message", "platform")
_MOST_REMEMBERED = 100_000  # results, with the row that fits each
_LONGEST_CELL = 80  # in a sentence about its row


@dataclass(frozen=True, eq=False)
class KnownRow:
    """One row of the table."""

    number: int  # from 1
    test: str
    message: str
    platform: str
    cells: Mapping[str, str]  # of the other columns, by their names
    url: str | None  # of its issue

    @property
    def issue(self) -> str:
        return self.cells.get("issue", "")

    @cached_property
    def text(self) -> str:
        """Its other cells as one text, as in `BUG-7, lab team, until 2027-02-01`."""
        return ", ".join(filter(None, (self.issue, self.beside_issue))) or "listed"

    @property
    def beside_issue(self) -> str:
        others = {name: cell for name, cell in self.cells.items() if cell and name != "issue"}
        return ", ".join(f"until {cell}" if name == "until" else cell for name, cell in others.items())

    @cached_property
    def lapse(self) -> str | None:
        """Why its `until` keeps it from accepting anything, as the end of a sentence."""
        if not (until := self.cells.get("until")):
            return None
        # A bare number would be taken for Unix time.
        moment = None if re.fullmatch(r"[0-9.]{9,}", until) and until.count(".") < 2 else utc_moment(until)
        if not moment:
            return f"has {quoted(until)} as its last day, which is no date or could be two. Write it like 2027-02-01"
        return f"expired on {moment[:10]}" if moment[:10] < shown(iso_time(now()))[:10] else None

    @cached_property
    def accepts(self) -> bool:
        return any(map(str.isalnum, self.issue)) and not self.lapse  # a dash is how people leave a cell empty

    def misfit(self, message: str, platform: str) -> str | None:
        """The column that does not fit a failure of a test which the row names. Both texts are `_plain`."""
        if self.platform and not fits(self.platform.split("*"), platform):
            return "platform"
        return "message" if self.message and not fits(self.message.split("*"), message) else None

    @property
    def title(self) -> str:
        """The row as a sentence names it."""
        words = (printable(each, _LONGEST_CELL) for each in (self.test or self.message, self.issue) if each)
        return f"row {self.number} ({without_credentials(', '.join(words)) or 'empty'})"


class KnownTable:
    """The rows of `@known`. `problem` says why it has none, if it could not be read."""

    def __init__(self, name: str, rows: Sequence[KnownRow], budget: Budget, problem: str | None = None) -> None:
        self.name = name
        self.rows = rows
        self.problem = problem
        self._of_any_test = [row for row in rows if row.message and not row.test]
        keys = [(key, row) for row in rows if row.test for key in _spellings(row.test)]
        self._index = KeyIndex([key for key, _ in keys], budget)
        self._row_of_key = [row for _, row in keys]
        self._naming: dict[str, list[KnownRow]] = {}

    def naming(self, tests: Sequence[str]) -> list[list[KnownRow]]:
        """For each test, the rows whose `test` fits it, in order."""
        if new := list(dict.fromkeys(filterfalse(self._naming.__contains__, tests))):
            for test, keys in zip(new, self._index.all_rows(list(map(_plain, new)))):
                self._naming[test] = list(dict.fromkeys(map(self._row_of_key.__getitem__, keys))) if test else []
        return list(map(self._naming.__getitem__, tests))

    def fitting(self, test: str, message: str, platform: str) -> list[KnownRow]:
        """The rows that fit a failure, with those that accept it first."""
        message, platform = _plain(message), _plain(platform)
        rows = [row for row in (*self.naming([test])[0], *self._of_any_test) if not row.misfit(message, platform)]
        return sorted(rows, key=lambda row: (not row.accepts, row.number))

    def best_row(self, test: str, message: str, platform: str) -> KnownRow | None:
        return next(iter(self.fitting(test, message, platform)), None)

    def to_tend(self, runs: Sequence[Run]) -> Iterator[str]:
        """A sentence for each row that has expired, or that fits no failure in those runs."""
        misfits: dict[KnownRow, set[str | None]] = {row: set() for row in self.rows}
        failures = list(dict.fromkeys(_failures_in(runs)))
        for (_, message, platform), rows in zip(failures, self.naming([test for test, _, _ in failures])):
            for row in (*rows, *self._of_any_test):
                misfits[row].add(row.misfit(message, platform))
        for row, columns in misfits.items():
            if row.lapse:
                yield f"{self.name}, {row.title}, {row.lapse}."
            elif not (row.test or row.message):
                yield f"{self.name}, {row.title}, fits nothing: it has no test and no message."
            elif None not in columns:
                column = next((name for name in KEYS if name in columns), "test" if row.test else "message")
                yield f"{self.name}, {row.title}, fits no failure: its {column} does not fit."


class Known(Lookup):
    """Adds to each record the other columns of the row that fits it best."""

    _used_later: frozenset[str]

    def parse(self, text: str, limits: Limits) -> None:
        self._source = text
        self.reads = fields(["test"], self.line)

    def placed(self, position: Position) -> Step:
        if any(isinstance(step, GatheringStep | Known) for step in position.earlier):
            mend = "give it once, above any @runs, @history or @use report"
            raise WrongBlock("@known comes too late here", mend, self.line)
        step = super().placed(position)
        assert isinstance(step, Known)
        step._used_later = position.used_later
        return step

    def needs(self, wanted: set[str], given: Schema) -> set[str]:
        return super().needs(wanted, given).union(KEYS)

    def run(self, batches: Batches, context: StepContext) -> Batches:
        table = context.for_later_steps[self.name] = self._table(context)
        # With no row, whatever the block names is absent, so that its output outlasts the table.
        names = table.rows[0].cells if table.rows else [name for name in sorted(self._used_later) if name[0].isalpha()]
        added = [name for name in names if name in self._given.yielding or not self._given.has(name)]
        yield Batch(0, {UNLISTED + name: [] for name in added})  # so that they can be named with no record too
        if not table.rows:
            yield from batches
            return
        has_platforms = any(row.platform for row in table.rows)
        best_row = lru_cache(_MOST_REMEMBERED)(table.best_row)  # night after night has the same results
        for batch in batches:
            rows: list[KnownRow | None] = [None] * batch.size
            tests, messages, platforms = (texts(batch.column(name)) for name in KEYS)
            for at in {*true_rows(table.naming(tests)), *true_rows(messages)}:
                rows[at] = best_row(tests[at], messages[at], platforms[at] if has_platforms else "")
            columns = {name: [row and (row.cells[name] or None) for row in rows] for name in added}
            yield batch.plus({**columns, UNLISTED + "_lookup": [row and row.text for row in rows]})

    def _table(self, context: StepContext) -> KnownTable:
        name, budget = printable(masked(self._source), 200), context.environment.budget
        try:
            table = context.read_table(self._source, KEYS, "issue")
        except LimitExceeded:
            raise
        except EmptyDocument:
            return KnownTable(name, [], budget, "it is empty")
        except WebSedError as error:
            return KnownTable(name, [], budget, "; ".join(filter(None, (error.cause, error.mend))))
        if "test" not in table.columns and "message" not in table.columns:
            return KnownTable(
                name, [], budget, f"it has no column test or message; {listing(table.listed(), 'columns')}"
            )
        others = [name for name in table.listed() if name not in KEYS]
        return KnownTable(name, [_row_of(at + 1, table.row(at), others) for at in range(table.size)], budget)


def _row_of(number: int, values: Mapping[str, Value], others: Sequence[str]) -> KnownRow:
    cells = {name: _plain(shown(values[name])) for name in others}
    url = cells.get("issue")
    if isinstance(issue := values.get("issue"), Html):
        from selectolax.lexbor import LexborHTMLParser

        cell = LexborHTMLParser(issue)
        url = cells["issue"] = _plain(cell.text())
        if (anchor := cell.css_first("a[href]")) and (target := anchor.attributes["href"]):
            url = _joined(shown(values.get(UNLISTED + "_url")), target)
    is_link = url and " " not in url and (web_url(url) or (url != cells["issue"] and is_relative(url)))
    cells = {name: without_credentials(cell) for name, cell in cells.items()}
    test, message, platform = (_plain(shown(values.get(name))) for name in KEYS)
    return KnownRow(number, test, message, platform, cells, without_credentials(url) if url and is_link else None)


def _joined(page: str, link: str) -> str | None:
    try:
        return urljoin(page, link)
    except ValueError:
        return None


def _plain(text: str) -> str:
    """The text as it reads: with its accents composed, and one plain space for any run of white space."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def _spellings(key: str) -> list[str]:
    """The key, and if it is pytest's `tests/a.py::t[1]`, that test's name in a JUnit file: `tests.a.t[1]`."""
    path, bracket, parameters = key.partition("[")
    if not re.search(r"\.py(?:::|\*)|\*::", path):
        return [key]
    return [key, re.sub(r"(?:\.py)?::|\.py(?=\*)|[/\\]", ".", path) + bracket + parameters]


def _failures_in(runs: Sequence[Run]) -> Iterator[tuple[str, str, str]]:
    """The test, the message and the platform of each."""
    for run in runs:
        for platform, results in run.platforms.items():
            for row in results.rows_with(FAILED) if FAILED in results.codes else ():
                test = shown(results.table.value("test", row))
                yield from ((test, _plain(message), _plain(platform)) for message in results.messages_of(row))
