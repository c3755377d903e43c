"""Keeps the tests that were read from a file in a store of the user's, since an old night's results do not change.

Only what the view gave is kept, with the file's labels. Statements, steps and inherited fields apply to it afresh, and
the file is still opened, so a reader never sees what they may not read. WebSed works without the cache, so no fault of
it is an error.
"""

from __future__ import annotations

import hashlib
import os
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import cast

from websed.errors import LimitExceeded, SourceError
from websed.language.views.base import View, ViewInput
from websed.limits import Budget
from websed.records.batch import Batch
from websed.records.labels import Label
from websed.report.bundles import Bundle, File, Heading, OpenBundle, Packer
from websed.report.columns import damaged
from websed.report.store import VERSION, Locked, Store, transaction, version_of
from websed.settings import Settings, user_folder
from websed.sources.base import Source
from websed.sources.document import Fingerprint, fingerprint

FILE_NAME = f"results-{VERSION}.sqlite"
_SHARE = 4  # the file takes this part of cache.bytes, and one document this part of that
_MOST_TESTS = 500_000  # of one document, which are held whole when they are read back
_WAIT_SECONDS = 1.0  # for another process
# After a wait in vain there is none for this long, or every document would wait in its turn.
_IMPATIENT_SECONDS = 30
_impatient_until: dict[str, float] = {}  # by path


class CachedTests:
    """The place of one file, under one view."""

    def __init__(
        self, source: Source, view: View, labels: Sequence[Label], settings: Settings, fingerprint: Fingerprint
    ) -> None:
        """`fingerprint` is the file's, from before it was opened."""
        self.packed: object = None
        self._file = source.file or ""
        self._fingerprint = fingerprint
        self._limits = settings.limits
        # The name decides how its bytes are screened and read.
        self._entry = CacheEntry(
            (fingerprint, view.name, view.argument, source.path, source.is_screened), labels, settings
        )

    def is_filled(self) -> bool:
        return self._entry.is_filled()

    def records(self, read: Iterator[Batch], given: ViewInput, is_sound: Callable[[], bool]) -> Iterator[Batch]:
        if self.packed:
            content, bundle = cast(tuple[object, Bundle | None], self.packed)
            bundle = bundle if content == self._fingerprint.content else None
        else:
            bundle = self._entry.bundle()
        self.packed = None
        with self._entry.ignoring_faults():
            if bundle and self._is_unchanged():
                opened = OpenBundle(bundle, self._limits)
                # Whole, so that damage is found while the file can still be read in its place.
                batches = list(opened.batches(given.wanted))
                given.notes.dated, given.notes.evidence = opened.file.dated, opened.file.evidence
                given.notes.claims += bundle.heading.claims
                self.packed = self._fingerprint.content, bundle
                return iter(batches)
        return self._keeping(read, given, is_sound)

    def _is_unchanged(self) -> bool:
        return fingerprint(self._file) == self._fingerprint

    def _keeping(self, batches: Iterator[Batch], given: ViewInput, is_sound: Callable[[], bool]) -> Iterator[Batch]:
        packer: Packer | None = Packer(self._limits)
        size = 0
        for batch in batches:
            size += batch.size
            if packer and (packer.packed_bytes > self._entry.most_bytes or size > _MOST_TESTS):
                packer = None
            if packer:
                packer.add(batch)
            yield batch
        notes = given.notes
        if packer and notes.evidence and not notes.had_read_error and is_sound() and self._is_unchanged():
            bundle = packer.bundle(Heading("", "", (), tuple(notes.claims)), [File.of("", notes.dated, notes.evidence)])
            self._entry.add(bundle)
            self.packed = self._fingerprint.content, bundle


class CacheEntry:
    """The place of one bundle in the cache."""

    def __init__(self, identity: object, labels: Sequence[Label], settings: Settings) -> None:
        """`identity` changes whenever the bundle's files do, or the way in which they are read."""
        sought = [(label.name, label.pattern and label.pattern.text) for label in labels]
        key = identity, sought, settings.trusted, settings.limits, _code_digest()
        self._key = hashlib.sha256(ascii(key).encode()).hexdigest()
        self._path = os.path.join(settings.cache_folder or user_folder("XDG_CACHE_HOME", "~/.cache"), FILE_NAME)
        self._limits = settings.limits
        self._room = settings.cache_bytes // _SHARE
        self.most_bytes = self._room // _SHARE

    def is_filled(self) -> bool:
        with self.ignoring_faults(), self._store(writes=False) as store:
            return bool(store and store.has(self._key))
        return False

    def bundle(self) -> Bundle | None:
        with self.ignoring_faults():
            with self._store(writes=False) as store:
                bundles = store.bundles(self._key) if store else {}
            for bundle in bundles.values():
                if bundle.heading.platform != _checksum(bundle):
                    raise damaged()
                return bundle
        return None

    def add(self, bundle: Bundle) -> None:
        heading = bundle.heading._replace(run=self._key, platform=_checksum(bundle))
        with self.ignoring_faults(), self._store(writes=True) as store:
            if store and not store.has(self._key):
                store.replace(self._key, (), [bundle._replace(heading=heading)])
                store.shrink_to(self._room)

    @contextmanager
    def _store(self, writes: bool) -> Iterator[Store | None]:
        """None if there is none to read."""
        if writes:
            os.makedirs(os.path.dirname(self._path), 0o700, exist_ok=True)
        elif not os.path.exists(self._path):
            yield None
            return
        wait = 0 if time.monotonic() < _impatient_until.get(self._path, 0) else _WAIT_SECONDS
        with transaction(self._path, Budget(self._limits), writes, wait) as tables:
            if version_of(tables):
                yield Store(tables)
            else:
                yield Store.create(tables) if writes else None

    @contextmanager
    def ignoring_faults(self) -> Iterator[None]:
        """Goes on after any fault of the cache, and removes a damaged one."""
        try:
            yield
        except Locked:
            _impatient_until[self._path] = time.monotonic() + _IMPATIENT_SECONDS
        except (OSError, LimitExceeded):
            pass
        except SourceError:
            for path in (self._path, self._path + "-journal"):
                with suppress(OSError):
                    os.remove(path)


def _checksum(bundle: Bundle) -> str:
    """Of the details, which are unpacked too late for their damage to be passed over. It is kept as the platform."""
    return str(zlib.crc32(b"".join(part.details for part in bundle.parts)))


@cache
def _code_digest() -> str:
    """Stands for WebSed's version, which two installs from different commits may share."""
    package = os.path.dirname(os.path.dirname(__file__))
    files = []
    for folder, inner, names in os.walk(package):
        inner[:] = sorted(set(inner) - {"__pycache__"})
        files += [os.path.join(folder, name) for name in sorted(names)]
    statuses = {file: os.stat(file) for file in files if file.endswith(".py")}
    code = [(file, status.st_size, status.st_mtime_ns) for file, status in statuses.items()]
    return hashlib.sha256(ascii(code).encode()).hexdigest()
