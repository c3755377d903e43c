"""Keeps a scraped value from becoming markup. An escaper is an `Escaper` in a file of its own, and a row here."""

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
    return ESCAPERS[name or "none"]()
