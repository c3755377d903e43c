"""`@against BASE`: reads the runs that a change is compared with, and puts them in the place of its own history.

The base is read first, by a block of its own, so that the review of the judged run can hold it to the platforms, shards
and tests of the base's newest run.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from websed.engine.execute import gather
from websed.engine.planning import parse, plan_for, stored_files, task_for
from websed.engine.session import Session
from websed.errors import EmptyRun, Miss, NoMatch, NotFound, printable
from websed.language.pages import Line
from websed.language.parser import BlockParts
from websed.language.planner import Use
from websed.language.spec import Spec
from websed.language.steps import STEPS
from websed.language.steps.base import GatheringStep
from websed.masking import masked
from websed.records.copies import StoredCopy
from websed.records.documents import Against, DocumentFacts
from websed.records.values import Column, texts
from websed.report.keeping import choosing_lines
from websed.report.model import UNNAMED_BASE, Run
from websed.sources.http.request import is_url
from websed.sources.names import SourceName, parse_source

_EVERY_FAILURE_IS_NEW = "so every failure is new."


class Base(NamedTuple):
    """The runs of `@against`, oldest first."""

    name: str
    runs: Sequence[Run] = ()
    has_earlier_runs: bool = False
    why_none: str = ""  # a sentence, if it has no run

    @property
    def documents(self) -> list[DocumentFacts]:
        return [document for run in self.runs for document in run.documents]

    @property
    def tests(self) -> dict[int, Column]:
        """The names in each document of the newest run that is of a shard, by its number."""
        tests: dict[int, Column] = {}
        for results in self.runs[-1].platforms.values():
            if any(document.shard for document in results.documents.values()):
                for row, name in enumerate(results.table.column("test")):
                    for number in results.table.origin(row):
                        tests.setdefault(number, []).append(name)
        return tests

    def before(self, judged: Run) -> Base:
        """The base as the history of that run. One that holds the run itself would make each failure look old."""
        marks = set(_marks_of(judged))
        if any(not marks.isdisjoint(_marks_of(run)) for run in self.runs):
            return Base(self.name, why_none=f"The base {self.name} holds this very run, {_EVERY_FAILURE_IS_NEW}")
        names = {judged.name, *(run.name for run in self.runs)}
        runs = []
        for run in self.runs:
            name = run.name
            while run.name == judged.name and name in names:
                name = f"{UNNAMED_BASE} {name}"
            runs.append(_as_of_base(run, name))
        return self._replace(runs=runs)


def read_base(block: Spec, session: Session) -> tuple[Base, list[StoredCopy]]:
    """Reads the base of a block, and gives the stored copies among what it read.

    One that is not there yet has no runs, and any other failure is raised.
    """
    against = block.runs.against
    assert against
    text, *own_lines = re.split(r"\s+(?=@[a-z]+\s)", against.text)
    source = parse_source(text, against.line or None, is_argument=against.is_argument)
    name = printable(masked(source.text), 200)
    copies = []
    try:
        spec = _block_for(source, own_lines, against, against.block or block, session)
        report, findings = gather(task_for(plan_for(spec, session, Use()), session), session)
        # The block's own earlier runs may have the same names.
        copies = [copy._replace(run="") for copy in findings.copies_to_tell]
    except NotFound:
        return Base(name, why_none=f"The base {name} is not there, {_EVERY_FAILURE_IS_NEW}"), copies
    except (NoMatch, EmptyRun, Miss):
        report = None
    if not report or not any(any(each.counts) for run in report.runs for each in run.platforms.values()):
        return Base(name, why_none=f"The base {name} holds no run, {_EVERY_FAILURE_IS_NEW}"), copies
    runs = [_as_of_base(run, run.name or UNNAMED_BASE) for run in report.runs]
    return Base(name, runs, report.has_earlier_runs), copies


def _block_for(source: SourceName, own_lines: Sequence[str], against: Against, block: Spec, session: Session) -> Spec:
    """The base is read as the block's own sources are, unless it is a history or has lines of its own."""
    runs = block.runs._replace(against=None, accept=(), last_run=None, default_name=None, given_labels=())

    def block_of(*lines: str) -> Spec:
        numbered = [Line(against.line, line) for line in (*lines, "@history")]
        spec = parse(BlockParts(against.line, None, numbered, ()), session)
        options = runs._replace(newest=runs.newest and runs.newest._replace(stage=0, only_runs=True), fresh=None)
        # The block's headers are meant for the base, unless it has a server of its own.
        headers = () if any(is_url(name.text) for name in block.sources) else block.fetching.headers
        fetching = spec.fetching._replace(
            headers=(*headers, *spec.fetching.headers),
            cache_seconds=next(
                (each.cache_seconds for each in (spec.fetching, block.fetching) if each.cache_seconds is not None), None
            ),
        )
        return spec._replace(sources=(source,), fetching=fetching, runs=options.over(spec.runs), reading=())

    if own_lines or stored_files(block_of("@view tests"), session):
        choosing = [line for line in choosing_lines(block) if not line.startswith("@known")]
        return block_of(*own_lines, "@default @view tests", *choosing)
    *earlier, last = block.stages
    end = next(index for index, step in enumerate(last.steps) if isinstance(step, GatheringStep))
    steps = [step for step in last.steps[:end] if not isinstance(step, STEPS["known"])]
    history = block_of("@view tests")
    return history._replace(
        fetching=block.fetching,
        runs=runs._replace(fresh=None),
        decimal=block.decimal,
        stages=(*earlier, last._replace(steps=(*steps, history.steps[-1]))),
    )


def _as_of_base(run: Run, name: str) -> Run:
    for results in run.platforms.values():
        results.run = name
        results.is_of_base = True
    for document in run.documents:
        document.run = name
    return replace(run, name=name, label=run.label if name == run.name else name, is_of_base=True)


def _marks_of(run: Run) -> Iterator[tuple[object, ...]]:
    """What tells a run's results from any others: a file, with its time and the counts of its platform or its own.

    A path alone does not, since every pipeline stores its `results/junit.xml`.
    """
    for results in run.platforms.values():
        if (newest := results.newest_document) and any(results.counts):
            for path in map(os.path.realpath, set(texts(results.table.column("_path")))):
                yield path, newest.time, results.counts
        for document in results.documents.values():
            if document.evidence and any(document.evidence.counts):
                yield os.path.realpath(document.path), document.time, document.evidence.counts
