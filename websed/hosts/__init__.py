"""All that a wiki's adapter may import. The rest of WebSed can change under it.

An adapter makes a `HostPage` for each view of a page, and runs the page's blocks through it.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from functools import cache
from urllib.parse import unquote

from websed.config import load_settings
from websed.engine.nested import WikiSession
from websed.engine.page import Chooser, FilledPage, fill_page, run_blocks, warning_notes
from websed.engine.session import BlockResult
from websed.errors import SourceError, WebSedError, WrongBlock, quoted
from websed.language.pages import HOLDS_WIKI_TEXT, BlockText, bare_block, find_blocks, has_opener
from websed.limits import Budget
from websed.output.escaping.assets import (
    SCRIPT,
    STATIC_FOLDER,
    STYLE,
    asset_elements,
    needs_assets,
    page_assets,
    page_script,
    page_style,
    static_text,
)
from websed.output.escaping.base import TableStyle, details_in_page
from websed.output.escaping.hosts import NO_LINKS, HostEscaper, HostLinks, restored_title
from websed.output.escaping.marks import LINE, LINK_PREFIX, TABLE, TOKEN, HiddenText, without_seams
from websed.records.drawings import Locator
from websed.records.values import number
from websed.settings import Settings
from websed.sources.block_secrets import masked_block, without_secrets
from websed.sources.http.request import without_fragment, without_query
from websed.sources.wiki import Folder, Wiki, in_natural_order

__all__ = [
    "HOLDS_WIKI_TEXT",
    "LINE",
    "LINK_PREFIX",
    "NO_LINKS",
    "SCRIPT",
    "STATIC_FOLDER",
    "STYLE",
    "TABLE",
    "TOKEN",
    "BlockText",
    "Folder",
    "HiddenText",
    "HostEscaper",
    "HostLinks",
    "HostPage",
    "Settings",
    "SourceError",
    "TableStyle",
    "WebSedError",
    "WrongBlock",
    "asset_elements",
    "bare_block",
    "details_in_page",
    "find_blocks",
    "has_opener",
    "in_natural_order",
    "load_settings",
    "masked_block",
    "name_in",
    "needs_assets",
    "number",
    "page_assets",
    "page_script",
    "page_style",
    "quoted",
    "restored_title",
    "static_text",
    "without_seams",
    "without_secrets",
]


class HostPage:
    """One view of one page.

    Its blocks share their downloads and their time. What they give is marked text, for `escaper` to hide.
    """

    def __init__(self, wiki: Wiki, settings: Settings, name: str | None, escaper: HostEscaper | None = None) -> None:
        self.escaper = escaper or HostEscaper()
        self._session = HostSession(settings, wiki, page=name)
        self._name = name
        self._started = time.time()

    def so_far(self) -> HostPage:
        """Another view, which never waits for the web. It has this one's results so far, and else stored copies."""
        from websed.sources.http.client import StoredClient

        session = self._session
        page = HostPage(session.wiki, session.settings, self._name, self.escaper)
        page._session.carry_on_from(session, StoredClient(session.settings, self._started))
        return page

    @property
    def has_used_the_web(self) -> bool:
        return self._session.has_used_the_web

    @property
    def paths_read(self) -> set[str]:
        return self._session.paths_read

    @property
    def files_read(self) -> set[str]:
        return self._session.files_read

    def has_read(self, url: str) -> bool:
        """Whether it is the `_url` of a file or a page that a block has read."""
        return name_in(url) in self.paths_read

    def links(self, locate: Locator, other_target: Callable[[str], str] = str) -> HostLinks:
        """The links for `escaper.restored`.

        `locate` is given the name of a file or a page, and `other_target` any other relative link of a value's.
        """

        def to_file(url: str) -> str | None:
            found = locate(name_in(url))
            return found and found + url.removeprefix(_path_in(url))

        def to_target(url: str) -> str | None:
            return to_file(url) if self.has_read(url) else other_target(url)

        return HostLinks(cache(to_file), cache(to_target))

    def last_budget(self) -> Budget:
        """The budget for rendering the page once its blocks have run."""
        return self._session.budget.with_grace()

    def filled(self, text: str, chosen: Chooser | None = None) -> FilledPage:
        """Replaces each block with its output, for a host that hands over the page's whole text."""
        return fill_page(text, self._session, self.escaper, chosen=chosen, shows_warnings=True)

    def results(self, blocks: Sequence[BlockText]) -> list[BlockResult]:
        """Runs these blocks side by side, for a host that finds the blocks itself."""
        results = run_blocks(blocks, self._session, self.escaper)
        return [each._replace(text=each.text + warning_notes(each.warnings, self.escaper)) for each in results]


class HostSession(WikiSession):
    """A session whose warnings are shown to the page's readers, since a host has no standard error."""

    shows_warnings = True


def name_in(url: str) -> str:
    """The file or page that a relative link names."""
    return unquote(_path_in(url), errors="surrogateescape")


def _path_in(url: str) -> str:
    return without_query(without_fragment(url))
