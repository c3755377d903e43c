"""Writes a whole folder as a static site.

The site's folder has a record of what WebSed wrote there, so that a later build can remove what is no longer wanted.
"""

from __future__ import annotations

import hashlib
import json
import os
import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain

from websed.errors import SourceError
from websed.files import refuse_to_replace, replace_file
from websed.hosts.site.handouts import copy_for_site, published_file
from websed.hosts.site.links import relative_links
from websed.hosts.site.logs import RAW_TEXT, log_behind, raw_text, shared_files, viewer_files, viewer_of
from websed.hosts.site.navigation import SEARCH, Body, Frame, SiteContents, folder_index, html_name, index_of
from websed.hosts.site.pages import Rendered
from websed.hosts.site.search import entry_for, whole_index
from websed.settings import Settings
from websed.sources.wiki import Folder

RECORD = ".websed-site"

_WrittenFile = tuple[str, str]  # a file's name, and the SHA-256 of what was written to it


def write_site(
    output: str,
    wiki: Folder,
    pages: Mapping[str, Rendered],
    settings: Settings,
    skips_blocks: bool,
    on_withheld: Callable[[str, SourceError], None],
) -> None:
    """Writes the pages, the files that they link to and their logs' viewers, and removes what earlier builds left.

    It takes every page rendered, since the last may read a file that the first would replace.
    """
    documents = _documents(wiki, pages, settings)
    # A file of the wiki must not overwrite a page that has the same name.
    linked = {name for rendered in pages.values() for name in rendered.files} - set(documents)
    logs = {name for rendered in pages.values() for name in rendered.logs}
    inputs = set(chain.from_iterable(each.inputs for each in pages.values()))
    for name in (*documents, *linked):
        target = os.path.realpath(os.path.join(output, name))
        refuse_to_replace(target, inputs & {target})

    folder = SiteFolder(output)
    for name in sorted(linked):
        if path := published_file(wiki, name):
            try:
                folder.write(name, copy_for_site(name, path, settings))
            except SourceError as error:
                on_withheld(name, error)
    for name in sorted(logs):
        if path := published_file(wiki, name):
            _write_viewer(folder, name, path, settings)
    for name, content in (documents | (shared_files() if logs else {})).items():
        folder.write(name, [content])

    def is_kept(name: str) -> bool:
        if os.path.realpath(os.path.join(output, name)) in inputs:
            return True
        if not skips_blocks:
            return False
        # A skipped block may be what links to it.
        if log := log_behind(name):
            return log not in logs and published_file(wiki, log) is not None
        return name in shared_files() or (name not in linked and published_file(wiki, name) is not None)

    folder.remove_leftovers(is_kept)


def dead_links(output: str, page: str, rendered: Rendered) -> list[str]:
    """The page's links that lead to nothing, once the site is written. What others have put there counts."""
    folder = os.path.join(output, posixpath.dirname(page))
    return [path for path in relative_links(rendered.body) if not os.path.exists(os.path.join(folder, path))]


def _write_viewer(folder: SiteFolder, name: str, path: str, settings: Settings) -> None:
    is_published = folder.has_written(name)
    if not is_published:
        folder.write(posixpath.join(posixpath.dirname(viewer_of(name)), RAW_TEXT), raw_text(name, path, settings))
    for file, content in viewer_files(name, path, settings, is_published):
        folder.write(file, [content])


def _documents(wiki: Folder, pages: Mapping[str, Rendered], settings: Settings) -> dict[str, bytes]:
    """The site's HTML files by name: the pages, the folders' indexes and the search."""
    failures = {page: len(rendered.errors) for page, rendered in pages.items()}
    contents = SiteContents(list(pages), failures)
    frame = Frame(contents, settings)
    bodies = {index_of(folder): folder_index(contents, folder) for folder in contents.folders}
    bodies[SEARCH] = whole_index([entry_for(wiki, page, settings, rendered.body) for page, rendered in pages.items()])
    bodies |= {html_name(page): Body(rendered.title, rendered.body) for page, rendered in pages.items()}
    return {name: frame.around(name, body).html for name, body in bodies.items()}


class SiteFolder:
    """The folder of a rendered site, with its record, which has a line for each file that was written.

    The record is only a claim: a file is removed only if it is in the folder and is unchanged.
    """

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

    def has_written(self, name: str) -> bool:
        return name in self._written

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

    def _entries(self) -> Iterator[_WrittenFile]:
        if not os.path.isfile(self._record):
            return
        with open(self._record, "rb") as record:
            for line in record:
                with suppress(ValueError, TypeError, RecursionError):
                    name, digest = json.loads(line)
                    yield str(name), str(digest)

    def _save(self, entries: Iterable[_WrittenFile]) -> None:
        replace_file(self._record, map(_line, sorted(entries)))

    def _digest_of(self, name: str) -> str | None:
        """The file's SHA-256. None unless the name is that of a plain file in the folder, reached through no link."""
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


def _line(entry: _WrittenFile) -> bytes:
    return json.dumps(entry).encode() + b"\n"
