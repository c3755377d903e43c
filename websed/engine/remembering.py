"""Keeps the tests that were read from a file in the cache, since an old night's results do not change.

Only what the view gave is kept. Statements, steps and inherited fields apply to it afresh, and the file is still
opened, so a reader never sees what they may not read.
"""

from __future__ import annotations

import hashlib
import marshal
import os
from collections.abc import Callable, Iterator
from functools import cache, lru_cache

from websed.language.views.base import Notes, View
from websed.records.batch import Batch
from websed.records.values import Column
from websed.results.model import Counts, Evidence, Fault
from websed.results.reading.records import FAULT
from websed.settings import Settings
from websed.sources.base import Source
from websed.sources.http.cache import Slot, Stored
from websed.sources.http.response import SharedBuffer

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_MOST_BYTES = 32_000_000  # of one document's records, which are held whole when they are read back
_LARGEST_SHARED_BYTES = 500_000

_loaded_once = lru_cache(maxsize=48)(marshal.loads)

Fingerprint = Callable[[], object]


@cache
def _code_digest() -> str:
    """Stands for WebSed's version, which two installs from different commits may share."""
    files = [os.path.join(folder, name) for folder, _, names in os.walk(_PACKAGE) for name in names]
    statuses = {file: os.stat(file) for file in sorted(files) if file.endswith(".py")}
    code = [(file, status.st_size, status.st_mtime_ns) for file, status in statuses.items()]
    return hashlib.sha256(ascii((code, marshal.version)).encode()).hexdigest()


class Memory:
    """Of one file under one view. Make it before the file is opened."""

    def __init__(self, source: Source, view: View, settings: Settings, first: object, again: Fingerprint) -> None:
        # The trust and the name decide how its bytes are screened and read.
        reading = (view.name, view.argument, source.path, source.is_screened, settings.trusted, settings.limits)
        self._slot = Slot(hashlib.sha256(ascii((first, reading, _code_digest())).encode()).hexdigest(), settings)
        self._first = first
        self._again = again

    def is_filled(self) -> bool:
        return self._slot.is_filled()

    def records(self, read: Iterator[Batch], notes: Notes, is_sound: Callable[[], bool]) -> Iterator[Batch]:
        """From the cache, or else from `read`. `is_sound` says at its end that the reading gave no warning."""
        if (stored := self._slot.read()) and self._again() == self._first:
            return _recalled(stored, notes)
        return self._keeping(read, notes, is_sound)

    def _keeping(self, batches: Iterator[Batch], notes: Notes, is_sound: Callable[[], bool]) -> Iterator[Batch]:
        body = SharedBuffer()
        lengths = []
        for batch in batches:
            if body.size <= _MOST_BYTES:
                packed = _packed(batch)
                body.append(packed)
                lengths.append(len(packed))
            yield batch
        fits = body.size <= _MOST_BYTES and self._slot.can_hold(body.size)
        if fits and notes.evidence and not notes.had_read_error and is_sound() and self._again() == self._first:
            evidence = notes.evidence
            self._slot.write([lengths, notes.time, evidence.counts, _name(evidence.fault), *evidence[2:]], body)


def _name(fault: Fault | None) -> str | None:
    return fault.name if fault else None


def _packed(batch: Batch) -> bytes:
    """Not by pickle, which would run whatever was put in the cache."""
    columns = batch.columns
    if FAULT in columns:
        columns = columns | {FAULT: list(map(_name, columns[FAULT]))}
    return marshal.dumps((batch.size, {name: marshal.dumps(column) for name, column in columns.items()}))


def _column(packed: bytes) -> Column:
    """Night after night has the same names, which are then made, and held, only once."""
    load = _loaded_once if len(packed) <= _LARGEST_SHARED_BYTES else marshal.loads
    column: Column = load(packed)
    return column


def _recalled(stored: Stored, notes: Notes) -> Iterator[Batch]:
    lengths, time, counts, fault, *rest = stored.head
    data = memoryview(b"".join(stored.body.pieces()))
    for length in lengths:
        size, packed = marshal.loads(data[:length])
        data = data[length:]
        columns = {name: _column(column) for name, column in packed.items()}
        if FAULT in columns:
            columns[FAULT] = [Fault[name] for name in columns[FAULT]]
        yield Batch(size, columns)
    notes.time = time
    notes.evidence = Evidence(Counts(*counts), Fault[fault] if fault else None, *rest)
