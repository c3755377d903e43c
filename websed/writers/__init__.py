"""The formats of a block's result. A format is a `Writer` in a file of its own, and a row here."""

from websed.registry import Registry
from websed.writers.base import Writer

# A name is for --format, and is a file's ending too. A row that starts with a dot is only that ending.
WRITERS = Registry[Writer](
    {
        "text": "websed.writers.text:TextWriter",
        "json": "websed.writers.json:JsonWriter",
        "jsonl": "websed.writers.json:JsonLinesWriter",
        "csv": "websed.writers.csv:CsvWriter",
        ".db": "websed.writers.sqlite:SqliteWriter",
        ".sqlite": "websed.writers.sqlite:SqliteWriter",
        ".sqlite3": "websed.writers.sqlite:SqliteWriter",
    }
)
FORMATS = tuple(name for name in WRITERS if not name.startswith("."))
