"""`websed report`."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from websed.cli.console import progress, report, warn
from websed.cli.options import as_typed, at_least, cores, joined_to_values, new_parser, settings_of, wiki_at
from websed.cli.report_files import ReportFiles, files_named_in
from websed.cli.signals import interrupt_on_termination
from websed.engine.nested import WikiSession
from websed.engine.session import Tools, Workers
from websed.errors import FailedGate, WrongBlock, exit_status
from websed.language.lines import Line, numbered_lines
from websed.language.source import STANDARD_INPUT
from websed.records.clock import stopped_clock
from websed.report.blocks import NO_LINE, Report
from websed.report.formats import FORMATS
from websed.report.request import Request, report_on

USAGE = "websed report [options] SOURCE ..."
EXAMPLES = """
  websed report results/
  websed report 'nightly/{run}/{board}.log' -o status.html -o badge.svg
  websed report results/ --format md >> "$GITHUB_STEP_SUMMARY"
  websed report results/ --keep history.db --run "$CI_PIPELINE_IID" -o junit.xml

exit status: 0 the verdict is passed, 4 it is not; 1, 2 or 3 no report could be made, and each file says so"""
_HOW_TO_NAME_RUNS = (
    "several files hold the same tests, and are taken as one run; "
    "put {run} or {platform} in the source where their names differ, as in 'nightly/{run}.log'"
)


def _parser() -> ArgumentParser:
    parser = new_parser("websed report", "Reports on test results, from logs or report files.", EXAMPLES, USAGE)
    add = parser.add_argument
    add("sources", nargs="*", metavar="SOURCE", help="a file, a folder, an archive, a URL, or - for standard input")
    add("-o", dest="outputs", action="append", default=[], metavar="FILE", help="a .html, .md, .svg, .xml or .json")
    add("--format", default="text", metavar="|".join(FORMATS), help="what to print (default: text)")
    add("--newest", metavar="N", help="read only the newest N runs (default: 30)")
    add("--fresh", metavar="AGE", help="the newest run is stale once it is older, as in 26h, 8d or never")
    add("--expect", action="append", default=[], metavar="FIELD=A,B", help="these platforms must have results")
    add("--known", metavar="PAGE", help="a table of known failures, with a column named test")
    add("-e", dest="lines", action="append", default=[], metavar="LINE", help="a further line of the spec")
    add("--keep", metavar="FILE.db", help="store these runs, and report on all that are stored")
    add("--run", metavar="NAME", help="the name of the run, if the source has no {run}")
    add("--exit-zero", action="store_true", help="exit 0 whatever the verdict")
    add("--root", default=".", metavar="FOLDER", help="the wiki's folder (default: the current one)")
    add("--jobs", type=at_least(1), metavar="N", help="processes for many or large files (default: one for each core)")
    return parser


def main(arguments: list[str]) -> int:
    arguments = list(joined_to_values(arguments, ("-e",)))
    files = files_named_in(arguments)
    interrupt_on_termination()
    with stopped_clock():
        try:
            options = _parser().parse_intermixed_args(arguments)
            made = _report(options, files)
            names = dict.fromkeys([*files.formats(), options.format])
            texts = {name: FORMATS[name]().of_report(made) for name in names}
            notes = [_HOW_TO_NAME_RUNS] if made.has_unnamed_runs else []
            files.check()
            unwritten = files.write(texts)
        except BaseException as error:  # whatever it is, an old "passed" must not stay up
            if not isinstance(error, SystemExit):  # as after --help
                files.write_failure(error)
            raise
    files.print(texts)
    failures = [*unwritten, *made.failed_gates.values()]
    warn([*made.warnings, *notes])
    for failure in failures:
        report(str(failure))
    status = exit_status(failures)
    if status not in (0, FailedGate.status):
        return status
    is_good_news = made.newest.verdict == "passed" and not status
    return 0 if is_good_news or options.exit_zero else FailedGate.status


def _report(options: Namespace, files: ReportFiles) -> Report:
    if options.format not in FORMATS:
        raise WrongBlock(f"--format must be one of {', '.join(FORMATS)}", "see websed report --help")
    tools = Tools(has_stdin=True, workers=Workers(options.jobs or cores()), progress=progress)
    session = WikiSession(settings_of(options, trusted=True), wiki_at(options.root), tools)
    lines = [*_typed_lines(options.lines), *_lines_of_options(options)]
    spec = Report(session, options.sources, lines).spec("report:results")
    files.guard([source.argument or source.text for source in spec.sources], session)
    files.check()
    sources = options.sources if spec.sources else [_standard_input()]
    run = options.run and as_typed(options.run)
    return report_on(Request(sources, lines, run, options.keep), session)


def _standard_input() -> str:
    if os.isatty(0):
        raise WrongBlock("there is no source", "name a folder, a file or a URL, or pipe in a log")
    return STANDARD_INPUT


def _typed_lines(lines: Sequence[str]) -> list[Line]:
    numbered = numbered_lines(as_typed("\n".join(lines)))
    return [Line(number, text.strip()) for number, text in numbered if text.strip()]


def _lines_of_options(options: Namespace) -> list[Line]:
    given = [
        ("@newest", options.newest),
        ("@fresh", options.fresh),
        *(("@expect", value) for value in options.expect),
        ("@lookup test,", options.known),
    ]
    return [Line(NO_LINE, f"{start} {as_typed(value)}".strip()) for start, value in given if value is not None]
