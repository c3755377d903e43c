"""The options that the subcommands share, and the settings, the wiki and the page that they name."""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING, NoReturn

from websed.config import load_settings
from websed.engine.session import Workers
from websed.errors import WrongBlock, quoted
from websed.settings import Settings
from websed.sources.wiki import Folder
from websed.version import VERSION

if TYPE_CHECKING:
    from websed.notifying import Recipient

_REPEATED_VALUE = r"""(?s)(invalid choice|invalid \w+ value|explicit argument):? (['"]).*?\2(?= \(|$)"""


def new_parser(name: str, description: str, examples: str, usage: str | None = None) -> argparse.ArgumentParser:
    """A subcommand's parser, with --version and the options for fetching."""
    epilog = "examples:" + examples
    parser = _ArgumentParser(name, usage, description, epilog, formatter_class=_HelpFormatter, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"websed {VERSION}")
    add = parser.add_argument_group("fetching").add_argument
    add("--config", metavar="FILE", help="the settings (default: $WEBSED_CONFIG, else ~/.config/websed/websed.toml)")
    add(
        "--allow",
        metavar="HOST",
        action="append",
        default=[],
        help="let a page's blocks fetch from this host on a private network",
    )
    add("--offline", action="store_true", help="use cached copies, and fetch nothing")
    add("--verbose", action="store_true", help="show HTTP headers, with secrets masked")
    return parser


def add_workers(parser: argparse.ArgumentParser) -> None:
    """Adds --jobs and --cluster."""
    add = parser.add_argument
    add("--jobs", type=at_least(1), metavar="N", help="processes for many or large files (default: one for each core)")
    add("--cluster", metavar="ADDRESS", help="read the files on this Dask scheduler's workers")


def workers_of(options: argparse.Namespace) -> Workers:
    return Workers(options.jobs or cores(), options.cluster)


def add_notifying(parser: argparse.ArgumentParser, what: str) -> None:
    """Adds --notify, which sends `what`, and --link."""
    add = parser.add_argument_group("notifying").add_argument
    add("--notify", metavar="URL", action="append", default=[], help=f"send {what} to this Apprise URL")
    add("--link", metavar="URL", help="end each message with this link, such as the status page's")


def recipients_in(options: argparse.Namespace) -> list[Recipient]:
    """Those of --notify. Without it, nothing is loaded for them."""
    if not (options.notify or options.link):
        return []
    from websed.notifying import recipients_of

    return recipients_of(options.notify, options.link, options.sources)


def settings_of(options: argparse.Namespace, trusted: bool) -> Settings:
    """The operator's settings, with what the options for fetching change."""
    settings = load_settings(options.config, trusted=trusted, allow=options.allow)
    return settings._replace(offline=options.offline, verbose=options.verbose)


def wiki_at(root: str) -> Folder:
    """The wiki in a folder. Raises WrongBlock if there is no such folder."""
    if not os.path.isdir(root):
        raise WrongBlock(f"no folder {quoted(root, 300)}", "name the folder that holds the wiki's pages")
    return Folder(root)


def wiki_and_page(target: str, root: str | None) -> tuple[Folder, str]:
    """The wiki that a page is part of, and the page's name in it. `target` is a file, or a name in the wiki."""
    wiki = wiki_at(root or ".")
    file = next((each for each in (target, target + ".md") if os.path.isfile(each)), None)
    if file is None:
        return wiki, wiki.find(target)[0]
    page = os.path.relpath(os.path.realpath(file), wiki.root)
    if wiki.path(page):
        return wiki if root else _FolderOrBesidePage(os.path.dirname(page)), page
    if root:
        raise WrongBlock(f"{quoted(target, 300)} is not a page of the wiki in {root}", "check --root")
    folder, page = os.path.split(os.path.realpath(file))
    return Folder(folder), page


def at_least(least: int) -> Callable[[str], int]:
    """An argparse type for a whole number that is `least` or more."""

    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"needs a whole number, {least} or more")
        return int(text)

    return whole_number


def joined_to_values(arguments: list[str], options: Collection[str]) -> Iterator[str]:
    """Joins each of these options to its value with `=`. argparse would take a pattern or an output that starts with -
    for an option.
    """
    rest = iter(arguments)
    for argument in rest:
        value = next(rest, None) if argument in options else None
        yield argument if value is None else f"{argument}={value}"


def cores() -> int:
    """How many cores this process may use."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def as_typed(argument: str) -> str:
    """An argument as UTF-8, which is what a terminal sends even under LC_ALL=C."""
    return os.fsencode(argument).decode(errors="surrogateescape")


class _HelpFormatter(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        super().__init__(prog, width=100)  # asking the terminal would import shutil on every run


class _ArgumentParser(argparse.ArgumentParser):
    """Raises WrongBlock for a wrong command line, and repeats none of its values, since any may be a secret."""

    def error(self, message: str) -> NoReturn:
        start, _, unknown = message.partition("unrecognized arguments: ")
        if unknown:
            names = re.findall(r"(?<!\S)(?:--[a-z][a-z-]{0,30}(?![^\s=])|-[A-Za-z])", unknown)
            message = f"{start}unrecognized arguments: {' '.join(names) or 'there are too many'}"
        message = re.sub(_REPEATED_VALUE, r"\1", message)
        raise WrongBlock(message, f"see {self.prog} --help")


class _FolderOrBesidePage(Folder):
    """The current folder, and for a name that is not there, the folder of the page that is rendered."""

    def __init__(self, page_folder: str) -> None:
        super().__init__()
        self.starts.append(page_folder)
