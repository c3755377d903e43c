"""`websed update`: rewrites in place the output of the blocks that stand in a page's comments."""

from __future__ import annotations

import os
from argparse import Namespace
from collections import deque
from collections.abc import Callable
from functools import partial

from websed.cli.console import progress, report, telling_if_stopped, warn
from websed.cli.options import new_parser, settings_of, wiki_and_page
from websed.engine.nested import WikiSession
from websed.errors import SourceError, WebSedError, WrongBlock, exit_status
from websed.files import replace_file
from websed.hosts.updating import update_page
from websed.matching.decoding import charset
from websed.settings import Settings

DESCRIPTION = "Refreshes the output of the blocks in a Markdown file, such as a README."
EXAMPLES = """
  websed update README.md
  websed update --check docs/*.md

A block stands between <!--#!WebSed and -->. Its output follows, up to an end mark."""


class _OutOfDate(WebSedError):
    """A page whose output would change, which is what --check looks for."""


def main(arguments: list[str]) -> int:
    """Updates or checks each page, and returns the exit status."""
    parser = new_parser("websed update", DESCRIPTION, EXAMPLES)
    add = parser.add_argument
    add("pages", nargs="+", metavar="PAGE", help="a Markdown file, which is rewritten in place")
    add("--check", action="store_true", help="write nothing, and exit 1 if an output would change")
    add("--force", action="store_true", help="replace the text above an end mark even if someone has edited it")
    add("--root", metavar="FOLDER", help="the wiki that PAGE is part of (default: the current folder)")
    options = parser.parse_intermixed_args(arguments)
    settings = settings_of(options, trusted=False)._replace(cache_seconds=0)  # as every command, it asks the server

    failures: list[WebSedError] = []
    left = deque(options.pages)
    with telling_if_stopped(lambda: f"old results may still stand in {', '.join(left)}"):
        for name in progress(options.pages, len(options.pages)):
            of_page: list[WebSedError] = []
            try:
                _update(name, options, settings, of_page)
            except WebSedError as error:  # the other pages must not go stale for it
                of_page.append(error)
            left.popleft()
            for failure in of_page:
                report(f"{name}: {failure}")
            failures += of_page
    if any(isinstance(failure, _OutOfDate) for failure in failures):
        return _OutOfDate.status
    return exit_status(failures)


def _update(name: str, options: Namespace, settings: Settings, failures: list[WebSedError]) -> None:
    """Updates one page's file, and adds what its blocks failed with to `failures`."""
    if os.path.isdir(name):
        raise WrongBlock("this is a folder", f"name its pages, as in {os.path.join(name, '*.md')}")
    wiki, page = wiki_and_page(name, options.root)
    path = os.path.join(wiki.root, page)
    old = _read(path)
    text, encode = _decoded(old)
    updated = update_page(text, partial(WikiSession, settings, wiki, page=page), page, options.force)
    if not updated.results:
        warn(["it has no block to update; one starts with <!--#!WebSed"], f"{name}: ")
    for result in updated.results:
        warn([*result.warnings, *result.notices], f"{name}: ")
        failures += [result.error] if result.error else result.failed_gates

    if updated.text == text or (options.check and not updated.has_news):
        return
    if options.check:
        raise _OutOfDate("it is out of date", "run websed update without --check")
    if _read(path) != old:
        raise SourceError("it was edited while its blocks ran, so it is left as it is", "run websed update again")
    try:
        if os.stat(path).st_nlink > 1:
            warn(["its other hard links keep the old text; use symbolic links"], f"{name}: ")
        replace_file(path, [encode(updated.text)])
    except OSError as error:
        raise SourceError(f"cannot write it: {error.strerror}", "it is left as it was, with its old results") from None


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise SourceError(f"cannot read it: {error.strerror}") from None


def _decoded(data: bytes) -> tuple[str, Callable[[str], bytes]]:
    """The text with its byte-order mark, and the way back to just these bytes."""
    encoding = charset(None, data)
    errors = "surrogateescape" if encoding == "utf-8" else "strict"
    try:
        return data.decode(encoding, errors), partial(str.encode, encoding=encoding, errors=errors)
    except UnicodeError:
        raise SourceError(f"it is not valid {encoding}", "save it as UTF-8") from None
