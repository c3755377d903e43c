"""The folder of a rendered site, with a record of what WebSed wrote there, so that a later build can remove it."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from websed.files import replace_file

RECORD = ".websed-site"

Entry = tuple[str, str]  # a file's name, and the SHA-256 of what was written to it


class SiteFolder:
    """The record has a line for each entry. It is only a claim: a file goes if it is in the folder and is unchanged."""

    def __init__(self, root: str) -> None:
        self._root = os.path.realpath(root)
        self._record = os.path.join(self._root, RECORD)
        self._written: dict[str, str] = {}
        os.makedirs(root, exist_ok=True)
        if os.path.islink(self._record):  # writing to it would change a file elsewhere
            os.remove(self._record)
        self._earlier = set(self._entries())
        self._save(self._earlier)  # whole lines, should a killed build have left half of one

    def write(self, name: str, pieces: Iterable[bytes]) -> None:
        path = os.path.join(self._root, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        replace_file(path, self._recording(name, pieces))

    def remove_leftovers(self, is_kept: Callable[[str], bool]) -> None:
        """Removes what earlier builds wrote and this one did not. Those that `is_kept` names stay on record."""
        leftovers = {(name, digest) for name, digest in self._earlier if name not in self._written}
        own = {(name, digest) for name, digest in leftovers if self._digest_of(name) == digest}
        kept = {(name, digest) for name, digest in own if is_kept(name)}
        for name, _ in own - kept:
            self._remove(name)
        self._save({*self._written.items(), *kept})

    def _recording(self, name: str, pieces: Iterable[bytes]) -> Iterator[bytes]:
        digest = hashlib.sha256()
        for piece in pieces:
            digest.update(piece)
            yield piece
        # Before the file takes its place, so that a killed build leaves none that is not on record.
        self._written[name] = digest.hexdigest()
        with open(self._record, "ab") as record:
            record.write(_line((name, self._written[name])))

    def _entries(self) -> Iterator[Entry]:
        if not os.path.isfile(self._record):
            return
        with open(self._record, "rb") as record:
            for line in record:
                with suppress(ValueError, TypeError, RecursionError):
                    name, digest = json.loads(line)
                    yield str(name), str(digest)

    def _save(self, entries: Iterable[Entry]) -> None:
        replace_file(self._record, map(_line, sorted(entries)))

    def _digest_of(self, name: str) -> str | None:
        """None unless the name is that of a plain file in the folder, reached through no link."""
        if any(not part or part.startswith(".") for part in name.split("/")):
            return None
        path = os.path.join(self._root, name)
        with suppress(OSError, ValueError):
            if os.path.isfile(path) and os.path.realpath(path) == os.path.normpath(path):
                with open(path, "rb") as file:
                    return hashlib.file_digest(file, "sha256").hexdigest()
        return None

    def _remove(self, name: str) -> None:
        os.remove(os.path.join(self._root, name))
        with suppress(OSError):  # at the first folder that is not empty
            while name := os.path.dirname(name):
                os.rmdir(os.path.join(self._root, name))


def _line(entry: Entry) -> bytes:
    return json.dumps(entry).encode() + b"\n"
