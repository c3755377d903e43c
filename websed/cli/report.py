"""`websed report`."""

from __future__ import annotations

import os
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from websed.cli.console import interrupt_on_termination, progress, report, warn, write
from websed.cli.options import (
    add_notifying,
    add_workers,
    as_typed,
    joined_to_values,
    new_parser,
    recipients_in,
    settings_of,
    wiki_at,
    workers_of,
)
from websed.engine.nested import WikiSession
from websed.engine.session import Session, Tools
from websed.errors import FailedGate, SourceError, WebSedError, WrongBlock, exit_status, listing, out_of_memory, quoted
from websed.files import refuse_to_replace
from websed.language.pages import Line, numbered_lines
from websed.limits import Budget, Limits
from websed.records.environment import stopped_clock
from websed.records.labels import GIVEN, Claim, check_label_name
from websed.report.hints import add_hint, hints_on
from websed.report.histories import has_unnamed_runs
from websed.report.model import failed_gates_of
from websed.report.reading import NO_LINE, ReportBlock
from websed.report.report import Report
from websed.report.writers import WRITERS, page_of, summary_that_fits
from websed.sources.folders import is_worth_searching
from websed.sources.http.request import is_url
from websed.sources.names import STANDARD_INPUT, split_fields
from websed.sources.walk import ListedTree, Place, Walk, segments_of

# Keeps a report from replacing a source, or from becoming one.


def refuse_among_sources(path: str, sources: Iterable[str]) -> None:
    """Whether or not the file is there yet: the next report would count it as results."""
    for source in sources:
        if not is_url(source) and _would_find(source, path):
            cause = f"{quoted(path, 300)} would be read as results, since it is within {quoted(source, 300)}"
            raise WrongBlock(cause, "write it somewhere else")


def _would_find(source: str, path: str) -> bool:
    if os.path.isdir(source):
        return _is_searched(os.path.realpath(path), os.path.realpath(source))
    if os.path.lexists(source):
        return False
    try:
        return _matches(source, os.path.relpath(path)) or _matches(source, os.path.abspath(path))
    except WrongBlock:  # a pattern that cannot be read finds nothing, and is reported where the sources are read
        return False


def _matches(source: str, path: str) -> bool:
    """Walks a tree that holds only this file."""
    if os.path.isabs(source) != os.path.isabs(path):
        return False
    pattern = os.path.normpath(source)
    while pattern.startswith("../") and path.startswith("../"):
        pattern, path = pattern.removeprefix("../"), path.removeprefix("../")
    pattern, path = pattern.lstrip("/"), path.lstrip("/")
    budget = Budget(Limits())
    top = Place(ListedTree([path], str))
    if not source.endswith("/"):
        return bool(Walk(budget).files(top, segments_of(split_fields(pattern), budget)))
    folders = Walk(budget).folders(top, segments_of(split_fields(pattern + "/"), budget))
    return any(_is_searched(path, folder.path) for folder in folders)


def _is_searched(path: str, folder: str) -> bool:
    start = os.path.join(folder, "")
    return path.startswith(start) and is_worth_searching(path.removeprefix(start), ())


# Where `websed report` writes: the files of -o, and standard output.

_OTHER_ENDINGS = {"txt": "text", "htm": "html", "markdown": "md"}
_STANDARD_INPUT = 0
_NAMED_BY_A_LINE = r"(?m)^\s*@(?:source|use|known|against|lookup\s+\w+\s*,)\s*(.*\S)"


class ReportFiles:
    def __init__(self, paths: Sequence[str], printed: str, inputs: Sequence[str]) -> None:
        """`printed` is the format for standard output. No file that `inputs` names is replaced."""
        self._paths = list(dict.fromkeys(paths))
        self._printed = printed
        self._inputs = inputs
        self._sources = inputs  # until they are known
        self._session: Session | None = None

    def guard(self, sources: Sequence[str], session: Session) -> None:
        self._sources = sources
        self._session = session

    def formats(self) -> list[str]:
        return list(map(_format_of, self._paths))

    def check(self) -> None:
        for path in self._paths:
            self._check(path)

    def _check(self, path: str) -> None:
        _format_of(path)
        files_read = self._session.files_read if self._session else ()
        refuse_among_sources(path, self._sources)
        refuse_to_replace(path, [_STANDARD_INPUT, *self._inputs, *self._sources, *files_read])

    def write(self, texts: Mapping[str, str]) -> list[SourceError]:
        """`texts` is by format. A file that cannot be written does not stop the others."""
        return [failure for path in self._paths if (failure := _write_file(path, texts[_format_of(path)]))]

    def print(self, texts: Mapping[str, str]) -> None:
        write([_encoded(texts[self._printed])], None)

    def write_failure(self, error: BaseException) -> None:
        reason = _reason(error)
        for path in self._paths:
            with suppress(WrongBlock):  # it is an input, or of no known format
                self._check(path)
                if failure := _write_file(path, WRITERS[_format_of(path)].of_failure(reason)):
                    report(str(failure))
        if self._printed in WRITERS and self._printed != "text":  # a terminal has the message already
            write([_encoded(WRITERS[self._printed].of_failure(reason))], None)


def files_named_in(arguments: list[str]) -> ReportFiles:
    """Takes any arguments, so that a mistake among them cannot leave the files as they were."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    for option in ("-o", "-e", "--known"):
        parser.add_argument(option, nargs="?", const="", action="append", default=[])
    for option, default in (("--format", "text"), ("--root", "."), ("--run", "")):
        parser.add_argument(option, nargs="?", const=default, default=default)
    for option in ("--notify", "--cluster"):  # no inputs, and they may hold secrets
        parser.add_argument(option, nargs="?")
    options, others = parser.parse_known_args(arguments)

    inputs = [word.partition("=")[2] if word.startswith("--") else word for word in others]
    for name in (*options.known, *re.findall(_NAMED_BY_A_LINE, "\n".join(options.e))):
        page = os.path.join(options.root, name)
        inputs += [page, page + ".md"] if name else []
    return ReportFiles(options.o, options.format, list(filter(None, inputs)))


def _format_of(path: str) -> str:
    ending = os.path.splitext(path)[1].lower().removeprefix(".")
    name = _OTHER_ENDINGS.get(ending, ending)
    if name not in WRITERS or name == "github":
        endings = listing([f".{name}" for name in WRITERS if name not in ("text", "github")], "endings")
        mend = f"{endings}; for another name, use --format and redirect the output"
        raise WrongBlock(f"the ending of {quoted(path, 300)} names no format", mend)
    return name


def _reason(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "its job was stopped"
    if isinstance(error, MemoryError):
        return str(out_of_memory())
    return str(error) if isinstance(error, WebSedError) else "WebSed failed; see the log of its job"


def _encoded(text: str) -> bytes:
    """Always UTF-8, though a file's name may not be."""
    return text.encode(errors="replace")


def _write_file(path: str, text: str) -> SourceError | None:
    try:
        write([_encoded(text)], path)
    except OSError as error:
        failure = SourceError(f"cannot write {quoted(path, 300)}: {error.strerror}")
        _take_down(path, WRITERS[_format_of(path)].of_failure(failure.cause))
        return failure
    return None


def _take_down(path: str, notice: str) -> None:
    """Writes over an old report where it lies, which needs no room on the disk and no right to its folder."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, "wb") as file:
            file.write(_encoded(notice))


# `websed report`.

USAGE = "websed report [options] SOURCE ..."
EXAMPLES = """
  websed report results/
  websed report 'nightly/{run}/{board}.log' -o status.html -o badge.svg
  websed report results/ --format md >> "$GITHUB_STEP_SUMMARY"
  websed report results/ --keep history.db --run "$CI_PIPELINE_IID" -o junit.xml
  websed report results/ --against main.db --accept old --format github

exit status: 0 the verdict is passed, or each failure is accepted; 4 it is not;
  1, 2 or 3 no report could be made, and each file says so"""
_HOW_TO_NAME_RUNS = (
    "several files hold the same tests, and are taken as one run; "
    "put {run} or {platform} in the source where their names differ, as in 'nightly/{run}.log'"
)


def _parser() -> ArgumentParser:
    parser = new_parser("websed report", "Reports on test results, from logs or report files.", EXAMPLES, USAGE)
    add = parser.add_argument
    add_many = partial(add, action="append", default=[])
    add("sources", nargs="*", metavar="SOURCE", help="a file, a folder, an archive, a URL, or - for standard input")
    add_many("-o", dest="outputs", metavar="FILE", help="write a .html, .md, .svg, .xml or .json too")
    add("--format", default="text", metavar="|".join(WRITERS), help="what to print (default: text)")
    add("--newest", metavar="N", help="read only the newest N runs (default: 30)")
    add("--fresh", metavar="AGE", help="call the newest run stale after this long, as in 26h, 8d or never")
    add_many("--expect", metavar="FIELD=A,B", help="these platforms must have results")
    add("--known", metavar="PAGE", help="a table of known failures, with a column named test or message")
    add("--against", metavar="BASE", help="the results to compare with, as those of main for a pull request")
    add_many("--accept", metavar="old|known", help="exit 0 if each failure is on the base too, or in --known")
    add_many("-e", dest="lines", metavar="LINE", help="a line of a block, as in '@order time'")
    add("--keep", metavar="FILE.db", help="add the runs to this history file, and report on all that it holds")
    add("--run", metavar="NAME", help="the run to judge, or its name if the source has no {run}")
    add_many("--label", dest="labels", metavar="NAME=VALUE", help="a fact about the run, as in commit=$SHA")
    add("--repo", metavar="URL", help="the repository on GitHub, GitLab or Gitea, for links to its commits")
    add("--title", default="", metavar="TEXT", help="the name of the project, for the HTML page")
    add("--exit-zero", action="store_true", help="exit 0 whatever the verdict")
    add("--root", default=".", metavar="FOLDER", help="the wiki's folder (default: the current one)")
    add_workers(parser)
    add_notifying(parser, "what has newly broken or turned green")
    return parser


def main(arguments: list[str]) -> int:
    arguments = list(joined_to_values(arguments, ("-e",)))
    files = files_named_in(arguments)
    interrupt_on_termination()
    recipients = []
    with stopped_clock():
        try:
            options = _parser().parse_intermixed_args(arguments)
            if options.notify and options.keep is None:
                raise WrongBlock("--notify needs a history, to remember what it has sent", "add --keep history.db")
            recipients = recipients_in(options)
            block = _block(options, files)
            made = replace(block.read(), title=as_typed(options.title))
            texts = {name: _written(name, made, block) for name in dict.fromkeys([*files.formats(), options.format])}
            files.check()
            unwritten = files.write(texts)
        except BaseException as error:  # whatever it is, an old "passed" must not stay up
            if not isinstance(error, SystemExit):  # as after --help
                files.write_failure(error)
            if recipients and isinstance(error, Exception):  # a job that is cancelled is no news
                from websed.report.news import tell_failure

                warn(tell_failure(_reason(error), options.run, recipients, options.keep))
            if isinstance(error, WebSedError):
                add_hint(error)
            raise
        if recipients:
            from websed.report.news import tell_news

            warn(tell_news(made, recipients, options.keep))
    files.print(texts)
    warn([*made.warnings, *([_HOW_TO_NAME_RUNS] if has_unnamed_runs(made.runs) else [])])
    gates = dict.fromkeys(message for document in made.runs[-1].documents for message in failed_gates_of(document))
    for message in (*(f"hint: {hint}" for hint in hints_on(made)), *map(str, unwritten), *gates):
        report(message)
    if unwritten:
        return exit_status(unwritten)
    return 0 if made.is_acceptable or options.exit_zero else FailedGate.status


def _block(options: Namespace, files: ReportFiles) -> ReportBlock:
    """The block that the options stand for. With --keep, the runs are stored by the time that it is returned."""
    if options.format not in WRITERS:
        raise WrongBlock(f"--format must be one of {', '.join(WRITERS)}", "see websed report --help")
    tools = Tools(has_stdin=True, workers=workers_of(options), progress=progress)
    session = WikiSession(settings_of(options, trusted=True), wiki_at(options.root), tools)
    lines = [*_typed_lines(options.lines), *_lines_of_options(options)]
    block = ReportBlock(session, options.sources, lines, options.run and as_typed(options.run))
    labels = _given_labels(options.labels)
    empty = [f"--label gives {quoted(label.name)} no value, so it is left out" for label in labels if not label.value]
    block = block._replace(labels=tuple(label for label in labels if label.value), warnings=empty)
    spec = block.spec("@use report:results")
    sources = spec.sources
    names = [source.argument or source.text for source in sources]
    bases = [spec.runs.against.text] if spec.runs.against else []
    files.guard([*names, *bases], session)
    if options.keep and os.path.realpath(options.keep) in map(os.path.realpath, bases):
        raise WrongBlock("--keep would write to the base of --against", "leave out --keep, or give it another file")
    files.check()
    if not sources:
        block = block._replace(sources=[_standard_input()])
    return block if options.keep is None else block.kept_in(options.keep)


def _written(format: str, made: Report, block: ReportBlock) -> str:
    """The report in one format. Where the wiki has a report of its own, that makes the page and the summary."""
    if format not in ("html", "md") or not block.has_own_page():
        return WRITERS[format].of_report(made)
    from websed.hosts.site.sanitising import authors_html
    from websed.output.escaping.hosts import HostEscaper
    from websed.output.escaping.markdown import MarkdownEscaper

    if format == "md":
        markdown = MarkdownEscaper()
        return summary_that_fits(
            "".join(markdown.finished([block.own_output("report-summary", markdown)])), made.summary
        )
    escaper, session = HostEscaper(), block.session
    to_html = partial(authors_html, settings=session.settings, budget=session.budget.with_grace())
    body = escaper.rendered(block.own_output("report", escaper), to_html, share_tokens=False)
    return page_of(made, body, session.settings)


def _standard_input() -> str:
    if os.isatty(0):
        raise WrongBlock("there is no source", "name a folder, a file or a URL, or pipe in a log")
    return STANDARD_INPUT


def _typed_lines(lines: Sequence[str]) -> list[Line]:
    numbered = numbered_lines(as_typed("\n".join(lines)))
    return [Line(number, text.strip()) for number, text in numbered if text.strip()]


def _given_labels(arguments: Sequence[str]) -> list[Claim]:
    """Those of --label. Of two with one name, the last counts. No message repeats a value."""
    mend = "write --label commit=$SHA"
    labels = {}
    for argument in arguments:
        name, equals, value = as_typed(argument).partition("=")
        if not equals:
            raise WrongBlock("--label needs a name, an = and a value", mend)
        check_label_name(name, mend)
        labels[name] = Claim.of(name, value, GIVEN)
    return list(labels.values())


def _lines_of_options(options: Namespace) -> list[Line]:
    given = [
        ("@newest", options.newest),
        ("@fresh", options.fresh),
        *(("@expect", value) for value in options.expect),
        ("@repo", options.repo),
        ("@known", options.known),
        ("@against", options.against),
        *(("@accept", value) for value in options.accept),
    ]
    return [Line(NO_LINE, f"{start} {as_typed(value)}".strip()) for start, value in given if value is not None]
