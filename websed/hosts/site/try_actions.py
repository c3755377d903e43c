"""What the try page's script can ask for. Each action takes the texts that it sent, and gives JSON."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from websed.engine.planning import parse
from websed.errors import WebSedError, WrongBlock
from websed.hosts.host_page import HostSession
from websed.hosts.site.try_page.drafts import Draft
from websed.hosts.site.try_page.fields import offer_field
from websed.hosts.site.try_page.patterns import Selection
from websed.hosts.site.try_page.sharing import shared
from websed.hosts.site.try_page.starters import starter
from websed.hosts.site.trying import failed_tests, try_block
from websed.language.block import split_block
from websed.language.markers import only_block
from websed.language.source import STANDARD_INPUT
from websed.settings import Settings
from websed.sources.wiki import Folder

Asked = Mapping[str, str]  # a text that was not sent is empty
Answer = Mapping[str, Any]


def _run(asked: Asked, wiki: Folder, settings: Settings) -> Answer:
    return try_block(asked["block"], asked["sample"], wiki, settings)


def _open(asked: Asked, wiki: Folder, settings: Settings) -> Answer:
    """The block for another log. The author's own work is kept, and a starter is chosen anew."""
    draft = Draft.of(asked["block"]).with_source(asked["source"] or STANDARD_INPUT)
    if draft.is_starter:
        draft = starter(draft, failed_tests(draft.source, asked["sample"], wiki, settings) is not None)
    return {"block": draft.text()}


def _propose(asked: Asked, wiki: Folder, settings: Settings) -> Answer:
    selection = Selection(asked["before"], asked["selected"], asked["after"])
    session = HostSession(settings, wiki)
    draft = Draft.of(asked["block"])
    starts_anew = _has_record_view(asked["block"], session)
    if starts_anew:
        draft = draft.cleared()
    budget = session.budget.within("block_seconds", "the search")
    offer = offer_field(draft, selection, asked["name"], asked["lines"].split("\n"), budget)
    return {**offer, "startsAnew": starts_anew}


def _has_record_view(block: str, session: HostSession) -> bool:
    """Such a view leaves no text for a pattern to search."""
    try:
        spec = parse(split_block(only_block(block)), session)
    except WebSedError:
        return False
    return spec.stages[-1].directives.record_view is not None


def _share(asked: Asked, wiki: Folder, settings: Settings) -> Answer:
    """It runs nothing. It also tells which log the block reads."""
    try:
        draft = Draft.of(asked["block"])
        source, is_pasted = draft.source.removeprefix("./"), draft.reads_pasted_log
    except WrongBlock:
        source, is_pasted = "", False
    log = asked["sample"] if is_pasted else ""
    parts = shared(asked["block"], log, HostSession(settings, wiki))
    return {**parts._asdict(), "source": source, "isPasted": is_pasted}


def _copy(asked: Asked, wiki: Folder, settings: Settings) -> Answer:
    draft = Draft.of(asked["block"])
    if draft.reads_pasted_log:
        if asked["source"].strip() in ("", STANDARD_INPUT):
            raise WrongBlock("a page cannot read a pasted log", "say where the log will be: a file or a URL")
        draft = replace(draft, source=asked["source"].strip())
    return {"block": draft.text() + "\n"}


ACTIONS: dict[str, Callable[[Asked, Folder, Settings], Answer]] = {
    "run": _run,
    "open": _open,
    "propose": _propose,
    "share": _share,
    "copy": _copy,
}
