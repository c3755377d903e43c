"""Stores runs as `--keep` does, and reads them back."""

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
    ReportBlock(session, [source], lines, run).kept_in(file)


def records(source, *steps, block="@view tests"):
    return list(websed.compile("\n".join([source, block, *steps])).run().records)


def verdicts(*steps, source="h.db"):
    return [(each["run"], each["verdict"], each["total"]) for each in records(source, *steps, "@runs")]
