"""The base class of all sources, what they are given to work with, and the simplest of them.

A source says where a document is, and reads nothing until it is opened.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from websed.errors import WebSedError, printable
from websed.limits import Budget
from websed.records.documents import Dated
from websed.records.labels import Claim
from websed.settings import Settings
from websed.sources.document import COMPRESSED_SUFFIXES, Document, of_text, open_file
from websed.sources.http.request import Fetching, Request
from websed.sources.names import STANDARD_INPUT, SourceName, is_archive_name
from websed.sources.wiki import Folder, Wiki

if TYPE_CHECKING:
    from websed.sources.archive_members import ArchiveTree
    from websed.sources.http.client import Client

# Picks the paths of the members of an archive that are to be unpacked.
PickMembers = Callable[["ArchiveTree[str]"], Iterable[str]]

_COMPRESSION_RATIO = 5  # about what a log shrinks by
_COST_OF_SMALL_FILE = 20_000  # bytes of a log that take as long to read


class Source:
    """Where one document is."""

    # Set for a web document. Such documents are read side by side, and blocks share their downloads.
    request: Request | None = None

    # Set if the document is a file of this machine.
    file: str | None = None

    # False where only text can be found.
    may_be_archive = True

    # Whether the secrets of any block are taken out of its file.
    is_screened = False

    # Its path fields, in the order of its name.
    fields: Mapping[str, str] = {}

    # Set if it was found by searching a folder or an archive: its path within that.
    within: str | None = None

    # The files that it stands for, if a view reads many as one document.
    joined: Sequence[Source] = ()

    # For a document that a view has stored: whether a link once led to it, when it was made, and its labels.
    is_stored = False
    was_followed = False
    dated: Dated | None = None
    claims: Sequence[Claim] = ()

    def __init__(self, path: str) -> None:
        self.path = path  # the name that users see, as `_path`

    @classmethod
    def expand(cls, name: SourceName, scope: Scope) -> Sequence[Source]:
        """The documents of that name, in order, or none if it is of another kind. Raises SourceError if missing."""
        raise NotImplementedError

    def open(self, opener: Opener, budget: Budget) -> Document:
        """Starts to read the document. The caller must close it."""
        raise NotImplementedError

    def in_place_of(self, other: Source) -> Source:
        """This source, with what the name of `other` says of it."""
        self.fields = other.fields
        self.within = other.within
        return self

    @property
    def label(self) -> str:
        """The name that messages show."""
        return printable(self.path, 300)

    def absolute(self, link: str, url: str) -> str:
        """A link in the document, which was found at `url`, as a whole URL if it leads to the web."""
        return link

    def neighbour(self, path: str) -> Source | None:
        """Where a link with no host leads. None if the document has no place, and the path starts at the wiki's top."""
        return None

    def attached_file(self, name: str) -> str | None:
        """The real path of a file that the document names, if that is in the folder of its results and may be read."""
        return None

    def as_table(self, keys: tuple[str, ...]) -> Source:
        """The source, with no markup read into the cells of those columns."""
        return self

    def as_written(self) -> Source | None:
        """The text that the document is rendered from, if it is rendered."""
        return None

    def for_worker(self) -> tuple[Source, int] | None:
        """The source as another process can open it, and about how many bytes it gives. None if none can."""
        return None


class Scope(NamedTuple):
    """What the names and links of one block are looked up in."""

    settings: Settings
    wiki: Wiki
    fetching: Fetching
    opener: Opener  # for listings and archives
    budget: Budget
    # Whether a folder or an archive stands for whatever results it holds.
    searches: bool = False
    # The path field that names the runs.
    run_field: str = "run"
    # Of the names of some runs, those that are worth looking into.
    keep_runs: Callable[[list[str]], Collection[str]] = list
    # Whether a run that is empty or cannot be read is a `Missing`, and so neither passed over nor an error.
    reports_gaps: bool = False


class Opener(Protocol):
    """What the blocks of a page share, which some kinds of source are opened through."""

    @property
    def http(self) -> Client:
        """The client whose downloads the blocks share."""

    def standard_input(self) -> Iterator[bytes]:
        """The bytes of standard input, which can be read only once."""

    def members(self, archive: Source, wanted: PickMembers, budget: Budget) -> Mapping[str, Source]:
        """The wanted members of an archive, by their paths within it. Raises SourceError if it is no archive."""

    def rendered(self, wiki: Wiki, page: str, path: str, budget: Budget) -> tuple[str, str]:
        """The HTML of a page with its own blocks run, and anything that its reader must be told."""


class FileSource(Source):
    """A file on this machine, however it was named."""

    file: str

    def __init__(self, path: str, file: str) -> None:
        super().__init__(path)
        self.file = file

    def open(self, opener: Opener, budget: Budget) -> Document:
        return open_file(self.file, self.path)

    def _among_results(self, name: str, own_path: str, folder_at: Callable[[str], Folder]) -> str | None:
        """The real path of a file in the folder that was searched, or else in that of this file.

        Playwright's names start at the report's folder, GitLab's at the project's, and Jenkins's at the root. So each
        folder above the report is tried as the start, the nearest first.
        """
        from pathlib import PurePath  # here, since it is slow to import

        above = PurePath(os.path.abspath(own_path)).parents
        top = above[(self.within or "").count("/")]
        results = folder_at(str(top))
        for start in above:
            path = PurePath(os.path.normpath(start / name.replace("\\", "/").lstrip("/")))
            if path.is_relative_to(top) and (real := results.path(str(path.relative_to(top)))):
                return real
        return None

    def for_worker(self) -> tuple[Source, int] | None:
        try:
            status = os.stat(self.file)
        except OSError:
            return None
        if is_archive_name(self.path):  # its members cannot leave the process that unpacks them
            return None
        if not stat.S_ISREG(status.st_mode):  # a pipe belongs to this process
            return None
        size = status.st_size
        if self.path.endswith(COMPRESSED_SUFFIXES):
            size *= _COMPRESSION_RATIO
        return FileSource(self.path, os.path.abspath(self.file)).in_place_of(self), size


class SmallFiles(Source):
    """Many small files of one run and platform, which a view reads in one go. It is never opened itself."""

    def __init__(self, files: Sequence[Source], run: str) -> None:
        super().__init__(files[0].path)
        self.joined = files
        self.run = run  # whose name may put a limit on their times
        self.folder = ""  # that the files' names start from
        # All that a worker needs of each, which is far quicker to send than its source.
        self.entries = [(each.file or "", each.path, each.within, each.is_screened) for each in files]

    def for_worker(self) -> tuple[Source, int]:
        from copy import copy

        portable = copy(self)
        portable.joined, portable.folder = (), os.getcwd()
        return portable, len(self.entries) * _COST_OF_SMALL_FILE


class GivenText(Source):
    """A text that the caller already has."""

    may_be_archive = False

    def __init__(self, text: str | bytes) -> None:
        super().__init__(STANDARD_INPUT)
        self._text = text

    @property
    def label(self) -> str:
        return "the text"

    def open(self, opener: Opener, budget: Budget) -> Document:
        return of_text(self._text, self.path)


class Missing(Source):
    """A document that should be there and is not. A report shows it as broken, and any other block fails on it."""

    def __init__(self, path: str, error: WebSedError, modified: float | None = None) -> None:
        super().__init__(path)
        self.modified = modified  # of the folder that should hold it
        self.error = error

    def open(self, opener: Opener, budget: Budget) -> Document:
        raise type(self.error)(*self.error.args)  # a copy, since each reader adds its own words

    def for_worker(self) -> tuple[Source, int]:
        return self, 0
