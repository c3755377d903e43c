"""Keeps a scraped value from becoming markup, wherever the output goes."""

from websed.escaping.base import Escaper


def escaper_for(escape: str | None) -> Escaper:
    if escape == "markdown":
        from websed.escaping.for_markdown import MarkdownEscaper

        return MarkdownEscaper()
    if escape == "html":
        from websed.escaping.for_html import HtmlEscaper

        return HtmlEscaper()
    return Escaper()
