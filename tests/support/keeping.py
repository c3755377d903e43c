"""Stores runs as `--keep` does, and reads them back."""

import sqlite3
import zlib
from contextlib import closing, suppress

import websed
from websed.config import load_settings
from websed.engine.nested import WikiSession
from websed.language.pages import Line
from websed.report.reading import ReportBlock
from websed.sources.wiki import Folder

GREEN = "1..1\nok 1 login\n"
RED = "1..1\nnot ok 1 login\n"


def keep(source, run=None, block="@view tests", file="h.db"):
    session = WikiSession(load_settings(trusted=True), Folder("."))
    lines = [Line(number, text) for number, text in enumerate(block.splitlines(), 1)]
    return ReportBlock(session, [source], lines, run).kept_in(file)


def contents(file):
    """All that can be read from a store: its bytes, and its compressed values."""
    found = [file.read_bytes()]
    with closing(sqlite3.connect(file)) as connection:
        for table in ("documents", "names", "parts"):
            for value in (value for row in connection.execute(f"SELECT * FROM {table}") for value in row):
                with suppress(zlib.error, TypeError):
                    found.append(zlib.decompress(value))
    return b"".join(found).decode(errors="replace")


def junit(*tests):
    """A report file. A test whose name ends in ! fails."""
    cases = (f'<testcase name="{name.rstrip("!")}">{"<failure/>" * name.endswith("!")}</testcase>' for name in tests)
    return f"<testsuite>{''.join(cases)}</testsuite>"


def records(source, *steps, block="@view tests"):
    return list(websed.compile("\n".join([source, block, *steps])).run().records)


def verdicts(*steps, source="h.db"):
    return [(each["run"], each["verdict"], each["total"]) for each in records(source, *steps, "@runs")]
