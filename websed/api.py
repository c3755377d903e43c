"""The Python API."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from websed.engine.execute import KeptRecords, places_of, with_sources
from websed.engine.session import Run, reads_several
from websed.errors import WebSedError, WrongBlock
from websed.escaping import escaper_for
from websed.escaping.base import Escaper
from websed.language.block import parse_block
from websed.language.markers import only_block
from websed.language.model import Spec
from websed.output.fill import Filler
from websed.output.render import render
from websed.plan.plan import Plan
from websed.records.batch import Batch
from websed.records.values import joined, plain
from websed.settings import Settings, load_settings
from websed.sources.locate import Place
from websed.sources.wiki import Folder

if TYPE_CHECKING:
    from websed.crawler.item import Item

Escape = Literal["markdown", "html"] | None
Path = str | os.PathLike[str]


class Result:
    """What a block gave."""

    def __init__(self, output: str, names: Sequence[str], records: Batch, warnings: list[str]) -> None:
        self.output = output
        self.warnings = warnings
        self._names, self._batch = names, records
        self._records: list[dict[str, Any]] | None = None

    @property
    def records(self) -> list[dict[str, Any]]:
        """As `--format json` gives them."""
        if self._records is None:
            columns = [self._batch.column(name) for name in self._names]
            columns = [column if joined(column) is not None else list(map(plain, column)) for column in columns]
            rows = zip(*columns) if columns else [()] * self._batch.size
            self._records = [dict(zip(self._names, row)) for row in rows]
        return self._records

    def __repr__(self) -> str:
        return f"<Result of {self._batch.size} records: {self.output[:60]!r}>"


class Page(NamedTuple):
    """A page with its blocks replaced. Each failed block left its message in `text`, and its error in `errors`."""

    text: str
    errors: list[WebSedError]
    warnings: list[str]

    @property
    def status(self) -> int:
        return max((error.status for error in self.errors), default=0)


class Block:
    """A compiled block. It can be run any number of times, from any thread."""

    def __init__(self, spec: Spec, root: Path, settings: Settings) -> None:
        self._spec, self._wiki, self._settings = spec, Folder(os.fspath(root)), settings
        self._plans: dict[bool, Plan] = {}

    def run(self, *sources: Path, escape: Escape = None) -> Result:
        """Runs the block on its own source, or on these URLs, files or globs."""
        run = Run(self._settings, self._wiki)
        spec = with_sources(self._spec, [os.fspath(source) for source in sources])
        plan = self._plan(run, reads_several(spec))._replace(spec=spec)
        return self._result(plan, places_of(plan, run), run, escape)

    def run_text(self, text: str | bytes, *, escape: Escape = None) -> Result:
        """Runs the block on one document that is already at hand."""
        run = Run(self._settings, self._wiki)
        return self._result(self._plan(run, several=False), [Place("text", "-", text)], run, escape)

    def _plan(self, run: Run, several: bool) -> Plan:
        if several not in self._plans:
            self._plans[several] = run.plan(self._spec, wants_all=True, several=several)
        return self._plans[several]

    def _result(self, plan: Plan, places: list[Place], run: Run, escape: Escape) -> Result:
        escaper = _escaper(escape)
        with closing(KeptRecords(plan, places, run)) as block:
            filler = Filler(block.evaluator, escaper)
            output = "".join(escaper.finished(render(plan, block, filler)))
        return Result(output, block.names(filler), block.kept, block.remarks())


def _escaper(escape: Escape) -> Escaper:
    if escape not in (None, "markdown", "html"):
        raise WrongBlock(f"escape cannot be {escape!r}", "use 'markdown', 'html' or None")
    return escaper_for(escape)


def compile(text: str, *, root: Path = ".", settings: Settings | None = None) -> Block:
    """Parses and checks a block, with or without its opener and its source line. Raises WrongBlock.

    Without `settings`, the block is your own: it reaches what the command would.
    """
    run = Run(settings or load_settings(trusted=True), Folder(os.fspath(root)))
    spec = parse_block(only_block(text), run.settings.limits, run.library)
    block = Block(spec, root, run.settings)
    try:
        block._plan(run, reads_several(spec))
    except WrongBlock:
        if spec.sources:
            raise
        block._plan(run, several=True)  # its sources come with each run, and may be several
    return block


def process_page(text: str, *, root: Path = ".", settings: Settings | None = None, escape: Escape = None) -> Page:
    """Replaces the blocks of a page. Without `settings`, its author is not trusted, as in a wiki."""
    from websed.engine.page import fill_page

    escaper = _escaper(escape)
    page = fill_page(text, Run(settings or load_settings(), Folder(os.fspath(root))), escaper)
    return Page("".join(escaper.finished([page.text])), page.errors, page.warnings)


def crawl(start: Path, *, settings: Settings | None = None, **options: Any) -> Iterator[Item]:
    """Yields the items of a site or folder. The options are those of `websed crawl`, and `report` for its messages."""
    from websed.crawler.walk import Crawler, CrawlOptions

    return Crawler(os.fspath(start), CrawlOptions(**options), settings or load_settings(trusted=True)).items()
