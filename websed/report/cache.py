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
        self,
        source: Source,
        view: View,
        labels: Sequence[Label],
        settings: Settings,
        first: object,
        again: Callable[[], object],
    ) -> None:
        """`first` is the file's fingerprint from before it was opened, and `again` takes it anew."""
        # The trust and the name decide how its bytes are screened and read.
        reading = (view.name, view.argument, source.path, source.is_screened, settings.trusted, settings.limits)
        sought = [(label.name, label.pattern and label.pattern.text) for label in labels]
        self._key = hashlib.sha256(ascii((first, reading, sought, _code_digest())).encode()).hexdigest()
        self._path = os.path.join(settings.cache_folder or user_folder("XDG_CACHE_HOME", "~/.cache"), FILE_NAME)
        self._limits = settings.limits
        self._most_bytes = settings.cache_bytes // _SHARE
        self._is_unchanged: Callable[[], bool] = lambda: again() == first

    def is_filled(self) -> bool:
        with self._ignoring_faults(), self._store(writes=False) as store:
            return bool(store and store.has(self._key))
        return False

    def records(self, read: Iterator[Batch], given: ViewInput, is_sound: Callable[[], bool]) -> Iterator[Batch]:
        with self._ignoring_faults():
            with self._store(writes=False) as store:
                bundles = store.bundles(self._key) if store else {}
            if bundles and self._is_unchanged():
                bundle = bundles[max(bundles)]
                if bundle.heading.platform != _checksum(bundle):
                    raise damaged()
                opened = OpenBundle(bundle, self._limits)
                # Whole, so that damage is found while the file can still be read in its place.
                batches = list(opened.batches(given.wanted))
                given.notes.dated, given.notes.evidence = opened.file.dated, opened.file.evidence
                given.notes.claims += bundle.heading.claims
                return iter(batches)
        return self._keeping(read, given, is_sound)

    def _keeping(self, batches: Iterator[Batch], given: ViewInput, is_sound: Callable[[], bool]) -> Iterator[Batch]:
        packer: Packer | None = Packer(self._limits)
        size = 0
        for batch in batches:
            size += batch.size
            if packer and (packer.packed_bytes > self._most_bytes // _SHARE or size > _MOST_TESTS):
                packer = None
            if packer:
                packer.add(batch)
            yield batch
        notes = given.notes
        if packer and notes.evidence and not notes.had_read_error and is_sound() and self._is_unchanged():
            heading = Heading(self._key, "", (), tuple(notes.claims))
            bundle = packer.bundle(heading, [File.of("", notes.dated, notes.evidence)])
            self._add(bundle._replace(heading=bundle.heading._replace(platform=_checksum(bundle))))

    def _add(self, bundle: Bundle) -> None:
        with self._ignoring_faults(), self._store(writes=True) as store:
            if store and not store.has(self._key):
                store.replace(self._key, (), [bundle])
                store.shrink_to(self._most_bytes)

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
    def _ignoring_faults(self) -> Iterator[None]:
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
    files = sorted(os.path.join(folder, name) for folder, _, names in os.walk(package) for name in names)
    statuses = {file: os.stat(file) for file in files if file.endswith(".py")}
    code = [(file, status.st_size, status.st_mtime_ns) for file, status in statuses.items()]
    return hashlib.sha256(ascii(code).encode()).hexdigest()
