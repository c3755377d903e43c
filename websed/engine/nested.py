"""The session that can render a page, for a block whose source is another page.

That leads from a source back to the running of blocks, so it stands apart from session.py to keep the imports one way.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol, runtime_checkable

from websed.engine.session import Session
from websed.language.pages import BlockText, find_blocks
from websed.records.copies import CopyNotice
from websed.sources.wiki import Wiki

if TYPE_CHECKING:
    from websed.output.escaping.hosts import HostEscaper


@runtime_checkable
class HasOwnMarkup(Protocol):
    """A wiki whose pages are not Markdown."""

    def new_escaper(self) -> HostEscaper:
        """An escaper that writes its tables and line breaks."""

    def find_blocks(self, page: str) -> list[BlockText]:
        """The blocks that run when a page with that text is viewed, in order."""


class WikiSession(Session):
    """A session that can render the pages of its wiki."""

    # Whether the warnings of a page that is read are among what the reader must be told.
    shows_warnings = False

    def _render(self, wiki: Wiki, page: str) -> tuple[str, str]:
        """The page's HTML, and its notices. If one of its blocks fails, so does the block that reads it."""
        from websed.engine.page import fill_page
        from websed.output.escaping.hosts import HostEscaper

        if isinstance(wiki, HasOwnMarkup):
            escaper, find = wiki.new_escaper(), wiki.find_blocks
        else:
            escaper, find = HostEscaper(), find_blocks
        filled = fill_page(wiki.text(page), self, escaper, fail_fast=True, find=find)
        if filled.errors:
            error = filled.errors[0]
            raise type(error)(f"its line {error.line}: {error.cause}", error.mend)
        html = escaper.rendered(filled.text, lambda text: wiki.to_html(text, page, self.budget))
        warnings = filled.warnings if self.shows_warnings else []
        return html, CopyNotice.of(filled.copies, "; ".join(filled.remarks + warnings))
