"""`@lookup test, KnownIssues`: joins the records with a table, such as a list of known failures.

In a key of the table only `*` is special: it stands for any text.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate

import stringzilla

from websed.errors import Miss, WebSedError, WrongBlock, listing, quoted
from websed.language.steps.base import Batches, Position, Step, StepContext, fields
from websed.limits import Budget, Limits
from websed.records.batch import UNLISTED, Batch, Schema
from websed.records.values import Column, texts

_MOST_CACHED = 100_000


class Lookup(Step):
    """Adds to each record the columns of the table's first row whose key fits it."""

    has_open_fields = True
    reads_a_source = True
    _given: Schema

    def parse(self, text: str, limits: Limits) -> None:
        found = re.fullmatch(r"(\w+)\s*,\s*(\S.*)", text)
        if not found:  # the text is not quoted, since it may hold a password
            raise WrongBlock("@lookup needs a field and a table", "write @lookup test, KnownIssues", self.line)
        self._key, self._source = found.groups()
        self.reads = fields([self._key], self.line)

    def schema(self, given: Schema) -> Schema:
        given = given._replace(unlisted=given.unlisted | {"_lookup"})
        if given.is_open:
            return given
        return given._replace(is_open=True, leading=given.listed)

    def placed(self, position: Position) -> Step:
        lookup = self.copy()
        lookup._given = position.given
        return lookup

    def run(self, batches: Batches, context: StepContext) -> Batches:
        keys, columns = self._read(context)
        index = KeyIndex(texts(keys), context.environment.budget)
        summaries = {UNLISTED + "_lookup": _summaries(columns, len(keys))}
        is_first = True
        for batch in batches:
            is_first = False
            batch = batch.without(self._given.yielding.intersection(columns))
            rows = index.first_rows(texts(batch.column(self._key)))
            yield batch.plus(
                {name: _filled(batch.find(name), column, rows) for name, column in (columns | summaries).items()}
            )
        if is_first:
            # The columns can be named with no record too. Listed ones would make the data's own seem unknown.
            prefix = UNLISTED if self._given.is_open else ""
            yield Batch(0, {prefix + name: [] for name in columns})

    def _read(self, context: StepContext) -> tuple[Column, dict[str, Column]]:
        """The table's keys, and the columns that it adds."""
        heading = self._key.lower().strip("_")  # as headings become names
        try:
            table = context.read_table(self._source, [heading], None)
        except WebSedError as error:
            raise error.at(self.line) from None
        if heading not in table.columns:
            cause = f"the table of @lookup has no column {quoted(heading)}"
            raise Miss(cause, listing(table.listed(), "columns"), self.line)
        # The schema is asked, since a field that nothing uses is not in the records.
        added = [
            name
            for name in table.listed()
            if name != heading and (name in self._given.yielding or not self._given.has(name))
        ]
        return table.columns[heading], {name: table.columns[name] for name in added}


def _summaries(columns: dict[str, Column], size: int) -> Column:
    """Each row as one text, for a block that does not know the table's columns."""
    rows = zip(*map(texts, columns.values())) if columns else [()] * size
    return [", ".join(filter(None, row)) or "listed" for row in rows]


def _filled(own: Column | None, column: Column, rows: list[int | None]) -> Column:
    """A column of the table, as the records' rows choose from it. A value that the record's data brought stays."""
    values = [None if row is None else column[row] for row in rows]
    if own is None:
        return values
    return [value if kept is None else kept for kept, value in zip(own, values)]


class KeyIndex:
    """Finds the first of a table's keys that fits a text."""

    def __init__(self, keys: Sequence[str], budget: Budget) -> None:
        self._budget = budget
        self._exact: dict[str, list[int]] = {}
        self._wildcards: list[tuple[int, list[str]]] = []  # each row, with the pieces between its stars
        self._cache: dict[str, int | None] = {}  # every run has much the same tests
        for row, key in enumerate(keys):
            if "*" in key:
                self._wildcards.append((row, key.split("*")))
            else:
                self._exact.setdefault(key, []).append(row)

    def first_rows(self, texts: Sequence[str]) -> list[int | None]:
        """For each text, the first row that fits it, or None. An empty text fits no row."""
        if len(self._cache) > _MOST_CACHED:
            self._cache.clear()
        if new := list(set(texts).difference(self._cache, [""])):
            self._cache.update(zip(new, self._search(new)))
        return list(map(self._cache.get, texts))

    def all_rows(self, texts: Sequence[str]) -> list[list[int]]:
        """For each text, every row that fits it, in order."""
        rows = [list(self._exact.get(text, ())) for text in texts]
        haystack = _Haystack(texts)
        for row, pieces in self._wildcards:
            self._budget.check()
            for index in haystack.holding_rarest(pieces):
                if fits(pieces, texts[index]):
                    rows[index].append(row)
        return list(map(sorted, rows))

    def _search(self, texts: list[str]) -> list[int | None]:
        rows = [own[0] if own else None for own in map(self._exact.get, texts)]
        haystack = _Haystack(texts)
        for row, pieces in self._wildcards:
            self._budget.check()
            for index in haystack.holding_rarest(pieces):
                best = rows[index]
                if (best is None or row < best) and fits(pieces, texts[index]):
                    rows[index] = row
        return rows


class _Haystack:
    """Many texts as one, so that a key is tried only on those that may fit it."""

    def __init__(self, texts: Sequence[str]) -> None:
        encoded = list(map(_encoded, texts))
        self._whole = stringzilla.Str(b"".join(encoded))
        self._ends = list(accumulate(map(len, encoded)))
        self._count = cache(self._whole.count)

    def holding_rarest(self, pieces: Sequence[str]) -> Iterator[int]:
        """The index of each text in which the rarest piece starts."""
        needles = [_encoded(piece) for piece in pieces if piece]
        if not needles:
            yield from range(len(self._ends))
            return
        needle = min(needles, key=self._count)
        position = self._whole.find(needle)
        while position >= 0:
            index = bisect_right(self._ends, position)
            yield index
            position = self._whole.find(needle, self._ends[index])


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def fits(pieces: Sequence[str], text: str) -> bool:
    """Whether a text fits the key that has these pieces between its stars.

    The earliest place of each piece is always the best, so nothing is tried twice.
    """
    if len(pieces) == 1:
        return text == pieces[0]
    first, *middle, last = pieces
    if not text.startswith(first):
        return False
    position = len(first)
    for piece in middle:
        position = text.find(piece, position)
        if position < 0:
            return False
        position += len(piece)
    return text.endswith(last, position)
