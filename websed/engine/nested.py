"""The session that can render a page, for a block whose source is another page.

That leads from a source back to the running of blocks, so it stands apart from session.py to keep the imports one way.
"""

from __future__ import annotations

from typing import Protocol, runtime_checkable

from websed.engine.session import Session
from websed.language.pages import BlockText, find_blocks
from websed.records.copies import CopyNotice
from websed.sources.wiki import Wiki


@runtime_checkable
class FindsBlocks(Protocol):
    """A wiki whose markup has its own rules for what is a block, and what only shows one."""

    def find_blocks(self, text: str) -> list[BlockText]:
        """The blocks that run when a page is viewed, in order."""


class WikiSession(Session):
    """A session that can render the pages of its wiki."""

    # Whether the warnings of a page that is read are among what the reader must be told.
    shows_warnings = False

    def _render(self, wiki: Wiki, page: str) -> tuple[str, str]:
        """The page's HTML, and its notices. If one of its blocks fails, so does the block that reads it."""
        from websed.engine.page import fill_page
        from websed.output.escaping.hosts import HostEscaper

        escaper = HostEscaper()
        find = wiki.find_blocks if isinstance(wiki, FindsBlocks) else find_blocks
        filled = fill_page(wiki.text(page), self, escaper, fail_fast=True, find=find)
        if filled.errors:
            error = filled.errors[0]
            raise type(error)(f"its line {error.line}: {error.cause}", error.mend)
        html = escaper.rendered(filled.text, lambda text: wiki.to_html(text, page, self.budget))
        warnings = filled.warnings if self.shows_warnings else []
        return html, CopyNotice.of(filled.copies, "; ".join(filled.remarks + warnings))
