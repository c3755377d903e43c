"""One view of one page in a host."""

from __future__ import annotations

from collections.abc import Sequence

from websed.engine.nested import WikiSession
from websed.engine.page import Chooser, FilledPage, fill_page
from websed.engine.scheduler import BlockResult, run_blocks
from websed.escaping.for_hosts import HostEscaper
from websed.language.markers import BlockText
from websed.limits import Budget
from websed.settings import Settings
from websed.sources.wiki import Wiki


class HostPage:
    """Its blocks share their downloads and their time. What they give is marked text, for `escaper` to hide."""

    def __init__(self, wiki: Wiki, settings: Settings, name: str | None, escaper: HostEscaper | None = None) -> None:
        self.escaper = escaper or HostEscaper()
        self._session = WikiSession(settings, wiki, page=name)

    @property
    def paths_read(self) -> set[str]:
        return self._session.paths_read

    def last_budget(self) -> Budget:
        """For rendering the page once its blocks have run."""
        return self._session.budget.with_grace()

    def filled(self, text: str, chosen: Chooser | None = None) -> FilledPage:
        """For a host that hands over the page's whole text."""
        return fill_page(text, self._session, self.escaper, chosen=chosen)

    def results(self, blocks: Sequence[BlockText]) -> list[BlockResult]:
        """For a host that finds the blocks itself."""
        return run_blocks(blocks, self._session, self.escaper)
