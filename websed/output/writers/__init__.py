"""The formats of a block's result. A format is a subclass of `Writer`, and a row here."""

from websed.output.writers.base import Writer
from websed.registry import Registry

# A name is for --format, and is a file's ending too. A row that starts with a dot is only that ending.
WRITERS = Registry[Writer](
    {
        "text": "websed.output.writers.base:TextWriter",
        "json": "websed.output.writers.exports:JsonWriter",
        "jsonl": "websed.output.writers.exports:JsonLinesWriter",
        "csv": "websed.output.writers.exports:CsvWriter",
        ".db": "websed.output.writers.sqlite:SqliteWriter",
        ".sqlite": "websed.output.writers.sqlite:SqliteWriter",
        ".sqlite3": "websed.output.writers.sqlite:SqliteWriter",
    }
)
FORMATS = tuple(name for name in WRITERS if not name.startswith("."))
