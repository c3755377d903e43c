"""Plain `websed`: fills the blocks of a page from standard input, or runs the one block of -e or -f."""

from __future__ import annotations

import os
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from websed.cli import SUBCOMMANDS
from websed.cli.console import encoded, progress, report, say, wants_colour, warn, write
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
from websed.engine.execute import execute
from websed.engine.nested import WikiSession
from websed.engine.planning import parse, plan_for, task_for, with_sources
from websed.engine.session import Session, Tools
from websed.errors import WebSedError, WrongBlock, exit_status, printable, quoted
from websed.language.pages import BlockText, has_opener, numbered_lines, only_block
from websed.language.parser import split_block
from websed.language.planner import Use
from websed.language.spec import Spec
from websed.matching.decoding import charset, decoded
from websed.output.escaping import ESCAPERS, escaper_for
from websed.output.writers import FORMATS, WRITERS
from websed.output.writers.base import Destination, Writer
from websed.sources.names import STANDARD_INPUT, SourceName

if TYPE_CHECKING:
    from websed.notifying import OutputWatch

USAGE = """websed COMMAND [options] ...
       websed -e LINE [-e LINE ...] [-t OUTPUT] [options] [SOURCE ...]
       websed -f BLOCK [options] [SOURCE ...]
       websed [options] < PAGE"""
DESCRIPTION = """Turns CI logs and test reports into status pages, and takes figures from any log or web page.

commands (websed COMMAND --help gives the options of each):
{commands}

With no command, it runs one block, given with -e or -f, or all the blocks of a page on standard
input. The options below are for that."""
EXAMPLES = r"""
  websed report 'nightly/{run}/{board}.log' -o status.html
  websed -e 'passed=(\d+) passed' -t '%(passed)s tests pass' build.log
  websed -e '@view tests' -t '%(status)s %(test)s' results/
  websed -e 'record_line=^FAILED (?P<test>\S+)' --format csv < build.log
  websed < status.md > filled.md

exit status:
  0  done
  1  the block did not find what it looks for, or found a value that it cannot use
  2  the command line or the block is wrong
  3  a source could not be read, or a limit was passed
  4  the output was written, but a @gate failed"""
_ESCAPES = {
    **dict.fromkeys((".md", ".markdown"), "markdown"),
    **dict.fromkeys((".html", ".htm"), "html"),
    **dict.fromkeys((".xml", ".svg", ".rss", ".atom"), "xml"),
    **dict.fromkeys((".json", ".jsonl"), "json"),
}


def main(arguments: list[str]) -> int:
    """Runs the page or the block, and returns the exit status."""
    _refuse_mistyped_command(arguments)
    options = _parser().parse_intermixed_args(list(joined_to_values(arguments, ("-e", "-t"))))
    options.suffix = os.path.splitext(options.output or "")[1].lower()
    options.escape = options.escape or _ESCAPES.get(options.suffix)
    is_database = options.suffix in WRITERS
    if (options.table or options.key) and not is_database:
        raise WrongBlock("--table and --key are for a database", "add -o FILE.db")
    if options.notify and is_database:
        raise WrongBlock("--notify sends the output, and -o FILE.db has none", "leave out one of them")
    options.recipients = recipients_in(options)
    if options.file and options.lines:
        raise WrongBlock("-e and -f cannot be used together", "put the lines in the file")
    if options.lines:
        block = BlockText(1, numbered_lines(as_typed("\n".join(options.lines))))
        return _run_block(block, options, has_stdin=True)
    if options.file:
        block = only_block(decoded(_read_block(options.file)))
        return _run_block(block, options, has_stdin=options.file != STANDARD_INPUT)
    if options.sources or options.template is not None:
        raise WrongBlock(
            "there is no spec to say what to find",
            "give one with -e or -f. For test results, run websed report SOURCE. For a page, run websed < PAGE",
        )

    data = _read_block(STANDARD_INPUT)
    text = decoded(data)
    if has_opener(text) and options.format in (None, "text") and not is_database:
        return _run_page(data, options)
    if not text.strip():
        raise WrongBlock("standard input is empty", "pipe in a page or a block, or see websed --help")
    return _run_block(only_block(text), options, has_stdin=False)


def _refuse_mistyped_command(arguments: list[str]) -> None:
    """Raises WrongBlock if the first argument is nearly a subcommand's name, and is no file or page."""
    word = arguments[0] if arguments else ""
    if not word.isalnum():
        return
    joined = joined_to_values(arguments, ("--root",))
    roots = [each.removeprefix("--root=") for each in joined if each.startswith("--root=")]
    if any(os.path.lexists(os.path.join(root, word + ending)) for root in (".", *roots) for ending in ("", ".md")):
        return
    import difflib

    # The cutoff lets in two swapped letters of three, as in `wyh`.
    if near := difflib.get_close_matches(word[:100].lower(), SUBCOMMANDS, n=1, cutoff=0.65):
        raise WrongBlock(f"no command or file {quoted(word)}", f"did you mean {quoted(near[0])}?")


def _parser() -> ArgumentParser:
    commands = "\n".join(f"  {name:8}{summary}" for name, summary in SUBCOMMANDS.items())
    parser = new_parser("websed", DESCRIPTION.format(commands=commands), EXAMPLES, USAGE)
    add = parser.add_argument
    add("sources", nargs="*", metavar="SOURCE", help="a URL, a file, a glob, or - for standard input")
    add(
        "-e",
        dest="lines",
        action="append",
        default=[],
        metavar="LINE",
        help="a line of the block: NAME=REGEX, or a @directive",
    )
    add("-t", dest="template", metavar="OUTPUT", help="what to print, with %%(NAME)s for a field's value")
    add("-f", dest="file", metavar="BLOCK", help="a file that holds one block")
    add(
        "--root",
        default=".",
        metavar="FOLDER",
        help="the folder that holds the pages and logs (default: the current one)",
    )
    add("--format", choices=FORMATS, help="print the records in this format, instead of the block's output")
    add("--escape", choices=tuple(ESCAPERS), help="escape values for this kind of document")
    add(
        "-o",
        dest="output",
        metavar="FILE",
        help="write to this file. FILE.db is an SQLite export, with a row for each record",
    )
    add("--table", metavar="NAME", help="the table of the SQLite export (default: records)")
    add("--key", metavar="A,B", help="in the SQLite export, update the row in which these fields match")
    add("--explain", action="store_true", help="show where each pattern matched, or why it did not")
    add_workers(parser)
    add_notifying(parser, "the output, if it has changed,")
    return parser


def _refuse_terminal(what: str) -> None:
    if os.isatty(0):
        raise WrongBlock(f"standard input is a terminal; {what}, or see websed --help\nusage: {USAGE}")


def _read_block(path: str) -> bytes:
    is_stdin = path == STANDARD_INPUT
    if is_stdin:
        _refuse_terminal("pipe in a page")
    try:
        with open(0 if is_stdin else path, "rb", closefd=not is_stdin) as file:
            return file.read()
    except OSError as error:
        raise WrongBlock(f"cannot read the block in {quoted(path, 300)}: {error.strerror}") from None


def _new_session(options: Namespace, has_stdin: bool) -> Session:
    tools = Tools(has_stdin, workers=workers_of(options), progress=progress)
    if options.explain:
        from websed.engine.explain import Explainer

        tools = tools._replace(explainer=Explainer(say, wants_colour()))
    return WikiSession(settings_of(options, trusted=True), wiki_at(options.root), tools)


def _run_page(data: bytes, options: Namespace) -> int:
    from websed.engine.page import fill_page

    # The page is written as it was read, so that all but its blocks stays the same byte for byte.
    encoding = charset(None, data)
    errors = "surrogateescape" if encoding == "utf-8" else "replace"
    # A page is Markdown, unless a person reads it as it is.
    is_shown = options.output in (None, "-") and sys.stdout.isatty()
    escaper = escaper_for(options.escape or ("none" if is_shown else "markdown"))
    session = _new_session(options, has_stdin=False)
    page = fill_page(data.decode(encoding, errors), session, escaper)
    pieces = (piece.encode(encoding, errors) for piece in escaper.finished([page.text]))
    watch = _watch(data, options, session)
    write(_unless_over_a_source(watch.reading(pieces) if watch else pieces, options, session), options.output)
    warn(page.warnings)
    if watch and not page.errors:
        warn(watch.tell(options.output or "the page", encoding))
    return _reported([*page.errors, *page.failed_gates])


def _watch(text: object, options: Namespace, session: Session) -> OutputWatch | None:
    """The watch of --notify on the output of this page or block."""
    if not options.recipients:
        return None
    from websed.notifying import OutputWatch

    call = text, options.template, options.sources, options.format, options.output, os.path.abspath(options.root)
    return OutputWatch(options.recipients, call, session.settings)


def _reported(failures: Sequence[WebSedError]) -> int:
    """Reports each failure, and returns the exit status for them all."""
    for failure in failures:
        report(str(failure))
    return exit_status(failures)


def _unless_over_a_source(pieces: Iterator[bytes], options: Namespace, session: Session) -> Iterator[bytes]:
    """Passes the pieces on, and then fails if -o names a file that was read.

    Which files are read is known only at the end, and -o replaces its file only after that.
    """
    yield from pieces
    if options.output not in (None, "-"):
        from websed.files import refuse_to_replace

        standard_input = 0
        refuse_to_replace(options.output, [standard_input, options.file or standard_input, *session.files_read])


def _spec(block: BlockText, options: Namespace, session: Session) -> Spec:
    """The block's spec, with the output of -t and the sources of the command line."""
    parts = split_block(block, has_source=not options.lines)
    if options.template is not None:
        parts = parts._replace(output=numbered_lines(as_typed(options.template), len(block.lines) + 1))
    spec = with_sources(parse(parts, session), options.sources)
    if not spec.sources and session.tools.has_stdin:
        return spec._replace(sources=(SourceName(STANDARD_INPUT),))
    return spec


def _writer(spec: Spec, options: Namespace) -> Writer:
    """The writer that --format or the ending of -o asks for."""
    if options.suffix in WRITERS:
        keys = tuple(re.findall(r"[^,\s]+", options.key or ""))
        return WRITERS[options.suffix](Destination(options.output, options.table or "records", keys))
    if options.format:
        return WRITERS[options.format]()
    ending = options.suffix.removeprefix(".")
    if ending in FORMATS and not spec.has_own_output:
        return WRITERS[ending]()
    return WRITERS["text"]()


def _run_block(block: BlockText, options: Namespace, has_stdin: bool) -> int:
    session = _new_session(options, has_stdin)
    spec = _spec(block, options, session)
    writer = _writer(spec, options)
    plan = plan_for(spec, session, Use(writer.lists_records, also_lists=writer.destination.keys))
    reads_stdin = has_stdin and any(source.text == STANDARD_INPUT for source in spec.sources)
    if reads_stdin:
        _refuse_terminal("name a source, or pipe one in")
    task = task_for(plan, session)
    escaper = escaper_for(None if writer.lists_records else options.escape)
    watch = _watch(block.lines, options, session)

    def take_output(pieces: Iterator[str]) -> None:
        if not writer.keeps_own_file:
            finished: Iterator[bytes] = map(encoded, escaper.finished(pieces))
            finished = watch.reading(finished) if watch else finished
            write(_unless_over_a_source(finished, options, session), options.output, reads_stdin)

    outcome = execute(task, session, escaper, take_output, writer)
    warn(outcome.warnings + outcome.notices)
    if outcome.error:
        raise outcome.error
    if watch:
        warn(watch.tell(", ".join(printable(source.text) for source in spec.sources) or "the output"))
    return _reported(outcome.failed_gates)
