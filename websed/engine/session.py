"""What the blocks of one page share, nested pages included: time, downloads, and the pages being read."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import count
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple

from websed.errors import FailedGate, SourceError, WebSedError
from websed.language.pages import BlockText
from websed.limits import Budget
from websed.records.copies import StoredCopy, notices_of
from websed.settings import Settings
from websed.sources.base import PickMembers, Source
from websed.sources.document import read_descriptor
from websed.sources.http.request import Fetching
from websed.sources.wiki import Folder, Wiki

if TYPE_CHECKING:
    from websed.engine.explain import Explainer
    from websed.engine.findings import Gathered
    from websed.sources.http.client import Client


class Workers(NamedTuple):
    """How the reading of many files may be spread."""

    processes: int
    cluster: str | None = None


class Tools(NamedTuple):
    """What the caller adds to a session. Only the command has most of these."""

    has_stdin: bool = False
    explainer: Explainer | None = None
    workers: Workers | None = None
    progress: Callable[[Iterable[Any], int], Iterable[Any]] | None = None


class BlockResult(NamedTuple):
    """What a block gives to its page."""

    text: str  # its output, or its message
    error: WebSedError | None = None
    warnings: Sequence[str] = ()
    remarks: Sequence[str] = ()
    failed_gates: Sequence[FailedGate] = ()
    copies: Sequence[StoredCopy] = ()
    shows_staleness: bool = False

    @property
    def notices(self) -> list[str]:
        """All that the page's reader must be told."""
        return [*self.remarks, *notices_of(self.copies)]


class Session:
    """The state that the blocks of one page share, through which they open their sources.

    A worker needs no more. Any other caller makes a `WikiSession`, which can render pages.
    """

    def __init__(self, settings: Settings, wiki: Wiki, tools: Tools | None = None, page: str | None = None) -> None:
        self.settings = settings
        self.wiki = wiki
        self.tools = tools or Tools()
        self.budget = Budget(settings.limits, shares_process=not settings.trusted).within("page_seconds", "the page")
        self._pages: tuple[str, ...] = (page,) if page else ()  # those being rendered, outermost first
        self._shared = _Shared()
        self._gathered: dict[Hashable, Gathered] = {}
        self._gathering: dict[Hashable, Lock] = {}
        # Of the blocks that may have waited for the web. One that is here is not run again.
        self.remote_results: dict[BlockText, BlockResult] = {}
        self.told: set[str] = set()  # the documents and servers of whose stored copies the page has a notice

    @property
    def http(self) -> Client:
        """The HTTP client. It is made on first use, so that a block on a file does not pay for the imports."""
        if self._shared.http is None:
            from websed.sources.http.client import Client

            self._shared.http = Client(self.settings)
        return self._shared.http

    @property
    def has_used_the_web(self) -> bool:
        return self._shared.http is not None

    def stored_listings(self, name: str, fetching: Fetching) -> list[StoredCopy]:
        """The copies that stood in for a server's listings, when a source of that name was expanded."""
        return self.http.stored_listings.get((name, fetching), []) if self.has_used_the_web else []

    def carry_on_from(self, other: Session, http: Client) -> None:
        """Takes what a session of the same page has got from the web so far, and gets the rest from `http`."""
        self.remote_results = other.remote_results.copy()
        self._shared.paths_read |= other.paths_read
        self._shared.http = http

    @property
    def paths_read(self) -> set[str]:
        return self._shared.paths_read

    @property
    def files_read(self) -> set[str]:
        """The files behind its documents, and behind the pages and blocks that it read of a folder."""
        if isinstance(self.wiki, Folder):
            return self._shared.files_read | self.wiki.files_asked_for
        return self._shared.files_read

    def gathered(self, key: Hashable) -> Gathered | None:
        """What a block of this page has gathered under that key."""
        return self._gathered.get(key)

    def gather_once(self, key: Hashable, gather: Callable[[], Gathered]) -> Gathered:
        """Calls `gather`, unless a block of this page has. If blocks run side by side, one waits for the other."""
        with self._gathering.setdefault(key, Lock()):
            if key not in self._gathered:
                self._gathered[key] = gather()
            return self._gathered[key]

    def count_document(self, source: Source) -> None:
        """Notes that a source is read, and holds the page to its limit on documents."""
        self.settings.limits.check("documents", next(self._shared.documents), "there are too many documents")
        for each in source.joined or [source]:
            self._shared.paths_read.add(each.path)
            if each.file:
                self._shared.files_read.add(each.file)

    def standard_input(self) -> Iterator[bytes]:
        if not self.tools.has_stdin or self._shared.has_read_stdin:
            raise SourceError("it is not there to read", "the source - is for websed -e and -f, and can be read once")
        self._shared.has_read_stdin = True
        return read_descriptor(0)

    def members(self, archive: Source, wanted: PickMembers, budget: Budget) -> Mapping[str, Source]:
        """Opens an archive, and returns the wanted members by name."""
        from websed.sources.archive import open_archive

        self.count_document(archive)
        members = open_archive(archive, archive.open(self, budget), budget, wanted)
        if not isinstance(members, list):
            members.close()
            raise SourceError("it is not a zip or tar archive", "fetch or pack it again")
        return {member.name: member for member in members}

    def rendered(self, wiki: Wiki, page: str, path: str, budget: Budget) -> tuple[str, str]:
        """The HTML and the notices of a page that a block reads. Each page is rendered once."""
        if path not in self._shared.rendered:
            self._shared.rendered[path] = self._for_page(path, budget)._render(wiki, page)
        return self._shared.rendered[path]

    def _for_page(self, path: str, budget: Budget) -> Session:
        """The session of a nested page. Raises if pages read each other in a ring, or too deeply."""
        if path in self._pages:
            chain = " reads ".join((*self._pages[self._pages.index(path) :], path))
            raise SourceError(f"the page ends up reading itself ({chain})", "read it raw, with ! before its name")
        self.settings.limits.check("page_depth", len(self._pages) + 1, "pages read pages too deeply")
        inner = type(self)(self.settings, self.wiki)
        inner.budget = budget
        inner._pages = (*self._pages, path)
        inner._shared = self._shared
        return inner

    def _render(self, wiki: Wiki, page: str) -> tuple[str, str]:
        raise NotImplementedError


class _Shared:
    """The part of a session that those of its nested pages have too."""

    def __init__(self) -> None:
        self.documents = count(1)
        self.paths_read: set[str] = set()
        self.files_read: set[str] = set()
        self.rendered: dict[str, tuple[str, str]] = {}
        self.http: Client | None = None
        self.has_read_stdin = False
