"""Where `websed report` writes: the files of -o, and standard output."""

from __future__ import annotations

import os
import re
from argparse import ArgumentParser
from collections.abc import Mapping, Sequence
from contextlib import suppress

from websed.cli.console import report
from websed.cli.write import write
from websed.engine.session import Session
from websed.errors import SourceError, WebSedError, WrongBlock, listing, out_of_memory, quoted
from websed.files import refuse_to_replace
from websed.report.destinations import refuse_among_sources
from websed.report.formats import FORMATS

_OTHER_ENDINGS = {"txt": "text", "htm": "html", "markdown": "md"}
_STANDARD_INPUT = 0
_NAMED_BY_A_LINE = r"(?m)^\s*@(?:source|use|lookup\s+\w+\s*,)\s*(.*\S)"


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
                if failure := _write_file(path, FORMATS[_format_of(path)]().of_failure(reason)):
                    report(str(failure))
        if self._printed in FORMATS and self._printed != "text":  # a terminal has the message already
            write([_encoded(FORMATS[self._printed]().of_failure(reason))], None)


def files_named_in(arguments: list[str]) -> ReportFiles:
    """Takes any arguments, so that a mistake among them cannot leave the files as they were."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    for option in ("-o", "-e", "--known"):
        parser.add_argument(option, nargs="?", const="", action="append", default=[])
    for option, default in (("--format", "text"), ("--root", "."), ("--run", "")):
        parser.add_argument(option, nargs="?", const=default, default=default)
    options, others = parser.parse_known_args(arguments)

    inputs = [word.partition("=")[2] if word.startswith("--") else word for word in others]
    for name in (*options.known, *re.findall(_NAMED_BY_A_LINE, "\n".join(options.e))):
        page = os.path.join(options.root, name)
        inputs += [page, page + ".md"] if name else []
    return ReportFiles(options.o, options.format, list(filter(None, inputs)))


def _format_of(path: str) -> str:
    ending = os.path.splitext(path)[1].lower().removeprefix(".")
    name = _OTHER_ENDINGS.get(ending, ending)
    if name not in FORMATS:
        endings = listing([f".{name}" for name in FORMATS if name != "text"], "endings")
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
        _take_down(path, FORMATS[_format_of(path)]().of_failure(failure.cause))
        return failure
    return None


def _take_down(path: str, notice: str) -> None:
    """Writes over an old report where it lies, which needs no room on the disk and no right to its folder."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, "wb") as file:
            file.write(_encoded(notice))
