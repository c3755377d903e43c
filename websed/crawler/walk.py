"""Walks a site breadth first. Several pages are fetched at once, but every decision is made in order."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from websed.crawler.extract import canonical, links_in_html, links_in_style
from websed.crawler.fetchers import Fetcher, FolderFetcher, Response, TooLarge, WebFetcher
from websed.crawler.item import Item, is_html, is_text, item_type
from websed.errors import SourceError, WebSedError, WrongBlock, quoted
from websed.http.policy import origin
from websed.http.urls import is_url, split_credentials
from websed.language.directives import parse_sub
from websed.limits import Budget
from websed.masking import masked
from websed.patterns.pattern import Pattern
from websed.settings import Settings
from websed.sources.document import media_type_of
from websed.text.decode import charset
from websed.text.edits import rewritten
from websed.threads import thread_pool

AT_ONCE = 8
LONGEST_URL = 4000


def _log(message: str) -> None:
    import logging

    logging.getLogger("websed").warning("%s", message)


class CrawlOptions(NamedTuple):
    ignore: Sequence[str] = ()
    sub: Sequence[str] = ()
    alias: Sequence[str] = ()
    max_size: int | None = None
    depth: int | None = None
    max_pages: int | None = None
    report: Callable[[str], object] = _log  # is told of broken links, and of what is passed over


class _Link(NamedTuple):
    url: str
    order: int
    depth: int
    backlinks: list[dict[str, str]]


class Crawler:
    def __init__(self, start: str, options: CrawlOptions, settings: Settings) -> None:
        self._options, self._limits = options, settings.limits
        self._ignored = [Pattern(text, None, settings.limits) for text in options.ignore]
        self._subs = [parse_sub(text, None, settings.limits) for text in options.sub]
        self._fetcher: Fetcher
        if is_url(start):
            url, credentials = split_credentials(start)
            self._fetcher, self._start = WebFetcher(url, credentials, settings), canonical(url)
        elif os.path.isdir(start):
            self._fetcher = folder = FolderFetcher(start)
            self._start = canonical(folder.base)
        else:
            raise SourceError(f"{quoted(start, 300)} is neither a URL nor a folder", "start a URL with https://")
        if not all(map(is_url, options.alias)):
            raise WrongBlock("an alias must be a URL", "write it like https://www.example.org/docs/")
        self._aliases = [_base_of(canonical(split_credentials(alias)[0])) for alias in options.alias]
        self._base = _base_of(self._start)
        self._seen: dict[str, _Link] = {}
        self._redirects: dict[str, str] = {}
        self._queue: deque[_Link] = deque()
        self._links = 0

    def items(self) -> Iterator[Item]:
        most = self._options.max_pages or self._limits.crawl_pages
        under_way: deque[tuple[_Link, Future[Response]]] = deque()
        with thread_pool(AT_ONCE) as executor:
            yield self._first_item()
            at_once = 1 if self._fetcher.delay(self._base) else AT_ONCE
            count = 1
            while (self._queue or under_way) and count < most:
                while self._queue and len(under_way) < min(at_once, most - count):
                    link = self._queue.popleft()
                    under_way.append((link, executor.submit(self._get, link.url)))
                link, future = under_way.popleft()
                if item := self._item_or_report(link, future):
                    count += 1
                    yield item
        if self._queue and not self._options.max_pages:
            error = self._limits.passed("crawl_pages", "the site has more pages")
            error.mend = "leave out an endless part with --ignore or --depth, or set --max-pages"
            raise error
        if self._queue:
            self._options.report(f"stopped after {most} items, with {len(self._queue)} links not followed")

    def _budget(self) -> Budget:
        return Budget(self._limits, shares_process=True).within("block_seconds", "it")

    def _get(self, url: str) -> Response:
        asked = self._options.max_size
        return self._fetcher.get(url, self._limits.held_bytes if asked is None else asked, self._budget())

    def _first_item(self) -> Item:
        """Where the start redirects out of its base, say to https, the site is the one that it leads to."""
        link = self._seen[self._start] = _Link(self._start, 0, 0, [])
        url = self._start
        try:
            for _ in range(int(self._limits.redirects) + 1):
                if not self._fetcher.allows(url):
                    raise SourceError("its robots.txt does not allow it to be crawled")
                response = self._get(url)
                if not response.redirect:
                    return self._item(link, url, response)
                url = canonical(response.redirect)
                self._seen[url] = link
                if not url.startswith(self._base):
                    self._aliases.append(self._base)
                    self._base = _base_of(url)
            raise self._limits.passed("redirects", "there are too many redirects")
        except WebSedError as error:
            raise type(error)(f"{masked(url)}: {error.cause}", error.mend) from None

    def _item_or_report(self, link: _Link, future: Future[Response]) -> Item | None:
        try:
            url, response = link.url, future.result()
            hops = 0
            while response.redirect:
                target = self._redirected(link, url, canonical(response.redirect))
                if target is None:
                    return None
                self._limits.check("redirects", hops := hops + 1, "there are too many redirects")
                url, response = target, self._get(target)
            return self._item(link, url, response)
        except WebSedError as error:
            what = "passed over" if isinstance(error, TooLarge) else "broken link"
            self._options.report(masked(f"{what} {link.url} in {link.backlinks[0]['url']}: {error.cause}"))
            return None

    def _redirected(self, link: _Link, url: str, target: str) -> str | None:
        """The URL to fetch next, or None if it is out of bounds or has its own turn."""
        target = self._own(target)
        self._redirects[url] = last = target
        while last in self._redirects and last != url:
            last = self._redirects[last]
        if last == url:
            del self._redirects[url]
            raise SourceError("it redirects in a loop")
        if not self._is_wanted(target):
            return None
        if (other := self._seen.setdefault(target, link)) is link:
            return target
        known = {backlink["url"] for backlink in other.backlinks}
        other.backlinks.extend(backlink for backlink in link.backlinks if backlink["url"] not in known)
        self._seen[link.url] = other
        return None

    def _own(self, url: str) -> str:
        """The URL as one of this site's, or empty if it is not."""
        bases = [self._base, *self._aliases]
        base = max((each for each in bases if url.startswith(each) or url + "/" == each), key=len, default="")
        return base and self._base + url[len(base) :]

    def _is_wanted(self, url: str) -> bool:
        if not url or len(url) > LONGEST_URL or re.search(r"(?i)(?:/|%2f|%5c)\.\.(?:%2f|%5c|/|$)", url):
            return False
        both = f"{url}\n{url[len(self._base) :]}\n"
        if any(pattern.search(both, 0, len(both), self._budget()) for pattern in self._ignored):
            return False
        return origin(url) == origin(self._base) and self._fetcher.allows(url)

    def _item(self, link: _Link, url: str, response: Response) -> Item:
        content_type = response.headers.get("content-type", "")
        media_type = media_type_of(content_type) or "application/octet-stream"
        data, content = response.data, None
        if is_text(media_type):
            encoding = charset(content_type, data, is_markup=media_type.endswith(("html", "xml")))
            content = data.decode(encoding, "replace").removeprefix("\ufeff")
        if content is not None and (is_html(media_type) or media_type == "text/css"):
            if (changed := self._rewritten(content)) != content:
                content, data = changed, changed.encode(encoding, "xmlcharrefreplace")
            self._add_links(link, url, content, media_type)
        item = Item(
            _path=(url[len(self._base) :] or "./") if link.order else "",
            _site_url=self._base,
            _origin=link.url if url != link.url else None,
            _mimetype=media_type,
            _type=item_type(media_type),
            _content=content,
            _content_info=response.headers,
            _sortorder=link.order,
            _backlinks=link.backlinks,
        )
        item.data = data
        return item

    def _rewritten(self, content: str) -> str:
        ending = "" if content.endswith("\n") else "\n"
        for pattern, replacement in self._subs:
            content = rewritten(content + ending, pattern, replacement, self._budget()).removesuffix(ending)
        return content

    def _add_links(self, page: _Link, url: str, content: str, media_type: str) -> None:
        found = (
            links_in_html(content, url, self._base, self._budget())
            if is_html(media_type)
            else links_in_style(content, url, self._base)
        )
        may_go_deeper = self._options.depth is None or page.depth < self._options.depth
        for written, text in found.items():
            target = self._own(written)
            if target not in self._seen and may_go_deeper and self._is_wanted(target):
                self._links += 1
                self._seen[target] = _Link(target, self._links, page.depth + 1, [])
                self._queue.append(self._seen[target])
            link = self._seen.get(target)
            if link and link is not page and not (link.backlinks and link.backlinks[-1]["url"] == url):
                link.backlinks.append({"url": url, "text": text})


def _base_of(url: str) -> str:
    """The folder of a URL that names a file, and otherwise the URL itself as a folder."""
    url = url.partition("?")[0]
    last = urlsplit(url).path.rpartition("/")[2]
    return urljoin(url, ".") if not last or re.search(r"\.[a-zA-Z]\w*$", last) else url + "/"
