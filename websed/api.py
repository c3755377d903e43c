"""The Python API: `compile` a block, `process_page`, `read_report` and `crawl`. See docs/reference/python.md."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from websed.config import load_settings
from websed.engine.execute import execute
from websed.engine.findings import KeptRecords
from websed.engine.jobs import Job
from websed.engine.nested import WikiSession
from websed.engine.page import fill_page
from websed.engine.planning import Task, parse, plan_for, reads_several, task_for, with_sources
from websed.errors import FailedGate, WebSedError, WrongBlock, exit_status, listing
from websed.language.pages import only_block
from websed.language.parser import split_block
from websed.language.planner import Plan, Use
from websed.output.escaping import ESCAPERS, escaper_for
from websed.output.escaping.base import Escaper
from websed.records.values import Column, joined, plain
from websed.settings import Settings
from websed.sources.base import GivenText
from websed.sources.wiki import Folder

if TYPE_CHECKING:
    from websed.crawler.fetchers import Item
    from websed.report.report import Report

Escape = Literal["markdown", "html", "xml", "json", "none"] | None
Path = str | os.PathLike[str]


class Result:
    """What a block gave."""

    def __init__(self, output: str, kept: KeptRecords, warnings: list[str], failed_gates: list[FailedGate]) -> None:
        self.output = output
        self.warnings = warnings
        self.failed_gates = failed_gates
        self._kept = kept

    @property
    def status(self) -> int:
        """The exit status that the command would give: 0, unless a gate failed."""
        return exit_status(self.failed_gates)

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        """The records, as `--format json` gives them. Raises if they hold a bad value that the output did without."""
        names, batch = self._kept.whole()
        if not names:
            return [{} for _ in range(batch.size)]
        columns = [_plain(batch.column(name)) for name in names]
        return [dict(zip(names, row)) for row in zip(*columns)]

    def __repr__(self) -> str:
        return f"<Result {self.output[:60]!r}>"


def _plain(column: Column) -> Column:
    is_all_text = joined(column) is not None
    if is_all_text:
        return column
    return list(map(plain, column))


class Page(NamedTuple):
    """A page with its blocks replaced. Each failed block left its message in `text`, and its error in `errors`."""

    text: str
    errors: list[WebSedError]
    warnings: list[str]
    failed_gates: Sequence[FailedGate] = ()

    @property
    def status(self) -> int:
        """The exit status that the command would give."""
        return exit_status([*self.errors, *self.failed_gates])


class Block:
    """A compiled block. It can be run any number of times, from any thread."""

    def __init__(self, text: str, root: Path, settings: Settings) -> None:
        self._wiki = Folder(os.fspath(root))
        self._settings = settings
        self._plans: dict[bool, Plan] = {}  # for one document, and for several
        session = self._new_session()
        self._spec = parse(split_block(only_block(text)), session)
        try:
            self._plan(session, reads_several(self._spec))
        except WrongBlock:
            if self._spec.sources:
                raise
            # Its sources come with each run. They may be several, and have the path fields that say where they belong.
            plan_for(with_sources(self._spec, ["{run}/{platform}"]), session, Use(finds_all=True))

    def run(self, *sources: Path, escape: Escape = None) -> Result:
        """Runs the block on its own source, or on these URLs, files or globs."""
        session = self._new_session()
        spec = with_sources(self._spec, [os.fspath(source) for source in sources])
        if self._plans and spec.path_fields == self._spec.path_fields:
            plan = self._plan(session, reads_several(spec))._replace(spec=spec)
        else:
            plan = plan_for(spec, session, Use(finds_all=True))
        return _result(task_for(plan, session), session, escape)

    def run_text(self, text: str | bytes, *, escape: Escape = None) -> Result:
        """Runs the block on one document that is already at hand."""
        session = self._new_session()
        return _result(Task(self._plan(session, several=False), [Job(GivenText(text))]), session, escape)

    def _new_session(self) -> WikiSession:
        return WikiSession(self._settings, self._wiki)

    def _plan(self, session: WikiSession, several: bool) -> Plan:
        if several not in self._plans:
            self._plans[several] = plan_for(self._spec, session, Use(finds_all=True), several)
        return self._plans[several]


def _result(task: Task, session: WikiSession, escape: Escape) -> Result:
    escaper = _escaper(escape)
    kept = KeptRecords(task.plan, session.settings.limits)
    pieces: list[str] = []
    outcome = execute(task, session, escaper, pieces.extend, kept=kept)
    if outcome.error:
        raise outcome.error
    return Result("".join(escaper.finished(pieces)), kept, outcome.warnings + outcome.notices, outcome.failed_gates)


def _escaper(escape: Escape) -> Escaper:
    if escape is not None and escape not in ESCAPERS:
        raise WrongBlock(f"escape cannot be {escape!r}", listing(list(ESCAPERS), "choices"))
    return escaper_for(escape)


def compile(text: str, *, root: Path = ".", settings: Settings | None = None) -> Block:
    """Parses and checks a block, with or without its opener and its source line. Raises WrongBlock.

    Without `settings`, the block is your own: it reaches what the command would.
    """
    return Block(text, root, settings or load_settings(trusted=True))


def process_page(text: str, *, root: Path = ".", settings: Settings | None = None, escape: Escape = "markdown") -> Page:
    """Replaces the blocks of a page. Without `settings`, its author is not trusted, as in a wiki."""
    escaper = _escaper(escape)
    session = WikiSession(settings or load_settings(), Folder(os.fspath(root)))
    page = fill_page(text, session, escaper)
    return Page("".join(escaper.finished([page.text])), page.errors, page.warnings, page.failed_gates)


def read_report(
    *sources: Path,
    lines: Sequence[str] = (),
    run: str | None = None,
    against: Path | None = None,
    known: str | None = None,
    accept: str | Sequence[str] = (),
    root: Path = ".",
    settings: Settings | None = None,
) -> Report:
    """Reads test results as `websed report` does, and returns the model that its page is made from.

    `lines` are those of `-e`, such as "@newest 90". `run` is the one to judge, in place of the newest.
    `against`, `known` and `accept` are the options of those names.
    """
    from websed.language.pages import Line
    from websed.report.reading import NO_LINE, ReportBlock

    session = WikiSession(settings or load_settings(trusted=True), Folder(os.fspath(root)))
    numbered = [Line(number, text.strip()) for number, text in enumerate(lines, 1) if text.strip()]
    kinds = accept if isinstance(accept, str) else ",".join(accept)
    options = {"known": known, "against": against, "accept": kinds or None}
    numbered += [Line(NO_LINE, f"@{word} {os.fspath(value)}") for word, value in options.items() if value is not None]
    return ReportBlock(session, [os.fspath(source) for source in sources], numbered, run).read()


def crawl(start: Path, *, settings: Settings | None = None, **options: Any) -> Iterator[Item]:
    """Yields the items of a site or folder. The options are those of `websed crawl`, and `report` for its messages."""
    from websed.crawler.walk import Crawler, CrawlOptions

    return Crawler(os.fspath(start), CrawlOptions(**options), settings or load_settings(trusted=True)).items()
