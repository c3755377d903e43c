"""`websed`, `websed -e` and `websed -f`."""

from __future__ import annotations

import os
import re
import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing

from websed.cli.console import progress, report, say, wants_colour, warn
from websed.cli.options import as_typed, at_least, new_parser, settings_of, wiki_at
from websed.cli.write import encoded, write
from websed.engine.execute import BlockRun, places_of, with_sources
from websed.engine.session import Run, Tools, Workers
from websed.errors import WrongBlock, quoted
from websed.escaping import escaper_for
from websed.language.block import parse_parts, split_block
from websed.language.markers import BlockText, bare_block, has_opener, numbered_lines, only_block
from websed.language.model import Source, Spec
from websed.output.fill import Filler
from websed.output.listings import FORMATS
from websed.output.render import listed_names, render
from websed.text.decode import charset, decoded

USAGE = """websed [options] < PAGE
       websed -e LINE [-e LINE ...] [-t OUTPUT] [options] [SOURCE ...]
       websed -f BLOCK [options] [SOURCE ...]
       websed {render,serve,use,crawl} --help"""
EXAMPLES = r"""
  websed -e 'passed=(\d+) passed' -t '%(passed)s tests pass' build.log
  websed -e '@use pytest' 'nightly/*.log'
  websed -e 'record_line=^FAILED (?P<test>\S+)' --format csv < build.log
  websed < status.md > filled.md

exit status: 0 done, 1 a miss or a bad value, 2 a wrong call or block, 3 a source could not be read
or a limit was passed"""
_ESCAPES = {".md": "markdown", ".markdown": "markdown", ".html": "html", ".htm": "html"}
_DATABASES = (".db", ".sqlite", ".sqlite3")


def _parser() -> ArgumentParser:
    parser = new_parser("websed", "Turns CI logs, test reports and web pages into reports.", EXAMPLES, USAGE)
    add = parser.add_argument
    add("sources", nargs="*", metavar="SOURCE", help="a URL, a file, a glob, or - for standard input")
    add("-e", dest="lines", action="append", default=[], metavar="LINE", help="a line of the spec")
    add("-t", dest="template", metavar="OUTPUT", help="the output, with %%(name)s for each field")
    add("-f", dest="file", metavar="BLOCK", help="a file that holds one block")
    add("--root", default=".", metavar="FOLDER", help="the wiki's folder (default: the current one)")
    add("--format", choices=FORMATS, help="print the records instead of the output")
    add("--escape", choices=("markdown", "html", "none"), help="keep values from becoming markup")
    add("-o", dest="output", metavar="FILE", help="replace this file; a .db file gets the records as rows")
    add("--table", metavar="NAME", help="the table in a .db file (default: records)")
    add("--key", metavar="A,B", help="update the row that has these fields' values, instead of adding one")
    add("--explain", action="store_true", help="show what matched where, and why not")
    add("--jobs", type=at_least(1), metavar="N", help="processes for many files (default: one for each core)")
    add("--cluster", metavar="ADDRESS", help="read the files on this Dask scheduler's workers")
    return parser


def _joined_to_values(arguments: list[str]) -> list[str]:
    """argparse would take a pattern or an output that starts with - for an option."""
    rest = iter(arguments)
    return [
        f"{each}={value}" if each in ("-e", "-t") and (value := next(rest, None)) is not None else each for each in rest
    ]


def main(arguments: list[str]) -> int:
    options = _parser().parse_intermixed_args(_joined_to_values(arguments))
    options.suffix = os.path.splitext(options.output or "")[1].lower()
    options.escape = options.escape or _ESCAPES.get(options.suffix)
    if (options.table or options.key) and options.suffix not in _DATABASES:
        raise WrongBlock("--table and --key are for a database", "add -o FILE.db")
    if options.file and options.lines:
        raise WrongBlock("-e and -f cannot be used together", "put the lines in the file")
    if options.lines or options.file:
        block = only_block(decoded(_read_block(options.file))) if options.file else None
        return _run_block(block, options, has_stdin=options.file != "-")
    if options.sources or options.template is not None:
        raise WrongBlock("there is no spec", "give one with -e or -f; to fill a page's blocks, use websed < PAGE")
    data = _read_block("-")
    text = decoded(data)
    if has_opener(text) and options.format in (None, "text") and options.suffix not in _DATABASES:
        return _run_page(data, options)
    if not text.strip():
        raise WrongBlock("standard input is empty", "pipe in a page or a block, or see websed --help")
    return _run_block(only_block(text) if has_opener(text) else bare_block(text), options, has_stdin=False)


def _refuse_terminal(what: str) -> None:
    if os.isatty(0):
        raise WrongBlock(f"standard input is a terminal; {what}, or see websed --help\nusage: {USAGE}")


def _read_block(path: str) -> bytes:
    if path == "-":
        _refuse_terminal("pipe in a page")
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            return file.read()
    except OSError as error:
        raise WrongBlock(f"cannot read the block in {quoted(path, 300)}: {error.strerror}") from None


def _new_run(options: Namespace, has_stdin: bool) -> Run:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    tools = Tools(has_stdin, None, Workers(options.jobs or cores, options.cluster), progress)
    if options.explain:
        from websed.engine.explain import Explainer

        tools = tools._replace(explainer=Explainer(say, wants_colour()))
    return Run(settings_of(options, trusted=True), wiki_at(options.root), tools)


def _run_page(data: bytes, options: Namespace) -> int:
    from websed.engine.page import fill_page

    encoding, escaper = charset(None, data), escaper_for(options.escape)
    errors = "surrogateescape" if encoding == "utf-8" else "replace"
    page = fill_page(data.decode(encoding, errors), _new_run(options, has_stdin=False), escaper)
    write((piece.encode(encoding, errors) for piece in escaper.finished([page.text])), options.output)
    warn(page.warnings)
    for error in page.errors:
        report(str(error))
    return max((error.status for error in page.errors), default=0)


def _spec(block: BlockText | None, options: Namespace, run: Run) -> Spec:
    if block and block.error:
        raise block.error
    lines = block.lines if block else numbered_lines(as_typed("\n".join(options.lines)))
    source, spec, output = split_block(lines, has_source=block is not None)
    if options.template is not None:
        output = list(numbered_lines(as_typed(options.template), len(lines) + 1))
    parsed = parse_parts(block.line if block else 1, source, spec, output, run.settings.limits, run.library)
    parsed = with_sources(parsed, options.sources)
    return parsed if parsed.sources or not run.tools.has_stdin else parsed._replace(sources=(Source("stdin", "-"),))


def _run_block(block: BlockText | None, options: Namespace, has_stdin: bool) -> int:
    run = _new_run(options, has_stdin)
    spec = _spec(block, options, run)
    has_own_output = spec.output[0].kind != "fields" and not spec.output_is_borrowed
    format = options.format or (options.suffix[1:] if options.suffix[1:] in FORMATS and not has_own_output else "text")
    is_database = options.suffix in _DATABASES
    plan = run.plan(spec, wants_all=format != "text" or is_database)
    places = places_of(plan, run)
    if reads_stdin := has_stdin and any(place.kind == "stdin" for place in places):
        _refuse_terminal("name a source, or pipe one in")
    escaper = escaper_for(options.escape if format == "text" else None)
    with closing(BlockRun(plan, places, run)) as records:
        try:
            filler = Filler(records.evaluator, escaper)
            if is_database:
                from websed.output.database import Table, store

                table = Table(options.output, options.table or "records", re.findall(r"[^,\s]+", options.key or ""))
                store(table, *listed_names(plan, records.batches(), filler), records.finish)
            else:
                pieces = map(encoded, escaper.finished(render(plan, records, filler, format)))
                write(pieces, options.output, reads_stdin)
        finally:
            warn(records.findings.warnings)
    return 0
