"""`websed why`: prints the lines that say why a job failed."""

from __future__ import annotations

import json
import os
import re
from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import TypeVar

from websed.cli.console import encoded, report, write
from websed.cli.options import new_parser, settings_of, wiki_at
from websed.engine.jobs import Job, open_job
from websed.engine.nested import WikiSession
from websed.engine.planning import block_budget, find_sources, parse, plan_for, with_sources
from websed.engine.reader import Diagnostics, DocumentLines
from websed.engine.session import Session, Tools
from websed.errors import SourceError, WebSedError, WrongBlock, exit_status
from websed.language.pages import BlockText, numbered_lines
from websed.language.parser import split_block
from websed.language.planner import Plan, Use
from websed.limits import Budget
from websed.results.reading.passages import Passage, numbered
from websed.results.reading.why import Log, explain_against, usual_shapes
from websed.sources.names import STANDARD_INPUT

Result = TypeVar("Result")

EXAMPLES = """
  websed why build.log
  websed why tonight.log.gz --against yesterday.log.gz
  make 2>&1 | websed why --format json

exit status: 0 done, whether or not the job failed; 2 a wrong call; 3 a log could not be read"""
# What could drive a terminal, or reorder what it shows.
_UNSAFE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"


def main(arguments: list[str]) -> int:
    """Prints each log's passages, and returns the exit status."""
    options = _parser().parse_intermixed_args(arguments)
    sources = options.logs or [STANDARD_INPUT]
    if STANDARD_INPUT in sources and options.against == STANDARD_INPUT:
        raise WrongBlock("standard input cannot be both the failed log and the good one", "name a file for one")
    if STANDARD_INPUT in (*sources, options.against) and os.isatty(0):
        raise WrongBlock("standard input is a terminal", "name a log, or pipe one in; see websed why --help")
    session = WikiSession(settings_of(options, trusted=True), wiki_at("."), Tools(has_stdin=True))

    usual: set[bytes] = set()
    for _, shapes in _read_each([options.against], usual_shapes, session) if options.against else ():
        if isinstance(shapes, WebSedError):
            raise shapes
        usual |= shapes
    results = list(_read_each(sources, partial(explain_against, usual), session))
    explained = [(name, result) for name, result in results if isinstance(result, list)]
    if explained:
        as_format = _as_json if options.format == "json" else _as_text
        write([encoded(as_format(explained, len(results) > 1))], None)
    failures = [result for _, result in results if isinstance(result, WebSedError)]
    for failure in failures:
        report(str(failure))
    return exit_status(failures)


def _parser() -> ArgumentParser:
    parser = new_parser("websed why", "Prints the lines of a log that say why its job failed.", EXAMPLES)
    add = parser.add_argument
    add("logs", nargs="*", metavar="LOG", help="a file, a glob, an archive or a URL (default: standard input)")
    add("--against", metavar="LOG", help="a log of the same job when it passed; lines that both have are ignored")
    add("--format", choices=("text", "json"), default="text", help="what to print (default: text)")
    return parser


def _read_each(
    sources: Sequence[str], read: Callable[[Log, Budget], Result], session: Session
) -> Iterator[tuple[str, Result | WebSedError]]:
    """Reads each log that the sources stand for. Yields its name, and the result or the reason that there is none."""
    block = split_block(BlockText(1, numbered_lines("@view errors")), has_source=False)
    task = find_sources(plan_for(with_sources(parse(block, session), sources), session, Use()), session)
    return _read_jobs(task.jobs, read, task.plan, session)


def _read_jobs(
    jobs: Iterable[Job], read: Callable[[Log, Budget], Result], plan: Plan, session: Session
) -> Iterator[tuple[str, Result | WebSedError]]:
    stage = plan.stages[0]
    for job in jobs:
        name, budget = job.source.label, block_budget(plan.spec, session)
        try:
            document = open_job(job._replace(line=None), stage, session, budget)
        except SourceError as error:
            yield name, error
            continue
        if isinstance(document, list):  # an archive's members
            yield from _read_jobs(document, read, plan, session)
            continue
        lines = DocumentLines(document, stage.stage.directives, Diagnostics(stage.stage), budget)
        with closing(document), closing(lines):
            try:
                yield name, read(lines.narrowed(are_numbered=False), budget)
            except SourceError as error:
                error.cause = f"{name}: {error.cause}"
                yield name, error


def _as_json(explained: Sequence[tuple[str, list[Passage]]], are_several: bool) -> str:
    records = [
        ({"_path": name} if are_several else {}) | passage._asdict()
        for name, passages in explained
        for passage in passages
    ]
    return json.dumps(records, indent=2) + "\n"


def _as_text(explained: Sequence[tuple[str, list[Passage]]], are_several: bool) -> str:
    blocks = []
    for name, passages in explained:
        headline = next(filter(None, (passage.headline for passage in passages)), "Nothing in the log shows a failure.")
        blocks += [f"{name}: {headline}" if are_several else headline, numbered(passages)]
    return re.sub(_UNSAFE, "\ufffd", "\n\n".join(filter(None, blocks))) + "\n"
