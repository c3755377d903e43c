"""Saves the items of a crawl as files, never outside one folder."""

from __future__ import annotations

import hashlib
import mimetypes
import os
import re
from collections.abc import Callable
from urllib.parse import quote, unquote

from websed.crawler.fetchers import INDEX, Item
from websed.errors import quoted
from websed.files import replace_file, spare_name_beside

LONGEST_NAME = 200  # bytes; file systems allow 255, and a number may be added
_UNSAFE = re.compile(
    r"""
    [\x00-\x1f/\\?:*"<>|]   # what some file system refuses
    | ^\.(?=\.?$|git$)      # the first dot of . and .., and of .git, whose content Git would obey
    """,
    re.VERBOSE,
)


class Mirror:
    """A folder that items are saved in, each under its path. `report` is told of any that cannot be."""

    def __init__(self, folder: str, report: Callable[[str], object]) -> None:
        os.makedirs(folder, exist_ok=True)
        self._root = os.path.realpath(folder)
        self._report = report
        self._written: set[str] = set()

    def save(self, item: Item) -> Item:
        """Writes the item's file. Returns the item, so that saving can be one stage of a stream."""
        path, question_mark, query = item.file_path.partition("?")
        *segments, name = path.split("/")

        folder = self._root
        for segment in segments:
            if not segment:
                continue
            folder = os.path.join(folder, _file_name(segment))
            if os.path.islink(folder):  # it may lead anywhere
                self._report(f"not saved: {quoted(item['_path'])} would be written through a link")
                return item
            self._make_folder(folder)

        # The query is part of the name, since each query is a page of its own.
        name = (name or _index_name(item)) + question_mark + query
        target = os.path.join(folder, _file_name(name))
        if os.path.isdir(target) and not os.path.islink(target):  # the page `a` came after `a/b`
            target = os.path.join(target, INDEX)
        replace_file(self._reserve(target), [item.data])
        return item

    def _make_folder(self, folder: str) -> None:
        """Makes a folder. A page that has its name becomes its index."""
        if os.path.isfile(folder):
            aside = spare_name_beside(folder)
            os.rename(folder, aside)
            os.mkdir(folder)
            index = self._reserve(os.path.join(folder, INDEX))
            os.rename(aside, index)
        os.makedirs(folder, exist_ok=True)

    def _reserve(self, path: str) -> str:
        """Takes the path for one item, or a numbered one if another item, a link or a folder has it."""
        stem, extension = os.path.splitext(path)
        number = 1
        while path in self._written or os.path.islink(path) or os.path.isdir(path):
            number += 1
            path = f"{stem}-{number}{extension}"
        self._written.add(path)
        return path


def _file_name(segment: str) -> str:
    """A safe name for one segment of a URL. What cannot stand in a name keeps its percent escape."""
    name = _UNSAFE.sub(_percent_escape, unquote(segment))
    if len(name.encode()) > LONGEST_NAME:
        return _shortened(name)
    return name


def _percent_escape(found: re.Match[str]) -> str:
    return f"%{ord(found[0]):02X}"


def _shortened(name: str) -> str:
    """Shortens a name, with a hash that keeps apart two names that start alike."""
    start = quote(name)[:150]
    digest = hashlib.sha256(name.encode()).hexdigest()[:16]
    extension = os.path.splitext(name)[1][:10]
    return f"{start}-{digest}{extension}"


def _index_name(item: Item) -> str:
    """The name for an item at a folder's URL. An image there must not pass for a page."""
    if item["_content"] is not None:
        return INDEX
    return "index" + (mimetypes.guess_extension(item["_mimetype"]) or "")
