"""`websed crawl`: prints a line of JSON for each page and file of a site."""

from __future__ import annotations

import json
import re
import sys
from argparse import ArgumentTypeError
from collections.abc import Iterable, Iterator

from websed.cli.console import progress, report
from websed.cli.options import as_typed, at_least, new_parser, settings_of
from websed.crawler.fetchers import Item
from websed.crawler.mirror import Mirror
from websed.crawler.walk import Crawler, CrawlOptions
from websed.records.batch import Spool

EXAMPLES = r"""
  websed crawl https://docs.example.org/ --ignore '\.zip$' --save mirror > items.jsonl
  websed crawl site/ | websed -e '@view json' -e '@where _type == "Image"' -t '%(_path)s'"""


def main(arguments: list[str]) -> int:
    """Crawls the site, and returns the exit status."""
    parser = new_parser("websed crawl", "Prints a line of JSON for each page and file of a site.", EXAMPLES)
    add = parser.add_argument
    add("start", metavar="URL|FOLDER")
    add("--ignore", action="append", default=[], type=as_typed, metavar="PATTERN", help="pass over URLs that match")
    add("--sub", action="append", default=[], type=as_typed, metavar="/PATTERN/TEXT/", help="rewrite each page first")
    add("--alias", action="append", default=[], metavar="BASE", help="another base that means this site")
    add("--max-size", type=_size, metavar="BYTES", help="pass over larger items")
    add("--depth", type=at_least(0), metavar="N", help="follow at most N links from the start")
    add("--max-pages", type=at_least(1), metavar="N", help="stop after N items")
    add("--save", metavar="DIR", help="also write each item as a file")
    add("--all-backlinks", action="store_true", help="print at the end, when every item's _backlinks are complete")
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
