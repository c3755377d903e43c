"""Keeps a scraped value from becoming markup. An escaper is an `Escaper` in a file of its own, and a row here."""

from websed.escaping.base import Escaper
from websed.registry import Registry

ESCAPERS = Registry[Escaper](
    {
        "markdown": "websed.escaping.for_markdown:MarkdownEscaper",
        "html": "websed.escaping.for_html:HtmlEscaper",
        "xml": "websed.escaping.for_xml:XmlEscaper",
        "json": "websed.escaping.for_json:JsonEscaper",
        "none": "websed.escaping.base:Escaper",
    }
)


def escaper_for(name: str | None) -> Escaper:
    return ESCAPERS[name or "none"]()
