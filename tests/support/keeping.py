"""Stores runs as `--keep` does, and reads them back."""

import websed
from websed.config import load_settings
from websed.engine.keeping import keep_runs
from websed.engine.nested import WikiSession
from websed.engine.planning import parse, with_sources
from websed.language.pages import only_block
from websed.language.parser import split_block
from websed.sources.wiki import Folder

GREEN = "1..1\nok 1 login\n"
RED = "1..1\nnot ok 1 login\n"


def keep(source, run=None, block="@view tests", file="h.db"):
    session = WikiSession(load_settings(trusted=True), Folder("."))
    spec = parse(split_block(only_block(block)), session)
    keep_runs(file, with_sources(spec, [source]), session, run)


def records(source, *steps, block="@view tests"):
    return list(websed.compile("\n".join([source, block, *steps])).run().records)


def verdicts(*steps, source="h.db"):
    return [(each["run"], each["verdict"], each["total"]) for each in records(source, *steps, "@runs")]
