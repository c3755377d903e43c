"""`websed crawl`: prints a line of JSON for each page and file of a site, and with `--save` keeps them as files."""

from __future__ import annotations

import hashlib
import json
import mimetypes
import os
import re
import sys
from argparse import ArgumentTypeError
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import quote, unquote

from websed.cli.console import progress, report
from websed.cli.options import as_typed, at_least, new_parser, settings_of
from websed.crawler.fetchers import INDEX, Item
from websed.crawler.walk import Crawler, CrawlOptions
from websed.errors import quoted
from websed.files import replace_file, spare_name_beside
from websed.records.batch import Spool

EXAMPLES = r"""
  websed crawl https://docs.example.org/ --ignore '\.zip$' --save mirror > items.jsonl
  websed crawl site/ | websed -e '@view json' -e '@where _type == "Image"' -t '%(_path)s'"""

LONGEST_NAME = 200  # bytes; file systems allow 255, and a number may be added
_UNSAFE = re.compile(
    r"""
    [\x00-\x1f/\\?:*"<>|]   # what some file system refuses
    | ^\.(?=\.?$|git$)      # the first dot of . and .., and of .git, whose content Git would obey
    """,
    re.VERBOSE,
)


def main(arguments: list[str]) -> int:
    """Crawls the site, and returns the exit status."""
    parser = new_parser("websed crawl", "Prints a line of JSON for each page and file of a site.", EXAMPLES)
    add = parser.add_argument
    add("start", metavar="URL|FOLDER", help="where to start; only links below it are followed")
    add("--ignore", action="append", default=[], type=as_typed, metavar="PATTERN", help="skip URLs that match")
    add(
        "--sub",
        action="append",
        default=[],
        type=as_typed,
        metavar="/PATTERN/TEXT/",
        help="edit each page as sed would, before its links are found",
    )
    add(
        "--alias",
        action="append",
        default=[],
        metavar="BASE",
        help="treat links that start with BASE as links to this site",
    )
    add("--max-size", type=_size, metavar="BYTES", help="skip pages and files larger than this, as in 500k or 20M")
    add("--depth", type=at_least(0), metavar="N", help="follow at most N links from the start")
    add("--max-pages", type=at_least(1), metavar="N", help="stop after N pages and files")
    add("--save", metavar="DIR", help="also save each page and file in this folder")
    add(
        "--all-backlinks",
        action="store_true",
        help="print only at the end, so that _backlinks has every link to a page",
    )
    given = parser.parse_args(arguments)
    options = CrawlOptions(given.ignore, given.sub, given.alias, given.max_size, given.depth, given.max_pages, report)
    items: Iterable[Item] = Crawler(given.start, options, settings_of(given, trusted=True)).items()
    if given.save:
        items = map(Mirror(given.save, report).save, items)
    if not sys.stdout.isatty():
        items = progress(items, None)
    for item in _at_the_end(items) if given.all_backlinks else items:
        sys.stdout.buffer.write(json.dumps(item, ensure_ascii=False).encode(errors="backslashreplace") + b"\n")
        sys.stdout.buffer.flush()
    return 0


def _size(text: str) -> int:
    """Reads a number of bytes such as 500k."""
    if not (found := re.fullmatch(r"(?i)([0-9]+)\s*([kmg]?)b?", text)):
        raise ArgumentTypeError("needs a size such as 5000, 500k or 20M")
    return int(int(found[1]) * 1000 ** " kmg".index(found[2].lower() or " "))


def _at_the_end(items: Iterable[Item]) -> Iterator[Item]:
    """Holds every item back until the crawl is over.

    The content waits on disk, while the lists of backlinks stay where the crawl can add to them.
    """
    spool: Spool[Item] = Spool()
    backlinks = []
    for item in items:
        backlinks.append(item["_backlinks"])
        spool.append(Item(item, _backlinks=None), len(item["_content"] or ""))
    for item, links in zip(spool, backlinks):
        yield Item(item, _backlinks=links)


class Mirror:
    """Saves items under their paths, and never outside its folder. `report` is told of any that cannot be saved."""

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
