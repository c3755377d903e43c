"""Reads a history of version 1, and moves it to the current version when `--keep` first writes to it.

That version had a row for each file and each name, and did not mask credentials. They are masked as it is read.
It had no labels, so a `{commit}` was a part of the platform, which it now leaves.
"""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from typing import Any

from websed.masking import without_credentials
from websed.records.batch import Batch, check_held
from websed.records.documents import Dated
from websed.records.labels import COMMIT
from websed.records.values import Column
from websed.report.bundles import ERRORS, Bundle, File, Heading, OpenBundle, StoredDocument, bundled
from websed.report.columns import damaged
from websed.report.guards import Masker
from websed.report.store import Store, Tables, fields_in, roles_in, times_of_runs
from websed.results.model import Fault
from websed.results.reading.records import FAULT, LINE

_SCHEMA = {
    "documents": "CREATE TABLE documents (id INTEGER PRIMARY KEY, run TEXT NOT NULL, platform TEXT NOT NULL, "
    "shard TEXT NOT NULL, attempt TEXT NOT NULL, fields TEXT NOT NULL, path TEXT NOT NULL, within TEXT, "
    "is_followed INTEGER NOT NULL, url TEXT, time REAL, is_file_time INTEGER NOT NULL, records INTEGER NOT NULL, "
    "passed INTEGER NOT NULL, failed INTEGER NOT NULL, skipped INTEGER NOT NULL, fault TEXT, "
    "is_log INTEGER NOT NULL, is_rough INTEGER NOT NULL, covered INTEGER, lines INTEGER, error_kind TEXT, error TEXT)",
    "names": "CREATE TABLE names (id INTEGER PRIMARY KEY, test TEXT, suite TEXT, name TEXT, format TEXT)",
    "parts": "CREATE TABLE parts (document INTEGER NOT NULL, part INTEGER NOT NULL, repeats INTEGER NOT NULL, "
    "is_fault INTEGER NOT NULL, names BLOB NOT NULL, results BLOB NOT NULL, PRIMARY KEY (document, part))",
    "notes": "CREATE TABLE notes (document INTEGER NOT NULL, part INTEGER NOT NULL, place INTEGER NOT NULL, "
    "kind TEXT, message TEXT, details TEXT, PRIMARY KEY (document, part, place))",
}
_TEXT = (str, type(None))
_COUNT = (int, type(None))
_FILE_COLUMNS: dict[str, Any] = {
    "path": str,
    "time": (float, type(None)),
    **dict.fromkeys(("url", "within", "fault", "error_kind", "error"), _TEXT),
    **dict.fromkeys(("is_followed", "is_file_time", "is_log", "is_rough", "passed", "failed", "skipped"), int),
    **dict.fromkeys(("covered", "lines"), _COUNT),
}
_MOST_TESTS = 4096
_STATUSES = ("passed", "failed", "skipped")
_MOST_NAMES_HELD = 200_000


class Version1:
    """Reads as `Store` does."""

    def __init__(self, tables: Tables) -> None:
        tables.require_schema(_SCHEMA)
        self._tables = tables
        # This version has no index, so each run is looked for between its first row and its last.
        spans = tables.rows("SELECT run, min(id), max(id) FROM documents GROUP BY run", (), str, int, int)
        self._spans = {run: span for run, *span in spans}
        self._names: dict[int, tuple[str | None, ...]] = {}

    def runs(self) -> dict[str, Dated | None]:
        query = "SELECT run, min(id), is_file_time, max(time) FROM documents GROUP BY run, is_file_time ORDER BY 2"
        return times_of_runs(self._tables.rows(query, (), str, int, int, (float, type(None))))

    def roles(self) -> list[tuple[str, str]]:
        rows = self._tables.rows("SELECT fields FROM documents GROUP BY fields ORDER BY min(id)", (), str)
        return [role for [text] in rows for role in roles_in(Heading("", "", fields_in(text)))]

    def bundles(self, run: str) -> dict[int, Bundle]:
        query = f"SELECT id, platform, fields, records, {', '.join(_FILE_COLUMNS)} FROM documents "
        query += "WHERE run = ? AND id BETWEEN ? AND ? ORDER BY id"
        rows = list(self._tables.rows(query, [run, *self._spans[run]], int, str, str, int, *_FILE_COLUMNS.values()))
        documents = []
        for number, platform, fields, records, *values in rows:
            own: dict[str, Any] = {
                name: bool(value) if name.startswith("is_") else value for name, value in zip(_FILE_COLUMNS, values)
            }
            own["error"] = own["error"] and without_credentials(own["error"])
            file = File(**own)
            if file.fault not in (None, *(fault.value for fault in Fault)) or file.error_kind not in (None, *ERRORS):
                raise damaged()
            heading = Heading(run, platform, fields_in(fields)).with_labels([COMMIT])
            documents.append(StoredDocument(heading, file, partial(self._tests, number, file, records)))
        return dict(enumerate(bundled(documents, self._tables.budget.limits)))

    def migrate(self) -> Store:
        """Rewrites the whole file in the current version, within its transaction."""
        runs = {}
        for run in self.runs():
            self._tables.bytes_read = 0  # only the packed bundles are held from one run to the next
            runs[run] = self.bundles(run)
            for bundle in runs[run].values():
                OpenBundle(bundle, self._tables.budget.limits)  # which refuses one that could not be read back
        for table in _SCHEMA:
            self._tables.connection.execute(f"DROP TABLE {table}")
        store = Store.create(self._tables)
        for run, bundles in runs.items():
            store.replace(run, (), bundles.values())
        return store

    def _tests(self, document: int, file: File, records: int) -> list[Batch]:
        check_held(records, self._tables.budget.limits)
        masker = Masker()
        batches: list[Batch] = []
        for tests, is_fault in self._parts(document):
            records -= tests.size
            if records < 0:
                break
            tests = masker.masked(tests)
            batches.append(tests.plus_constants({FAULT: file.evidence.fault or Fault.BROKEN}) if is_fault else tests)
        if records:
            raise damaged()
        return batches

    def _parts(self, document: int) -> Iterator[tuple[Batch, bool]]:
        query = "SELECT part, repeats, is_fault, names, results FROM parts WHERE document = ? ORDER BY part"
        for part, repeats, is_fault, names, results in list(
            self._tables.rows(query, [document], int, int, int, bytes, bytes)
        ):
            try:
                columns = self._columns(names, results)
                query = "SELECT place, kind, message, details FROM notes WHERE document = ? AND part = ?"
                for row, *note in self._tables.rows(query, [document, part], int, _TEXT, _TEXT, _TEXT):
                    columns["kind"][row], columns["message"][row], columns["details"][row] = note
            except (zlib.error, struct.error, LookupError, ValueError):
                raise damaged() from None
            size = len(columns["test"]) * repeats
            if not 0 < size <= _MOST_TESTS:
                raise damaged()
            yield Batch(size, {name: column * repeats for name, column in columns.items()}), bool(is_fault)

    def _columns(self, packed_names: bytes, packed_results: bytes) -> dict[str, Column]:
        steps = _inflated(packed_names, 4)
        size = len(steps) // 4
        names = map(self._name, accumulate(struct.unpack(f"<{size}i", steps)))
        columns: dict[str, Column] = dict(zip(("test", "suite", "name", "format"), map(list, zip(*names))))
        results = struct.unpack(f"<{size}B{size}d{size}I", _inflated(packed_results, 13))
        columns["status"] = list(map(_STATUSES.__getitem__, results[:size]))
        columns["duration"] = [seconds if seconds == seconds else None for seconds in results[size : 2 * size]]
        columns[LINE] = [line or None for line in results[2 * size :]]
        return columns | {name: [None] * size for name in ("kind", "message", "details")}

    def _name(self, number: int) -> tuple[str | None, ...]:
        if number not in self._names:
            if len(self._names) >= _MOST_NAMES_HELD:
                self._names.clear()
            query = "SELECT test, suite, name, format FROM names WHERE id = ?"
            [self._names[number]] = self._tables.rows(query, [number], _TEXT, _TEXT, _TEXT, _TEXT)
        return self._names[number]


def _inflated(packed: bytes, bytes_for_each: int) -> bytes:
    inflater = zlib.decompressobj()
    data = inflater.decompress(packed, _MOST_TESTS * bytes_for_each)
    if not data or not inflater.eof:
        raise damaged()
    return data
