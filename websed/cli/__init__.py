"""The `websed` command. Each subcommand is a module here with a `main(arguments)`; plain `websed` is scrape.py."""

from __future__ import annotations

import gc
import os
import sys
from importlib import import_module
from typing import NoReturn

from websed.cli import console
from websed.cli.console import SIGINT, SIGPIPE, die_of
from websed.errors import SourceError, WebSedError, out_of_memory

SUBCOMMANDS = {
    "report": "report on test results: what failed, why, and since when",
    "why": "print the lines of a log that say why its job failed",
    "render": "make an HTML file of a Markdown page, or a site of a folder of them",
    "serve": "serve a folder of Markdown pages as a live wiki",
    "update": "refresh the output of the blocks in a Markdown file, such as a README",
    "use": "list the ready-made blocks that @use can name, or print one",
    "crawl": "print a line of JSON for each page and file of a web site",
}


def main() -> NoReturn:
    """Runs the subcommand that the command line names, and exits with its status."""
    sys.stdout = sys.stdout or open(os.devnull, "w")  # None if it was closed before the start
    sys.stderr = sys.stderr or open(os.devnull, "w")
    arguments = sys.argv[1:]
    name = arguments.pop(0) if arguments and arguments[0] in SUBCOMMANDS else "scrape"
    # Batches are many short-lived lists with no cycles, which the collector would only scan in vain. Pages have cycles.
    gc.set_threshold(50_000 if name == "serve" else 200_000)
    if name != "serve":  # whose every thread would keep its own
        _keep_freed_memory()
    try:
        status = _run(name, arguments)
        sys.stdout.flush()
    except KeyboardInterrupt as interrupt:
        die_of(interrupt.args[0] if interrupt.args else SIGINT)
    except BrokenPipeError:
        die_of(SIGPIPE)
    gc.freeze()  # spares a collection of every object on the way out
    sys.exit(status)


def _keep_freed_memory() -> None:
    """Frees one large block, after which glibc stops giving back each chunk's memory only to ask for it again."""
    large_block = bytes(3_500_000)
    del large_block


def _run(name: str, arguments: list[str]) -> int:
    """Returns the subcommand's exit status. A failure becomes a message, and no traceback."""
    failure: WebSedError
    try:
        return int(import_module(f"websed.cli.{name}").main(arguments))
    except WebSedError as error:
        failure = error
    except MemoryError:
        failure = out_of_memory()
    except BrokenPipeError:
        raise
    except OSError as error:
        failure = SourceError(f"cannot write {error.filename or 'the output'}: {error.strerror}")
    console.report(str(failure))
    return failure.status
