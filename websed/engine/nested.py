"""A page that reads a page. This closes the loop from a source back to the running of blocks."""

from __future__ import annotations

from websed.engine.session import Session
from websed.sources.wiki import Wiki


class WikiSession(Session):
    def _render(self, wiki: Wiki, page: str) -> tuple[str, str]:
        """If one of the page's blocks fails, so does the block that reads it."""
        from websed.engine.page import fill_page
        from websed.escaping.tokens import Tokens

        tokens = Tokens()
        filled = fill_page(wiki.text(page), self, tokens, fail_fast=True)
        if filled.errors:
            error = filled.errors[0]
            raise type(error)(f"its line {error.line}: {error.cause}", error.mend)
        return tokens.swapped(wiki.to_html(filled.text, page)), "; ".join(filled.notices)
