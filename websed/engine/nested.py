"""A page that reads a page. This closes the loop from a source back to the running of blocks."""

from __future__ import annotations

from websed.engine.session import Session
from websed.sources.wiki import Wiki


class WikiSession(Session):
    # Whether the warnings of a page that is read are among what the reader must be told.
    shows_warnings = False

    def _render(self, wiki: Wiki, page: str) -> tuple[str, str]:
        """If one of the page's blocks fails, so does the block that reads it."""
        from websed.engine.page import fill_page
        from websed.output.escaping.hosts import HostEscaper

        escaper = HostEscaper()
        filled = fill_page(wiki.text(page), self, escaper, fail_fast=True)
        if filled.errors:
            error = filled.errors[0]
            raise type(error)(f"its line {error.line}: {error.cause}", error.mend)
        html = escaper.rendered(filled.text, lambda text: wiki.to_html(text, page, self.budget))
        warnings = filled.warnings if self.shows_warnings else []
        return html, "; ".join(filled.notices + warnings)
