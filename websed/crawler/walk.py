"""Walks a site breadth first, and gives an item for each page or file.

Several pages are fetched at once, but every decision is made in order, so a crawl gives the same items in the same
order on every run.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote

from websed.crawler.fetchers import (
    UNKNOWN_TYPE,
    Fetched,
    Item,
    TooLarge,
    has_links,
    is_html,
    is_text,
    item_type,
    open_site,
)
from websed.crawler.links import LONGEST_URL, PageLinks, SiteScope, canonical, links_in_html, links_in_style
from websed.errors import LimitExceeded, SourceError, WebSedError, printable
from websed.language.parser import parse_sub
from websed.limits import Budget, Limits
from websed.masking import masked, public_url
from websed.matching.decoding import charset
from websed.matching.edits import rewritten
from websed.matching.pattern import Pattern
from websed.processes import thread_pool
from websed.settings import Settings
from websed.sources.document import media_type_of

AT_ONCE = 8
_TOO_MANY_REDIRECTS = "there are too many redirects"


def _log(message: str) -> None:
    """Reports a message as a warning of the logger `websed`."""
    import logging

    logging.getLogger("websed").warning("%s", message)


class CrawlOptions(NamedTuple):
    """The options of `websed crawl`."""

    ignore: Sequence[str] = ()
    sub: Sequence[str] = ()
    alias: Sequence[str] = ()
    max_size: int | None = None
    depth: int | None = None
    max_pages: int | None = None
    report: Callable[[str], object] = _log  # is told of broken links, and of what is passed over


class Crawler:
    """One crawl of the site that starts at a URL, a folder or a file."""

    def __init__(self, start: str, options: CrawlOptions, settings: Settings) -> None:
        self._options = options
        self._limits = settings.limits
        self._new_budget = partial(_new_budget, settings.limits)
        ignored = [Pattern(text, None, settings.limits) for text in options.ignore]
        self._subs = [parse_sub(text, None, settings.limits) for text in options.sub]
        self._fetcher, start_url, base = open_site(start, settings)
        self._scope = SiteScope(base, options.alias, ignored, self._new_budget)
        self._frontier = Frontier(start_url)
        self._anchors = Anchors(self._frontier)

    def items(self) -> Iterator[Item]:
        """Gives each page and file as it is fetched. Broken links are reported, and do not stop the crawl."""
        most_items = self._options.max_pages or self._limits.crawl_pages
        with thread_pool(AT_ONCE) as executor:
            yield self._first_item()
            yield from self._linked_items(executor, most_items - 1)

        for url, page_url in self._anchors.missing():
            self._report_link("broken link", url, page_url, "the page has no such anchor")

        not_followed = self._frontier.waiting
        if not not_followed:
            return
        if not self._options.max_pages:
            limit = self._limits.passed("crawl_pages", "the site has more pages")
            mend = "leave out an endless part with --ignore or --depth, or set --max-pages"
            raise LimitExceeded(limit.cause, mend)
        self._options.report(f"stopped after {most_items} items, with {not_followed} links not followed")

    def _first_item(self) -> Item:
        """Fetches the start. A failure here fails the crawl, and a redirect may lead out of the base."""
        link = self._frontier.start
        url = link.url
        try:
            for _ in range(int(self._limits.redirects) + 1):
                if not self._fetcher.allows(url):
                    raise SourceError("its robots.txt does not allow it to be crawled")
                fetched = self._get(url)
                if not fetched.redirect:
                    return self._item(link, url, fetched)
                url = canonical(fetched.redirect)
                self._frontier.claim(link, url)
                self._scope.move_to(url)
            raise self._limits.passed("redirects", _TOO_MANY_REDIRECTS)
        except WebSedError as error:
            raise type(error)(f"{masked(url)}: {error.cause}", error.mend) from None

    def _linked_items(self, executor: Executor, items_left: int) -> Iterator[Item]:
        at_once = AT_ONCE
        if self._fetcher.delay(self._scope.base):
            at_once = 1
        under_way: deque[tuple[SiteLink, Future[Fetched]]] = deque()
        while items_left > 0 and (self._frontier.waiting or under_way):
            # Nothing is fetched that could not be given as an item.
            while self._frontier.waiting and len(under_way) < min(at_once, items_left):
                link = self._frontier.pop()
                future = executor.submit(self._get, link.url)
                under_way.append((link, future))
            # The oldest is awaited, not the fastest, so that the order does not depend on the network.
            link, future = under_way.popleft()
            item = self._item_or_report(link, future)
            if item:
                items_left -= 1
                yield item

    def _get(self, url: str) -> Fetched:
        """Fetches one URL. This is the one method that runs in the pool's threads."""
        most_bytes = self._options.max_size
        if most_bytes is None:
            most_bytes = self._limits.held_bytes
        return self._fetcher.get(url, most_bytes, self._new_budget())

    def _item_or_report(self, link: SiteLink, future: Future[Fetched]) -> Item | None:
        try:
            return self._item_after_redirects(link, future.result())
        except WebSedError as error:
            what = "passed over" if isinstance(error, TooLarge) else "broken link"
            page_url = link.backlinks[0]["url"]
            self._report_link(what, link.url, page_url, error.cause)
            return None

    def _report_link(self, what: str, url: str, page_url: str, cause: str) -> None:
        # A fragment stands as the page wrote it, so it may hold what a terminal would obey.
        self._options.report(f"{what} {printable(url, LONGEST_URL)} in {masked(page_url)}: {cause}")

    def _item_after_redirects(self, link: SiteLink, fetched: Fetched) -> Item | None:
        """Follows a link's redirects. None if they leave the crawl, or reach a URL that another link fetches."""
        url = link.url
        hops = 0
        while fetched.redirect:
            target = self._scope.own_url(canonical(fetched.redirect))
            if target is None:
                return None
            self._frontier.add_redirect(url, target)
            if not self._is_wanted(target) or not self._frontier.claim(link, target):
                return None
            hops += 1
            self._limits.check("redirects", hops, _TOO_MANY_REDIRECTS)
            url = target
            fetched = self._get(url)
        return self._item(link, url, fetched)

    def _is_wanted(self, own_url: str) -> bool:
        return self._scope.includes(own_url) and self._fetcher.allows(own_url)

    def _item(self, link: SiteLink, url: str, fetched: Fetched) -> Item:
        """Makes an item, and adds its links to the frontier. `url` is where the link has led."""
        content_type = fetched.headers.get("content-type", "")
        media_type = media_type_of(content_type) or UNKNOWN_TYPE
        data = fetched.data
        content = None
        if is_text(media_type):
            encoding = charset(content_type, data, is_markup=media_type.endswith(("html", "xml")))
            decoded = data.decode(encoding, "replace").removeprefix("\ufeff")
            content = decoded
            if has_links(media_type):
                content = self._rewritten(decoded)
                # A page that no --sub changes keeps its very bytes, even those that could not be decoded.
                if content != decoded:
                    data = content.encode(encoding, "xmlcharrefreplace")
                self._add_links(link, url, content, media_type)

        redirected_from = None
        if url != link.url:
            redirected_from = public_url(link.url)
        return Item.with_data(
            data,
            public_url(self._file_path(link, url, media_type)),
            _path=public_url(self._path(link, url)),
            _site_url=self._scope.base,
            _origin=redirected_from,
            _mimetype=media_type,
            _type=item_type(media_type),
            _content=content,
            _content_info=fetched.headers,
            _sortorder=link.order,
            _backlinks=link.backlinks,
        )

    def _path(self, link: SiteLink, url: str) -> str:
        if link is self._frontier.start:
            return ""
        # If the start names a file, the base is another item, and needs another path.
        return self._scope.path_of(url) or "./"

    def _file_path(self, link: SiteLink, url: str, media_type: str) -> str:
        # A page that is its own base is the index of what lies under it.
        if link is self._frontier.start and is_html(media_type) and not url.startswith(self._scope.base):
            return ""
        return self._scope.file_path_of(url)

    def _rewritten(self, content: str) -> str:
        """The content after each --sub."""
        # Patterns work on whole lines, so a last line that has no end is given one meanwhile.
        added_end = "" if content.endswith("\n") else "\n"
        for pattern, replacement in self._subs:
            lines = rewritten(content + added_end, pattern, replacement, self._new_budget())
            content = lines.removesuffix(added_end)
        return content

    def _add_links(self, page: SiteLink, page_url: str, content: str, media_type: str) -> None:
        if is_html(media_type):
            found = links_in_html(content, page_url, self._scope.base, self._new_budget())
        else:
            found = links_in_style(content, page_url, self._scope.base)

        self._add_anchors(page, page_url, found)
        may_go_deeper = self._options.depth is None or page.depth < self._options.depth
        for url, text in found.labels.items():
            target = self._scope.own_url(url)
            if target is None:
                continue
            link = self._frontier.find(target)
            if link is None and may_go_deeper and self._is_wanted(target):
                link = self._frontier.add(target, page.depth + 1)
            if link is not None and link is not page:
                link.add_backlink(public_url(page_url), text)

    def _add_anchors(self, page: SiteLink, page_url: str, found: PageLinks) -> None:
        if found.anchors is None:
            return
        self._anchors.add_page(page.order, found.anchors)
        for url, fragment in found.fragments:
            target = url if url == page_url else self._scope.own_url(url)
            if target:
                self._anchors.add_link(target, fragment, page_url)


class SiteLink(NamedTuple):
    """A URL of the site that the crawl has seen, with the pages that point to it."""

    url: str  # as it was first seen, before any redirect
    order: int  # 0 for the start
    depth: int
    backlinks: list[dict[str, str]]  # the item holds this very list, so it gains those that are found later

    def add_backlink(self, page_url: str, text: str) -> None:
        """Notes that a page points here, once for each page."""
        # A page's links are added together, so a repeat can only be of the last one.
        if self.backlinks and self.backlinks[-1]["url"] == page_url:
            return
        self.backlinks.append({"url": page_url, "text": text})

    def merge_backlinks(self, other: SiteLink) -> None:
        """Takes over the backlinks of a link that redirects here."""
        known = {backlink["url"] for backlink in self.backlinks}
        for backlink in other.backlinks:
            if backlink["url"] not in known:
                self.backlinks.append(backlink)


class Frontier:
    """The links that a crawl has seen, and those that it has yet to follow.

    Only one thread uses it, so that the order is the same on every run.
    """

    def __init__(self, start_url: str) -> None:
        self.start = SiteLink(start_url, order=0, depth=0, backlinks=[])
        self._seen = {start_url: self.start}  # the targets of redirects too
        self._redirects: dict[str, str] = {}
        self._queue: deque[SiteLink] = deque()
        self._last_order = 0

    @property
    def waiting(self) -> int:
        """The number of links that have yet to be followed."""
        return len(self._queue)

    def find(self, url: str) -> SiteLink | None:
        """The link for a URL, if it has been seen."""
        return self._seen.get(url)

    def add(self, url: str, depth: int) -> SiteLink:
        """Queues a URL that has not been seen."""
        self._last_order += 1
        link = SiteLink(url, self._last_order, depth, backlinks=[])
        self._seen[url] = link
        self._queue.append(link)
        return link

    def pop(self) -> SiteLink:
        """Takes the link that has waited longest."""
        return self._queue.popleft()

    def add_redirect(self, url: str, target: str) -> None:
        """Notes a redirect. Raises if it closes a loop, whose other parts may have been met by way of other links."""
        last = target
        while last != url and last in self._redirects:
            last = self._redirects[last]
        if last == url:
            self._redirects.pop(url, None)
            raise SourceError("it redirects in a loop")
        self._redirects[url] = target

    def claim(self, link: SiteLink, target: str) -> bool:
        """Whether `link` is the one to fetch the URL that it redirects to. If another is, that gets its backlinks."""
        owner = self._seen.setdefault(target, link)
        if owner is link:
            return True
        owner.merge_backlinks(link)
        self._seen[link.url] = owner
        return False


class Anchors:
    """Finds the links to a part of a page that the page does not have.

    A link may be seen before its page, so links are judged when the crawl ends.
    """

    def __init__(self, frontier: Frontier) -> None:
        self._frontier = frontier
        self._names_by_page: dict[int, frozenset[str]] = {}  # by the order of the page's link
        self._first_holders: dict[tuple[str, str], str] = {}  # by the link's target and fragment

    def add_page(self, order: int, names: frozenset[str]) -> None:
        """Notes the anchors that a page offers."""
        self._names_by_page[order] = names

    def add_link(self, target: str, fragment: str, page_url: str) -> None:
        """Notes a link's fragment, unless a browser needs no anchor for it."""
        name = fragment.partition(":~:")[0]  # what follows is text for the browser to find
        is_route = name.startswith(("/", "!"))  # for a script
        if name and name.lower() != "top" and not is_route:
            self._first_holders.setdefault((target, name), page_url)

    def missing(self) -> Iterator[tuple[str, str]]:
        """Each link to a missing anchor, and the first page that holds it. Only HTML that was read is judged."""
        for (target, name), page_url in self._first_holders.items():
            link = self._frontier.find(target)
            names = self._names_by_page.get(link.order) if link else None
            if names is not None and name not in names and unquote(name) not in names:
                yield f"{target}#{name}", page_url


def _new_budget(limits: Limits) -> Budget:
    """The time for one fetch, parse or search, which is that of a block. A crawl has no deadline as a whole."""
    return Budget(limits, shares_process=True).within("block_seconds", "it")
