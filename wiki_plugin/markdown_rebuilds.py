"""Makes site builders run a page's blocks again, where they would keep the page because its text has not changed."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any

from websed.hosts import has_opener

_JSON_DEPTH = 128  # serde_json writes any depth, and refuses to read this one
_AT_FDCWD, _UTIME_OMIT = -100, (1 << 30) - 2  # from Linux's headers
_POLL_SECONDS = 1
_REFRESH_SECONDS = 300  # for results on the web, and for those that go stale by their age


def rebuild_in_dirty_mkdocs() -> None:
    """MkDocs loads its Markdown extensions before it builds, but has no hook for what `--dirty` skips."""
    if files := sys.modules.get("mkdocs.structure.files"):
        _count_blocks_as_modified(files.File)


@cache
def _count_blocks_as_modified(file_class: Any) -> None:
    is_newer = file_class.is_modified

    def is_modified(file: Any) -> bool:
        return is_newer(file) or (file.is_documentation_page() and _may_have_blocks(file.abs_src_path))

    file_class.is_modified = is_modified


def _may_have_blocks(path: str) -> bool:
    with open(path, encoding="utf-8", errors="replace") as file:
        text = file.read()
    return has_opener(text) or "-8<-" in text or "{%" in text  # a snippet or an include may bring one


def keep_out_of_zensical_cache(meta: dict[str, Any]) -> None:
    """Zensical stores a page with its metadata as JSON, and renders it again if it cannot read that back."""
    nested: list[Any] = []
    for _ in range(_JSON_DEPTH):
        nested = [nested]
    meta["websed_uncached"] = nested


class _Watcher:
    """Has `zensical serve` render a page again when a file changes that its blocks may read."""

    def __init__(self, site_folder: str) -> None:
        self._site = os.path.realpath(site_folder)
        self._pages: dict[str, tuple[frozenset[str], float]] = {}  # what each may read, and when it did
        self._states: dict[str, int] = {}
        threading.Thread(target=self._watch, daemon=True).start()

    def add(self, page: str, paths: Iterable[str]) -> None:
        watched = frozenset(paths)
        for path in watched - self._states.keys():
            self._states[path] = self._state(path)
        self._pages[page] = (watched, time.monotonic())

    def _watch(self) -> None:
        while True:
            started = time.monotonic()
            states = {path: self._state(path) for path in self._states.copy()}
            changed = {path for path, state in states.items() if state != self._states[path]}
            self._states.update(states)
            for page, (paths, rendered) in self._pages.copy().items():
                if paths & changed or started - rendered > _REFRESH_SECONDS:
                    self._pages[page] = (paths, started)
                    _nudge(page)
            time.sleep(max(_POLL_SECONDS, 10 * (time.monotonic() - started)))  # a large tree is walked less often

    def _state(self, path: str) -> int:
        files = [path] if os.path.isfile(path) else []
        for folder, folders, names in os.walk(os.path.realpath(path)):
            folders[:] = [name for name in folders if name[0] != "." and os.path.join(folder, name) != self._site]
            files += [os.path.join(folder, name) for name in names if name[0] != "."]
        return hash(frozenset(map(_version, files)))


def _version(file: str) -> tuple[str, int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return file, status.st_mtime_ns, status.st_size


def _nudge(page: str) -> None:
    """Setting a file's times to what they are changes nothing, but its watchers are told of it."""
    with suppress(OSError):
        status = os.stat(page)
        if sys.platform == "linux":
            import ctypes

            # Zensical heeds only IN_MODIFY. Linux sends that if the access time is left out, which os.utime cannot do.
            times = (ctypes.c_long * 4)(0, _UTIME_OMIT, *divmod(status.st_mtime_ns, 10**9))
            ctypes.CDLL(None).utimensat(_AT_FDCWD, os.fsencode(page), times, 0)
        else:
            os.utime(page, ns=(status.st_atime_ns, status.st_mtime_ns))


zensical_watcher = cache(_Watcher)
