"""Keeps a scraped value from becoming markup. Each choice of `--escape` is a subclass of `Escaper`, and a row here.

Start with base.py, which has the interface, and marks.py, which explains how values wait to be escaped.
"""

from websed.output.escaping.base import Escaper
from websed.registry import Registry

ESCAPERS = Registry[Escaper](
    {
        "markdown": "websed.output.escaping.markdown:MarkdownEscaper",
        "html": "websed.output.escaping.html:HtmlEscaper",
        "xml": "websed.output.escaping.data:XmlEscaper",
        "json": "websed.output.escaping.data:JsonEscaper",
        "none": "websed.output.escaping.base:Escaper",
    }
)


def escaper_for(name: str | None) -> Escaper:
    """A new escaper for one output. With no name, it leaves values as they are."""
    return ESCAPERS[name or "none"]()
