"""What the blocks of one page share, nested pages included: time, downloads, and the pages being read."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

from websed.errors import SourceError, WebSedError, WrongBlock, quoted, suggestion
from websed.extensions import find_extension
from websed.language.block import parse_block
from websed.language.markers import BlockText, find_blocks, has_opener, only_block
from websed.language.model import Line, Source, Spec
from websed.language.source import is_glob
from websed.limits import Budget
from websed.masking import masked
from websed.plan.plan import Plan, make_plan
from websed.presets import preset_names, preset_text
from websed.settings import Settings
from websed.sources.document import Document, of_text, open_file, read_descriptor, type_of
from websed.sources.locate import Place, open_extension
from websed.sources.wiki import Wiki

if TYPE_CHECKING:
    from websed.engine.explain import Explainer
    from websed.http.client import Client

Progress = Callable[[Iterable[Any], int], Iterable[Any]]

_plans: dict[tuple[tuple[Line, ...], Settings], Plan] = {}
_MOST_KEPT = 500
_LARGEST_KEPT = 4000


class Workers(NamedTuple):
    """How the reading of many files may be spread."""

    processes: int
    cluster: str | None = None


class Tools(NamedTuple):
    """What the caller adds to a run. Only the command has most of these."""

    has_stdin: bool = False
    explainer: Explainer | None = None
    workers: Workers | None = None
    progress: Progress | None = None


class _Shared:
    def __init__(self) -> None:
        self.documents = count(1)
        self.rendered: dict[str, tuple[str, str]] = {}
        self.web: Client | None = None
        self.has_read_stdin = False


class Run:
    def __init__(self, settings: Settings, wiki: Wiki, tools: Tools | None = None, page: str | None = None) -> None:
        self.settings = settings
        self.wiki = wiki
        self.tools = tools or Tools()
        self.budget = Budget(settings.limits, shares_process=not settings.trusted).within("page_seconds", "the page")
        self.pages: tuple[str, ...] = (page,) if page else ()
        self.files_read: set[str] = set()
        self._shared = _Shared()

    @property
    def web(self) -> Client:
        """Made on first use, so that a block on a file does not pay for the imports."""
        if self._shared.web is None:
            from websed.http.client import Client

            self._shared.web = Client(self.settings)
        return self._shared.web

    def plan(self, spec: Spec, wants_all: bool = False, several: bool | None = None) -> Plan:
        several = reads_several(spec) if several is None else several
        wants_all = wants_all or self.tools.explainer is not None
        return make_plan(spec, several, wants_all, lambda name: find_extension("functions", name, self.settings))

    def plan_of(self, block: BlockText) -> Plan:
        """A wiki runs the same blocks on every view, so the plans of those that use no other page are kept."""
        key = block.lines, self.settings
        if not block.error and not self.tools.explainer and (plan := _plans.get(key)):
            return plan
        used: list[str] = []

        def library(name: str) -> tuple[BlockText, bool]:
            used.append(name)
            return self.library(name)

        plan = self.plan(parse_block(block, self.settings.limits, library))
        is_small = block.end - block.start < _LARGEST_KEPT and plan.spec.pattern_size < _LARGEST_KEPT
        if is_small and not self.tools.explainer and set(used) <= set(preset_names()):
            if len(_plans) >= _MOST_KEPT:
                _plans.clear()
            _plans[key] = plan
        return plan

    def library(self, name: str) -> tuple[BlockText, bool]:
        """The block that `@use` names: a preset, `Page` or `Page:NAME`."""
        if name in preset_names():
            return only_block(preset_text(name)), False
        page, colon, label = name.rpartition(":") if ":" in name else (name, "", "")
        try:
            [found, *_] = self.wiki.find(page)
        except SourceError:
            raise WrongBlock("there is no such preset or page", suggestion(name, preset_names(), "presets")) from None
        file = self.wiki.file(found)
        if file and os.path.getsize(file) > 10 * self.settings.limits.block_bytes:
            raise self.settings.limits.too_big("block_bytes", f"{quoted(found)} is too large to hold a block")
        text = self.wiki.text(found)
        blocks = [only_block(text)] if file and not has_opener(text) else find_blocks(text)
        named = [block for block in blocks if block.name == label or not colon]
        if len(named) != 1:
            labels = [block.name for block in blocks if block.name]
            how_many = "several blocks" if named else "no such block"
            raise WrongBlock(f"{quoted(page)} has {how_many}", suggestion(label, labels, "named blocks"))
        return named[0], not self.settings.trusted

    def count_document(self) -> None:
        self.settings.limits.check("documents", next(self._shared.documents), "there are too many documents")

    def open(self, place: Place, budget: Budget) -> Document:
        budget.check()
        if place.kind == "file":
            self.files_read.add(place.path)
            return open_file(place.target, place.path)
        if place.kind == "web":
            from urllib.parse import urlsplit

            head, pieces, close, cache_state, notice = self.web.open(place.target, budget)
            content_type = head.headers.get("content-type")
            kind = type_of(urlsplit(head.url).path, content_type)
            return Document(place.target.url, head.url, pieces, kind, content_type, close, cache_state, notice)
        if place.kind == "text":
            return of_text(place.target, place.path)
        if place.kind == "extension":
            return open_extension(place)
        if place.kind == "stdin":
            return Document("-", "", self._stdin())
        assert place.wiki
        if place.raw:
            return of_text(without_secrets(place.wiki.text(place.target)), place.path)
        if place.path not in self._shared.rendered:
            self._shared.rendered[place.path] = self._render(place, budget)
        html, notice = self._shared.rendered[place.path]
        return of_text(html, place.path, "html")._replace(notice=notice)

    def _stdin(self) -> Iterator[bytes]:
        if not self.tools.has_stdin or self._shared.has_read_stdin:
            raise SourceError("it is not there to read", "the source - is for websed -e and -f, and can be read once")
        self._shared.has_read_stdin = True
        return read_descriptor(0)

    def _render(self, place: Place, budget: Budget) -> tuple[str, str]:
        """A page with its own blocks run. If one of them fails, so does the block that reads the page."""
        from copy import copy

        from websed.engine.page import fill_page
        from websed.escaping.for_hosts import HostEscaper

        if place.path in self.pages:
            chain = " reads ".join((*self.pages[self.pages.index(place.path) :], place.path))
            raise SourceError(f"the page ends up reading itself ({chain})", "read it raw, with ! before its name")
        self.settings.limits.check("page_depth", len(self.pages) + 1, "pages read pages too deeply")
        assert place.wiki
        inner = copy(self)
        inner.pages, inner.budget, inner.tools = (*self.pages, place.path), budget, Tools()
        escaper = HostEscaper()
        page = fill_page(place.wiki.text(place.target), inner, escaper, fail_fast=True)
        if page.errors:
            error: WebSedError = page.errors[0]
            raise type(error)(f"its line {error.line}: {error.cause}", error.mend)
        wiki = place.wiki
        return escaper.rendered(page.text, lambda text: wiki.to_html(text, place.target)), "; ".join(page.notices)


def reads_several(spec: Spec) -> bool:
    """A glob counts however many files it matches, so that a block means the same from one night to the next."""

    def is_pattern(source: Source) -> bool:
        is_a_file = source.kind == "argument" and os.path.lexists(source.name)
        return source.kind != "url" and is_glob(source.name) and not is_a_file

    return len(spec.sources) > 1 or any(map(is_pattern, spec.sources))


def without_secrets(page: str) -> str:
    """The text of a page, with the passwords in its blocks masked."""
    parts, position = [], 0
    for block in find_blocks(page):
        parts += [page[position : block.start], masked(page[block.start : block.end])]
        position = block.end
    return "".join(parts) + page[position:]
