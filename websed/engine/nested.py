"""A page that reads a page. This closes the loop from a source back to the running of blocks."""

from __future__ import annotations

from websed.engine.session import Session
from websed.sources.wiki import Wiki


class WikiSession(Session):
    def _render(self, wiki: Wiki, page: str) -> tuple[str, str]:
        """If one of the page's blocks fails, so does the block that reads it."""
        from websed.engine.page import fill_page
        from websed.escaping.for_hosts import HostEscaper

        escaper = HostEscaper()
        filled = fill_page(wiki.text(page), self, escaper, fail_fast=True)
        if filled.errors:
            error = filled.errors[0]
            raise type(error)(f"its line {error.line}: {error.cause}", error.mend)
        html = escaper.rendered(filled.text, lambda text: wiki.to_html(text, page, self.budget))
        return html, "; ".join(filled.notices)
