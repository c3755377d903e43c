"""The formats of the report. A format is a `Format` in a file of its own, and a row here."""

from websed.registry import Registry
from websed.report.formats.base import Format

# A name is for --format, and is a file's ending too.
FORMATS = Registry[Format](
    {
        "text": "websed.report.formats.terminal:Terminal",
        "html": "websed.report.formats.page:Page",
        "md": "websed.report.formats.summary:Summary",
        "svg": "websed.report.formats.badge:Badge",
        "xml": "websed.report.formats.junit:Junit",
        "json": "websed.report.formats.records:Records",
    }
)
