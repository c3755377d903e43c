"""`@view csv`: values between commas, semicolons or tabs.

The delimiter, and any title above the headings, are worked out from the start of the document. A wrong guess would
lose a row, so a document that leaves either a title or a quote in doubt is a miss.
"""

from __future__ import annotations

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

import stringzilla

from websed.errors import Miss
from websed.language.views.base import Selector, View, ViewInput, batch_of, selected_texts
from websed.language.views.kinds import CSV, PLAIN_TEXT, looks_like, wrong_kind
from websed.limits import Budget, Limits
from websed.matching.chunks import Chunk
from websed.matching.edits import chunks_of
from websed.records.batch import Batch, check_columns
from websed.records.values import Column, Value, field_names, number

_Row = list[str]
_NEVER_HEADINGS = r"sep=|```"  # Excel's line for the delimiter, and a fence of Markdown
_YEAR = r"(?:19|20)\d\d"  # a number that may be a heading

# The cells of TSV.
_INSIDE_QUOTES = r'[^"]*+(?:""[^"]*+)*+'
_QUOTED_CELL = re.compile(rf' *+"({_INSIDE_QUOTES})" *+(?=\t|\n|\Z)')
_PLAIN_CELL = re.compile(r" *+([^\t\n]*)")
_STAYS_OPEN = re.compile(_INSIDE_QUOTES)
# A quote is followed only so far, which bounds the time and the memory that a stray one costs.
_LONGEST_CELL = 10_000_000
_MOST_OPEN_QUOTES = 100

# The layout is worked out from this much.
_SAMPLE_CHARACTERS = 65536
_SAMPLE_ROWS = 50
_DELIMITERS = ",;\t"

_ROWS_AT_ONCE = 2000
_FENCE = "```"  # ends CSV that was copied out of Markdown
_HEADING_LIKE_A_TAG = r"""(?xi)
    \s*+ (?! [^\n]* (?: </ | /> | <[!?] | =["'] | <html ) )     # the first line has nothing that only markup has
    < [^<>\n,;\t]*+ >?
    (?: [ ]* | (?! [\s\S]* </ ) [^<>\n,;\t]*+ )                 # words may follow, if no element ever ends
    [,;\t]
"""
_LARGEST_C_LONG = 2**31 - 1


class CsvView(View):
    """Reads a record from each row, with fields named for the headings."""

    def lines(self, chunks: Iterator[Chunk], select: Selector | None, budget: Budget) -> Iterator[Chunk]:
        if select:
            chunks = chunks_of(_as_one_table(selected_texts(chunks, select, budget)))
        return chunks

    def records(self, given: ViewInput) -> Iterator[Batch]:
        limits = given.budget.limits
        _allow_long_values(limits)

        texts = (chunk.text() for chunk in given.chunks)
        head = _read_head(texts)
        if looks_like(head) not in (CSV, PLAIN_TEXT) and not re.match(_HEADING_LIKE_A_TAG, head):
            raise wrong_kind(CSV, head)
        layout = _find_layout(head, given.path, given.content_type)

        padding = _Padding(layout.delimiter)
        watched_texts = map(padding.watch, chain([head], texts))
        reader = _row_reader(watched_texts, layout.delimiter, head, strict=True)
        line = 1
        try:
            names = _read_names(reader, layout.title_rows)
            yield batch_of(names, [], [])  # so that the fields are known even if no row follows

            heading_line = layout.title_rows + 1
            line = heading_line + 1
            while rows := list(islice(reader, _ROWS_AT_ONCE)):
                check_columns(max(map(len, rows)), limits)
                yield _batch(rows, names, line, padding)
                line += len(rows)
        except csv.Error as error:
            line = getattr(reader, "line_num", line)
            cause = f"it is broken or cut short as CSV, at its line {line}: {error}"
            raise Miss(cause, "a quote must be closed, and one within a value doubled") from None


def _as_one_table(texts: list[str]) -> str:
    """Joins the texts that @select chose. Each may repeat the headings of the first."""
    if not texts:
        return ""
    first, *others = texts
    headings = first.partition("\n")[0] + "\n"
    return "\n".join([first, *(text.removeprefix(headings) for text in others)])


class _Padding:
    """Drops the spaces around values. Most files have none, and looking for them is far cheaper than trimming."""

    def __init__(self, delimiter: str) -> None:
        self._literals = [" " + delimiter, " \n", ' "', '" ', "\xa0"]
        if delimiter != "\t":
            self._literals.append("\t")
        self._is_seen = False

    def watch(self, text: str) -> str:
        """Looks at text on its way to the reader."""
        if not self._is_seen:
            self._is_seen = any(stringzilla.contains(text, literal) for literal in self._literals)
        return text

    def trimmed(self, column: Sequence[Value]) -> Column:
        """The column without the spaces around its values, if any text so far had some."""
        if not self._is_seen:
            return list(column)
        return [cell and cell.strip(" \t\xa0") for cell in column]


def _allow_long_values(limits: Limits) -> None:
    """Raises the csv module's limit on a value. It holds for the whole process, so it is never lowered."""
    wanted = int(min(limits.held_bytes, _LARGEST_C_LONG))
    csv.field_size_limit(max(csv.field_size_limit(), wanted))


def _read_head(texts: Iterator[str]) -> str:
    """Reads enough of the document to tell its layout."""
    head = ""
    for text in texts:
        head += text
        if len(head) >= _SAMPLE_CHARACTERS:
            break
    return head


def _read_names(rows: Iterator[list[str]], title_rows: int) -> list[str]:
    """Reads up to the headings, and returns the names of the fields."""
    below_title = islice(rows, title_rows, None)
    headings = next(below_title, [])
    while headings and not headings[-1].strip():  # a spreadsheet's padding
        headings.pop()
    return field_names(headings)


def _batch(rows: list[list[str]], names: list[str], first_line: int, padding: _Padding) -> Batch:
    """The records of these rows, less the blank ones."""
    columns = [padding.trimmed(column) for column in zip_longest(*rows)]
    if not columns:  # every line is empty
        columns = [[None] * len(rows)]
    while len(columns) > len(names) and not any(columns[-1]):  # a spreadsheet's padding
        columns.pop()

    lines = list(range(first_line, first_line + len(rows)))
    batch = batch_of(names, columns, lines)

    # As a rule the first column is full, which shows at little cost that no row is blank.
    first_column = columns[0]
    if all(first_column) and first_column[-1] != _FENCE:
        return batch
    is_record = [any(row) and row[0] != _FENCE for row in zip(*columns)]
    return batch.keep(is_record)


class _Layout(NamedTuple):
    """How a document is divided, and where its headings are."""

    delimiter: str
    title_rows: int  # the rows above the headings


class _Guess(NamedTuple):
    """How well one delimiter fits. Guesses compare by these fields in turn, and the greatest wins."""

    score: float
    is_not_comma: bool  # on a tie the comma loses: among semicolons, it is the decimal mark
    layout: _Layout
    is_in_doubt: bool  # whether its headings may be a title


def _find_layout(head: str, path: str, content_type: str | None) -> _Layout:
    """Works out the layout from a document's start. It takes the delimiter that gives most rows one width."""
    sample = head[:_SAMPLE_CHARACTERS]
    delimiters = _DELIMITERS
    if declared := re.match(r'"?sep=([,;\t|])', sample):  # Excel's own way to say it
        delimiters = declared[1]

    guesses = [guess for delimiter in delimiters if (guess := _guess(sample, delimiter))]
    if not guesses:
        return _one_column(head, path, content_type)
    best = max(guesses)
    if best.is_in_doubt:
        cause = f"its line {best.layout.title_rows + 1} may be a title, or headings for only some of the columns"
        raise Miss(cause, "start at the headings with @from, or give every column a heading with @sub")
    return best.layout


def _guess(sample: str, delimiter: str) -> _Guess | None:
    """Tries one delimiter on the sample. None if it separates no two values."""
    rows = list(islice(_row_reader([sample], delimiter, sample), _SAMPLE_ROWS))
    rows_by_width = Counter(len(row) for row in rows if _count_values(row) > 1)
    if not rows_by_width:
        return None

    commonest = max(rows_by_width, key=lambda width: (rows_by_width[width], width))
    # A spreadsheet pads its rows, so count the values and not the delimiters.
    columns = max(_count_values(row) for row in rows if len(row) == commonest)
    titles = _find_titles(rows, columns)
    score = rows_by_width[commonest] - titles.rows / 2
    return _Guess(score, delimiter != ",", _Layout(delimiter, titles.rows), titles.is_in_doubt)


def _one_column(head: str, path: str, content_type: str | None) -> _Layout:
    """The layout of a document with no delimiter.

    Any log could be read as one column, so the document must say that it is CSV, and have a row.
    """
    says_csv = re.search(r"(?i)\.[ct]sv\b|/csv|tab-separated", f"{path} {content_type}")
    has_row = "\n" in head.strip()
    if not says_csv or not has_row:
        raise Miss("it looks like plain text, not CSV", "no line has values between commas, semicolons or tabs")

    first_value = len(head) - len(head.lstrip(" \t\n,"))
    return _Layout(",", title_rows=head.count("\n", 0, first_value))


def _row_reader(texts: Iterable[str], delimiter: str, sample: str, strict: bool = False) -> Any:
    """An iterator over the rows in texts of whole lines, which start with `sample`."""
    if delimiter == "\t":
        return _TsvReader(texts, _usual_width(sample[:_SAMPLE_CHARACTERS]), strict).rows()
    lines = chain.from_iterable(map(io.StringIO, texts))
    return csv.reader(lines, delimiter=delimiter, strict=strict, skipinitialspace=True)


class _Titles(NamedTuple):
    """How many rows stand above the headings."""

    rows: int
    is_in_doubt: bool = False  # whether the row after them may be a title too


def _find_titles(rows: list[_Row], columns: int) -> _Titles:
    """Tells the titles above a table from headings that are fewer than the columns."""
    for index, row in enumerate(rows):
        is_title = _is_title(row, rows[index + 1 :], columns)
        if not is_title:
            return _Titles(index, is_in_doubt=is_title is None)
    return _Titles(0)  # they cannot all be titles


def _count_values(row: _Row) -> int:
    return len(list(filter(str.strip, row)))


def _is_title(row: _Row, below: list[_Row], columns: int) -> bool | None:
    """Whether a row is a title, or None if it may be either. It takes two signs to make a title."""
    values = _count_values(row)
    if not values or re.match(_NEVER_HEADINGS, row[0]):
        return True
    is_lone = values == 1
    # A title starts in the first column. A table whose first column has no name does not.
    if not _is_narrow(row, columns) or (is_lone and not row[0].strip()):
        return False
    filled = [each for each in below if _count_values(each)]
    table = next((filled[at:] for at, each in enumerate(filled) if not _is_narrow(each, columns)), None)
    if not table:
        return False

    is_set_apart = not _count_values(below[0]) and not _is_double_spaced(below)
    is_wordy = _reads_as_title(row)
    is_short = len(row) < columns
    if is_lone and is_set_apart:
        return True
    if _starts_with_data(table):
        if is_lone and is_wordy and _count_values(filled[0]) > 1 and filled[0] is not table[0]:
            return True  # the narrow row below has the headings
        return None if is_lone and is_wordy and (is_short or columns > 2) else False

    # A lone heading beside one blank is common. Beside more, or with no delimiter at all, it is not.
    has_title_shape = (is_short or columns > 2) if is_lone else not is_short
    signs = [is_set_apart, is_wordy, has_title_shape, _starts_with_headings(table)]
    if not is_lone and not is_short:  # it names groups of columns, or has blank headings
        return is_set_apart or (all(table[0]) and _starts_with_headings(table))
    if sum(signs) >= 2:
        return True
    if any(signs):
        return None
    fits_a_row = any(len(each) == len(row) for each in table)
    return False if fits_a_row else None


def _is_narrow(row: _Row, columns: int) -> bool:
    """Whether a row is short, or has values in no more than half of the columns."""
    return len(row) < columns or _count_values(row) <= columns / 2


def _is_double_spaced(below: list[_Row]) -> bool:
    return len(below) > 2 and not any(map(_count_values, below[::2]))


def _reads_as_title(row: _Row) -> bool:
    """Whether a row is worded like `Nightly run`, `Run,5` or `Host:,ci`."""
    first, *others = [cell.strip() for cell in row if cell.strip()]
    if first.startswith("#") and len(first) > 1 and not others:
        return True
    if first.endswith(":"):
        return True
    if others:
        return any(re.search(r"\b\d", cell) for cell in (first, *others))
    return " " in first or _has_digit(first)


def _starts_with_data(table: list[_Row]) -> bool:
    """Whether the first row has a number, or a value that comes again in its column."""
    first, *rest = table
    if any(number(cell) is not None and not re.fullmatch(_YEAR, cell) for cell in first):
        return True
    other_rows = [row for row in rest if row != first]
    return any(cell.strip() and cell == other for row in other_rows for cell, other in zip(first, row))


def _starts_with_headings(table: list[_Row]) -> bool:
    """Whether a word in the first row stands above a column of figures."""
    first, *rest = table
    for index, cell in enumerate(first):
        column = [row[index] for row in rest if index < len(row) and row[index].strip()]
        is_figures = bool(column) and all(re.match(r"\W*\d", value) for value in column)
        if is_figures and cell.strip() and not re.match(r"\W*\d", cell):
            return True
    return False


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


class _TsvReader:
    """Reads tab-separated rows.

    Spreadsheets quote a cell as in CSV, but most programs write a quote as it is. So quotes enclose a cell only if they
    close at its end, and the rows then fit `width`.
    """

    def __init__(self, texts: Iterable[str], width: int, strict: bool) -> None:
        self._texts = iter(texts)
        self._width = width
        self._strict = strict  # otherwise a quote that is in doubt is text
        self._ahead: deque[str] = deque()
        self._line_number = 0

    def rows(self) -> Iterator[list[str]]:
        for text in self._texts:
            if '"' not in text:
                yield from csv.reader(io.StringIO(text), delimiter="\t", skipinitialspace=True)
                self._line_number += text.count("\n")
                continue
            self._ahead.extend(io.StringIO(text))
            while self._ahead:
                yield self._row()

    def _row(self) -> list[str]:
        first = self._ahead.popleft()
        self._line_number += 1
        lines = [first]
        cells, is_open = _cells(first)
        if not is_open:
            joins_cells = len(cells) < _width(first) == self._width
            return _cells(first, joins=False)[0] if joins_cells else cells

        for _ in range(_MOST_OPEN_QUOTES):
            if not self._take_to_next_quote(lines):
                break
            cells, is_open = _cells("".join(lines))
            if not is_open or not _closes_a_cell(lines[-1]):
                break
        if self._is_one_row(lines, cells, is_open):
            self._line_number += len(lines) - 1
            return cells
        self._ahead.extendleft(reversed(lines[1:]))
        return _cells(first, joins=False)[0]

    def _take_to_next_quote(self, lines: list[str]) -> bool:
        """Adds lines up to one with a quote. False if the document ends first, or no cell could be so long."""
        size = 0
        while size <= _LONGEST_CELL:
            if not self._ahead:
                text = next(self._texts, None)
                if text is None:
                    return False
                self._ahead.extend(io.StringIO(text))
                continue
            lines.append(self._ahead.popleft())
            if not _STAYS_OPEN.fullmatch(lines[-1]):
                return True
            size += len(lines[-1])
        return False

    def _is_one_row(self, lines: list[str], cells: list[str], is_open: bool) -> bool:
        """Whether the quote that the first line leaves open makes one row of them all."""
        filled = [line for line in lines if line.strip()]
        if all(_width(line) >= self._width for line in filled):
            return False

        is_closed = _closes_a_cell(lines[-1]) and len(lines) > 1
        if not is_closed and (_ends_with_stray_quote(lines) or min(map(_width, filled[:2])) >= self._width):
            return False
        # What the cells would swallow: a later line of one that has a value, and then a tab.
        holds_row = any(re.search(r"\n[^\t\n]+\t", cell) for cell in cells)
        if is_closed and not is_open and not holds_row and len(cells) <= self._width:
            return True
        if not self._strict:
            return False
        cause = f"a quote at its line {self._line_number} may be text, or may open a cell of several lines"
        raise Miss(cause, "check that it was written whole; if quotes are text, replace them with @sub /\"/'/")


def _usual_width(sample: str) -> int:
    """The commonest number of cells in a line of TSV. An indented line is more likely part of a cell than a row."""
    lines = [line for line in sample.split("\n") if "\t" in line]
    rows = [line for line in lines if not line.startswith("\t")] or lines
    widths = Counter(map(_width, rows))
    return max(widths, key=widths.__getitem__, default=1)


def _width(line: str) -> int:
    return line.count("\t") + 1


def _closes_a_cell(line: str) -> bool:
    return _QUOTED_CELL.match('"' + line) is not None


def _ends_with_stray_quote(lines: list[str]) -> bool:
    return len(lines) > 1 and not _STAYS_OPEN.fullmatch(lines[-1])


def _cells(text: str, joins: bool = True) -> tuple[list[str], bool]:
    """Splits TSV into cells, and says whether a quote stays open. Quotes may hold a tab only if it `joins`."""
    cells = []
    is_open = False
    position = 0
    while True:
        cell = _QUOTED_CELL.match(text, position)
        if cell and (joins or "\t" not in cell[1]):
            cells.append(cell[1].replace('""', '"'))
        else:
            cell = _PLAIN_CELL.match(text, position)
            assert cell  # it matches anywhere
            cells.append(cell[1])
            if cell[1].startswith('"') and _STAYS_OPEN.fullmatch(text, cell.start(1) + 1):
                is_open = True
        if not text.startswith("\t", cell.end()):
            return cells, is_open
        position = cell.end() + 1
