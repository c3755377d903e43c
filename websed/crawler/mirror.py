"""Saves items as files, never outside one folder."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Callable
from itertools import count
from urllib.parse import quote, unquote

from websed.crawler.item import Item
from websed.errors import quoted
from websed.files import replace_file, spare_name_beside

INDEX = "index.html"
LONGEST_NAME = 200


def _file_name(segment: str) -> str:
    """What cannot stand in a name keeps its percent escape."""
    name = re.sub(r"[\x00-\x1f/\\?:*\"<>|]|^\.(?=\.?$|git$)", lambda found: f"%{ord(found[0]):02X}", unquote(segment))
    if len(name.encode()) > LONGEST_NAME:
        name = quote(name)[:150] + "-" + hashlib.sha256(name.encode()).hexdigest()[:16] + os.path.splitext(name)[1][:10]
    return name


class Mirror:
    def __init__(self, folder: str, report: Callable[[str], object]) -> None:
        os.makedirs(folder, exist_ok=True)
        self._root = os.path.realpath(folder)
        self._report = report
        self._written: set[str] = set()

    def save(self, item: Item) -> Item:
        path, mark, query = item["_path"].removeprefix("./").partition("?")
        *folders, name = path.split("/")
        folder = self._root
        for segment in filter(None, folders):
            folder = os.path.join(folder, _file_name(segment))
            if os.path.islink(folder):
                self._report(f"not saved: {quoted(item['_path'])} would be written through a link")
                return item
            self._make_folder(folder)
        target = os.path.join(folder, _file_name((name or INDEX) + mark + query))
        if os.path.isdir(target) and not os.path.islink(target):  # `a` beside `a/b`
            target = os.path.join(target, INDEX)
        replace_file(self._free(target), [item.data])
        return item

    def _make_folder(self, folder: str) -> None:
        """A page that has the folder's name becomes its index."""
        if os.path.isfile(folder):
            aside = spare_name_beside(folder)
            os.rename(folder, aside)
            os.mkdir(folder)
            os.rename(aside, self._free(os.path.join(folder, INDEX)))
        os.makedirs(folder, exist_ok=True)

    def _free(self, target: str) -> str:
        """The name itself, unless another item or a link has it."""
        stem, extension = os.path.splitext(target)
        numbers = count(2)
        while target in self._written or os.path.islink(target) or os.path.isdir(target):
            target = f"{stem}-{next(numbers)}{extension}"
        self._written.add(target)
        return target
